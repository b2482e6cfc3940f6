package roleproxy

import (
	"context"
	"errors"
	"io"
	"net"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/native"
)

// Relay is the main function of a child. It has no right that its account lacks, and
// ends when the parent, at the other end of its standard input, does.
func Relay(ctx context.Context, authority *client.Client) error {
	control, err := openDescriptor(unix.Stdin)
	if err != nil {
		return err
	}
	request, rights := make([]byte, protocol.MaxFrameBytes), make([]byte, unix.CmsgSpace(4))
	for {
		n, rightsLen, _, _, err := control.ReadMsgUnix(request, rights)
		if n <= 0 || errors.Is(err, io.EOF) {
			return nil
		}
		var target destination
		parent, err := parseSocketRights(rights[:rightsLen])
		if err := errors.Join(err, protocol.Decode(request[:n], &target)); err != nil {
			return err
		}
		go func() {
			defer parent.Close()
			if target == (destination{}) {
				relayToAuthority(ctx, parent, authority)
			} else {
				relayToSlotHost(ctx, parent, target)
			}
		}()
	}
}

func parseSocketRights(rights []byte) (*net.UnixConn, error) {
	messages, err := unix.ParseSocketControlMessage(rights)
	if err != nil || len(messages) != 1 {
		return nil, errors.Join(errors.New("a request came without a socket"), err)
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	return openDescriptor(fds[0])
}

// relayToAuthority reports a refusal to connect as the authority would. After any other failure the parent tries again.
func relayToAuthority(ctx context.Context, parent *net.UnixConn, authority *client.Client) {
	socket, err := authority.OpenSocket(ctx)
	var sent int64
	if err == nil {
		defer socket.Close()
		go func() {
			_, _ = io.Copy(socket, parent)
			_ = socket.Close()
		}()
		sent, err = io.Copy(parent, socket)
	}
	if refusal := client.GetRefusal(err); refusal != nil && sent == 0 {
		_ = protocol.WriteFrame(parent, protocol.Hello{Version: protocol.Version, Error: refusal})
	}
}

func relayToSlotHost(ctx context.Context, parent *net.UnixConn, target destination) {
	err := linuxsec.Converse(ctx, target.Socket, linuxsec.Identity(target.Host), target.UID, func(host io.ReadWriter) error {
		go func() { _, _ = io.Copy(host, parent) }()
		_, err := io.Copy(parent, host)
		return err
	})
	if err != nil {
		_ = native.Write(parent, native.Response{Error: &native.Error{Code: "unreachable", Message: err.Error()}})
	}
}
