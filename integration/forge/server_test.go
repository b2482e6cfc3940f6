package forge

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/ace-authority/ace/protocol"
)

const owner = "zoe"

// server is a forge, as its owner uses it. The two APIs agree on all that these tests ask directly.
type server struct{ provider, url, api, token string }

type fields = map[string]any

func (s *server) call(t *testing.T, method, path string, body, reply any) {
	t.Helper()
	data, err := json.Marshal(body)
	check(t, err)
	request, err := http.NewRequest(method, s.url+s.api+path, bytes.NewReader(data))
	check(t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + s.token}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	if data, err = io.ReadAll(response.Body); err != nil || response.StatusCode/100 != 2 {
		t.Fatalf("%s %s: %s %s %v", method, path, response.Status, data, err)
	}
	if reply != nil {
		check(t, json.Unmarshal(data, reply))
	}
}

func (s *server) remote(repository string) string {
	return strings.Replace(s.url, "://", "://"+owner+":"+s.token+"@", 1) + "/" + repository + ".git"
}

type pull struct {
	Number   int
	Title    string
	Body     string
	Draft    bool
	MergedAt *string `json:"merged_at"`
	Head     struct {
		Repo struct {
			FullName string `json:"full_name"`
		}
	}
}

func (s *server) pulls(t *testing.T, repository string) (all []pull) {
	t.Helper()
	for page := 1; ; page++ {
		var some []pull
		if s.call(t, http.MethodGet, fmt.Sprintf("/repos/%s/pulls?state=all&page=%d", repository, page), nil, &some); len(some) == 0 {
			return all
		}
		all = append(all, some...)
	}
}

// fault stands in for one write. forward gives that to the forge, and the reply to w.
type fault func(w http.ResponseWriter, forward func(w http.ResponseWriter))

// proxy is what the executor takes for the forge.
type proxy struct {
	url string

	mu     sync.Mutex
	faults []fault
	// read is the fault of the next read whose path has readPath in it.
	read     fault
	readPath string
	// sent counts the writes that reached the forge, but for those that it asked to have sent again.
	sent map[string]int
}

func newProxy(t *testing.T, to string) *proxy {
	target, err := url.Parse(to)
	check(t, err)
	p, next := &proxy{sent: map[string]int{}}, httputil.NewSingleHostReverseProxy(target)
	listening := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet || !strings.HasPrefix(r.URL.Path, "/api/") {
			p.readFault(r.URL.Path)(w, func(w http.ResponseWriter) { next.ServeHTTP(w, r) })
			return
		}
		p.nextFault()(w, func(w http.ResponseWriter) {
			reply := httptest.NewRecorder()
			if next.ServeHTTP(reply, r); !strings.Contains(reply.Body.String(), "try again later") {
				p.count(r)
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(reply.Code)
			_, _ = w.Write(reply.Body.Bytes())
		})
	}))
	t.Cleanup(listening.Close)
	p.url = listening.URL
	return p
}

func (p *proxy) count(r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case strings.HasSuffix(r.URL.Path, "/pulls"):
		p.sent[protocol.PullCreate]++
	case strings.HasSuffix(r.URL.Path, "/merge"):
		p.sent[protocol.PullMerge]++
	default:
		p.sent["edit"]++
	}
}

// writes has the counts in the form "map[create:1 edit:1 merge:1]".
func (p *proxy) writes() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return fmt.Sprint(p.sent)
}

// arm applies the faults to the next writes, one to each.
func (p *proxy) arm(faults ...fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = faults
}

func (p *proxy) nextFault() (next fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.faults) == 0 {
		return pass
	}
	next, p.faults = p.faults[0], p.faults[1:]
	return next
}

// armRead applies a fault to the next read whose path contains part.
func (p *proxy) armRead(part string, f fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.read, p.readPath = f, part
}

func (p *proxy) readFault(path string) (next fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.read == nil || !strings.Contains(path, p.readPath) {
		return pass
	}
	next, p.read = p.read, nil
	return next
}

// outdated holds the forge's reply back until meanwhile has run.
func outdated(meanwhile func()) fault {
	return func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
		reply := httptest.NewRecorder()
		forward(reply)
		meanwhile()
		w.WriteHeader(reply.Code)
		_, _ = w.Write(reply.Body.Bytes())
	}
}

// after has something happen between the executor's last look and a fault.
func after(meanwhile func(), f fault) fault {
	return func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
		meanwhile()
		f(w, forward)
	}
}

func pass(w http.ResponseWriter, forward func(http.ResponseWriter)) { forward(w) }

func dropRequest(http.ResponseWriter, func(http.ResponseWriter)) { panic(http.ErrAbortHandler) }

func dropReply(_ http.ResponseWriter, forward func(http.ResponseWriter)) {
	forward(httptest.NewRecorder())
	panic(http.ErrAbortHandler)
}

func badGateway(w http.ResponseWriter, forward func(http.ResponseWriter)) {
	forward(httptest.NewRecorder())
	w.WriteHeader(http.StatusBadGateway)
}

// turnAway answers with a status, and headers as pairs of name and value.
func turnAway(status int, text string, headers ...string) fault {
	return func(w http.ResponseWriter, _ func(http.ResponseWriter)) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		http.Error(w, text, status)
	}
}
