package slot

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/client/workspace"
	"github.com/ace-authority/ace/daemon/internal/secret"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/sandbox"
	"github.com/ace-authority/ace/linuxsec/sandbox/confine"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/native"
)

// EnterCommand is the subcommand of ace-slot that calls confine.Enter.
const EnterCommand = "enter"

// These bound the answers of Init, which a command under Landlock can stop with a signal.
const (
	initStopTimeout     = grace + 10*time.Second
	initSnapshotTimeout = filesTimeout + commitsTimeout + 5*time.Second
)

// killedExit stands for the status of a command whose Init died first.
var killedExit = protocol.Exit{Code: 128 + int(unix.SIGKILL), Signal: int(unix.SIGKILL)}

// sandboxedCommand runs below an Init. The slot host stays outside the sandbox, and never reads the checkout once the command has started.
type sandboxedCommand struct {
	host     *host
	pane     *native.Node
	policy   sandbox.Policy
	isWorker bool
	// hostChildren is the slot host's own children: Init, and the proxy.
	hostChildren *children
	process      *confine.Process
	encoder      *gob.Encoder
	decoder      *gob.Decoder
	bundleFile   *os.File
	proxy        *proxyProcess
	logins       *loginSynchronizer
	// exited is closed once exit is set.
	exited chan struct{}
	exit   protocol.Exit
}

func (h *host) startSandboxed(process *exec.Cmd, pane *native.Node, checkout protocol.Checkout) (_ command, err error) {
	c := &sandboxedCommand{host: h, pane: pane, isWorker: checkout.Check.Target == "", exited: make(chan struct{})}
	if err := protocol.DecodeDocument("sandbox policy", pane.Sandbox.Policy, &c.policy); err != nil {
		return nil, err
	}
	// The authority's proof of an empty scope relies on the plan's level.
	if plan := checkout.Plan; c.policy.UsesLandlock != (plan.Isolation == protocol.IsolationLandlock) || c.policy.SharesNetwork != plan.SharesNetwork() {
		return nil, fmt.Errorf("the pane's sandbox does not match the plan's isolation %q and network %q", plan.Isolation, plan.Network)
	}
	if err := addAliasRules(&c.policy, checkout.Plan.Checkout); err != nil {
		return nil, err
	}
	if c.bundleFile, err = linuxsec.UnnamedFile(filepath.Dir(checkout.Plan.Checkout)); err != nil {
		return nil, err
	}
	// The sandbox is set up while the checkout is filled, unless it has a mount point there, which git could remove.
	if c.policy.HasRuleBelow(c.policy.Directory, sandbox.Writable, sandbox.ReadOnly) {
		_ = h.awaitCheckout()
	}
	process.Args, process.ExtraFiles = slices.Concat([]string{process.Path, EnterCommand, "--"}, process.Args), []*os.File{c.bundleFile}
	if c.process, err = confine.Start(process, &c.policy); err != nil {
		return nil, fmt.Errorf("set up the sandbox: %w; run ace-assign doctor, or use --sandbox off", err)
	}
	c.encoder, c.decoder = gob.NewEncoder(c.process.Control), gob.NewDecoder(c.process.Control)
	if err = h.awaitCheckout(); err == nil {
		err = c.encoder.Encode(slotHostMessage{})
	}
	if err != nil {
		_ = process.Process.Kill()
		_ = process.Wait()
		return nil, err
	}
	c.hostChildren = reap(process.Process.Pid)
	c.logins = startLoginSynchronizer(pane.Sandbox.Logins, c.process.Directories)
	c.proxy = h.serveProxy(filepath.Join(filepath.Dir(process.Path), "ace-proxy"), pane.Sandbox.Proxy, c.process.Listeners)
	go func() {
		defer close(c.exited)
		var message initMessage
		if c.exit = killedExit; c.decoder.Decode(&message) == nil {
			c.exit = message.Exit
		}
	}()
	return c, nil
}

// addAliasRules shows the object directories from which checkout borrows.
func addAliasRules(policy *sandbox.Policy, checkout string) error {
	aliases, err := workspace.ListAliases(checkout)
	for _, alias := range aliases {
		directory, directoryErr := filepath.EvalSymlinks(filepath.Dir(alias))
		// git reports a target that is gone.
		if target, targetErr := filepath.EvalSymlinks(alias); directoryErr == nil && targetErr == nil {
			policy.Rules = append(policy.Rules, sandbox.Rule{Path: filepath.Join(directory, filepath.Base(alias)), Access: sandbox.ReadOnly, Source: target})
		}
	}
	return err
}

func (c *sandboxedCommand) getExited() <-chan struct{} { return c.exited }

func (c *sandboxedCommand) getExit() protocol.Exit { return c.exit }

func (c *sandboxedCommand) stop() error {
	defer c.logins.stop()
	defer c.proxy.stop()
	_ = c.process.Control.SetDeadline(time.Now().Add(initStopTimeout))
	err := c.encoder.Encode(slotHostMessage{})
	if <-c.exited; err == nil && c.decoder.Decode(new(initMessage)) == nil {
		return nil
	}
	c.proxy.stop()
	_ = c.process.Control.Close()
	return c.hostChildren.stop()
}

func (c *sandboxedCommand) finish(job *snapshotJob, output *recorder) (remark string, err error) {
	if job.Leftovers.Save {
		if remark, err = c.saveSnapshot(job); err != nil {
			remark = fmt.Sprintf("\nace: the work that was not submitted could not be saved, as the sandbox's first process has ended: %v\n", err)
		}
	}
	// Init and the proxy now exit by themselves, which usually spares a search of /proc.
	_ = c.process.Control.Close()
	select {
	case <-c.hostChildren.none:
	case <-time.After(time.Second):
	}
	if err := c.hostChildren.stop(); err != nil {
		return remark, err
	}
	if c.isWorker {
		c.reportChanges()
	}
	remark += c.logins.describeFailures()
	if !c.exit.Success() || c.isWorker && !job.Leftovers.Submitted {
		remark += c.explainFailure(output.drain())
	}
	return remark, nil
}

func (c *sandboxedCommand) saveSnapshot(job *snapshotJob) (remark string, err error) {
	job.Secrets = c.pane.Secrets
	for request := (slotHostMessage{Job: job}); ; {
		var message initMessage
		_ = c.process.Control.SetDeadline(time.Now().Add(initSnapshotTimeout))
		if err = c.encoder.Encode(request); err == nil {
			err = c.decoder.Decode(&message)
		}
		if err != nil || message.UploadHead == "" {
			return message.Remark, err
		}
		bundle, err := protocol.FileSource(c.bundleFile)
		if err == nil {
			err = c.host.uploadSnapshot(message.UploadHead, bundle)
		}
		if request = (slotHostMessage{}); err != nil {
			request.UploadError = protocol.AsError(err, protocol.Internal)
		}
	}
}

// reportChanges has the authority record what the worker changed in its copies of the user's files.
func (c *sandboxedCommand) reportChanges() {
	changes := c.policy.ListChanges()
	if len(changes) == 0 {
		return
	}
	report := &protocol.OutsideChanges{Directory: c.host.maskText(c.policy.GetLayersDirectory()), OmittedCount: max(0, len(changes)-protocol.MaxOutsideChanges)}
	for _, change := range changes[:len(changes)-report.OmittedCount] {
		kind := protocol.PathModified
		if change.IsAdded {
			kind = protocol.PathAdded
		} else if change.IsRemoved {
			kind = protocol.PathRemoved
		}
		report.Changes = append(report.Changes, protocol.OutsideChange{Path: c.host.maskText(change.Path), Kind: kind})
	}
	// A refusal means that the attempt is over. The copies stay either way.
	_ = c.host.attempt.ReportOutsideChanges(c.host.abandoned, report)
}

// maskText returns text, which the command chose, as UTF-8 without the scope's secrets.
func (h *host) maskText(text string) string {
	var masked strings.Builder
	masker := secret.Masker{Set: h.secrets, To: &masked}
	_, err := masker.Write([]byte(text))
	if errors.Join(err, masker.Close()) != nil {
		return "?"
	}
	return strings.ToValidUTF8(masked.String(), "?")
}
