package main

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
)

// writeNetworkReport connects to a listener of its own, requests a reserved name through the proxy variables, and writes both results to path.
func writeNetworkReport(path string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	conn, directErr := net.Dial("tcp", listener.Addr().String())
	if directErr == nil {
		defer conn.Close()
	}
	response, err := http.Get("http://outside.test/")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return os.WriteFile(path, fmt.Appendf(nil, "direct: %v\nproxied: %s\n", errors.Unwrap(directErr), response.Status), 0o644)
}
