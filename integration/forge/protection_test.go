package forge

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

// requiredCheck is the name of the check that protectMain requires.
const requiredCheck = "ci/unit/linux"

// protectMain makes the forge refuse a merge into main until requiredCheck has passed. Its owner can still push.
func (p *project) protectMain() {
	if p.forge.provider == config.Gitea {
		body := `{"rule_name": "main", "enable_push": true, "enable_status_check": true, "status_check_contexts": ["ci/*"]}`
		p.forge.call(p.t, http.MethodPost, "/repos/"+p.repository+"/branch_protections", json.RawMessage(body), nil)
		return
	}
	body := fmt.Sprintf(`{"required_status_checks": {"contexts": [%q]}}`, requiredCheck)
	p.forge.call(p.t, http.MethodPut, "/repos/"+p.repository+"/branches/main/protection", json.RawMessage(body), nil)
}

// addRuleset is protectMain with a GitHub ruleset.
func (p *project) addRuleset() {
	body := fmt.Sprintf(`{"rules": [{"type": "required_status_checks", "parameters": {"required_status_checks": [{"context": %q}]}}]}`, requiredCheck)
	p.forge.call(p.t, http.MethodPost, "/repos/"+p.repository+"/rulesets", json.RawMessage(body), nil)
}

type commitStatus struct {
	Context     string `json:"context"`
	State       string `json:"state"`
	Description string `json:"description"`
	TargetURL   string `json:"target_url"`
}

func (p *project) postStatus(head protocol.Commit, status commitStatus) {
	p.forge.call(p.t, http.MethodPost, fmt.Sprintf("/repos/%s/statuses/%s", p.repository, head), status, nil)
}

// postCheckRun completes a run of requiredCheck through GitHub's Checks API.
func (p *project) postCheckRun(head protocol.Commit, conclusion string) {
	body := fmt.Sprintf(`{"name": %q, "head_sha": %q, "conclusion": %q}`, requiredCheck, head, conclusion)
	p.forge.call(p.t, http.MethodPost, "/repos/"+p.repository+"/check-runs", json.RawMessage(body), nil)
}

// pushToMain runs script in a separate clone, so that the project's repository lacks the commit, and pushes the result to main.
func (p *project) pushToMain(script string) protocol.Commit {
	return protocol.Commit(strings.TrimSpace(p.Output("sh", "-ec", `cd "$(mktemp -d)"; git clone -q "$0" .; `+script+`
		git add -A; git -c user.name=Colleague -c user.email=colleague@example.invalid commit -qm 'Move main'
		git push -q origin main; git rev-parse HEAD`, p.forge.remote(p.repository))))
}
