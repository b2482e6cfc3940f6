package protocol

import (
	"bytes"

	"github.com/go-json-experiment/json"
)

// DecodeJSON parses a document strictly: unknown and duplicate names are
// refused. what names the document in the error.
func DecodeJSON(what string, data []byte, v any) error {
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		return Invalid("the %s is UTF-16", what).WithNext("save it as UTF-8")
	}
	data = bytes.TrimPrefix(data, []byte("\xef\xbb\xbf"))
	if err := json.Unmarshal(data, v, json.RejectUnknownMembers(true)); err != nil {
		cause, next := ExplainJSONError(data, err)
		return Invalid("the %s is not valid: %s", what, cause).WithNext("%s", next)
	}
	return nil
}

// canonicalJSON encodes one of this package's documents, whose strings have
// been validated, in field order and without spaces.
func canonicalJSON(v any) []byte { return must(json.Marshal(v)) }
