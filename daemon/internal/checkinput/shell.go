package checkinput

import (
	"io"
	"maps"
	"path"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// virtualRoot is the absolute path of the tree in the commands that are followed.
const virtualRoot = "/checkout"

// Limits on the commands and words that are followed, on their nesting, and on the expansion of a word.
const (
	maxSteps      = 100_000
	maxShellDepth = 200
	maxWordBytes  = 4096
	maxWordFields = 256
)

// shell follows commands without running them, and marks the scripts that they execute. It takes every branch.
type shell struct {
	*finder
	// directory is the absolute working directory.
	directory string
	variables map[string]string
	// parameters has the positional parameters.
	parameters []string
	// input is the standard input, and output receives the standard output, as far as evaluateOutput knows them.
	input  string
	output *string
	// isOutputCaptured is true if the output of the current command is captured, so that the program is the product.
	isOutputCaptured bool
	// isInTest is true within a script that is a test.
	isInTest bool
	depth    int
}

func (f *finder) newShell(directory string) *shell {
	return &shell{finder: f, directory: directory, variables: map[string]string{}, output: new(string)}
}

func (s *shell) createSubshell(isOutputCaptured bool) *shell {
	child := *s
	child.variables, child.isOutputCaptured = maps.Clone(s.variables), s.isOutputCaptured || isOutputCaptured
	return &child
}

// consumeStep reports whether the limits permit one more command.
func (s *shell) consumeStep() bool {
	s.remainingSteps--
	return s.remainingSteps > 0 && s.depth < maxShellDepth
}

// getAbsolutePath and getTreePath convert a command's argument. The latter returns a path that starts with ".." for one outside the tree.
func (s *shell) getAbsolutePath(argument string) string {
	if path.IsAbs(argument) {
		return path.Clean(argument)
	}
	return path.Join(s.directory, argument)
}

func (s *shell) getTreePath(argument string) string {
	if name, isInTree := strings.CutPrefix(s.getAbsolutePath(argument)+"/", virtualRoot+"/"); isInTree {
		return path.Clean(name)
	}
	return ".."
}

func (s *shell) followSource(source string) {
	// The statements before a syntax error still run.
	for statement, err := range syntax.NewParser().StmtsSeq(strings.NewReader(source)) {
		if err == nil {
			s.followNode(statement)
		}
	}
}

func (s *shell) followNode(root syntax.Node) {
	s.depth++
	defer func() { s.depth-- }()
	syntax.Walk(root, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			if isPermitted := s.consumeStep(); !isPermitted || len(node.Redirs) == 0 {
				return isPermitted
			}
			s.followRedirected(node)
		case *syntax.FuncDecl:
			if node.Name != nil {
				s.functions[node.Name.Value] = node.Body
			}
			s.createSubshell(false).followNode(node.Body)
		case *syntax.BinaryCmd:
			if node.Op != syntax.Pipe && node.Op != syntax.PipeAll {
				return true
			}
			producer, consumer := s.createSubshell(!isLogFilter(node.Y)), s.createSubshell(false)
			producer.output = new(unknownValue)
			producer.followNode(node.X)
			consumer.input = *producer.output
			consumer.followNode(node.Y)
		case *syntax.Subshell:
			s.createSubshell(false).followNode(&syntax.Block{Stmts: node.Stmts})
		case *syntax.Word: // It can have a substitution.
			s.expandWords(node)
		case *syntax.ForClause:
			loop, isWordLoop := node.Loop.(*syntax.WordIter)
			if !isWordLoop {
				return true
			}
			for _, value := range s.expandWords(loop.Items...) {
				s.variables[loop.Name.Value] = value
				s.followNode(&syntax.Block{Stmts: node.Do})
			}
		case *syntax.Assign:
			if node.Name != nil && node.Value != nil {
				s.setVariable(node.Name.Value, strings.Join(s.expandWords(node.Value), " "))
			}
		case *syntax.CallExpr:
			for _, assignment := range node.Assigns {
				s.followNode(assignment)
			}
			s.followCommand(s.expandWords(node.Args...))
		default:
			return true
		}
		return false
	})
}

func (s *shell) setVariable(name, value string) {
	if s.variables[name] = value[:min(len(value), maxWordBytes)]; name == "PYTHONPATH" {
		for directory := range strings.SplitSeq(value, ":") {
			s.importRoots[s.getTreePath(directory)] = true
		}
	}
}

// Get implements expand.Environ.
func (s *shell) Get(name string) expand.Variable {
	value := s.variables[name]
	if index, err := strconv.Atoi(name); err == nil && index > 0 && index <= len(s.parameters) {
		value = s.parameters[index-1]
	} else if name == "@" || name == "*" {
		return expand.Variable{Set: true, Kind: expand.Indexed, List: append([]string{}, s.parameters...)}
	} else if name == "PWD" {
		value = s.directory
	}
	if value == "" {
		return expand.Variable{}
	}
	return expand.Variable{Set: true, Kind: expand.String, Str: value}
}

// Each implements expand.Environ. It lists no variable.
func (s *shell) Each(func(string, expand.Variable) bool) {}

// expandWords expands variables and follows substitutions. It leaves globs unexpanded.
func (s *shell) expandWords(words ...*syntax.Word) (fields []string) {
	config := &expand.Config{
		Env: s,
		CmdSubst: func(output io.Writer, substitution *syntax.CmdSubst) error {
			_, err := io.WriteString(output, s.captureOutput(func(child *shell) { child.followNode(&syntax.Block{Stmts: substitution.Stmts}) }))
			return err
		},
		ProcSubst: func(substitution *syntax.ProcSubst) (string, error) {
			s.captureOutput(func(child *shell) { child.followNode(&syntax.Block{Stmts: substitution.Stmts}) })
			return "/dev/fd/3", nil
		},
	}
	for _, word := range words {
		limit := len(fields) + maxWordFields
		for field, err := range expand.FieldsSeq(config, word) {
			if err != nil || len(fields) == limit || !s.consumeStep() {
				fields = append(fields, unknownValue)
				break
			}
			fields = append(fields, field)
		}
	}
	return fields
}

// followFunction follows the body of the shell function name, if there is one. It does not follow a recursive call.
func (s *shell) followFunction(name string, args []string) {
	body, parameters := s.functions[name], s.parameters
	if body != nil {
		s.functions[name], s.parameters = nil, args
		s.followNode(body)
		s.functions[name], s.parameters = body, parameters
	}
}
