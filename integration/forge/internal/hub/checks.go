package hub

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
)

// FineGrainedPrefix and the account's token form a second valid token, which may not call the Checks API.
const FineGrainedPrefix = "github_pat_"

type status struct {
	Context     string `json:"context"`
	State       string `json:"state"`
	Description string `json:"description"`
	TargetURL   string `json:"target_url"`
}

type checkRun struct {
	ID         int    `json:"id"`
	Name       string `json:"name"`
	Status     string `json:"status"`
	Conclusion string `json:"conclusion,omitempty"`
}

type requiredContexts struct {
	Contexts []string `json:"contexts"`
}

type rule struct {
	Type       string `json:"type"`
	Parameters struct {
		RequiredStatusChecks []struct {
			Context string `json:"context"`
		} `json:"required_status_checks"`
	} `json:"parameters"`
}

func (h *Hub) hasFineGrainedToken(c *call) bool {
	return c.Header.Get("Authorization") == "Bearer "+FineGrainedPrefix+h.token
}

// addStatus replaces an earlier status of the same context, which the combined status would omit.
func (h *Hub) addStatus(c *call) (int, any) {
	sha, added := c.PathValue("sha"), status{c.body.Context, c.body.State, c.body.Description, c.body.TargetURL}
	h.statuses[sha] = append(slices.DeleteFunc(h.statuses[sha], func(earlier status) bool { return earlier.Context == added.Context }), added)
	return http.StatusCreated, added
}

func (h *Hub) getCombinedStatus(c *call) (int, any) {
	return http.StatusOK, struct {
		Statuses []status `json:"statuses"`
	}{page(c, h.statuses[c.PathValue("sha")])}
}

func (h *Hub) addCheckRun(c *call) (int, any) {
	runs := h.checkRuns[c.body.HeadSHA]
	run := checkRun{ID: len(runs) + 1, Name: c.body.Name, Status: "queued", Conclusion: c.body.Conclusion}
	if run.Conclusion != "" {
		run.Status = "completed"
	}
	h.checkRuns[c.body.HeadSHA] = append(runs, run)
	return http.StatusCreated, run
}

func (h *Hub) listCheckRuns(c *call) (int, any) {
	if h.hasFineGrainedToken(c) {
		return refuse(http.StatusForbidden, "Resource not accessible by personal access token")
	}
	return http.StatusOK, struct {
		CheckRuns []checkRun `json:"check_runs"`
	}{page(c, h.checkRuns[c.PathValue("sha")])}
}

func (h *Hub) getBranch(c *call) (int, any) {
	var reply struct {
		Commit struct {
			SHA string `json:"sha"`
		} `json:"commit"`
		Protection struct {
			RequiredStatusChecks requiredContexts `json:"required_status_checks"`
		} `json:"protection"`
	}
	if reply.Commit.SHA = h.tip(branch{c.repository, c.PathValue("branch")}); reply.Commit.SHA == "" {
		return refuse(http.StatusNotFound, "Branch not found")
	}
	reply.Protection.RequiredStatusChecks.Contexts = h.protections[c.repository]
	return http.StatusOK, reply
}

func (h *Hub) setProtection(c *call) (int, any) {
	h.protections[c.repository] = c.body.RequiredStatusChecks.Contexts
	return http.StatusOK, struct{}{}
}

func (h *Hub) addRuleset(c *call) (int, any) {
	h.rules[c.repository] = append(h.rules[c.repository], c.body.Rules...)
	return http.StatusCreated, struct{}{}
}

func (h *Hub) listRules(c *call) (int, any) { return http.StatusOK, page(c, h.rules[c.repository]) }

// checkRequiredContexts returns the message with which a merge of head is refused, or "" if all required checks have passed.
func (h *Hub) checkRequiredContexts(repository, head string) string {
	contexts := slices.Clone(h.protections[repository])
	for _, rule := range h.rules[repository] {
		for _, check := range rule.Parameters.RequiredStatusChecks {
			contexts = append(contexts, check.Context)
		}
	}
	states := map[string]string{}
	for _, status := range h.statuses[head] {
		states[status.Context] = status.State
	}
	for _, run := range h.checkRuns[head] {
		states[run.Name] = cmp.Or(run.Conclusion, run.Status)
	}
	for _, context := range contexts {
		switch state := cmp.Or(states[context], "expected"); state {
		case "success":
		case "failure":
			return fmt.Sprintf("Required status check %q is failing.", context)
		default:
			return fmt.Sprintf("Required status check %q is %s.", context, state)
		}
	}
	return ""
}
