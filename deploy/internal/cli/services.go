package cli

import (
	"os"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/spec"
)

// setServices saves the policy itself, so the file is not read again.
func setServices(p *spec.Project, file string) error {
	if p.Services = nil; file == "" {
		return nil
	}
	data, err := os.ReadFile(file)
	if err == nil {
		p.Services, err = config.ParseServicePolicy(file, data)
	}
	return err
}
