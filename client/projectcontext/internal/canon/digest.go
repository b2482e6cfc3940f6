package canon

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Digest is "sha256:" and 64 lowercase hex digits.
type Digest string

// Shape states the rule for decoding.
func (Digest) Shape() string { return "digest" }

func digest(sum []byte) Digest { return Digest("sha256:" + hex.EncodeToString(sum)) }

// SumBytes digests data as it is.
func SumBytes(data []byte) Digest {
	sum := sha256.Sum256(data)
	return digest(sum[:])
}

// SumReader digests a stream.
func SumReader(r io.Reader) (Digest, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, r)
	return digest(hash.Sum(nil)), err
}

// Sum digests the canonical form of v.
func Sum(v any) Digest { return SumBytes(Marshal(v)) }

var verbatim = json.JoinOptions(json.JoinOptions(lenient...), jsontext.PreserveRawStrings(true))

// Marshal returns the canonical form of v, which must be a type that JSON can hold.
func Marshal(v any) jsontext.Value {
	data, err := json.Marshal(v, verbatim)
	c := compactor{in: NewDecoder(data), out: make([]byte, 0, len(data)), maxDepth: 2 * MaxDepth}
	if err == nil {
		err = c.value()
	}
	if err != nil {
		panic(fmt.Sprintf("encode %T: %v", v, err))
	}
	return c.out
}

// Unmarshal fills v from canonical JSON. Raw values in v stay canonical.
func Unmarshal(data jsontext.Value, v any) error { return json.Unmarshal(data, v, verbatim) }

// Pretty returns v as files hold it: indented, with a final newline.
func Pretty(v any) []byte {
	data := Marshal(v)
	if err := data.Indent(verbatim, jsontext.WithIndent("  ")); err != nil {
		panic(fmt.Sprintf("indent %T: %v", v, err))
	}
	return append(data, '\n')
}

// SumWithout digests a canonical object with one member left out.
func SumWithout(object jsontext.Value, name string) Digest {
	var members map[string]jsontext.Value
	if Unmarshal(object, &members) != nil {
		return ""
	}
	delete(members, name)
	return Sum(members)
}
