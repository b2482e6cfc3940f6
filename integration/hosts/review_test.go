package hosts

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/integration/hosts/internal/play"
	"github.com/ace-authority/ace/protocol"
)

// copyingWorker saves its pieces in ~/pieces, and submits the files of ~/candidate.
const copyingWorker = `rm -rf ~/pieces/latest; ace-assign piece all --into ~/pieces/latest
cp -RP ~/candidate/. .; git add -Af; git commit -q --allow-empty -m 'MARKER_commit_message'
ace-assign submit --verdict succeeded --check tests=passed --artifact answer.txt`

// prepareReview returns the command line of a task whose worker submits files, and whose reviewer is the user's agent.
func (u *user) prepareReview(files map[string]string, flags ...string) []string {
	play.WriteFiles(u.t, filepath.Join(u.home, "candidate"), files)
	u.Shell("mkdir -p ~/pieces")
	return slices.Concat([]string{"ace-assign", "run", "--json", "--task", "task.md", "--review", play.Review, "--review-agent", u.preset.Name},
		flags, u.listModelFlags(), []string{"--writable", "~/pieces", "--", "sh", "-ec", copyingWorker})
}

// requireInReviewPieces requires text in one of the pieces under review/.
func requireInReviewPieces(t *testing.T, pieces map[string]string, text string) {
	t.Helper()
	for path, piece := range pieces {
		if strings.HasPrefix(path, "review/") && strings.Contains(piece, text) {
			return
		}
	}
	t.Fatalf("no piece under review/ has %q; the pieces are %q", text, slices.Sorted(maps.Keys(pieces)))
}

func TestReviewingAgentVetoesAndThenApprovesTheRetry(t *testing.T) {
	const findings = "answer.txt:2: the second line is wrong (\"誤り\")"
	eachRealHost(t, play.Hosts, func(t *testing.T, u *user, host play.Host, row *agent.Row) {
		// The limits were measured with a worker's arguments, and must hold with a reviewer's too.
		context := map[string]string{"task.md": "Write answer.txt.\n", "large.md": play.Largest(&row.Host, "large.md", "Twenty-two characters ")}
		play.WriteFiles(t, u.Repo, context)
		job, m := u.start(u.prepareReview(map[string]string{"answer.txt": "written\n設計 \"two\"\n"}, "--context", "large.md")...)
		m.SubmitReview("approved", "", "Refused: the delivery gate is closed.*next_piece")
		requireInReviewPieces(t, m.TakePieces(context), "+++ b/answer.txt\n@@ -0,0 +1,2 @@\n+written\n+設計 \"two\"\n")
		if host.Compaction != play.Silent {
			m.ForceCompaction(host.Compaction)
			m.SubmitReview("approved", "", "Refused: Your context was compacted")
			m.SubmitReview("approved", "", "Refused: the delivery gate is closed: 0 of")
			m.TakePieces(context)
		}
		m.SubmitReview("rejected", " \n", "Refused: findings must not be empty.*call submit_review again")
		m.SubmitReview("rejected", findings, "Submitted the verdict rejected")
		m.SubmitReview("approved", "", "Refused: ")
		m.Stop()
		first := ended(t, job.Wait(), protocol.Failed, protocol.ReviewRejected)

		job, m = u.start("ace-assign", "retry", "--json", string(first.AttemptID))
		m.TakePieces(nil)
		m.Approve()
		ended(t, job.Wait(), protocol.Succeeded, "")
		if pieces := u.Shell("find ~/pieces -type f -exec cat {} +"); !strings.Contains(pieces, findings) {
			t.Errorf("the retry's pieces lack the findings %q", findings)
		}
	})
}

func TestReviewingAgentIsNotStartedAfterAFailedCheck(t *testing.T) {
	eachRealHost(t, play.Hosts, func(t *testing.T, u *user, _ play.Host, _ *agent.Row) {
		job, m := u.start(u.prepareReview(map[string]string{"answer.txt": "wrong\n"})...)
		m.RequireNoRequest()
		ended(t, job.Wait(), protocol.Failed, protocol.ReviewRejected)
	})
}

func TestRedactionErasesWhatAnEarlierAttemptsReviewerGot(t *testing.T) {
	eachRealHost(t, play.Hosts[:1], func(t *testing.T, u *user, _ play.Host, _ *agent.Row) {
		job, m := u.start(u.prepareReview(map[string]string{"answer.txt": "written\nMARKER_leak\n"})...)
		m.TakePieces(nil)
		m.Approve()
		ended(t, job.Wait(), protocol.Succeeded, "")
		const countCopies = `ace-assign authority stop >/dev/null; git --git-dir .git/ace/journal.git cat-file --batch-all-objects --batch | grep -ac '^+MARKER_leak' || true`
		equal(t, "the number of diffs", strings.TrimSpace(u.Shell(countCopies)), "1")
		u.Shell("ace-assign review rerun task --review-agent ''; ace-assign evidence redact task --code --reason test; ace-assign journal verify")
		equal(t, "the number of diffs after the redaction", strings.TrimSpace(u.Shell(countCopies)), "0")
	})
}

func TestReviewingAgentThatGivesNoVerdictIsAReviewError(t *testing.T) {
	eachRealHost(t, play.Hosts[:1], func(t *testing.T, u *user, _ play.Host, _ *agent.Row) {
		job, m := u.start(u.prepareReview(map[string]string{"answer.txt": "written\n"})...)
		for range protocol.MaxCheckTries {
			m.Call("status", nil, "0 of .* Call next_piece")
			m.Stop()
		}
		ended(t, job.Wait(), protocol.Failed, protocol.ReviewError)
	})
}

func TestReviewersFileToolsReadTheWholeCandidateAndNothingElse(t *testing.T) {
	eachRealHost(t, play.Hosts[:1], func(t *testing.T, u *user, _ play.Host, _ *agent.Row) {
		args := u.prepareReview(map[string]string{
			"answer.txt": "written\n", ".claude/-設計 1.txt": "first\r\nneedle\r\n", ".gitignore": "*.txt\n", ".gitattributes": "*.txt binary\n",
			"large.txt": strings.Repeat("0123456789\n", 9999) + "last",
		})
		u.Shell(`echo outside-content >~/outside; ln -s ~/outside ~/candidate/link`)
		job, m := u.start(args...)
		m.TakePieces(nil)
		equal(t, "the reviewer's tools", m.FindInRequests(`"name":"(\w+)","description"`), []string{
			"DeferredToolPlaceholder", // Claude Code always declares this stub.
			"mcp__ace__ack_piece", "mcp__ace__begin", "mcp__ace__list_files", "mcp__ace__next_piece", "mcp__ace__read_file",
			"mcp__ace__read_piece", "mcp__ace__search_files", "mcp__ace__status", "mcp__ace__submit_review",
		})
		m.Call("list_files", nil, `^\.claude/-設計 1\.txt\n.*^docs/style\.md\n`)
		m.Call("list_files", play.Arguments{"path": "docs"}, `^docs/style\.md$`)
		m.Call("read_file", play.Arguments{"path": "./.claude/-設計 1.txt"}, "^1\tfirst\r\n2\tneedle")
		m.Call("search_files", play.Arguments{"pattern": "ne+dle|--x", "path": "*.txt"}, `^\.claude/-設計 1\.txt:2:needle`)
		m.Call("search_files", play.Arguments{"pattern": "--absent"}, "No line matches")
		m.Call("search_files", play.Arguments{"pattern": "("}, "Refused: ")
		m.Call("read_file", play.Arguments{"path": "large.txt"}, `^1\t0123456789\n.*call again with start_line \d+`)
		m.Call("read_file", play.Arguments{"path": "large.txt", "start_line": 9999}, "^9999\t0123456789\n10000\tlast")
		m.Call("read_file", play.Arguments{"path": "link"}, "^1\t/.*/outside")
		for _, path := range []string{filepath.Join(u.home, "outside"), "../outside", ".git/config", "docs", ""} {
			m.Call("read_file", play.Arguments{"path": path}, "Refused: ")
		}
		equal(t, "content from outside the candidate", m.FindInRequests("(outside-content)"), nil)
		m.SubmitReview("succeeded", "", "Refused: .*approved or rejected.*call submit_review again")
		m.SubmitReview("rejected", strings.Repeat("x", protocol.MaxNoteBytes+1), "Refused: findings must have at most")
		m.Approve()
		ended(t, job.Wait(), protocol.Succeeded, "")
	})
}

func TestStartWithReviewRemovesNothingFromAWorkersCheckout(t *testing.T) {
	u := withStandIn(t, "")
	result := u.Run("ace-assign", "run", "--json", "--task", "task.md", "--review", "true", "--",
		"sh", "-c", `ace-mcp start --review --preset "$(ace-mcp agents --preset claude)" 2>&1; echo "exit $?"; ls -1`)
	play.Matches(t, result.Stderr, "--review is for the scope of a reviewing agent.*^exit 2$.*^task.md$")
}

func TestPresetWithoutAReviewSectionIsRefusedAsAReviewer(t *testing.T) {
	u := withMeasuredStandIn(t, "")
	u.refused(2, `"standin" cannot be a reviewer.*ace-mcp agents --preset`, u.prepareReview(nil)...)
}
