package inside

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"

	"golang.org/x/sys/unix"
)

// The tests have a network namespace or a bed of their own, with no route out, so these addresses are always free.
const (
	// outsideIP is on the loopback interface, but is no loopback address.
	outsideIP           = "198.51.100.1"
	outsideAddress      = outsideIP + ":8001"
	otherOutsideAddress = outsideIP + ":8002"
	registryAddress     = outsideIP + ":8003"
	loopbackAddress     = "127.0.0.1:8004"
	forwardedAddress    = "127.0.0.1:8005"
	upstreamAddress     = "127.0.0.1:8006"
	// fixedAddress is for the scopes' own servers.
	fixedAddress = "127.0.0.1:8007"
	// upstreamOnlyHost has no address. The upstream proxy answers for it.
	upstreamOnlyHost = "only-upstream.test"
	// registryDirectory is what registryAddress serves.
	registryDirectory = "/srv/registry"
	abstractSocket    = "@isolation-test"
)

// startServers starts the servers for the life of the process. Each plain one responds with its own address.
func startServers() error {
	forwarder := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: &http.Transport{}}
	handlers := map[string]http.Handler{
		registryAddress: http.FileServer(http.Dir(registryDirectory)),
		upstreamAddress: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Hostname() == upstreamOnlyHost {
				_, _ = io.WriteString(w, upstreamAddress)
			} else {
				forwarder.ServeHTTP(w, r)
			}
		}),
	}
	for _, address := range []string{outsideAddress, otherOutsideAddress, loopbackAddress, forwardedAddress} {
		handlers[address] = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, address) })
	}
	if err := addOutsideIP(); err != nil {
		return err
	}
	for address, handler := range handlers {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		go func() { _ = http.Serve(listener, handler) }()
	}
	return serveSocket(abstractSocket)
}

// serveSocket accepts and closes connections for the life of the process.
func serveSocket(path string) error {
	listener, err := net.Listen("unix", path)
	if err != nil {
		return err
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	return nil
}

func addOutsideIP() error {
	descriptor, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(descriptor)
	request, err := unix.NewIfreq("lo:1")
	if err != nil {
		return err
	}
	return errors.Join(request.SetInet4Addr(netip.MustParseAddr(outsideIP).AsSlice()), unix.IoctlIfreq(descriptor, unix.SIOCSIFADDR, request))
}
