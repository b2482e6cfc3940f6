package client_test

import (
	"context"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/protocol"
)

// newArgumentFunc returns a value for a parameter of the given type.
type newArgumentFunc func(reflect.Type) reflect.Value

// newValidArgument returns a value that passes the checks which a method makes before it sends.
func newValidArgument(parameter reflect.Type) reflect.Value {
	receipt := protocol.NewReceipt(&protocol.Status{
		Summary: protocol.Summary{AttemptID: "att-1", AssignmentID: "assignment", TaskID: "task", Step: "step"}, ProjectID: "project", WorkerActor: "worker",
	}, protocol.Commit(strings.Repeat("a", 40)), protocol.VerdictFailed)
	for _, value := range []any{newPart("content"), new(newPart("content")), &receipt, io.Discard, [][]byte{[]byte("content")}} {
		if reflect.TypeOf(value).AssignableTo(parameter) {
			return reflect.ValueOf(value)
		}
	}
	if parameter.Kind() == reflect.Pointer {
		return reflect.New(parameter.Elem())
	}
	return reflect.Zero(parameter)
}

// callFunction calls function with one argument for each parameter, also a variadic one, and consumes a returned iterator or socket.
func callFunction(t *testing.T, name string, function reflect.Value, newArgument newArgumentFunc) {
	t.Helper()
	defer func() {
		if value := recover(); value != nil {
			t.Errorf("%s panics: %v", name, value)
		}
	}()
	var arguments []reflect.Value
	for index := range function.Type().NumIn() {
		switch parameter := function.Type().In(index); {
		case parameter == reflect.TypeFor[context.Context]():
			arguments = append(arguments, reflect.ValueOf(t.Context()))
		case function.Type().IsVariadic() && index == function.Type().NumIn()-1:
			arguments = append(arguments, newArgument(parameter.Elem()))
		default:
			arguments = append(arguments, newArgument(parameter))
		}
	}
	for _, result := range function.Call(arguments) {
		if socket, isSocket := result.Interface().(io.Closer); isSocket {
			_ = socket.Close()
		}
		if result.Kind() == reflect.Func && result.Type().CanSeq2() {
			for range result.Seq2() { //nolint:revive // The iteration makes the calls.
			}
		}
	}
}

// callAllMethods calls each exported method of each receiver, after beforeCall.
func callAllMethods(t *testing.T, newArgument newArgumentFunc, beforeCall func(), receivers ...any) {
	t.Helper()
	for _, receiver := range receivers {
		value := reflect.ValueOf(receiver)
		for index := range value.NumMethod() {
			beforeCall()
			callFunction(t, value.Type().Method(index).Name, value.Method(index), newArgument)
		}
	}
}

// startZeroReplyServer answers a few requests after each call of resetBudget with the zero reply, and refuses the rest,
// which ends every polling loop. operations collects the names of the operations that it received.
func startZeroReplyServer(t *testing.T) (c *client.Client, resetBudget func(), operations *sync.Map) {
	t.Helper()
	var remainingCount atomic.Int32
	operations = new(sync.Map)
	return startServer(t, func(request receivedRequest) responder {
		operations.Store(request.Op, true)
		if remainingCount.Add(-1) < 0 {
			return refuseWith(protocol.Errorf(protocol.Internal, "too many requests"))
		}
		return replyWith(reflect.Zero(protocol.FindOperation(request.Op).Reply).Interface())
	}), func() { remainingCount.Store(4) }, operations
}

func TestEveryOperationHasATypedMethod(t *testing.T) {
	c, resetBudget, operations := startZeroReplyServer(t)
	callAllMethods(t, newValidArgument, resetBudget, c, c.Attempt("att-1"))
	for _, spec := range protocol.Operations {
		if _, isSent := operations.Load(spec.Name); !isSent {
			t.Errorf("no method of Client or Attempt sends %s", spec.Name)
		}
	}
}

func TestEveryMethodThatMakesACallDocumentsItsErrors(t *testing.T) {
	paths, err := filepath.Glob("*.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for _, declaration := range file.Decls {
			method, isFunction := declaration.(*ast.FuncDecl)
			if !isFunction || method.Recv == nil || !method.Name.IsExported() || method.Type.Params.NumFields() == 0 {
				continue
			}
			if names := method.Type.Params.List[0].Names; len(names) > 0 && names[0].Name == "ctx" && !strings.Contains(method.Doc.Text(), "\nErrors: ") {
				t.Errorf("%s: the comment of %s has no paragraph that starts with \"Errors:\"", path, method.Name)
			}
		}
	}
}

func TestNoMethodPanicsOnAZeroValue(t *testing.T) {
	t.Setenv(protocol.EnvSocket, "")
	for _, newArgument := range []newArgumentFunc{reflect.Zero, newValidArgument} {
		callAllMethods(t, newArgument, func() {}, new(client.Client), (*client.Client)(nil), new(client.Attempt), &client.Attempt{ID: "att-1"}, client.Scope{})
	}
	// These calls get replies, so they reach the code that uses a callback or a writer.
	c, resetBudget, _ := startZeroReplyServer(t)
	callAllMethods(t, reflect.Zero, resetBudget, c, c.Attempt("att-1"))
}

func TestNoFunctionPanicsOnAZeroValue(t *testing.T) {
	t.Setenv(protocol.EnvSocket, "")
	for name, function := range map[string]any{
		"Call": client.Call[protocol.Empty, protocol.Empty], "CallAttempt": client.CallAttempt[protocol.Empty, protocol.Empty], "Do": client.Do[protocol.Empty, protocol.Empty],
		"Collect": client.Collect[int], "CheckServiceOutcome": client.CheckServiceOutcome, "GetRefusal": client.GetRefusal,
		"Local": client.Local, "Protected": client.Protected, "OpenInstallation": client.OpenInstallation,
	} {
		callFunction(t, name, reflect.ValueOf(function), reflect.Zero)
		callFunction(t, name, reflect.ValueOf(function), newValidArgument)
	}
}
