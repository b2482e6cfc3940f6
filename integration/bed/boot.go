package bed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// boot starts a system whose standard output is the job's and whose standard
// error is its console. Nothing in it is worth a shutdown, so it is killed as
// soon as the job's status arrives. cmd must be bound to ctx.
func boot(ctx context.Context, cmd *exec.Cmd, j job) (int, error) {
	var console bytes.Buffer
	cmd.Stderr = &console
	// If the caller dies, so does the bed. The signal follows the forking thread.
	cmd.SysProcAttr.Pdeathsig = unix.SIGKILL
	cmd.SysProcAttr.Setsid = true
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	stream, err := cmd.StdoutPipe()
	if err != nil {
		return -1, err
	}
	if err := cmd.Start(); err != nil {
		return -1, fmt.Errorf("boot the %s bed: %w", j.kind, err)
	}
	status, err := relay(j.out, stream, j.endMark)
	_ = cmd.Process.Kill() // It may be gone already.
	_ = cmd.Wait()         // It always fails, having been killed.
	switch {
	case err == nil:
		return status, nil
	case ctx.Err() != nil:
		return -1, fmt.Errorf("the %s bed was stopped before run.sh ended: %w", j.kind, context.Cause(ctx))
	case errors.Is(err, io.EOF):
		return -1, fmt.Errorf("the %s bed went down before run.sh ended; its console shows:\n%s", j.kind, lastPart(console.Bytes()))
	default:
		return -1, fmt.Errorf("relay the output of the %s bed: %w", j.kind, err)
	}
}

// relay copies stream to out up to the trailer that guest/run-job.sh writes: a
// NUL, the end mark, and the exit status in three digits. Waiting for the end of
// the stream instead would hang on a background process that keeps it open.
func relay(out io.Writer, stream io.Reader, endMark string) (status int, err error) {
	const digits = 3
	mark := []byte("\x00" + endMark)
	var pending []byte
	chunk := make([]byte, 32<<10)
	for {
		n, readErr := stream.Read(chunk)
		pending = append(pending, chunk[:n]...)
		plain := beforeMark(pending, mark)
		if plain > 0 {
			if _, err := out.Write(pending[:plain]); err != nil {
				return -1, err
			}
		}
		pending = pending[plain:]
		if len(pending) >= len(mark)+digits {
			return strconv.Atoi(string(pending[len(mark):][:digits]))
		}
		if readErr != nil {
			return -1, readErr
		}
	}
}

// beforeMark counts the leading bytes of data that cannot be part of mark, whose
// first byte is its only NUL.
func beforeMark(data, mark []byte) int {
	if i := bytes.Index(data, mark); i >= 0 {
		return i
	}
	if i := bytes.LastIndexByte(data, 0); i >= 0 && bytes.HasPrefix(mark, data[i:]) {
		return i
	}
	return len(data)
}

// lastPart is as much of a log as an error message can carry.
func lastPart(log []byte) []byte {
	const limit = 4 << 10
	return bytes.TrimSpace(log[max(0, len(log)-limit):])
}
