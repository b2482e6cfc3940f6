package checkinput

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// unknownValue stands for an expansion that cannot be evaluated.
	unknownValue = "\x01"
	// contentPrefix, followed by a path in the tree, stands for the content of that file.
	contentPrefix = unknownValue + "\x03"
)

// redirection is a command whose standard output goes to the file with the absolute path target.
type redirection struct {
	shell   *shell
	command syntax.Command
	target  string
}

// followRedirected follows a statement that has redirections.
func (s *shell) followRedirected(statement *syntax.Stmt) {
	defer func(input string) { s.input = input }(s.input)
	target := ""
	for _, redirect := range statement.Redirs {
		word := strings.Join(s.expandWords(redirect.Word), " ")
		isOutput := slices.Contains([]syntax.RedirOperator{syntax.RdrOut, syntax.AppOut, syntax.RdrAll, syntax.AppAll}, redirect.Op)
		if redirect.Op == syntax.RdrIn {
			s.input, s.examinedPaths[s.getAbsolutePath(word)] = contentPrefix+s.resolveWord(word), true
			s.markTooling([]string{word})
			*s.output = s.input // $(<FILE) has no command.
		} else if isOutput && (redirect.N == nil || redirect.N.Value == "1") && !strings.HasPrefix(word, "/dev/") {
			target = s.getAbsolutePath(word)
		}
	}
	switch {
	case statement.Cmd == nil:
	case target == "":
		s.followNode(statement.Cmd)
	default:
		s.redirections = append(s.redirections, redirection{s.createSubshell(false), statement.Cmd, target})
		s.createSubshell(true).followNode(statement.Cmd)
	}
}

// followLoggedStatements follows again each command whose output goes to a file that no command examines. Only its exit
// status decides, so it is not the product.
func (f *finder) followLoggedStatements() {
	for len(f.redirections) > 0 {
		next := f.redirections[0]
		if f.redirections = f.redirections[1:]; !f.examinedPaths[next.target] && !next.shell.isOutputCaptured {
			next.shell.followNode(next.command)
		}
	}
}

// logPrograms only display or store their input.
var logPrograms = []string{"tee", "cat", "tail", "head"}

func isLogFilter(statement *syntax.Stmt) bool {
	call, isCall := statement.Cmd.(*syntax.CallExpr)
	return isCall && len(call.Args) > 0 && slices.Contains(logPrograms, call.Args[0].Lit()) && len(statement.Redirs) == 0
}

// captureOutput calls follow with a subshell, and returns the output of its last command.
func (s *shell) captureOutput(follow func(*shell)) string {
	child := s.createSubshell(true)
	child.output = new(unknownValue)
	follow(child)
	return *child.output
}

// evaluateOutput returns the output of the usual commands with which a script finds a directory, a program or files.
func (s *shell) evaluateOutput(program string, args []string) string {
	operands, last := skipOptions(args), ""
	if len(args) > 0 {
		last = args[len(args)-1]
	}
	switch {
	case program == "pwd":
		return s.directory
	case program == "dirname":
		return path.Dir(last)
	case program == "realpath", program == "readlink":
		return s.getAbsolutePath(last)
	case last == "--show-toplevel":
		return virtualRoot
	case program == "which", program == "command" && slices.Contains(args, "-v"), program == "echo", program == "ls":
		return strings.Join(operands, " ")
	case program == "find":
		return formatFindGlob(args)
	case program == "sort" && len(operands) == 0, program == "cat" && len(operands) == 0:
		return s.input
	case program == "cat":
		contents := make([]string, len(operands))
		for i, operand := range operands {
			contents[i] = contentPrefix + s.resolveWord(operand)
		}
		return strings.Join(contents, " ")
	case program == "true", program == "exit": // These follow "||" in a substitution.
		return *s.output
	}
	return unknownValue
}

// formatFindGlob returns a glob for the files that find lists for args.
func formatFindGlob(args []string) string {
	names, _ := listOptionValues(args, "-name")
	if len(names) == 0 || strings.HasPrefix(args[0], "-") {
		return unknownValue
	}
	return path.Join(args[0], "**", names[0])
}

// followInput follows the script that an interpreter reads from its standard input.
func (s *shell) followInput(args []string, invocationKind invocation) {
	child := s.createSubshell(false)
	child.input = ""
	for word := range strings.FieldsSeq(s.input) {
		if name, isFile := strings.CutPrefix(word, contentPrefix); isFile {
			child.followScript(path.Join(virtualRoot, name), args, invocationKind)
		}
	}
}

// expandArgumentFiles marks each file whose content is in args, and returns args with the base's words in its position.
func (s *shell) expandArgumentFiles(args []string) (expanded []string) {
	for _, argument := range args {
		words := []string{argument}
		if prefix, name, isFile := strings.Cut(argument, contentPrefix); isFile {
			if content := s.readBase(s.markFile(name)); content != "" {
				words = strings.Fields(prefix + content)
			}
		}
		expanded = append(expanded, words[:min(len(words), maxWordFields)]...)
	}
	return expanded
}
