package agent

import (
	"bytes"
	"context"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/lazy"
)

// versionTimeout is far more than a host needs to print its version.
const versionTimeout = time.Minute

var versionNumber = lazy.Regexp(`[0-9]+(\.[0-9]+)+[A-Za-z0-9.+-]*`)

// Locate returns the path of the preset's program. path is a list of directories, as in PATH.
func (p *Preset) Locate(path string) (string, error) {
	candidates := []string{p.Program}
	if !filepath.IsAbs(p.Program) {
		candidates = nil
		for _, dir := range filepath.SplitList(path) {
			candidates = append(candidates, filepath.Join(dir, p.Program))
		}
	}
	for _, candidate := range candidates {
		// A relative directory would let a checkout supply the host.
		if _, err := exec.LookPath(candidate); err == nil && filepath.IsAbs(candidate) {
			return candidate, nil
		}
	}
	refusal := protocol.Errorf(protocol.PolicyUnmet, "%s, the program of agent %s, is not installed on the PATH %s", p.Program, p.Name, path)
	if p.Install == "" {
		return "", refusal.WithNext("install it, or correct the preset")
	}
	return "", refusal.WithNext("install it with: %s", p.Install)
}

// Version asks a host's program for its version. confine, if not nil, may change how that runs.
func Version(ctx context.Context, program string, confine func(*exec.Cmd)) (string, error) {
	limited, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(limited, program, "--version")
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
	if confine != nil {
		confine(cmd)
	}
	out, err := cmd.Output()
	if version := versionNumber().Find(out); ctx.Err() != nil || err == nil && version != nil {
		return string(version), ctx.Err()
	}
	if err != nil {
		stderr.WriteString(" " + err.Error())
	}
	return "", protocol.Errorf(protocol.PolicyUnmet, "%s --version gave no version: %.600s", program, bytes.TrimSpace(append(out, stderr.Bytes()...))).
		WithNext("repair its installation")
}
