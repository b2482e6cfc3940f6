package render

import (
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/spec"
)

// Executor is the account that alone holds the project's credentials for outside effects.
func (p *project) Executor() spec.Account { return p.Account(spec.Executor) }

func (p *project) renderServices(out *output) {
	if p.HasServices() {
		out.document(config.ServicesPath(p.Name), p.Services)
		out.template(unitPath(p.ExecutorSocketUnit()), "executor.socket", p)
		out.template(unitPath(p.ExecutorUnit()), "executor.service", p)
	}
}
