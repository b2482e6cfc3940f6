package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/doctor"
	"github.com/ace-authority/ace/deploy/internal/install"
)

type diagnosis struct {
	Met          bool                  `json:"met"`
	Requirements []install.Requirement `json:"requirements"`
}

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "doctor",
		Short:   "Show each requirement of protected mode: met, or the fix",
		Long:    "Show each requirement of protected mode: met, or the fix. It changes nothing,\nand exits with 3 if any is unmet.",
		Example: "  sudo ace-deploy doctor\n  sudo ace-deploy doctor --project web --json",
		Args:    cobra.NoArgs,
	}
	project := cmd.Flags().String("project", "", "check only the project with this `name`")
	cmd.RunE = a.run(func(cmd *cobra.Command) (err error) {
		requirements, unmet := doctor.Examine(cmd.Context(), *project), 0
		for _, requirement := range requirements {
			if !requirement.Met {
				unmet++
			}
		}
		if a.json {
			err = a.printJSON(diagnosis{unmet == 0, requirements})
		} else {
			a.printRequirements(requirements)
		}
		if unmet > 0 {
			return &config.Error{Cause: fmt.Sprintf("%d of %d requirements unmet", unmet, len(requirements)), Next: "apply the fixes from the top"}
		}
		return err
	})
	return cmd
}

func (a *app) printRequirements(requirements []install.Requirement) {
	for _, r := range requirements {
		if r.Met {
			fmt.Fprintf(a.stdout, "met    %s\n", r.Name)
			continue
		}
		fmt.Fprintf(a.stdout, "UNMET  %s: %s\n", r.Name, r.Cause)
		for _, detail := range r.Details {
			fmt.Fprintf(a.stdout, "         %s\n", detail)
		}
		fmt.Fprintf(a.stdout, "       fix: %s\n", r.Fix)
	}
}
