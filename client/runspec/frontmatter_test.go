package runspec

import (
	"strings"
	"testing"
)

func TestFrontMatterValuesAreLiteralText(t *testing.T) {
	for block, expected := range map[string]string{
		"after: [01, 1.10, 1e3, no]":                "after=01|after=1.10|after=1e3|after=no",
		"review: true":                              "review=true",
		"review:\n  - make a\n  - '! grep x'":       "review=make a|review=! grep x",
		"review: |\n  a\n  b":                       "review=a\nb\n",
		"idle_timeout: 5m\nquestion-timeout: 0":     "idle-timeout=5m0s|question-timeout=0s",
		"timeout: 2d":                               "timeout=48h0m0s",
		"split: yes\npriority: 010 # high":          "split=true|priority=10",
		"context: docs\nexclude: [docs/old, '*.x']": "context=/top/docs|exclude=/docs/old|exclude=*.x",
		"path: src/a.go\nbase: 0123456":             "path=/top/src/a.go|base=0123456",
		"worker: [./run.sh, --fast, 1]":             "worker=/top/run.sh|worker=--fast|worker=1",
		"labels: &names [a, b]\nafter: *names":      "after=a|after=b",
		"{after: [é, b], step: 020}":                "step=020|after=é|after=b",
		"after:\nprotect: null\n# nothing":          "",
	} {
		parsed, err := parseFrontMatter("task.md", []byte("---\n"+block+"\n---\nText\n"), "/top")
		if err != nil {
			t.Errorf("%q: %v", block, err)
		} else if actual := formatLayer(parsed.options); actual != expected {
			t.Errorf("%q: got %q, expected %q", block, actual, expected)
		}
	}
}

func TestFrontMatterIsFoundHoweverTheFileWasSaved(t *testing.T) {
	for _, text := range []string{
		"---\r\nafter: a\r\n---\r\nText\r\n", "\ufeff---\nafter: a\n---\nText", "---\nafter: a\n...\nText", "--- \nafter: a\n---\t\nText",
		"--- # settings\nafter: a\n--- # end\nText", " ---\nafter: a\n---\nText", "---\n  after: a\n---\nText",
		"\n---\n\nafter: a\n\n---\nText", "---\rafter: a\r---\rText", "---\nafter: a\n---", "---\nafter: a\n---\nText\n---\nafter: b\n---\n",
	} {
		if parsed, err := parseFrontMatter("task.md", []byte(text), "/top"); err != nil || formatLayer(parsed.options) != "after=a" {
			t.Errorf("%q: got %+v, %v; expected after=a", text, parsed, err)
		}
	}
}

func TestProseIsNotFrontMatter(t *testing.T) {
	for _, text := range []string{
		"", "---", "---\n---\n", "Text\n---\nafter: a\n---\n", "----\nafter: a\n----\n", "--- a/file\n+++ b/file\n",
		"---\nA heading\n---\nText\n", "---\n\n* one\n* two: [\n\n---\n", "---\n- a list\n---\n", "---\n# Title\n\nreview: the code, with care\n",
		"---\ntitle: Fix: the login\n---\nText\n", "---\n\n", "---\n\nFix these settings:\n\n- timeout: too short\n\n    retries: 3\n\n---\n",
	} {
		if parsed, err := parseFrontMatter("task.md", []byte(text), "/top"); err != nil || formatLayer(parsed.options) != "" {
			t.Errorf("%q: got %+v, %v; expected no options", text, parsed, err)
		}
	}
}

func TestBadFrontMatterIsRefusedWithItsLine(t *testing.T) {
	for block, expected := range map[string]string{
		"title: x\npriority: high":           `line 3 of task.md: priority must be a whole number, got "high"`,
		"timeout: 30":                        "line 2 of task.md: timeout must be a duration",
		"step: [a, b]":                       "line 2 of task.md: step takes one value",
		"review:\n  - a\n  - echo b: c":      "line 4 of task.md: review must be text",
		"review: ! grep -q TODO a.txt":       "line 2 of task.md: review starts with !",
		"review: [a, ! b]":                   "line 2 of task.md: review starts with !",
		"exclude: !docs":                     "line 2 of task.md: exclude starts with !",
		"worker: ./run.sh --fast":            "line 2 of task.md: worker must be a list",
		"after: a\nafter: b":                 "line 3 of task.md: after is given twice",
		"context: ''":                        "line 2 of task.md: context has no value",
		"title: x\nprotect: *.lock\nstep: 1": "line 3 of task.md: the front matter is not valid YAML",
		"after: a\n\ntitle: Fix: the login":  "line 4 of task.md: the front matter is not valid YAML",
		"title: x\nafter: [a,\nstep: 1":      "line 3 of task.md: the front matter is not valid YAML",
		"\tafter: first":                     "line 2 of task.md: the front matter is not valid YAML",
		"title: x\n  protect: a":             "line 3 of task.md: the front matter is not valid YAML",
		"- after: a":                         "line 2 of task.md: the front matter is not valid YAML",
		"{title: x, after: a":                "line 2 of task.md: the front matter is not valid YAML",
		"\"protect\": *.lock":                "line 2 of task.md: the front matter is not valid YAML",
		"after = a":                          "line 2 of task.md: the front matter is not valid YAML",
		"review: make a\n  make b":           "line 2 of task.md: review has several lines",
		"setup:\n  - make a\n    make b":     "line 3 of task.md: setup has several lines",
		"notify:\n  a\n  b":                  "line 3 of task.md: notify has several lines",
		"protect:\n  a\n  b":                 "line 3 of task.md: protect has several lines",
		"after:[a]":                          "line 2 of task.md: the front matter is not valid YAML",
	} {
		_, err := parseFrontMatter("task.md", []byte("---\n"+block+"\n---\nText\n"), "/top")
		checkErrorContains(t, block, err, expected)
	}
	for _, text := range []string{"\n---\nafter: a\n\nText\n", "---\n\nafter: a\n\nText\n", "--- # settings\ntitle: x\n\tafter: a\n--\n"} {
		_, err := parseFrontMatter("task.md", []byte(text), "/top")
		checkErrorContains(t, text, err, "line 3 of task.md: the front matter has no closing line")
	}
}

func TestUnknownKeySuggestsTheNearMiss(t *testing.T) {
	for key, expected := range map[string]string{
		"After": "after", "atfer": "after", "depends_on": "after", "reviews": "review", "--timeout": "timeout", "retry": "retries", "idleTimeout": "idle-timeout",
		"title": "", "labels": "", "date": "", "name": "", "tags": "", "assignee": "", "status": "", strings.Repeat("a", 5000): "",
	} {
		if actual := suggestKey(key); actual != expected {
			t.Errorf("%.20s: suggested %q, expected %q", key, actual, expected)
		}
	}
}
