package executor

import (
	"cmp"
	"context"
	"errors"

	"github.com/ace-authority/ace/daemon/internal/dispatch"
	"github.com/ace-authority/ace/daemon/internal/forge"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// baseFetch is the effect protocol.ForgeFetch. It uses the route of the assignment's pull request.
type baseFetch struct{ delivery }

func (f *baseFetch) claim(context.Context) (dispatch.Claim, error) {
	claim, err := f.resolveForge()
	if err != nil || f.order.Kind == dispatch.Inspect {
		return claim, err
	}
	if !f.server.Grants[protocol.PullMerge].Admit(f.order.Roles) {
		return claim, notGranted(f.order, protocol.PullMerge)
	}
	return claim, cmp.Or(f.checkInput(), f.getBaseHead().Check(protocol.InputBaseHead))
}

// perform reports every error as failed and none as uncertain, because a fetch writes nothing to the forge.
func (f *baseFetch) perform(ctx context.Context, j *job) finding {
	ctx, cancel := context.WithTimeout(ctx, forgeTimeout)
	defer cancel()
	err := f.importBase(ctx, j)
	if err == nil {
		return found(protocol.ServiceSucceeded, "imported %s from the branch %s", f.getBaseHead().Short(), f.route.Base.Name)
	}
	result := found(protocol.ServiceFailed, "fetch the branch %s: %v", f.route.Base.Name, err)
	if refusal, isRefusal := errors.AsType[*forge.Refusal](err); isRefusal {
		result.obstacle = refusal.Obstacle
	}
	return result
}

func (f *baseFetch) importBase(ctx context.Context, j *job) error {
	if err := j.checkOut(ctx); err != nil {
		return err
	}
	pack, err := linuxsec.UnnamedFile(j.Staging)
	if err != nil {
		return err
	}
	defer pack.Close()
	if err := forge.FetchBase(ctx, f.route, f.token(), j.getGitDir(), f.getBaseHead(), pack); err != nil {
		return err
	}
	source, err := protocol.FileSource(pack)
	if err == nil {
		_, err = j.attempt.ImportForgeBase(ctx, protocol.ImportBaseRequest{Head: f.getBaseHead()}, source)
	}
	return err
}

func (*baseFetch) inspect(context.Context, *job, protocol.Service) finding {
	return found(protocol.ServiceSettled, "the forge is unchanged, as a fetch only reads")
}
