package proxy

import (
	"io"
	"net"
	"sync"
	"time"

	"github.com/ace-authority/ace/protocol"
)

// pipeConnections copies in both directions, passes on each half-close, and returns when both directions have ended.
func pipeConnections(first, second net.Conn) {
	copyStream := func(destination, source net.Conn) {
		if _, err := io.Copy(destination, source); err != nil {
			// One peer is gone. The other direction may still have a response to deliver, but must not wait forever.
			_ = destination.SetReadDeadline(time.Now().Add(protocol.StallTimeout))
		}
		_ = closeWrite(destination)
	}
	var group sync.WaitGroup
	group.Go(func() { copyStream(first, second) })
	copyStream(second, first)
	group.Wait()
}

// closeWrite half-closes conn, or closes it if its type cannot.
func closeWrite(conn net.Conn) error {
	if halfCloser, ok := conn.(interface{ CloseWrite() error }); ok {
		return halfCloser.CloseWrite()
	}
	return conn.Close()
}

// bufferedConn reads through reader, which may hold bytes that followed an HTTP header.
type bufferedConn struct {
	net.Conn
	reader io.Reader
}

func (c *bufferedConn) Read(buffer []byte) (int, error) { return c.reader.Read(buffer) }
func (c *bufferedConn) CloseWrite() error               { return closeWrite(c.Conn) }

// limitConnections is netutil.LimitListener for maxConnections, with connections that keep their CloseWrite method.
func limitConnections(listener net.Listener) net.Listener {
	return &limitedListener{listener, make(chan struct{}, maxConnections)}
}

type limitedListener struct {
	net.Listener
	semaphore chan struct{}
}

func (l *limitedListener) Accept() (net.Conn, error) {
	l.semaphore <- struct{}{}
	release := sync.OnceFunc(func() { <-l.semaphore })
	conn, err := l.Listener.Accept()
	if err != nil {
		release()
		return nil, err
	}
	return &limitedConn{conn, release}, nil
}

type limitedConn struct {
	net.Conn
	release func()
}

func (c *limitedConn) CloseWrite() error { return closeWrite(c.Conn) }

func (c *limitedConn) Close() error {
	defer c.release()
	return c.Conn.Close()
}
