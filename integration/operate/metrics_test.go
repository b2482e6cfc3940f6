package operate

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/ace-authority/ace/integration/internal/sandbox"
)

func TestTheAlertRulesFireWhenTheyShould(t *testing.T) {
	need(t, "promtool")
	t.Parallel()
	inModule(t, "promtool test rules deploy/monitoring/alerts_test.yml")
	tests := read(t, "deploy/monitoring/alerts_test.yml")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, "deploy/monitoring/alerts.yml"), -1) {
		if !strings.Contains(tests, "alertname: "+alert[1]+"\n") {
			t.Errorf("%s has no test", alert[1])
		}
	}
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(sandbox.Module, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// freeAddress is below the range from which the kernel hands out ports unasked.
func freeAddress(t *testing.T, from int) string {
	for port := from; port < from+1000; port++ {
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			defer listener.Close()
			return listener.Addr().String()
		}
	}
	t.Fatal("no port is free")
	return ""
}

func get(box *sandbox.Sandbox, address string) (status int, body string) {
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + address)
	box.Check(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	box.Check(err)
	return response.StatusCode, string(text)
}

func TestPrometheusAnswersEveryQueryOfTheDashboard(t *testing.T) {
	need(t, "prometheus")
	t.Parallel()
	box, daemon, prometheus := sandbox.New(t), freeAddress(t, 19000), freeAddress(t, 20000)
	if refused := box.Run("ace-assign", "authority", "serve", "--metrics", strings.Replace(daemon, "127.0.0.1", "0.0.0.0", 1)); !strings.Contains(refused.Stderr, "only on loopback") {
		t.Errorf("metrics on every address: %+v", refused)
	}
	box.Start(box.Command("ace-assign", "authority", "serve", "--metrics", daemon)).Await("serving")
	box.Output("ace-assign", "run", "--task", "task.md", "--assignment", "telltale", "--review", "true", "--", "./worker.sh")
	_, worker := box.Launch()
	worker.Output("sh", "-c", "ace-assign piece ack telltale; true")

	_, page := get(box, daemon+"/metrics")
	for _, want := range []string{
		`ace_attempts{state="running"} 1`, `ace_attempts_waiting{waiting_for="delivery"} 1`, `ace_attempts_ended_total{state="succeeded"} 1`,
		`ace_refusals_total{code="conflict",reason="wrong_nonce"} 1`, `ace_request_duration_seconds_count{operation="submit_result",outcome="ok"} 1`, "ace_journal_halted 0",
	} {
		if !strings.Contains(page, "\n"+want+"\n") {
			t.Errorf("/metrics lacks %s", want)
		}
	}
	if strings.Contains(page, "telltale") || strings.Contains(page, "att-") {
		t.Error("/metrics has a caller's text, or an id")
	}
	lint := box.Command("promtool", "check", "metrics")
	lint.Stdin = strings.NewReader(page)
	if output, err := lint.CombinedOutput(); err != nil {
		t.Errorf("promtool check metrics: %s", output)
	}
	manual := read(t, "docs/metrics.md")
	for _, metric := range regexp.MustCompile(`# HELP (ace_\w+) (.*)`).FindAllStringSubmatch(page, -1) {
		if !regexp.MustCompile("(?m)^\\| `" + metric[1] + "` .*\\| " + regexp.QuoteMeta(metric[2]) + " \\|$").MatchString(manual) {
			t.Errorf("docs/metrics.md lacks the row for %s: %s", metric[1], metric[2])
		}
	}
	for _, name := range regexp.MustCompile(`ace_\w+`).FindAllString(read(t, "deploy/monitoring/alerts.yml"), -1) {
		if !regexp.MustCompile(`(?m)^` + name + `[ {]`).MatchString(page) {
			t.Errorf("an alert uses %s, which the daemon does not export", name)
		}
	}

	config := filepath.Join(box.Root, "prometheus.yml")
	box.Check(os.WriteFile(config, fmt.Appendf(nil, "scrape_configs: [{job_name: ace, scrape_interval: 1s, static_configs: [{targets: ['%s']}]}]", daemon), 0o600))
	server := box.Start(box.Command("prometheus", "--config.file", config, "--storage.tsdb.path", filepath.Join(box.Root, "data"), "--web.listen-address", prometheus))
	server.Await("ready to receive")
	defer server.Wait()
	defer server.Signal(syscall.SIGTERM)
	var dashboard struct {
		Panels []struct {
			Targets []struct {
				Expr string `json:"expr"`
			} `json:"targets"`
		} `json:"panels"`
	}
	box.Check(json.Unmarshal([]byte(read(t, "deploy/monitoring/dashboard.json")), &dashboard))
	answered := func(query string) bool {
		_, body := get(box, prometheus+"/api/v1/query?query="+url.QueryEscape(strings.NewReplacer("$instance", ".*", "$__rate_interval", "1m").Replace(query)))
		return strings.Contains(body, `"value":[`)
	}
	for tick := time.Tick(200 * time.Millisecond); !answered("count_over_time(ace_build_info[1m]) >= 2"); <-tick {
		box.Check(box.Context.Err())
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			if !answered(target.Expr) {
				t.Errorf("no answer to %s", target.Expr)
			}
		}
	}
	box.Output("ace-assign", "terminate", string(worker.Attempt))

	// A journal that halts is alive and not ready.
	ready, _ := get(box, daemon+"/readyz")
	head := box.Shell("ace-assign authority status >/dev/null; git --git-dir .git/ace/journal.git rev-parse ace/execution")
	defer box.Shell("git --git-dir .git/ace/journal.git update-ref refs/ace/execution " + head)
	box.Output("sh", "-c", "git --git-dir .git/ace/journal.git update-ref refs/ace/execution ace/execution^; ace-assign authority status; true")
	live, _ := get(box, daemon+"/livez")
	if halted, why := get(box, daemon+"/readyz"); len(dashboard.Panels) == 0 || ready != http.StatusOK || live != http.StatusOK || halted != http.StatusServiceUnavailable {
		t.Errorf("ready before: %d; live and ready after a halt: %d and %d, %s", ready, live, halted, why)
	}
}

func TestAnEffectOfUnknownOutcomeIsCounted(t *testing.T) {
	t.Parallel()
	box, daemon := sandbox.New(t), freeAddress(t, 21000)
	box.Shell(`echo '{"schema": "ace.services/v1", "operations": {"deploy":
		{"argv": ["/bin/false"], "inspect": ["/bin/cat", "'$PWD/found'"], "targets": ["live"], "grants": ["supervisor"]}}}' >.git/ace-services.json`)
	box.Start(box.Command("ace-assign", "authority", "serve", "--metrics", daemon)).Await("serving")
	run := box.Start(box.Command("ace-assign", "run", "--task", "task.md", "--review", "true", "--deliver", "manual", "--", "./worker.sh"))
	run.Await("waiting for requests")
	attempt := regexp.MustCompile(`att-\w+`).FindString(box.Output("ace-assign", "status"))
	for _, step := range [][2]string{
		{"! ace-assign service request deploy --attempt " + attempt, "1"},
		{"echo absent >found; ace-assign service settle " + attempt, "0"},
	} {
		box.Shell(step[0])
		if _, page := get(box, daemon+"/metrics"); !strings.Contains(page, "\nace_unsettled_effects "+step[1]+"\n") {
			t.Errorf("after %s, ace_unsettled_effects is not %s", step[0], step[1])
		}
	}
	box.Output("ace-assign", "terminate", attempt)
	run.Wait()
}
