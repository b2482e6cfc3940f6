package play

// The job: Work does what Review looks for, and prints Worked.
const (
	Work   = "echo written | tee answer.txt | tr a-z A-Z"
	Worked = "WRITTEN"
	Review = "grep -qx written answer.txt"
)

// WholeJob is the model's part, from a closed gate to a result.
func (m *Model) WholeJob(host Host, files map[string]string) {
	m.t.Helper()
	m.Submit("succeeded", "Refused: the delivery gate is closed.*next_piece")
	m.TakePieces(files)
	m.Shell(Work, Worked)
	if host.Compaction != Silent {
		m.ForceCompaction(host.Compaction)
		m.Submit("succeeded", "Refused: Your context was compacted")
		m.Submit("succeeded", "Refused: the delivery gate is closed: 0 of")
		m.TakePieces(files)
	}
	m.Call("read_piece", Arguments{"piece": "task.md"}, "Write answer.txt")
	m.Submit("succeeded", "Submitted .*: succeeded")
	m.Stop()
}

// Finish is the model's part in a job whose pieces need no checking.
func (m *Model) Finish() {
	m.t.Helper()
	m.TakePieces(nil)
	m.Shell(Work, Worked)
	m.Submit("succeeded", "Submitted")
	m.Stop()
}

// SubmitReview gives a reviewing agent's verdict. The result must match pattern.
func (m *Model) SubmitReview(verdict, findings, pattern string) {
	m.t.Helper()
	m.Call("submit_review", Arguments{"verdict": verdict, "findings": findings}, pattern)
}

// Approve submits a reviewing agent's approval through an open gate, and ends the conversation.
func (m *Model) Approve() {
	m.t.Helper()
	m.SubmitReview("approved", "", "Submitted the verdict approved")
	m.Stop()
}
