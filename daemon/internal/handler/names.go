package handler

import (
	"cmp"
	"slices"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// mergeCheckName is the name of each task that runs checks for a merge queue.
const mergeCheckName = "(merge check)"

// addDisplayNames adds the names of the task and the account, which are free text and so not in the ledger.
func (h *Handler) addDisplayNames(summary protocol.Summary, attempt *ledger.Attempt) protocol.Summary {
	summary.TaskName, summary.StartedBy = h.getDefinitionName(attempt.Registration), h.getPerson(attempt.StartedBy)
	if summary.IsMergeCheck {
		summary.TaskName = mergeCheckName
	}
	return summary
}

func (h *Handler) getTaskName(task *ledger.Task) string {
	if task.MergeCheck != nil {
		return mergeCheckName
	}
	name := cmp.Or(h.getDefinitionName(task.Registration), task.Registration.TaskID)
	if number := task.GetVariantNumber(); number > 0 {
		return protocol.FormatVariantName(name, number)
	}
	return name
}

func (h *Handler) getDefinitionName(registration record.Registration) string {
	blob := registration.TaskName
	if blob == nil {
		return ""
	}
	name, isCached := h.names.Get(blob.ID)
	if !isCached {
		if name = h.readTruncatedText(*blob); name != unavailableText {
			h.names.Add(blob.ID, name)
		}
	}
	return name
}

func (h *Handler) getPerson(uid uint32) protocol.Person {
	name, isCached := h.accounts.Load(uid)
	if !isCached {
		name = linuxsec.AccountName(uid)
		h.accounts.Store(uid, name)
	}
	return protocol.Person{UID: uid, Name: name.(string)}
}

// listPeople returns those who have decided, stopped or answered in status. The ledger gives only their uids.
func listPeople(status *protocol.Status) []*protocol.Person {
	people := []*protocol.Person{status.StoppedBy}
	if status.Review != nil {
		people = append(people, status.Review.DecidedBy)
	}
	for i := range status.AnsweredBy {
		people = append(people, &status.AnsweredBy[i])
	}
	return slices.DeleteFunc(people, func(person *protocol.Person) bool { return person == nil })
}
