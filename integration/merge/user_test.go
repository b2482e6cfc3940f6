package merge

import (
	"fmt"
	"strings"
)

// user moves the branch main with git, as a person does while the queue runs.
type user struct {
	*fixture
	// isCheckedOut is false if the working tree has a detached HEAD.
	isCheckedOut bool
	// base is the commit that the tasks were submitted on. The user never drops it.
	base string
	// commits are those that the user has made and not dropped.
	commits     map[string]bool
	commitCount int
}

func newUser(f *fixture, isCheckedOut bool) *user {
	u := &user{fixture: f, isCheckedOut: isCheckedOut, commits: map[string]bool{}}
	if u.base = u.readHead(); !isCheckedOut {
		f.Output("git", "checkout", "-q", "--detach")
	}
	return u
}

func (u *user) readHead() string { return strings.TrimSpace(u.Output("git", "rev-parse", "main")) }

// moveBranch runs script, which moves HEAD, with the same effect on main.
func (u *user) moveBranch(script string) {
	if !u.isCheckedOut {
		script = "git checkout -q --detach main; " + script + "; git branch -f main HEAD"
	}
	u.Shell(script)
}

// commitChange commits a new file, and what script changes.
func (u *user) commitChange(script string) {
	u.commitCount++
	u.moveBranch(fmt.Sprintf("%s; touch user-%d; git add -A; git commit -qm 'Commit %[2]d of the user'", script, u.commitCount))
	u.commits[u.readHead()] = true
}

// dropCommit moves the branch back by one commit, which may be the queue's.
func (u *user) dropCommit() {
	delete(u.commits, u.readHead())
	u.moveBranch("git reset -q --hard HEAD~")
}

// formatLockScript returns a script that adds the user's lock on resource to the working tree.
func formatLockScript(resource string) string {
	return fmt.Sprintf("mkdir -p locks/%s; touch locks/%[1]s/user", resource)
}
