// Package hub is a server for tests that follows GitHub's published description of the
// calls that the executor makes, at an Enterprise Server's paths, over real git repositories.
package hub

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
)

// pageSize is the most that a page holds, whatever is asked for, so that short lists are paged too.
const pageSize = 2

type object = map[string]any

// Hub has one account.
type Hub struct {
	dir, owner, token string
	routes            *http.ServeMux

	mu    sync.Mutex
	pulls map[string][]*pull
	// statuses and checkRuns are indexed by commit.
	statuses  map[string][]status
	checkRuns map[string][]checkRun
	// protections and rules are indexed by repository, and apply to all its branches.
	protections map[string][]string
	rules       map[string][]rule
}

// call is an authenticated request. body has the fields of any call's.
type call struct {
	*http.Request
	w          http.ResponseWriter
	repository string
	body       struct {
		Name, Organization, Head, Base, State, Context, SHA, Query string
		Title, Body                                                *string
		Draft                                                      bool
		MergeMethod                                                string `json:"merge_method"`
		Variables                                                  struct{ ID string }
		Description, Conclusion                                    string
		TargetURL                                                  string           `json:"target_url"`
		HeadSHA                                                    string           `json:"head_sha"`
		RequiredStatusChecks                                       requiredContexts `json:"required_status_checks"`
		Rules                                                      []rule
	}
}

// New keeps its repositories in dir.
func New(dir, owner, token string) *Hub {
	h := &Hub{
		dir: dir, owner: owner, token: token, routes: http.NewServeMux(), pulls: map[string][]*pull{},
		statuses: map[string][]status{}, checkRuns: map[string][]checkRun{}, protections: map[string][]string{}, rules: map[string][]rule{},
	}
	const repository = " /api/v3/repos/{owner}/{repo}"
	for pattern, handle := range map[string]func(*call) (int, any){
		"POST /api/v3/user/repos":                            h.createRepository,
		"POST /api/v3/orgs":                                  func(*call) (int, any) { return http.StatusCreated, object{} },
		"GET" + repository:                                   func(c *call) (int, any) { return http.StatusOK, object{"full_name": c.repository} },
		"POST" + repository + "/forks":                       h.fork,
		"POST" + repository + "/statuses/{sha}":              h.addStatus,
		"GET" + repository + "/commits/{sha}/status":         h.getCombinedStatus,
		"POST" + repository + "/check-runs":                  h.addCheckRun,
		"GET" + repository + "/commits/{sha}/check-runs":     h.listCheckRuns,
		"GET" + repository + "/branches/{branch}":            h.getBranch,
		"PUT" + repository + "/branches/{branch}/protection": h.setProtection,
		"POST" + repository + "/rulesets":                    h.addRuleset,
		"GET" + repository + "/rules/branches/{branch}":      h.listRules,
		"GET" + repository + "/pulls":                        h.list,
		"POST" + repository + "/pulls":                       h.create,
		"GET" + repository + "/pulls/{number}":               h.onPull(h.get),
		"PATCH" + repository + "/pulls/{number}":             h.onPull(h.edit),
		"PUT" + repository + "/pulls/{number}/merge":         h.onPull(h.merge),
		"POST" + repository + "/pulls/{number}/reviews":      h.onPull(h.addReview),
		"GET" + repository + "/pulls/{number}/reviews":       h.onPull(func(c *call, p *pull) (int, any) { return http.StatusOK, page(c, p.reviews) }),
		"POST /api/graphql":                                  h.graphQL,
	} {
		h.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { h.serveAPI(w, r, handle) })
	}
	return h
}

func (h *Hub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/api/") {
		h.routes.ServeHTTP(w, r)
		return
	}
	if _, password, _ := r.BasicAuth(); strings.TrimPrefix(password, FineGrainedPrefix) != h.token {
		w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	git, _ := exec.LookPath("git")
	(&cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + h.dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=" + h.owner}}).ServeHTTP(w, r)
}

func (h *Hub) serveAPI(w http.ResponseWriter, r *http.Request, handle func(*call) (int, any)) {
	c := &call{Request: r, w: w, repository: r.PathValue("owner") + "/" + r.PathValue("repo")}
	status, reply := refuse(http.StatusUnauthorized, "Bad credentials")
	switch {
	case r.Header.Get("Authorization") != "Bearer "+h.token && !h.hasFineGrainedToken(c):
	case r.Method != http.MethodGet && json.NewDecoder(r.Body).Decode(&c.body) != nil:
		status, reply = refuse(http.StatusBadRequest, "Problems parsing JSON")
	default:
		h.mu.Lock()
		defer h.mu.Unlock()
		status, reply = handle(c)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply)
}

func refuse(status int, message string) (int, any) { return status, object{"message": message} }

func page[T any](c *call, all []T) []T {
	query := c.URL.Query()
	number, _ := strconv.Atoi(query.Get("page"))
	start := min(max(number-1, 0)*pageSize, len(all))
	if start+pageSize < len(all) {
		query.Set("page", strconv.Itoa(start/pageSize+2))
		c.w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, c.Host, c.URL.Path, query.Encode()))
	}
	return append([]T{}, all[start:min(start+pageSize, len(all))]...)
}

func (h *Hub) path(repository string) string { return filepath.Join(h.dir, repository+".git") }

// git returns "" and false if git fails.
func (h *Hub) git(args ...string) (string, bool) {
	cmd := exec.Command("git", append([]string{"-c", "user.name=GitHub", "-c", "user.email=hub@example.invalid"}, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.Output()
	if err != nil {
		return "", false
	}
	return strings.TrimSpace(string(out)), true
}

func created(_ string, ok bool) (int, any) {
	if !ok {
		return refuse(http.StatusUnprocessableEntity, "Validation Failed")
	}
	return http.StatusCreated, object{}
}

func (h *Hub) createRepository(c *call) (int, any) {
	return created(h.git("init", "--bare", "-b", "main", h.path(h.owner+"/"+c.body.Name)))
}

func (h *Hub) fork(c *call) (int, any) {
	return created(h.git("clone", "--bare", h.path(c.repository), h.path(c.body.Organization+"/"+c.PathValue("repo"))))
}
