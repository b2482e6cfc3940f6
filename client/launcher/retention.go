package launcher

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ace-authority/ace/client/workspace"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

const (
	// retentionFile has one line for each reason why the worker's checkout is retained.
	retentionFile = "unsaved-work"
	// maxListedWork bounds those lines.
	maxListedWork = 20
)

// Retention describes a worker's checkout that was not removed. The zero value means that there is none.
type Retention struct {
	Checkout string `json:"checkout,omitzero"`
	// UnsavedWork lists what the checkout holds and the authority lacks. It is empty if the checkout was never inspected.
	UnsavedWork []string `json:"unsaved_work,omitzero"`
}

// locateRetained returns the checkout in the attempt's directory dir, or dir itself if the worker has removed that.
func locateRetained(dir string) string {
	if checkout := filepath.Join(dir, workerName); linuxsec.Exists(checkout) {
		return checkout
	}
	return dir
}

// retain records why the checkout in the attempt's directory dir stays, and detaches it from the user's repository.
func retain(dir string, unsaved []string, relocate func(objectDirectory string) string) (Retention, error) {
	if moreCount := len(unsaved) - maxListedWork; moreCount > 0 {
		unsaved = append(unsaved[:maxListedWork:maxListedWork], fmt.Sprintf("and %d more", moreCount))
	}
	for i, line := range unsaved {
		unsaved[i] = strings.ReplaceAll(strings.ToValidUTF8(line, "?"), "\n", " ")
	}
	return Retention{Checkout: locateRetained(dir), UnsavedWork: unsaved},
		errors.Join(os.WriteFile(filepath.Join(dir, retentionFile), []byte(strings.Join(unsaved, "\n")), 0o600), workspace.Detach(filepath.Join(dir, workerName), relocate))
}

// RetainedCheckouts has the workers' checkouts that exist, by attempt.
type RetainedCheckouts map[protocol.AttemptID]Retention

// Find returns the checkout of an attempt if it was retained, or if the attempt has ended and no runner has inspected it.
func (r RetainedCheckouts) Find(attempt protocol.Summary) Retention {
	if retention := r[attempt.AttemptID]; len(retention.UnsavedWork) > 0 || attempt.State.Ended() {
		return retention
	}
	return Retention{}
}

// ListRetained returns the checkouts of the local authority at socket.
func ListRetained(socket string) RetainedCheckouts {
	retained := RetainedCheckouts{}
	for _, directory := range listAttemptDirectories(socket) {
		retention := Retention{Checkout: locateRetained(directory.path)}
		if retention.Checkout == directory.path && len(ListSiblings(filepath.Join(directory.path, workerName))) == 0 {
			continue // The checkout has been deleted.
		}
		if text, err := os.ReadFile(filepath.Join(directory.path, retentionFile)); err == nil {
			retention.UnsavedWork = strings.Split(string(text), "\n")
		} else if lock, err := linuxsec.TryLock(directory.path); err != nil {
			continue // A runner is inspecting it.
		} else {
			_ = lock.Close()
		}
		retained[directory.Attempt] = retention
	}
	return retained
}
