package handler

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

const (
	// maxFeedbackAnswers is how many of the latest answers a worker gets as pieces. Asking again gives any of the others.
	maxFeedbackAnswers = 100
	// maxQuotedQuestionBytes lets a question and its whole answer fit the smallest limit of any agent.
	maxQuotedQuestionBytes = 1 << 10
	// previousAttemptFile is the piece that quotes the output of the attempt before.
	previousAttemptFile = "previous-attempt.md"
	// mergeFile says why its candidate was not merged, and conflictsFile lists the conflicts of a rebase.
	mergeFile     = "merge.md"
	conflictsFile = "conflicts.md"
	// maxQuotedFindingsBytes lets a reviewing agent's findings fit the smallest limit of any agent.
	maxQuotedFindingsBytes = 8 << 10
)

// feedback is the manifest revision that tells a task's next worker what happened before.
type feedback struct {
	directory string
	manifest  protocol.Manifest
	contents  [][]byte
	// laterCheckCount counts the pieces in the directory checks.
	laterCheckCount int
}

func (f *feedback) addPiece(name string, content []byte) {
	id := protocol.PieceID(fmt.Sprintf("retry-%04d", len(f.contents)+1))
	f.manifest.Pieces = append(f.manifest.Pieces, protocol.ManifestPiece{ID: id, FileRef: protocol.NewFileRef(f.directory+"/"+name, content)})
	f.contents = append(f.contents, content)
}

// addPieceWithChecks appends the first of failures to text. Each further one gets its own piece, so that all fit an agent's limit.
func (f *feedback) addPieceWithChecks(name string, text []byte, failures [][]byte) {
	if len(failures) > 0 {
		text, failures = append(text, failures[0]...), failures[1:]
	}
	f.addPiece(name, text)
	for _, content := range failures {
		f.laterCheckCount++
		f.addPiece(fmt.Sprintf("checks/%02d.md", f.laterCheckCount+1), content)
	}
}

// buildFeedback has no piece for a first attempt. previous may be nil.
func (c *call) buildFeedback(task *ledger.Task, previous *ledger.Attempt) (*feedback, error) {
	f := new(feedback)
	if previous == nil && task.Note == nil && len(task.Answers) == 0 {
		return f, nil
	}
	entries, err := c.getCatalog(task.Registration.Manifest)
	if err != nil {
		return nil, err
	}
	if f.directory = chooseFeedbackDirectory(entries); previous != nil {
		c.addPreviousAttempt(f, task, previous)
		c.addMergeFeedback(f, task)
	}
	if task.Note != nil {
		f.addPiece("note.md", c.readText(*task.Note))
	}
	for i, earlier := range task.Answers[max(len(task.Answers)-maxFeedbackAnswers, 0):] {
		question := truncateText(string(c.readText(earlier.Question)), maxQuotedQuestionBytes)
		f.addPiece(fmt.Sprintf("answers/%03d.md", i+1), fmt.Appendf(nil, "# An earlier attempt asked\n\n%s\n\n# The answer\n\n%s\n", question, c.readText(earlier.Answer)))
	}
	return f, nil
}

// stage refuses pieces that would not reach host whole. It returns nil if there is no piece.
func (f *feedback) stage(c *call, registration record.Registration, host *protocol.Conformance) (*record.Revision, error) {
	admission, err := c.measurePieces(host, registration.Manifest)
	if err != nil {
		return nil, err
	}
	for i, piece := range f.manifest.Pieces {
		admission.Add(piece, f.contents[i])
	}
	if err := admission.Err(); err != nil || len(f.contents) == 0 {
		return nil, err
	}
	revision, err := c.stagePieces(&f.manifest, f.contents)
	return &revision, err
}

// chooseFeedbackDirectory returns "retry", or "retry-2" and so on if the task's own pieces have the feedback's paths.
func chooseFeedbackDirectory(entries []catalogEntry) string {
	directory := "retry"
	hasConflict := func(entry catalogEntry) bool {
		name, isInside := strings.CutPrefix(entry.Path, directory+"/")
		return entry.Path == directory || isInside && protocol.IsWithin(name, []string{previousAttemptFile, mergeFile, conflictsFile, "note.md", "answers", "checks"})
	}
	for number := 2; slices.ContainsFunc(entries, hasConflict); number++ {
		directory = fmt.Sprintf("retry-%d", number)
	}
	return directory
}

// addPreviousAttempt adds the outcome of attempt with the output that explains it: that of each check that did not pass,
// a reviewer's note or, if there was no review, the worker's.
func (h *Handler) addPreviousAttempt(f *feedback, task *ledger.Task, attempt *ledger.Attempt) {
	var text bytes.Buffer
	outcome := strings.TrimSuffix(fmt.Sprintf("%s (%s)", attempt.Outcome.State, attempt.Outcome.Cause), " ()")
	fmt.Fprintf(&text, "# The previous attempt\n\nAttempt %s at this task ended as %s.\n", attempt.ID, outcome)
	switch {
	case task.IsRebased && task.Start == task.Base:
		text.WriteString("The task has a new base, to which the previous attempt's work adds nothing. Your checkout starts from that base.\n")
	case task.IsRebased && task.Start != "":
		text.WriteString("The task has a new base. Your checkout has it, merged with the previous attempt's work.\n")
	case task.Start == task.Base:
		text.WriteString("A task that this one depends on has changed since. Your checkout has that change, and none of the previous attempt's work.\n")
	case task.Start != "":
		text.WriteString("A task that this one depends on has changed since. Your checkout has that change, merged with the previous attempt's work.\n")
	case attempt.Snapshot != "":
		text.WriteString("Your checkout starts from what it left. That was saved as it stood, and may be half done.\n")
	case attempt.GetSummary().Head != "":
		text.WriteString("Your checkout starts from the commit that it submitted.\n")
	}
	fmt.Fprintf(&text, "`git diff %s` shows all the work so far. Go on from there, commit, and submit.\n", task.Base.Short())
	if attempt.Outcome.Cause == protocol.NoChanges {
		text.WriteString("Its commit changed no file. Only what is committed is submitted.\n")
	}
	review := attempt.GetCurrentReview()
	if review == nil {
		h.quoteOutput(&text, "The worker's output", attempt.Scopes[0].Log)
	} else {
		h.quoteOutput(&text, "The reviewer's note", review.Note)
	}
	var failures [][]byte
	if report, err := h.buildCheckReport(attempt); err == nil {
		failures = h.describeFailedChecks(attempt, report)
	} else if review != nil && review.Plan == nil {
		for _, scope := range attempt.ListReviewScopes(review) {
			h.quoteOutput(&text, "The review's output", scope.Log)
		}
	}
	f.addPieceWithChecks(previousAttemptFile, text.Bytes(), failures)
}

// describeFailedChecks returns a text for each check whose last run did not pass.
func (h *Handler) describeFailedChecks(attempt *ledger.Attempt, report *protocol.CheckReport) (texts [][]byte) {
	for _, check := range report.Checks {
		if len(check.Runs) == 0 || check.Runs[len(check.Runs)-1].State == protocol.CheckStatePassed {
			continue
		}
		run, text := check.Runs[len(check.Runs)-1], new(bytes.Buffer)
		fmt.Fprintf(text, "\n## The check %s\n\nResult: %s.\n", check.Name, run.Describe())
		if run.Target == protocol.OnBaseline {
			fmt.Fprintf(text, "It passes only with the changes to these files, and that result is without them: %s.\n", describeChangedInputs(report))
		}
		switch {
		case run.Target == protocol.ByAgent:
			fmt.Fprintf(text, "\n## The reviewing agent's findings\n\n%s\n", truncateText(report.Findings, maxQuotedFindingsBytes))
		case report.HasReviewFiles:
			// A runner prints the source of a failed test, and the candidate's code can print any file.
			text.WriteString("It ran with held-out tests, so its output is withheld.\n")
		default:
			h.quoteOutput(text, "The review's output", attempt.GetScope(run.Scope).Log)
		}
		texts = append(texts, text.Bytes())
	}
	return texts
}

// quoteOutput writes an excerpt of blob, unless that is nil or empty.
func (h *Handler) quoteOutput(text *bytes.Buffer, title string, blob *record.Blob) {
	if blob == nil || blob.Bytes == 0 {
		return
	}
	excerpt := new(logExcerpt)
	if err := h.copyBlob(excerpt, *blob); err != nil {
		excerpt = &logExcerpt{head: fmt.Appendf(nil, "(unavailable: %v)", err)}
	}
	fmt.Fprintf(text, "\n## %s\n\n%s", title, excerpt)
}

// addMergeFeedback adds why the task's candidate was not merged, and the conflicts in its checkout. Each attempt gets
// them until one succeeds, since the one before may have been interrupted.
func (h *Handler) addMergeFeedback(f *feedback, task *ledger.Task) {
	if end := &task.Merge.End; !task.Merge.IsEndOutdated && (ledger.IsCandidateFailure(end.Cause) || end.Cause == protocol.ReviewError) {
		var text bytes.Buffer
		fmt.Fprintf(&text, "# The merge\n\nThe commit of attempt %s passed its own checks, and was %s.\n", task.Merge.EndAttempt, h.describeMergeFailure(task, end))
		if task.Policy.Base != end.Base {
			fmt.Fprintf(&text, "The branch was then at %s, which is not the base of this attempt.\n", end.Base.Short())
		}
		var failures [][]byte
		if view, err := h.Engine.GetView(engine.NewInternalRequest(end.CheckAttempt)); err == nil && view.Attempt != nil {
			if report, err := h.buildCheckReport(view.Attempt); err == nil {
				failures = h.describeFailedChecks(view.Attempt, report)
			}
		}
		f.addPieceWithChecks(mergeFile, text.Bytes(), failures)
	}
	if task.Conflicts != nil {
		f.addPiece(conflictsFile, fmt.Appendf(nil, "# Conflicts\n\nMoving the work so far onto the new base gave these conflicts. Your checkout has them committed, with "+
			"conflict markers where git could set any. Resolve each that is left, keeping the intent of both sides. A commit that still has a marker is refused.\n\n%s\n", h.readText(*task.Conflicts)))
	}
}
