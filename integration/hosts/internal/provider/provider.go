package provider

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Provider has one account, whose refresh token works once.
type Provider struct {
	// Env has the variables that lead an agent here.
	Env      []string
	modelURL string

	mu     sync.Mutex
	serial int
	tokens Tokens
	// acceptedTokens has the access tokens that the model accepts, and modelToken the one of its latest request.
	acceptedTokens map[string]bool
	modelToken     string
}

// Start returns a provider that passes authorized requests for a model to the scripted one at modelURL. Its first tokens have expired.
func Start(t *testing.T, modelURL string) *Provider {
	p := &Provider{modelURL: modelURL, tokens: newTokens(0, -time.Hour), acceptedTokens: map[string]bool{}}
	routes := http.NewServeMux()
	for _, route := range []string{"platform.claude.com/v1/oauth/token", "auth.openai.com/oauth/token", "oauth2.googleapis.com/token"} {
		routes.HandleFunc("POST "+route, p.serveRefresh)
	}
	routes.HandleFunc("POST api.anthropic.com/v1/messages", p.forwardTo("/v1/messages"))
	routes.HandleFunc("POST chatgpt.com/backend-api/codex/responses", p.forwardTo("/v1/responses"))
	// This status makes Codex fall back from a WebSocket to server-sent events.
	routes.HandleFunc("GET chatgpt.com/backend-api/codex/responses", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUpgradeRequired) })
	routes.HandleFunc("POST cloudcode-pa.googleapis.com/v1internal:generateContent", p.serveCodeAssist)
	routes.HandleFunc("POST cloudcode-pa.googleapis.com/v1internal:streamGenerateContent", p.serveCodeAssist)
	for route, body := range map[string]string{
		"chatgpt.com/backend-api/wham/accounts/check":              `{"accounts":[{"id":"account","workspace_backend_origin":"https://chatgpt.com","account_routing_override":"NO_CONSTRAINT"}]}`,
		"cloudcode-pa.googleapis.com/v1internal:listExperiments":   `{}`,
		"cloudcode-pa.googleapis.com/v1internal:retrieveUserQuota": `{}`,
		"oauth2.googleapis.com/tokeninfo":                          `{"expires_in":3600,"scope":"openid"}`,
		"www.googleapis.com/oauth2/v2/userinfo":                    `{"email":"zoe@example.invalid"}`,
		"cloudcode-pa.googleapis.com/v1internal:loadCodeAssist":    `{"currentTier":{"id":"standard-tier"},"cloudaicompanionProject":"project"}`,
	} {
		routes.HandleFunc(route, func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, jsontext.Value(body)) })
	}
	p.Env = startProxy(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, route := routes.Handler(r); route == "" {
			t.Logf("the provider does not serve %s %s%s", r.Method, r.Host, r.URL.Path)
		}
		routes.ServeHTTP(w, r)
	}))
	return p
}

// GetTokens returns the tokens that were issued last.
func (p *Provider) GetTokens() Tokens {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tokens
}

// GetModelToken returns the bearer token of the latest request that reached the model.
func (p *Provider) GetModelToken() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.modelToken
}

// Refresh issues new tokens, as to another process of the user's. With revokesAccess, earlier access tokens stop working.
func (p *Provider) Refresh(revokesAccess bool) Tokens {
	p.mu.Lock()
	defer p.mu.Unlock()
	if revokesAccess {
		clear(p.acceptedTokens)
	}
	return p.issueTokens()
}

// issueTokens needs p.mu.
func (p *Provider) issueTokens() Tokens {
	p.serial++
	p.tokens = newTokens(p.serial, 8*time.Hour)
	p.acceptedTokens[p.tokens.Access] = true
	return p.tokens
}

func (p *Provider) serveRefresh(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	p.mu.Lock()
	defer p.mu.Unlock()
	if bytes.Contains(body, []byte(p.tokens.Refresh)) {
		writeJSON(w, http.StatusOK, p.issueTokens())
	} else {
		writeJSON(w, http.StatusBadRequest, jsontext.Value(`{"error":"invalid_grant"}`))
	}
}

func writeJSON(w http.ResponseWriter, statusCode int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(statusCode)
	_ = json.MarshalWrite(w, value)
}

// callModel returns the scripted model's response to body. If there is none, it has answered r with an error.
func (p *Provider) callModel(w http.ResponseWriter, r *http.Request, path string, body io.Reader) (response []byte, isAnswered bool) {
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	p.mu.Lock()
	isAccepted := p.acceptedTokens[token]
	if isAccepted {
		p.modelToken = token
	}
	p.mu.Unlock()
	if !isAccepted {
		writeJSON(w, http.StatusUnauthorized, jsontext.Value(`{"type":"error","error":{"type":"authentication_error","message":"OAuth token has expired"}}`))
		return nil, false
	}
	request, _ := http.NewRequestWithContext(r.Context(), http.MethodPost, p.modelURL+path, body) // The URL is valid.
	reply, err := http.DefaultClient.Do(request)
	if err == nil {
		defer reply.Body.Close()
		response, err = io.ReadAll(reply.Body)
	}
	if err != nil || reply.StatusCode != http.StatusOK {
		http.Error(w, fmt.Sprintf("the scripted model failed: %v %s", err, response), http.StatusBadRequest)
		return nil, false
	}
	w.Header().Set("Content-Type", reply.Header.Get("Content-Type"))
	return response, true
}

func (p *Provider) forwardTo(path string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		response, _ := p.callModel(w, r, path, r.Body)
		_, _ = w.Write(response)
	}
}

// serveCodeAssist serves the API of a Google login, which wraps each request and response of the Gemini API in an object.
func (p *Provider) serveCodeAssist(w http.ResponseWriter, r *http.Request) {
	var envelope struct {
		Request jsontext.Value `json:"request"`
	}
	if err := json.UnmarshalRead(r.Body, &envelope); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	response, isAnswered := p.callModel(w, r, r.URL.Path, bytes.NewReader(envelope.Request))
	if event, isStream := bytes.CutPrefix(response, []byte("data: ")); isStream {
		fmt.Fprintf(w, "data: {\"response\":%s}\n\n", bytes.TrimSpace(event))
	} else if isAnswered {
		fmt.Fprintf(w, `{"response":%s}`, response)
	}
}
