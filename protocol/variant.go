package protocol

import "fmt"

// MaxVariants bounds --best-of.
const MaxVariants = 16

// FormatVariantName returns the name of variant number, counted from 1, of the task called name. No file's name has a slash.
func FormatVariantName(name string, number int) string { return fmt.Sprintf("%s/%d", name, number) }

// PickRequest chooses the attempt's current candidate, which must be Head, among the variants of its task.
type PickRequest struct {
	Head Commit `json:"head"`
}

// Validate checks the commit id.
func (r PickRequest) Validate() error { return r.Head.Check("head") }

// ListTaskIDs returns Variants or, if there are none, Task.
func (r Resolution) ListTaskIDs() []TaskID {
	if len(r.Variants) > 0 {
		return r.Variants
	}
	return []TaskID{r.Task}
}
