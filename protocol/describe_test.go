package protocol_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/ace-authority/ace/protocol"
)

// listConstants returns the value of each constant of the named string type in this package's source.
func listConstants(t *testing.T, typeName string) (values []string) {
	paths, _ := filepath.Glob("*.go")
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if spec, isValue := node.(*ast.ValueSpec); isValue && fmt.Sprint(spec.Type) == typeName && len(spec.Values) == 1 {
				if literal, isLiteral := spec.Values[0].(*ast.BasicLit); isLiteral {
					value, _ := strconv.Unquote(literal.Value)
					values = append(values, value)
				}
			}
		}
	}
	return slices.Sorted(slices.Values(values))
}

// formatTable fails unless descriptions has each constant of its type once.
func formatTable[T ~string](t *testing.T, heading, header string, descriptions []protocol.Description[T]) string {
	table := fmt.Sprintf("\n## %s\n\n| %s |\n| --- | --- |\n", heading, header)
	var actual []string
	for _, description := range descriptions {
		table, actual = table+fmt.Sprintf("| `%s` | %s |\n", description.Value, description.Text), append(actual, string(description.Value))
	}
	typeName := reflect.TypeFor[T]().Name()
	if expected := listConstants(t, typeName); !slices.Equal(slices.Sorted(slices.Values(actual)), expected) {
		t.Errorf("the descriptions of %s are for %q, expected %q", typeName, actual, expected)
	}
	return table
}

func TestTheReferencePageHasEveryStateCauseAndError(t *testing.T) {
	expectPage(t, "../docs/states.md", "# States, causes and errors\n\n`make docs` writes this page from package `protocol`. [architecture.md](architecture.md) has the transitions.\n"+
		formatTable(t, "Task states", "`state` | Meaning", protocol.TaskStateDescriptions)+
		formatTable(t, "Attempt states", "`state` | Meaning", protocol.StateDescriptions)+
		formatTable(t, "Waits", "`waiting_for` | Meaning", protocol.WaitDescriptions)+
		formatTable(t, "Causes", "`cause` | It did not succeed, because", protocol.CauseDescriptions)+
		formatTable(t, "Errors", "`code` | Meaning", protocol.CodeDescriptions)+
		formatTable(t, "Reasons", "`reason` | Code and next step", protocol.ReasonDescriptions))
}
