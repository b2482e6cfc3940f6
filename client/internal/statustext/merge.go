package statustext

import (
	"fmt"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

// FormatMergeAdvice returns the next step for a task that is unmerged, or "" if its reason has one. project is empty in local mode.
func FormatMergeAdvice(task *protocol.Task, project string) string {
	merge, command := task.Merge, "ace-assign"
	if merge == nil || merge.State != protocol.Unmerged {
		return ""
	}
	if project != "" {
		command += " --project " + project
	}
	base := merge.Branch
	if merge.IsForge {
		base = merge.Base.Short()
	} else if protocol.CheckBranch("", base) != nil {
		base = config.ShellWords(base)
	}
	logs, retry := fmt.Sprintf("%s logs %s --review", command, merge.CheckAttempt), fmt.Sprintf("%s retry %s --base %s", command, task.ID, base)
	switch {
	case merge.Cause == protocol.ReviewError:
		return fmt.Sprintf("read %s, remove the cause, and merge it again", logs)
	case merge.CheckAttempt != "" && merge.Cause != protocol.MergeError:
		return fmt.Sprintf("read %s, and go on with %s", logs, retry)
	case merge.Cause == protocol.MergeConflict || merge.Cause == protocol.ProtectedChanged || merge.Cause == protocol.MergeCheckFailed:
		return "go on with " + retry
	}
	return ""
}
