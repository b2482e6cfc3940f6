package inside

import (
	"cmp"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"

	"github.com/ace-authority/ace/integration/internal/inbed"
)

const certificate = toolchain + "/ca.pem"

var (
	// intruders counts the connections to servers that no slot may reach.
	intruders atomic.Int32
	// streamEnded gets a value when the model API loses the client of its endless answer.
	streamEnded = make(chan struct{}, 1)
)

// startServers gives the bed's own network a model API, a package mirror, and two servers that are not for slots.
func startServers() error {
	api, mirror := http.NewServeMux(), http.NewServeMux()
	api.HandleFunc("/ask", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != secret {
			http.Error(w, "no key", http.StatusUnauthorized)
			return
		}
		fmt.Fprintln(w, "the model answers")
	})
	api.HandleFunc("/stream", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "the model thinks")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		streamEnded <- struct{}{}
	})
	mirror.HandleFunc("/package", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "the mirror serves") })
	mirror.Handle("/moved", http.RedirectHandler("http://intranet.test/", http.StatusFound))

	for address, handler := range map[string]http.Handler{"127.0.0.2:443": api, "127.0.0.3:80": mirror, "127.0.0.3:8080": nil, "127.0.0.4:80": nil} {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
		if handler == nil {
			server.Config.ConnState = func(net.Conn, http.ConnState) { intruders.Add(1) }
		}
		if handler != api {
			server.Start()
			continue
		}
		server.StartTLS()
		if err := cmp.Or(os.MkdirAll(toolchain, 0o755),
			os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o644)); err != nil {
			return err
		}
	}
	return inbed.Shell(`printf '127.0.0.2 api.test\n127.0.0.3 mirror.test\n127.0.0.4 intranet.test\n' >>/etc/hosts`)
}

// fetch is the toolchain's one command. It prints each URL, and finds its proxy as most programs do.
func fetch(urls []string) (code int) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	// httptest's one certificate has that name.
	transport.TLSClientConfig.ServerName = "example.com"
	key, _ := os.ReadFile(os.Getenv("CREDENTIALS_DIRECTORY") + "/api-key")
	for _, url := range urls {
		request, err := http.NewRequest(http.MethodGet, url, nil)
		var response *http.Response
		if err == nil {
			request.Header.Set("Authorization", strings.TrimSpace(string(key)))
			response, err = (&http.Client{Transport: transport}).Do(request)
		}
		if err != nil {
			fmt.Println(err)
			code = 1
			continue
		}
		_, _ = io.Copy(os.Stdout, response.Body)
		if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
			code = 1
		}
	}
	return code
}
