package install

import (
	"context"
	"fmt"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/spec"
)

// findGroups completes the input's groups with their ids. It asks getent, because a team's group is often in a directory service.
func findGroups(ctx context.Context, r Request) error {
	for _, l := range r.Input.Layouts() {
		if !r.examines(l) {
			continue
		}
		for _, setting := range l.ListGroups() {
			line, err := Run(ctx, "getent", "group", setting.Name)
			entry, found := spec.ParseDirectory("", line).Groups[setting.Name]
			if err != nil || !found || entry.ID == 0 {
				return &config.Error{
					Cause: fmt.Sprintf("project %s is for the group %s, which does not exist or is root's", l.Name, setting.Name),
					Next:  "create it with groupadd, or correct --" + setting.Flag,
				}
			}
			setting.GID = entry.ID
		}
		r.Input.Projects[l.Name] = l.Project
	}
	return nil
}
