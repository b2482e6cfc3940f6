package config

import (
	"bytes"
	"iter"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ace-authority/ace/protocol"
)

// rootPath is the JSON path of a whole document.
const rootPath = "$"

const repeated = "appears more than once"

// Duplicates pass the syntax check, so that each can be reported with its path.
var keepDuplicates = jsontext.AllowDuplicateNames(true)

// IsUTF16 recognizes what Windows saves as "Unicode": a byte-order mark, and then an ASCII character in two bytes.
func IsUTF16(data []byte) bool {
	return len(data) >= 4 && (string(data[:2]) == "\xff\xfe" && data[3] == 0 || string(data[:3]) == "\xfe\xff\x00")
}

// document is one pass over JSON whose syntax has been checked, so that reading it cannot fail.
type document struct {
	*faults
	*jsontext.Decoder
	fields map[reflect.Type][]reflect.StructField
}

// decodeDocument fills target from data. Unlike json.Unmarshal it goes on after a
// fault, refuses null, and requires every member that is not tagged omitzero.
func (f *faults) decodeDocument(at string, data []byte, target any) {
	if IsUTF16(data) {
		f.addUndecoded(at, "is UTF-16; save it as UTF-8")
		return
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if !jsontext.Value(data).IsValid(keepDuplicates) {
		cause, next := protocol.ExplainJSONError(data, json.Unmarshal(data, new(jsontext.Value), keepDuplicates))
		f.addUndecoded(at, "is not JSON: %s; %s", cause, next)
		return
	}
	d := document{f, jsontext.NewDecoder(bytes.NewBuffer(data), keepDuplicates), map[reflect.Type][]reflect.StructField{}}
	d.decode(at, reflect.ValueOf(target).Elem())
}

func (d document) decode(at string, target reflect.Value) {
	switch kind, next := target.Kind(), d.PeekKind(); {
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		d.decode(at, target.Elem())
	case kind == reflect.Struct && next == '{':
		d.decodeStruct(at, target)
	case kind == reflect.Map && next == '{':
		d.decodeMap(at, target)
	case kind == reflect.Slice && next == '[':
		target.Set(reflect.MakeSlice(target.Type(), 0, 0))
		for i := range d.items() {
			target.Set(reflect.Append(target, reflect.Zero(target.Type().Elem())))
			d.decode(element(at, i), target.Index(i))
		}
	case kind == reflect.String && next == '"':
		target.SetString(d.text())
	default:
		if raw, _ := d.ReadValue(); next == 'n' || json.Unmarshal(raw, target.Addr().Interface()) != nil || !isCanonical(raw, target) {
			d.addUndecoded(at, "must be %s", describe(target.Type()))
		}
	}
}

func jsonName(field reflect.StructField) (name string, optional bool) {
	return strings.CutSuffix(field.Tag.Get("json"), ",omitzero")
}

func (d document) decodeStruct(at string, target reflect.Value) {
	fields := d.fields[target.Type()]
	if fields == nil {
		fields = slices.DeleteFunc(reflect.VisibleFields(target.Type()), func(field reflect.StructField) bool { return field.Anonymous })
		d.fields[target.Type()] = fields
	}
	seen := make([]bool, len(fields))
	for range d.items() {
		name := d.text()
		switch i := slices.IndexFunc(fields, func(field reflect.StructField) bool { own, _ := jsonName(field); return own == name }); {
		case i < 0:
			d.refuse(member(at, name), "is not a known field")
		case seen[i]:
			d.refuse(member(at, name), repeated)
		default:
			seen[i] = true
			d.decode(member(at, name), target.FieldByIndex(fields[i].Index))
		}
	}
	for i, field := range fields {
		if name, optional := jsonName(field); !seen[i] && !optional {
			d.addUndecoded(member(at, name), "is missing")
		}
	}
}

func (d document) decodeMap(at string, target reflect.Value) {
	target.Set(reflect.MakeMap(target.Type()))
	for range d.items() {
		name := d.text()
		key := reflect.ValueOf(name)
		if target.Type().Key().Kind() == reflect.Uint32 {
			uid, err := strconv.ParseUint(name, 10, 32)
			if err != nil || strconv.FormatUint(uid, 10) != name {
				d.refuse(member(at, name), "must be named by a uid in plain decimal")
				continue
			}
			key = reflect.ValueOf(uint32(uid))
		}
		if target.MapIndex(key).IsValid() {
			d.refuse(member(at, name), repeated)
			continue
		}
		value := reflect.New(target.Type().Elem()).Elem()
		d.decode(member(at, name), value)
		target.SetMapIndex(key, value)
	}
}

// items enters an object or an array, and stops before each of its members, which the caller reads.
func (d document) items() iter.Seq[int] {
	return func(yield func(int) bool) {
		_, _ = d.ReadToken()
		for i := 0; d.PeekKind() != '}' && d.PeekKind() != ']'; i++ {
			if !yield(i) {
				return
			}
		}
		_, _ = d.ReadToken()
	}
}

func (d document) text() string {
	token, _ := d.ReadToken()
	return token.String()
}

// refuse skips a member's value.
func (d document) refuse(at, fault string) {
	d.add(at, "%s", fault)
	_ = d.SkipValue()
}

// isCanonical refuses a digest in upper case, which would decode.
func isCanonical(raw jsontext.Value, decoded reflect.Value) bool {
	digest, isDigest := reflect.TypeAssert[protocol.Digest](decoded)
	return !isDigest || string(raw) == strconv.Quote(digest.String())
}

func describe(t reflect.Type) string {
	if t.Kind() == reflect.Uint32 {
		return "a whole number from 1 to " + strconv.Itoa(maxID)
	}
	return protocol.DescribeJSONType(t)
}
