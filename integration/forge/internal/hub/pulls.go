package hub

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

type branch struct{ repository, name string }

func (b branch) label() string {
	return b.repository[:strings.IndexByte(b.repository, '/')] + ":" + b.name
}

type pull struct {
	number     int
	head, base branch
	title      string
	body       *string
	draft      bool
	// sha follows the branch while it is open. checked is the one that it is known to be mergeable at.
	sha, checked, mergeCommit string
	closedAt, mergedAt        *time.Time
	reviews                   []object
}

func (p *pull) nodeID() string { return fmt.Sprintf("PR_%s_%d", p.base.repository, p.number) }

func (p *pull) state() string {
	if p.closedAt != nil {
		return "closed"
	}
	return "open"
}

func (h *Hub) tip(b branch) string {
	sha, _ := h.git("-C", h.path(b.repository), "rev-parse", "--verify", "refs/heads/"+b.name)
	return sha
}

// simple is a pull request as lists have it.
func (h *Hub) simple(c *call, p *pull) object {
	if p.closedAt == nil {
		p.sha = h.tip(p.head)
	}
	end := func(b branch, sha string) object {
		return object{"label": b.label(), "ref": b.name, "sha": sha, "repo": object{"full_name": b.repository}}
	}
	return object{
		"number": p.number, "node_id": p.nodeID(), "html_url": fmt.Sprintf("http://%s/%s/pull/%d", c.Host, p.base.repository, p.number),
		"state": p.state(), "title": p.title, "body": p.body, "draft": p.draft, "closed_at": p.closedAt, "merged_at": p.mergedAt,
		"merge_commit_sha": p.mergeCommit, "head": end(p.head, p.sha), "base": end(p.base, h.tip(p.base)),
	}
}

// get shows mergeable as null the first time, as GitHub works that out in the background.
func (h *Hub) get(c *call, p *pull) (int, any) {
	full := h.simple(c, p)
	if full["merged"], full["mergeable"] = p.mergedAt != nil, nil; p.checked == p.sha && p.closedAt == nil {
		full["mergeable"] = true
	}
	p.checked = p.sha
	return http.StatusOK, full
}

func (h *Hub) onPull(handle func(*call, *pull) (int, any)) func(*call) (int, any) {
	return func(c *call) (int, any) {
		all := h.pulls[c.repository]
		if number, _ := strconv.Atoi(c.PathValue("number")); 1 <= number && number <= len(all) {
			return handle(c, all[number-1])
		}
		return refuse(http.StatusNotFound, "Not Found")
	}
}

func (h *Hub) list(c *call) (int, any) {
	query := c.URL.Query()
	var found []object
	for _, p := range h.pulls[c.repository] {
		state := cmp.Or(query.Get("state"), "open")
		if (state == "all" || state == p.state()) && cmp.Or(query.Get("head"), p.head.label()) == p.head.label() && cmp.Or(query.Get("base"), p.base.name) == p.base.name {
			found = append(found, h.simple(c, p))
		}
	}
	if query.Get("direction") != "asc" {
		slices.Reverse(found)
	}
	return http.StatusOK, page(c, found)
}

func (h *Hub) create(c *call) (int, any) {
	all := h.pulls[c.repository]
	p := &pull{number: len(all) + 1, head: branch{c.repository, c.body.Head}, base: branch{c.repository, c.body.Base}, body: c.body.Body, draft: c.body.Draft}
	if owner, name, across := strings.Cut(c.body.Head, ":"); across {
		p.head = branch{owner + "/" + c.PathValue("repo"), name}
	}
	if c.body.Title == nil || h.tip(p.head) == "" || h.tip(p.base) == "" || h.tip(p.head) == h.tip(p.base) ||
		slices.ContainsFunc(all, func(other *pull) bool { return other.closedAt == nil && other.head == p.head && other.base == p.base }) {
		return refuse(http.StatusUnprocessableEntity, "Validation Failed")
	}
	p.title, h.pulls[c.repository] = *c.body.Title, append(all, p)
	return http.StatusCreated, h.simple(c, p)
}

// edit cannot end a draft: only GraphQL can.
func (h *Hub) edit(c *call, p *pull) (int, any) {
	p.title, p.body = *cmp.Or(c.body.Title, &p.title), cmp.Or(c.body.Body, p.body)
	p.base.name = cmp.Or(c.body.Base, p.base.name)
	if c.body.State == "closed" {
		p.closedAt = new(time.Now())
	}
	return h.get(c, p)
}

func (h *Hub) merge(c *call, p *pull) (int, any) {
	base, head := h.tip(p.base), h.tip(p.head)
	git := func(args ...string) string {
		out, _ := h.git(append([]string{"-C", h.path(p.base.repository)}, args...)...)
		return out
	}
	git("fetch", h.path(p.head.repository), p.head.name)
	tree := git("merge-tree", "--write-tree", base, head)
	switch {
	case cmp.Or(c.body.MergeMethod, "merge") != "merge":
		return refuse(http.StatusMethodNotAllowed, "This repository allows only merge commits")
	case p.closedAt != nil || p.draft || tree == "":
		return refuse(http.StatusMethodNotAllowed, "Pull Request is not mergeable")
	case cmp.Or(c.body.SHA, head) != head:
		return refuse(http.StatusConflict, "Head branch was modified. Review and try the merge again.")
	}
	if message := h.checkRequiredContexts(c.repository, head); message != "" {
		return refuse(http.StatusMethodNotAllowed, message)
	}
	p.sha, p.mergeCommit = head, git("commit-tree", "-p", base, "-p", head, "-m", fmt.Sprint("Merge pull request #", p.number), tree)
	p.mergedAt, p.closedAt = new(time.Now()), new(time.Now())
	git("update-ref", "refs/heads/"+p.base.name, p.mergeCommit, base)
	return http.StatusOK, object{"sha": p.mergeCommit, "merged": true, "message": "Pull Request successfully merged"}
}

func (h *Hub) addReview(c *call, p *pull) (int, any) {
	review := object{"user": object{"login": h.owner}, "state": "COMMENTED", "body": c.body.Body, "commit_id": p.sha}
	p.reviews = append(p.reviews, review)
	return http.StatusOK, review
}

func (h *Hub) graphQL(c *call) (int, any) {
	for _, all := range h.pulls {
		for _, p := range all {
			if p.nodeID() == c.body.Variables.ID && strings.Contains(c.body.Query, "markPullRequestReadyForReview(input: {pullRequestId: $id})") {
				p.draft = false
				return http.StatusOK, object{"data": object{"markPullRequestReadyForReview": object{"pullRequest": object{"isDraft": false}}}}
			}
		}
	}
	return http.StatusOK, object{"errors": []object{{"type": "NOT_FOUND", "message": "Could not resolve to a node with that global id"}}}
}
