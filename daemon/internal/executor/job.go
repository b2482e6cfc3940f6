package executor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/workspace"
	"github.com/ace-authority/ace/daemon/internal/slot"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/crashpoint"
	"github.com/ace-authority/ace/protocol"
)

// job is a request that this process has permission for.
type job struct {
	*Executor
	protocol.ServiceBinding
	attempt *client.Attempt
	// dir is the request's own, until that is resolved. Whatever a script starts holds a lock on it.
	dir string
	log tail
}

func (e *Executor) newJob(binding protocol.ServiceBinding) *job {
	name := protocol.Sum(fmt.Appendf(nil, "%s/%s", binding.AttemptID, binding.RequestID)).String()[:32]
	return &job{Executor: e, ServiceBinding: binding, attempt: e.Authority.Attempt(binding.AttemptID), dir: filepath.Join(e.Staging, name)}
}

// run performs the effect at most once, and inspects the target unless that plainly succeeded.
func (j *job) run(ctx context.Context, work effect, perform bool) (err error) {
	if err := os.MkdirAll(j.dir, 0o700); err != nil {
		return err
	}
	var result finding
	if perform {
		result = work.perform(ctx, j)
		crashpoint.Reach("after", "effect")
		err = j.report(ctx, result, protocol.Digest{})
	}
	if err == nil && result.state != protocol.ServiceSucceeded {
		result, err = j.settle(ctx, work)
	}
	if err == nil && result.state.Resolved() {
		return linuxsec.RemoveAll(j.dir)
	}
	return errors.Join(err, linuxsec.RemoveAll(j.checkoutDir()), linuxsec.RemoveAll(workspace.GetAliasDirectory(j.checkoutDir())))
}

// settle takes its challenge first, so that the inspection is known to be later than the outcome that it settles.
func (j *job) settle(ctx context.Context, work effect) (finding, error) {
	challenge, err := j.attempt.ClaimServiceSettlement(ctx, j.RequestID)
	if err != nil {
		return finding{}, err
	}
	status, err := j.attempt.GetService(ctx, j.RequestID)
	if err != nil {
		return finding{}, err
	}
	quietFor := time.Until(status.OutcomeAt.Add(j.Policy.Quiet()))
	result := found(protocol.ServiceUncertain, "a process that the request started is still running, and holds %s", j.dir)
	if j.writersGone() {
		result = work.inspect(ctx, j, status.Service)
	}
	if result.state == protocol.ServiceSettled && status.State == protocol.ServiceUncertain {
		if !status.Settlement.Conclusive {
			result.state, result.detail = protocol.ServiceUncertain, result.detail+", but the request may still be on its way"
		} else if quietFor > 0 && j.Operation != protocol.ForgeFetch {
			result.state, result.detail = protocol.ServiceUncertain, fmt.Sprintf("%s, but that settles nothing for another %.0f seconds", result.detail, math.Ceil(quietFor.Seconds()))
		}
	}
	if result.state == protocol.ServiceUncertain {
		result.state = status.State
	}
	if result.state != protocol.ServiceSucceeded {
		result.obstacle = status.Obstacle
	}
	if cause, _, _ := strings.Cut(status.Detail, inspectionMark); cause != "" {
		result.detail = fmt.Sprintf("%.1200s%s%s", cause, inspectionMark, result.detail)
	}
	return result, j.report(ctx, result, challenge.Challenge)
}

// inspectionMark separates, in a detail, what became of the dispatch from what the latest inspection saw.
const inspectionMark = "; on inspection, "

// writersGone gives processes that have just been killed a moment to exit.
func (j *job) writersGone() bool {
	for range 100 {
		if lock, err := linuxsec.TryLock(j.dir); err == nil {
			return lock.Close() == nil
		}
		time.Sleep(20 * time.Millisecond)
	}
	return false
}

func (j *job) report(ctx context.Context, result finding, challenge protocol.Digest) error {
	detail := j.mask(result.detail)
	log := protocol.BytesSource([]byte(j.mask(j.log.take()) + detail + "\n"))
	receipt := protocol.ServiceReceipt{
		ServiceBinding: j.ServiceBinding, State: result.state, Challenge: challenge, Pull: result.pull, Obstacle: result.obstacle, Log: log.Part,
		Detail: strings.ToValidUTF8(detail[:min(len(detail), protocol.MaxDetailBytes)], ""),
	}
	sendReceipt := j.attempt.CompleteService
	if result.state == protocol.ServiceSettled {
		sendReceipt = j.attempt.CompleteNoEffect
	}
	_, err := sendReceipt(ctx, &receipt, log)
	return err
}

func (j *job) checkoutDir() string { return filepath.Join(j.dir, "checkout") }

func (j *job) getGitDir() string { return filepath.Join(j.checkoutDir(), ".git") }

// checkOut makes a fresh checkout of exactly the request's candidate.
func (j *job) checkOut(ctx context.Context) error {
	pack, err := linuxsec.UnnamedFile(j.Staging)
	if err != nil {
		return err
	}
	defer pack.Close()
	checkout, err := j.attempt.FetchCheckout(ctx, protocol.CheckoutRequest{}, pack)
	if err == nil {
		err = linuxsec.RemoveAll(j.checkoutDir())
	}
	if err != nil {
		return err
	}
	checkout.Head, checkout.Plan.Checkout = j.Head, j.checkoutDir()
	return slot.MakeCheckout(ctx, checkout, protocol.CheckoutSettings{}, io.NewSectionReader(pack, 0, math.MaxInt64))
}

// tail keeps the end of what is written to it, where programs say what failed.
type tail struct{ text []byte }

// tailBytes leaves room in a log for the finding that ends it.
const tailBytes = protocol.MaxServiceLogBytes / 2

func (t *tail) Write(p []byte) (int, error) {
	if t.text = append(t.text, p...); len(t.text) > 2*tailBytes {
		t.text = t.text[len(t.text)-tailBytes:]
	}
	return len(p), nil
}

func (t *tail) take() (text string) {
	text, t.text = string(t.text[max(0, len(t.text)-tailBytes):]), nil
	return text
}
