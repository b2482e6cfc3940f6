package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ExplainJSONError translates an error of json.Unmarshal on data into a cause, with its line and key, and a next step.
// It quotes no whole value, because one may be a secret.
func ExplainJSONError(data []byte, err error) (cause, next string) {
	if len(bytes.TrimSpace(data)) == 0 {
		return "it is empty", "write a JSON object in it"
	}
	var offset int64
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset = min(syntax.ByteOffset, int64(len(data)))
		cause, next = explainSyntaxError(data[offset:], syntax)
	} else if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		offset = min(semantic.ByteOffset, int64(len(data)))
		cause, next = explainSemanticError(semantic)
	} else {
		return fmt.Sprintf("%.400v", err), "correct it"
	}
	return fmt.Sprintf("line %d: %s", 1+bytes.Count(data[:offset], []byte("\n")), cause), next
}

// explainSyntaxError takes the input from the error's offset on.
func explainSyntaxError(rest []byte, err *jsontext.SyntacticError) (cause, next string) {
	character, size := utf8.DecodeRune(rest)
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return "duplicate key " + formatJSONMember(err.JSONPointer), "keep one of them"
	case errors.Is(err, io.ErrUnexpectedEOF):
		return "it ends before the JSON value is complete", "close every string, array and object"
	case character == utf8.RuneError && size == 1:
		return "it is not UTF-8", "save it as UTF-8"
	case character == '/' || character == '#':
		next = "remove the comment, as JSON has none"
	case character == '\\':
		next = `write a backslash as \\`
	case character == ',' || character == '}' || character == ']':
		next = "check the brackets, and remove any comma after a last item"
	default:
		next = `put keys and strings in straight double quotes ("), with a comma between items`
	}
	return fmt.Sprintf("%.200v", err.Err), next
}

func explainSemanticError(err *json.SemanticError) (cause, next string) {
	key := formatJSONKey(err.JSONPointer)
	switch {
	case err.GoType == nil:
		return key + " cannot be decoded", "correct that value"
	case errors.Is(err, json.ErrUnknownName):
		return "unknown key " + formatJSONMember(err.JSONPointer), "remove it, or use one of " + strings.Join(listJSONKeys(err.GoType), ", ")
	}
	if refusal, ok := errors.AsType[*Error](err.Err); ok {
		return key + ": " + refusal.Message, "correct that value"
	}
	cause = key + " must be " + DescribeJSONType(err.GoType)
	if actual := jsonKindNames[err.JSONKind]; actual != "" && err.Err == nil {
		cause += ", not " + actual
	}
	return cause, "correct that value"
}

var jsonKindNames = map[jsontext.Kind]string{'"': "a string", '0': "a number", 't': "true", 'f': "false", '{': "an object", '[': "an array"}

// formatJSONKey returns a pointer as a quoted path with dots, such as "endpoint.api".
func formatJSONKey(pointer jsontext.Pointer) string {
	if pointer == "" {
		return "the document"
	}
	return fmt.Sprintf("%.200q", strings.Join(slices.Collect(pointer.Tokens()), "."))
}

// formatJSONMember returns the last key of a pointer and the object that has it.
func formatJSONMember(pointer jsontext.Pointer) string {
	return fmt.Sprintf("%.200q in %s", pointer.LastToken(), formatJSONKey(pointer.Parent()))
}

func listJSONKeys(structType reflect.Type) (keys []string) {
	for structType.Kind() == reflect.Pointer {
		structType = structType.Elem()
	}
	if structType.Kind() != reflect.Struct {
		return nil
	}
	for _, field := range reflect.VisibleFields(structType) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			keys = append(keys, name)
		}
	}
	return keys
}

// DescribeJSONType names the JSON values that decode into goType.
func DescribeJSONType(goType reflect.Type) string {
	switch kind := goType.Kind(); {
	case goType == reflect.TypeFor[Digest]():
		return "a SHA-256 in 64 lowercase hexadecimal digits"
	case goType == reflect.TypeFor[time.Time]():
		return "a time such as 2027-01-31T18:00:00Z"
	case kind == reflect.Pointer:
		return DescribeJSONType(goType.Elem())
	case kind == reflect.Struct || kind == reflect.Map:
		return "an object"
	case kind == reflect.Slice || kind == reflect.Array:
		return "an array"
	case kind == reflect.String:
		return "a string"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.Float32 || kind == reflect.Float64:
		return "a number"
	default:
		return "a whole number"
	}
}
