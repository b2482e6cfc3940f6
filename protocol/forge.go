package protocol

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/ace-authority/ace/protocol/lazy"
)

// The operations of a delivery that change a pull request.
const (
	PullCreate = "create"
	PullUpdate = "update"
	PullReady  = "ready"
	PullMerge  = "merge"
)

// ForgeFetch is the operation that imports the commit InputBaseHead from the forge's base branch into the authority's store.
// It changes nothing on the forge, and needs the grant of PullMerge. The colon is not valid in the name of a policy's operation.
const ForgeFetch = "forge:fetch"

// InputBaseHead is the input of ForgeFetch. It is optional for PullMerge, which is refused if the base branch is at another commit.
const InputBaseHead = "base_head"

// PullOperations lists the operations that change a pull request, in their order.
var PullOperations = []string{PullCreate, PullUpdate, PullReady, PullMerge}

// IsDelivery reports whether an operation is one of PullOperations.
func IsDelivery(operation string) bool { return slices.Contains(PullOperations, operation) }

// NeedsReview reports whether an operation needs an accepted review, whatever a policy says.
func NeedsReview(operation string) bool {
	return slices.Contains([]string{PullReady, PullMerge, "publish", "deploy", "release"}, operation)
}

// Goal is what must happen to an accepted candidate before its attempt succeeds.
type Goal string

// The goals.
const (
	GoalPull  Goal = "pr"
	GoalMerge Goal = "merge"
	// GoalManual keeps the attempt open for a supervisor's requests, until it is finished.
	GoalManual Goal = "manual"
)

// Validate admits those, and none.
func (g Goal) Validate() error {
	if !slices.Contains([]Goal{"", GoalPull, GoalMerge, GoalManual}, g) {
		return Invalid("%.40q is no way to deliver", string(g)).WithNext("use %s, %s or %s", GoalPull, GoalMerge, GoalManual)
	}
	return nil
}

// Steps lists the operations that reach the goal.
func (g Goal) Steps() []string {
	switch g {
	case GoalPull:
		return []string{PullCreate, PullReady}
	case GoalMerge:
		return []string{PullCreate, PullReady, PullMerge}
	}
	return nil
}

// DeliveryParameters say where an assignment's pull request goes. What they leave out, the executor's policy fills in.
type DeliveryParameters struct {
	ForgeServer  string      `json:"forge_server,omitzero"`
	ForgeDefault bool        `json:"forge_default,omitzero"`
	Provenance   *Provenance `json:"pr_provenance,omitzero"`
}

// The modes of a provenance.
const (
	Canonical = "canonical"
	Fork      = "fork"
)

// Provenance names the two ends of a pull request.
type Provenance struct {
	Mode              string `json:"mode"`
	HeadRepositoryURL string `json:"head_repository_url"`
	HeadRef           string `json:"head_ref"`
	BaseRepositoryURL string `json:"base_repository_url"`
	BaseRef           string `json:"base_ref"`
}

// Validate checks all that needs no policy.
func (d *DeliveryParameters) Validate() error {
	if d.ForgeServer != "" && d.ForgeDefault {
		return Invalid("the delivery parameters have both forge_server and forge_default").WithNext("keep one")
	}
	p := d.Provenance
	if err := CheckID("forge_server", cmp.Or(d.ForgeServer, "any")); err != nil || p == nil {
		return err
	}
	switch same := RepositoryURL(p.HeadRepositoryURL) == RepositoryURL(p.BaseRepositoryURL); {
	case p.Mode != Canonical && p.Mode != Fork:
		return Invalid("pr_provenance.mode is %s or %s, not %.40q", Canonical, Fork, p.Mode)
	case same != (p.Mode == Canonical):
		return Invalid("the head and base repositories are equal in canonical mode, and differ in fork mode").WithNext("correct pr_provenance")
	case same && p.HeadRef == p.BaseRef:
		return Invalid("head_ref is the base branch itself").WithNext("name a branch of its own")
	}
	return cmp.Or(CheckWebURL("head_repository_url", p.HeadRepositoryURL), CheckWebURL("base_repository_url", p.BaseRepositoryURL),
		CheckBranch("head_ref", p.HeadRef), CheckBranch("base_ref", p.BaseRef))
}

// RepositoryURL returns the one spelling of a repository's address.
func RepositoryURL(address string) string {
	return strings.ToLower(strings.TrimSuffix(strings.TrimSuffix(address, "/"), ".git"))
}

// CheckWebURL does not quote the address, which may hold a password.
func CheckWebURL(field, address string) error {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil || strings.ContainsAny(address, "?#") || len(address) > 512 {
		return Invalid("%s must be an https address with no user, password or query", field)
	}
	return nil
}

var branchName = lazy.Regexp(`^[A-Za-z0-9_][A-Za-z0-9_.+-]*(/[A-Za-z0-9_][A-Za-z0-9_.+-]*)*$`)

// CheckBranch admits only names that mean the same to git and in a forge's API.
func CheckBranch(field, name string) error {
	if len(name) > 200 || !branchName().MatchString(name) || strings.Contains(name, "..") || strings.Contains(name+"/", ".lock/") ||
		strings.HasSuffix(name, ".") || strings.HasPrefix(name, "refs/") || name == "HEAD" {
		return Invalid("%s %.80q cannot be used as a branch", field, name).WithNext("use letters, digits and _.+-/, without refs/heads/")
	}
	return nil
}

// The inputs of create and update, and the limit of the first.
const (
	InputTitle    = "title"
	InputBody     = "body"
	MaxTitleBytes = 240
)

// CheckTitle refuses what a forge would store otherwise than it was sent.
func CheckTitle(title string) error {
	if title == "" || len(title) > MaxTitleBytes || title != strings.TrimSpace(title) || strings.ContainsFunc(title, unicode.IsControl) {
		return Invalid("a title is one line of 1 to %d bytes, with no space at either end", MaxTitleBytes).WithNext("give another with --title")
	}
	return nil
}

// PullRequest is one as a forge showed it.
type PullRequest struct {
	Number int64  `json:"number"`
	URL    string `json:"url"`
	Head   Commit `json:"head"`
	Open   bool   `json:"open"`
	Draft  bool   `json:"draft"`
	Merged bool   `json:"merged"`
	// MergeCommit is set once it is merged.
	MergeCommit Commit `json:"merge_commit,omitzero"`
}

// ForgeQuery reads the assignment's pull request. A ForgeReport follows the reply as a JSON part.
type ForgeQuery struct {
	// Reviews also lists those that were given on the forge.
	Reviews bool `json:"reviews,omitzero"`
	// MergeState reads BaseHead and RequiredChecks instead of Checks and Reviews.
	MergeState bool `json:"merge_state,omitzero"`
}

// ForgeReport is advisory: neither checks nor reviews on the forge authorize anything here.
type ForgeReport struct {
	Forge string `json:"forge"`
	// Pull is nil if there is none.
	Pull    *PullRequest  `json:"pull_request"`
	Title   string        `json:"title,omitzero"`
	Checks  []ForgeCheck  `json:"checks"`
	Reviews []ForgeReview `json:"reviews,omitzero"`
	// BaseHead is the current commit of the base branch.
	BaseHead Commit `json:"base_head,omitzero"`
	// RequiredChecks are the checks that the base branch requires, with their results on the head of Pull.
	RequiredChecks []ForgeCheck `json:"required_checks,omitzero"`
}

// ForgeCheck is one result of the forge's CI.
type ForgeCheck struct {
	Name string `json:"name"`
	// State is one of the ForgeCheck constants for a required check, and otherwise the forge's own value.
	State       string `json:"state"`
	Description string `json:"description,omitzero"`
	URL         string `json:"url,omitzero"`
}

// The states of a required check.
const (
	// ForgeCheckPending includes a check that has not reported yet.
	ForgeCheckPending = "pending"
	ForgeCheckSuccess = "success"
	ForgeCheckFailure = "failure"
	// ForgeCheckUnknown means that the token cannot read the result, or that only the forge can interpret it.
	ForgeCheckUnknown = "unknown"
)

// ListRequiredChecks returns the required checks whose State is state.
func (r *ForgeReport) ListRequiredChecks(state string) []ForgeCheck {
	return slices.DeleteFunc(slices.Clone(r.RequiredChecks), func(check ForgeCheck) bool { return check.State != state })
}

// ForgeReview is one review on the forge.
type ForgeReview struct {
	Author string `json:"author"`
	State  string `json:"state"`
	Head   Commit `json:"head"`
	Body   string `json:"body"`
}

// Stage says in a word where the pull request stands.
func (p PullRequest) Stage() string {
	switch {
	case p.Merged:
		return "merged"
	case !p.Open:
		return "closed"
	case p.Draft:
		return "a draft"
	}
	return "ready"
}
