package checkinput

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/ace-authority/ace/protocol/lazy"
)

var (
	pythonProgram = lazy.Regexp(`^(python|pypy)[\d.]*$`)
	// wrapperOperand matches what precedes the command in the arguments of a wrapper: an option, a number or a signal.
	wrapperOperand = lazy.Regexp(`^(-.*|[\d.]+[smhd]?|(SIG)?(KILL|TERM|INT))$`)
	shellShebang   = lazy.Regexp(`^#!.*\b(ba|da|k|z)?sh\b`)
)

// followCommand marks what the simple command args executes.
func (s *shell) followCommand(args []string) {
	if len(args) == 0 || !s.consumeStep() {
		return
	}
	s.importRoots[s.getTreePath(".")] = true
	s.followFunction(args[0], args[1:])
	if strings.Contains(args[0], "/") {
		s.followScript(args[0], args[1:], executedDirectly)
	}
	program, args := path.Base(args[0]), args[1:]
	if isRunner(program) && !s.isOutputCaptured {
		args = s.expandArgumentFiles(args)
	}
	s.markOperands(program, args)
	defer func() { *s.output = s.evaluateOutput(program, args) }()
	switch program {
	case "cd", "pushd":
		if operands := skipOptions(args); len(operands) > 0 && !strings.Contains(operands[0], unknownValue) {
			s.variables["OLDPWD"], s.directory = s.directory, s.getAbsolutePath(operands[0])
		} else if previous := s.variables["OLDPWD"]; previous != "" && slices.Equal(args, []string{"-"}) {
			s.directory = previous
		}
	case "popd":
		s.followCommand([]string{"cd", "-"})
	case "env", "cross-env", "timeout", "exec", "command", "nice", "nohup", "setsid", "stdbuf", "time", "xvfb-run", "npx", "bunx", "c8", "nyc":
		s.followWrapper(args)
	case "uv", "poetry", "pipenv", "pdm", "hatch", "bundle":
		if len(args) > 0 && (args[0] == "run" || args[0] == "exec") {
			s.followWrapper(args[1:])
		}
	case "set":
		if len(args) > 0 && args[0] == "--" {
			s.parameters = args[1:]
		}
	case "shift":
		count, _ := strconv.Atoi(slices.Concat(args, []string{"1"})[0])
		s.parameters = s.parameters[min(len(s.parameters), max(count, 0)):]
	case "xargs":
		s.followWithPaths(skipOptions(args, "-I", "-n", "-P", "-L", "-d"), s.expandArgumentFiles(strings.Fields(s.input)))
	case "find":
		if index := slices.Index(args, "-exec"); index >= 0 {
			s.followWithPaths(args[index+1:], []string{formatFindGlob(args[:index])})
		}
	case "diff", "cmp":
		s.markExpectedOutput(args)
	case "just":
		s.createSubshell(false).followJust(args)
	case "run-s", "run-p", "npm-run-all":
		s.createSubshell(false).followPackageScripts(args)
	case "turbo", "lerna":
		s.followWorkspaceScripts(args)
	case "unittest":
		s.markUnittestModules(args)
	case "eval":
		s.followSource(strings.Join(args, " "))
	case ".", "source":
		if len(args) > 0 {
			s.followScript(args[0], args[1:], sourced)
		}
	case "sh", "bash", "dash", "ksh", "zsh":
		s.followShell(args)
	case "node", "tsx", "ts-node", "ruby", "perl", "php", "lua":
		s.followInterpreter(program, args)
	case "coverage":
		s.followPython(args[min(len(args), 1):])
	case "go":
		s.followGo(args)
	case "make", "gmake":
		s.createSubshell(false).followMake(args)
	case "npm", "yarn", "pnpm", "bun":
		s.createSubshell(false).followPackageManager(program, args)
	default:
		switch {
		case pythonProgram().MatchString(program):
			s.followPython(args)
		case isTool(program):
			s.markToolArguments(program, args)
		case !matchesAny(getPatterns().PassivePrograms, program):
			s.followUnknownProgram(args)
		}
	}
}

// isRunner reports whether program is a test runner, an interpreter or a build tool.
func isRunner(program string) bool {
	return matchesAny(getPatterns().CommandRunners, program) || matchesAny(getPatterns().TestRunners, program)
}

// followUnknownProgram takes a program for a wrapper of the first runner or executable file in args.
func (s *shell) followUnknownProgram(args []string) {
	child := s.createSubshell(false)
	child.depth++
	for i, argument := range args {
		if program, _, isSource := strings.Cut(argument, " "); isRunner(path.Base(program)) || strings.HasPrefix(program, "./") && s.Base[s.getTreePath(program)].Mode == executableMode {
			if !isSource {
				child.followCommand(args[i:])
				return
			}
			child.followSource(argument)
		}
	}
}

// followWithPaths follows the command that xargs or find runs for each of paths.
func (s *shell) followWithPaths(command, paths []string) {
	index := slices.Index(command, "{}")
	if index < 0 {
		index = len(command)
	}
	for _, name := range paths {
		s.followWrapper(slices.Concat(command[:index], []string{name}))
	}
	if len(paths) == 0 {
		s.followWrapper(command[:index])
	}
}

// skipOptions returns args from the first operand on. Each of valueOptions takes the next argument as its value.
func skipOptions(args []string, valueOptions ...string) []string {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		if slices.Contains(valueOptions, args[0]) && len(args) > 1 {
			args = args[1:]
		}
		args = args[1:]
	}
	return args
}

// listOptionValues returns the values of options, given as "-o VALUE" or "-o=VALUE", and the other arguments.
func listOptionValues(args []string, options ...string) (values, others []string) {
	for i := 0; i < len(args); i++ {
		switch option, value, hasValue := strings.Cut(args[i], "="); {
		case !slices.Contains(options, option):
			others = append(others, args[i])
		case hasValue:
			values = append(values, value)
		case i+1 < len(args):
			i++
			values = append(values, args[i])
		}
	}
	return values, others
}

func (s *shell) followWrapper(args []string) {
	child := s.createSubshell(false)
	child.depth++
	for ; len(args) > 0; args = args[1:] {
		name, value, isAssignment := strings.Cut(args[0], "=")
		switch {
		case args[0] == "-v" && len(args) == 2: // command -v runs nothing.
			return
		case args[0] == "-C" && len(args) > 1:
			child.directory, args = child.getAbsolutePath(args[1]), args[1:]
		case slices.Contains([]string{"-u", "--with", "--group", "--extra"}, args[0]) && len(args) > 1:
			args = args[1:]
		case isAssignment:
			child.setVariable(name, value)
		case path.Ext(args[0]) == ".py":
			child.followPython(args)
			return
		case !wrapperOperand().MatchString(args[0]):
			child.followCommand(args)
			return
		}
	}
}

func (s *shell) followShell(args []string) {
	operands := skipOptions(args, "-o", "-eo", "-euo", "-euxo", "-O")
	hasFlag := func(letter string) bool {
		return slices.ContainsFunc(args[:len(args)-len(operands)], func(option string) bool {
			return strings.HasPrefix(option, "-") && !strings.HasPrefix(option, "--") && strings.Contains(option, letter)
		})
	}
	switch {
	case hasFlag("n"): // -n only checks the syntax.
	case len(operands) == 0, hasFlag("s"):
		s.followInput(operands, runByShell)
	case hasFlag("c"):
		child := s.createSubshell(false)
		child.parameters = operands[min(len(operands), 2):]
		child.setVariable("0", slices.Concat(operands[1:], []string{"sh"})[0])
		child.followSource(operands[0])
	default:
		s.followScript(operands[0], operands[1:], runByShell)
	}
}

func (s *shell) followInterpreter(program string, args []string) {
	preloadOptions := []string{"-r", "--require", "--import", "--loader", "--test-reporter", "--env-file"}
	operands := skipOptions(args, append(preloadOptions, "-I")...)
	options := args[:len(args)-len(operands)]
	scripts, _ := listOptionValues(options, preloadOptions...)
	switch {
	case slices.Contains(options, "--test"):
		s.markToolArguments("node:test", operands)
	case len(operands) == 0:
		s.followInput(nil, runByInterpreter)
	case !slices.ContainsFunc(options, func(option string) bool { return matchesAny([]string{"-{e,p,c,l}", "--{eval,check}"}, option) }):
		scripts = append(scripts, operands[0])
	}
	for _, script := range scripts {
		s.followScript(script, nil, runByInterpreter)
		if program == "node" && path.Ext(script) == "" {
			s.followScript(script+".js", nil, runByInterpreter)
			s.followScript(script+"/index.js", nil, runByInterpreter)
		}
	}
}

func (s *shell) followPython(args []string) {
	operands := skipOptions(args, "-W", "-X")
	options := args[:len(args)-len(operands)]
	switch {
	case len(operands) == 0, slices.Contains(options, "-"):
		s.followInput(nil, runByInterpreter)
	case slices.Contains(options, "-c"):
	case len(options) > 0 && matchesAny([]string{"-m", "-[BEIOSbsu]*m"}, options[len(options)-1]):
		module := strings.ReplaceAll(operands[0], ".", "/")
		s.followScript(module+".py", nil, runByInterpreter)
		s.followScript(module+"/__main__.py", nil, runByInterpreter)
		if !s.isOutputCaptured && !s.isInTest {
			// A package takes precedence over a module with the same name.
			s.markIfNew(s.getTreePath(module))
		}
		s.followCommand(operands)
	default:
		s.importRoots[s.getTreePath(path.Dir(operands[0]))] = true
		s.followScript(operands[0], nil, runByInterpreter)
		s.followScript(operands[0]+"/__main__.py", nil, runByInterpreter)
	}
}

func (s *shell) followGo(args []string) {
	if len(args) > 0 && args[0] == "test" {
		s.recordGoTest(args[1:])
	}
	if len(args) == 0 || args[0] != "run" {
		return
	}
	for i, operand := range skipOptions(args[1:], "-tags", "-ldflags", "-mod") {
		if path.Ext(operand) == ".go" {
			s.followScript(operand, nil, runByInterpreter)
			continue
		}
		if i == 0 {
			s.followScript(operand+"/*.go", nil, runByInterpreter)
		}
		break
	}
}

// markToolArguments marks the configuration file in args and, for a test runner, each other file that they name.
func (s *shell) markToolArguments(program string, args []string) {
	isTestRunner := program == "node:test" || matchesAny(getPatterns().TestRunners, program)
	files, others := listOptionValues(args, "-c", "--config", "--config-file", "--rcfile", "--project")
	if _, others = listOptionValues(others, "--cov", "--findRelatedTests"); isTestRunner && !slices.Contains(others, "--doctest-modules") {
		for _, argument := range others {
			argument, _, _ = strings.Cut(argument[strings.IndexByte(argument, '=')+1:], "::")
			files = append(files, strings.TrimPrefix(argument, "@"))
			if program == "mocha" && s.Base[s.getTreePath(argument)].Mode == DirectoryMode && !isSourceRoot(s.getTreePath(argument)) {
				files = append(files, argument+"/**/*") // mocha loads every file of a directory.
			}
		}
	}
	for _, file := range files {
		for _, name := range s.expandGlob(s.getTreePath(file)) {
			s.markFile(name)
		}
	}
}
