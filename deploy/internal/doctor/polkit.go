package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/install"
	"github.com/ace-authority/ace/deploy/internal/spec"
)

func requireRoot(purpose string) error {
	if os.Geteuid() != 0 {
		return &config.Error{Cause: "only root can " + purpose, Next: "run doctor with sudo"}
	}
	return nil
}

// checkPolkit asks the running polkit what the authority's account may do. It starts and stops no unit.
func checkPolkit(ctx context.Context, l spec.Layout) error {
	if err := requireRoot("ask polkit about another account"); err != nil {
		return err
	}
	// Polkit answers only about a process. This one waits for the end of its input.
	authority := l.Account(spec.Authority)
	subject := exec.CommandContext(ctx, "cat")
	subject.Env, subject.Dir = []string{}, "/"
	subject.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: authority.UID, Gid: authority.GID}}
	input, err := subject.StdinPipe()
	if err == nil {
		err = subject.Start()
	}
	if err != nil {
		return err
	}
	err = askPolkit(ctx, subject.Process.Pid, l.Cells()[0].Service)
	return errors.Join(err, input.Close(), subject.Wait())
}

func askPolkit(ctx context.Context, pid int, own string) error {
	for _, question := range []struct {
		what, unit, message string
		allowed             bool
	}{
		{"start its own slot", own, "Authentication is required to start '$(unit)'.", true},
		{"start a transient unit", own, "Authentication is required to start transient unit '$(unit)'.", false},
		{"start another unit", spec.BaselineUnit, "Authentication is required to start '$(unit)'.", false},
	} {
		_, err := install.Run(ctx, "pkcheck", "--action-id", "org.freedesktop.systemd1.manage-units", "--process", strconv.Itoa(pid),
			"--detail", "unit", question.unit, "--detail", "verb", "start", "--detail", "polkit.message", question.message)
		// pkcheck exits with 1 or 2 for a refusal, and with more if it got no answer.
		exit, exited := errors.AsType[*exec.ExitError](err)
		switch {
		case err != nil && (!exited || exit.ExitCode() > 2):
			return err
		case err != nil && question.allowed:
			return fmt.Errorf("polkit does not let the authority %s", question.what)
		case err == nil && !question.allowed:
			return fmt.Errorf("polkit lets the authority %s", question.what)
		}
	}
	return nil
}
