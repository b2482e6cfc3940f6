package protocol

import "cmp"

// RedactRequest selects what to purge of an ended attempt. The reason follows as a part.
type RedactRequest struct {
	Evidence []EvidenceKey `json:"evidence,omitzero"`
	// Pieces are paths. The prepared bundle goes with them.
	Pieces []string `json:"pieces,omitzero"`
	// Code is every candidate and the snapshot.
	Code bool `json:"code,omitzero"`
	// Output is all that came out of the attempt: code, results, logs and notes.
	Output bool `json:"output,omitzero"`
}

// Validate checks the keys, and that something is selected.
func (r RedactRequest) Validate() (err error) {
	if len(r.Evidence)+len(r.Pieces) == 0 && !r.Code && !r.Output {
		return Invalid("nothing is named to redact").WithNext("name an item of evidence, or pass --piece, --code or --all")
	}
	for _, key := range r.Evidence {
		err = cmp.Or(err, key.Validate())
	}
	return err
}

// RedactTaskRequest selects what to purge of what an ended task was submitted with. The task needs no attempt.
type RedactTaskRequest struct {
	TaskRef
	// Pieces are paths. The prepared bundle goes with them.
	Pieces []string `json:"pieces,omitzero"`
	// Options is the RunSpec and the note of each submission, the task's error, and the commands of its attempts.
	Options bool `json:"options,omitzero"`
}

// Validate checks the id, and that something is selected.
func (r RedactTaskRequest) Validate() error {
	if len(r.Pieces) == 0 && !r.Options {
		return Invalid("nothing is named to redact").WithNext("pass --piece or --options")
	}
	return r.TaskRef.Validate()
}

// Redaction counts all that has been purged of an attempt, or what one request has purged of a task.
type Redaction struct {
	Payloads int `json:"payloads"`
	Commits  int `json:"commits"`
}
