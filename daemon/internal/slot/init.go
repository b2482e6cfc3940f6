package slot

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/daemon/internal/secret"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/sandbox/confine"
	"github.com/ace-authority/ace/protocol"
)

// bundleDescriptor is a file that the slot host and Init share, for a snapshot's bundle.
const bundleDescriptor = confine.ControlDescriptor + 1

// slotHostMessage goes from the slot host to Init. The first two have no field set: one says that the checkout is complete, and
// one asks it to stop the command. A Job may follow, and then one message for each upload. Init exits when the stream ends.
type slotHostMessage struct {
	Job         *snapshotJob
	UploadError *protocol.Error
}

// initMessage goes from Init to the slot host. The first has the command's Exit, and the second says that none of its
// processes is left. For a Job, each message with an UploadHead asks for an upload, and the last has the Remark.
type initMessage struct {
	Exit       protocol.Exit
	UploadHead protocol.Commit
	Remark     string
}

// Init is the first process in a sandbox. It is the scope's gate, the parent of its command and of every orphan, and makes the
// snapshot, because the checkout's settings can have git run any program.
func Init(options Options) error {
	unix.CloseOnExec(confine.ControlDescriptor)
	unix.CloseOnExec(bundleDescriptor)
	// The death of pid 1 ends its whole namespace. Without one, this process must outlive the slot host to stop the rest.
	var parentDeathSignal unix.Signal
	if os.Getpid() == 1 {
		parentDeathSignal = unix.SIGKILL
	}
	if err := errors.Join(linuxsec.BecomeSubreaper(), unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(parentDeathSignal), 0, 0, 0)); err != nil {
		return err
	}
	// Only the slot host stops it. Catching these also gives the command their default actions.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	control := os.NewFile(confine.ControlDescriptor, "control")
	decoder, encoder := gob.NewDecoder(control), gob.NewEncoder(control)
	if err := decoder.Decode(new(slotHostMessage)); err != nil {
		return err
	}
	stopping, stop := context.WithCancel(context.Background())
	go func() {
		_ = decoder.Decode(new(slotHostMessage)) // The end of the stream stops it too.
		stop()
	}()
	if err := superviseCommand(stopping, options, encoder); err != nil {
		return err
	}
	var message slotHostMessage
	if decoder.Decode(&message) != nil {
		return nil //nolint:nilerr // The slot host needs no snapshot.
	}
	directory, err := os.Getwd()
	if err != nil {
		return err
	}
	s, bundleFile := message.Job.newSnapshotter(directory, secret.NewSet(message.Job.Secrets)), os.NewFile(bundleDescriptor, "bundle")
	s.upload = func(head protocol.Commit, bundle protocol.Source) error {
		var reply slotHostMessage
		err := writeBundle(bundleFile, bundle)
		if err == nil {
			err = errors.Join(encoder.Encode(initMessage{UploadHead: head}), decoder.Decode(&reply))
		}
		if err == nil && reply.UploadError != nil {
			return reply.UploadError
		}
		return err
	}
	return encoder.Encode(initMessage{Remark: s.save(context.Background())})
}

// superviseCommand starts the command once it is released, and returns when stopping has ended and no descendant is left.
func superviseCommand(stopping context.Context, options Options, encoder *gob.Encoder) error {
	pid, err := startReleasedCommand(stopping, options)
	processes, reported := reap(pid), make(chan error, 1)
	go func() {
		exit := protocol.Exit{Code: GateRefusedCode}
		if pid != 0 {
			<-processes.firstExited
			exit = processes.exit
		}
		reported <- encoder.Encode(initMessage{Exit: exit})
	}()
	if err != nil && stopping.Err() == nil {
		fmt.Fprintln(os.Stderr, "ace-slot gate:", err)
	}
	<-stopping.Done()
	if err := processes.stop(); err != nil {
		return err
	}
	return errors.Join(<-reported, encoder.Encode(initMessage{}))
}

func startReleasedCommand(ctx context.Context, options Options) (pid int, err error) {
	interpreter, wrapper, err := awaitRelease(ctx, options)
	if err != nil {
		return 0, err
	}
	defer interpreter.Close()
	// The inherited one is on a writable mount.
	stdin, err := os.Open(os.DevNull)
	if err != nil {
		return 0, err
	}
	defer stdin.Close()
	return linuxsec.StartSealed(interpreter, "sh", wrapper, syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{stdin.Fd(), uintptr(unix.Stdout), uintptr(unix.Stderr)}})
}

func writeBundle(file *os.File, bundle protocol.Source) error {
	content, err := bundle.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	if err := file.Truncate(0); err != nil {
		return err
	}
	_, err = io.Copy(io.NewOffsetWriter(file, 0), content)
	return err
}
