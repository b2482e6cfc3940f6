// Command puppet does what its test tells it. As "puppet stubborn" it ignores
// SIGTERM. As "ace-slot host" it also answers the authority as an empty scope's
// host would, which is the only way for a test to speak in that role.
package main

import (
	"flag"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/ace-authority/ace/integration/internal/puppet"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/native"
)

func main() {
	socket, attempt := os.Getenv(puppet.EnvSocket), os.Getenv(protocol.EnvAttempt)
	switch append(os.Args, "")[1] {
	case "stubborn":
		signal.Ignore(syscall.SIGTERM)
	case "host":
		flag.String("socket", "", "")
		flag.StringVar(&attempt, "attempt", "", "")
		listen := flag.String("listen", "", "")
		_ = flag.CommandLine.Parse(os.Args[2:])
		// A host is given no environment, so its test's socket is in a directory beside it.
		socket = filepath.Join(filepath.Dir(os.Args[0]), "shared", "puppets")
		if err := serveAsHost(*listen); err != nil {
			log.Fatal(err)
		}
	}
	code, err := puppet.Serve(socket, protocol.AttemptID(attempt))
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

func serveAsHost(path string) error {
	listener, err := linuxsec.Listen(path)
	if err != nil {
		return err
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			var request native.Request
			if native.Read(conn, &request) == nil {
				result := &native.Result{Type: "pong", Version: native.Version, Protocol: native.Protocol}
				if request.Method == native.ScopeDrain {
					result = &native.Result{Type: native.ScopeEmpty}
				}
				_ = native.Write(conn, native.Response{ID: request.ID, Result: result})
			}
			_ = conn.Close()
		}
	}()
	return linuxsec.ReopenStderr(os.DevNull)
}
