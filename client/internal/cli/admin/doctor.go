package admin

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/daemonctl"
	"github.com/ace-authority/ace/client/internal/isolation"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

func newDoctorCommand(s *session.Session) *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Check each requirement, name the sandbox's level, and give the fix for what is unmet", Args: cobra.NoArgs,
		Long: `Check what local mode needs, and name the level of its sandbox with the step to a
stronger one. It exits with 3 if run would be refused.

With --project, or as root on a machine that has a project, check protected mode.`,
		Example: "  ace-assign doctor\n  sudo ace-assign doctor --project web",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !s.IsProtected && (os.Geteuid() != 0 && config.AllowLocal() == nil || !linuxsec.Exists(config.InstalledPath)) {
				return printDiagnosis(s, isolation.Diagnose(cmd.Context()))
			}
			args := []string{"doctor"}
			if s.Project != "" {
				args = append(args, "--project="+s.Project)
			}
			if s.IsJSON {
				args = append(args, "--json")
			}
			return daemonctl.ExecSibling("ace-deploy", args...)
		},
	}
}

func printDiagnosis(s *session.Session, diagnosis *isolation.Diagnosis) error {
	var lines []string
	for _, requirement := range diagnosis.Requirements {
		if requirement.Met {
			lines = append(lines, "met    "+requirement.Name)
			continue
		}
		lines = append(lines, fmt.Sprintf("UNMET  %s: %s", requirement.Name, requirement.Cause))
		for _, detail := range requirement.Details {
			lines = append(lines, strings.TrimRight("         "+detail, " "))
		}
		lines = append(lines, "       fix: "+requirement.Fix)
	}
	switch diagnosis.Isolation {
	case protocol.IsolationNamespaces:
		lines = append(lines, "isolation level: namespaces, the strongest of local mode; a stronger one is protected mode, which sudo ace-deploy doctor checks")
	case protocol.IsolationLandlock:
		lines = append(lines, "isolation level: landlock; the fix above gives the stronger level namespaces")
	default:
		lines = append(lines, "isolation level: none")
	}
	for _, limit := range diagnosis.Limits {
		lines = append(lines, "  "+limit)
	}
	var rows [][]string
	for _, line := range lines {
		rows = append(rows, []string{line})
	}
	if err := s.PrintTable(diagnosis, rows); err != nil || diagnosis.Met {
		return err
	}
	return protocol.Errorf(protocol.PolicyUnmet, "run would be refused").WithNext("apply the fixes from the top")
}
