// Package slot is what runs inside a scope: the host at its root, and the gate
// that becomes its command.
package slot

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// GateRefusedCode is the exit status of a command that never ran, as env and timeout use it.
const GateRefusedCode = 125

// Gate waits for the authority's one permission, and then becomes the scope's
// command. It returns only if that must not or cannot run.
func Gate(ctx context.Context, options Options) error {
	interpreter, wrapper, err := awaitRelease(ctx, options)
	if err != nil {
		return err
	}
	return linuxsec.ExecSealed(interpreter, "sh", wrapper, os.Environ())
}

// awaitRelease returns what was hashed: the interpreter as a descriptor, and the wrapper in memory.
func awaitRelease(ctx context.Context, options Options) (interpreter *os.File, wrapper []byte, err error) {
	if err := linuxsec.BecomeNonDumpable(); err != nil {
		return nil, nil, err
	}
	authority := options.client()
	defer authority.Close()
	entry, err := authority.Attempt(options.Attempt).AwaitRelease(ctx)
	if err == nil {
		interpreter, _, err = hold(entry.Interpreter)
	}
	if err == nil {
		_, wrapper, err = hold(entry.Wrapper)
	}
	return interpreter, wrapper, err
}

func hold(ref protocol.FileRef) (*os.File, []byte, error) {
	file, err := os.Open(ref.Path)
	if err != nil {
		return nil, nil, err
	}
	content, err := io.ReadAll(io.LimitReader(file, ref.Bytes+1))
	if err == nil && !ref.Matches(content) {
		err = fmt.Errorf("%s has changed since the launch was planned; start another attempt", ref.Path)
	}
	return file, content, err
}
