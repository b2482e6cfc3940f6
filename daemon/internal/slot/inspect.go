package slot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"

	"github.com/ace-authority/ace/client/workspace"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/sandbox"
	"github.com/ace-authority/ace/linuxsec/sandbox/confine"
	"github.com/ace-authority/ace/protocol"
)

// ListWorkCommand is the subcommand of ace-slot that calls ListWork.
const ListWorkCommand = "list-work"

// Probe starts and ends an empty sandbox with the policy in input. For Landlock it writes the kernel's ABI to output.
func Probe(input io.Reader, output io.Writer) error {
	var policy sandbox.Policy
	if err := decodeInput(input, &policy); err != nil {
		return err
	}
	if err := runConfined(&exec.Cmd{}, &policy); err != nil || !policy.UsesLandlock {
		return err
	}
	_, err := fmt.Fprintln(output, confine.GetLandlockABI())
	return err
}

// Inspect runs ListWork for the workspace.WorkQuery in input, in the sandbox that the worker had. The checkout's settings can
// have git run any program, so that sandbox lacks the writable paths, the authority's socket and, with namespaces, the network.
func Inspect(input io.Reader, output io.Writer) error {
	var query workspace.WorkQuery
	if err := decodeInput(input, &query); err != nil {
		return err
	}
	policy := query.Policy
	if policy == nil {
		return errors.New("the query has no policy")
	}
	policy.SharesNetwork, policy.Listen, policy.Export = false, nil, nil
	policy.Rules = slices.DeleteFunc(policy.Rules, func(rule sandbox.Rule) bool {
		isBind := rule.Access == sandbox.Writable || rule.Access == sandbox.ReadOnly && rule.Source != ""
		return isBind && !rule.IsTemporary || rule.Access != sandbox.Hidden && !linuxsec.Exists(rule.GetSource())
	})
	// The repository, at whose path the worker saw the checkout, may have been moved.
	if policy.UsesLandlock || !linuxsec.Exists(policy.Directory) {
		policy.Directory = query.Checkout
	}
	policy.Rules = slices.DeleteFunc(policy.Rules, func(rule sandbox.Rule) bool { return rule.Path == policy.Directory })
	policy.Rules = append(policy.Rules, sandbox.Rule{Path: policy.Directory, Access: sandbox.Writable, Source: query.Checkout})
	if err := addAliasRules(policy, query.Checkout); err != nil {
		return err
	}
	cmd := &exec.Cmd{Args: []string{os.Args[0], ListWorkCommand}, Env: os.Environ(), Stdout: output, Stderr: os.Stderr}
	for _, rule := range policy.Rules {
		if rule.Access == sandbox.Writable && rule.IsTemporary {
			cmd.Env = append(cmd.Env, "TMPDIR="+rule.Path)
		}
	}
	query.Checkout, query.Policy = policy.Directory, nil
	document, err := protocol.EncodeDocument(query)
	if err != nil {
		return err
	}
	cmd.Stdin = bytes.NewReader(document)
	return runConfined(cmd, policy)
}

// runConfined runs this program with cmd.Args under policy, and returns once nothing that it started is left.
func runConfined(cmd *exec.Cmd, policy *sandbox.Policy) error {
	if err := linuxsec.BecomeSubreaper(); err != nil {
		return err
	}
	cmd.Path, cmd.Args = "/proc/self/exe", slices.Concat([]string{os.Args[0], EnterCommand, "--"}, cmd.Args)
	process, err := confine.Start(cmd, policy)
	if err != nil {
		return err
	}
	defer process.Control.Close()
	return errors.Join(cmd.Wait(), reap(0).stop())
}

// ListWork answers the workspace.WorkQuery in input.
func ListWork(input io.Reader, output io.Writer) error {
	var query workspace.WorkQuery
	// A program that git runs must not be able to change the answer.
	if err := errors.Join(linuxsec.BecomeNonDumpable(), linuxsec.CloseInherited(), decodeInput(input, &query)); err != nil {
		return err
	}
	work, err := query.ListWork(context.Background(), nil)
	if err != nil {
		return err
	}
	document, err := protocol.EncodeDocument(work)
	if err == nil {
		_, err = output.Write(document)
	}
	return err
}

func decodeInput(input io.Reader, request any) error {
	document, err := io.ReadAll(input)
	if err != nil {
		return err
	}
	return protocol.DecodeDocument("request", document, request)
}
