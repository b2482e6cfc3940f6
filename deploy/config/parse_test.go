package config

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var example = must(os.ReadFile("testdata/example.json"))

// edits maps a dotted path in the example to its new value, or to absent.
type edits map[string]any

type absent struct{}

func edited(changes edits) []byte {
	var document map[string]any
	if err := json.Unmarshal(example, &document); err != nil {
		panic(err)
	}
	for path, value := range sorted(changes) {
		names, object := strings.Split(path, "."), document
		for _, name := range names[:len(names)-1] {
			object = object[name].(map[string]any)
		}
		if object[names[len(names)-1]] = value; value == any(absent{}) {
			delete(object, names[len(names)-1])
		}
	}
	return must(json.Marshal(document))
}

func detailsOf(err error) []string {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Details
	}
	return nil
}

func wantRefusal(t *testing.T, err error, text string) {
	t.Helper()
	if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Next == "" || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want a refusal with %q and a next step", err, text)
	}
}

const (
	web, first, second = "projects.web.", "launch_mappings.web-1.", "launch_mappings.web-2."
	forge              = web + "service_receivers.forge."
)

func TestEachRuleNamesItsPath(t *testing.T) {
	other := Authority{Account{800, 800, []uint32{}}, "/run/other", "/var/lib/other", Launch}
	for want, changes := range map[string]edits{
		"authorities.web.groups: must be sorted":                        {"authorities.web.groups": []int{901, 900}},
		"authorities.web.socket_path: has 108 bytes":                    {"authorities.web.socket_path": "/" + strings.Repeat("é", 53) + "x"},
		"authorities.web.socket_path: is inside the private":            {"authorities.web.socket_path": "/var/lib/ace/state/socket"},
		"authorities.web.uid: repeats the authority uid":                {"authorities.other": other, "authorities.web.uid": 800},
		"authorities.web.socket_path: repeats the endpoint":             {"authorities.other": other, "authorities.web.socket_path": "/run/other"},
		second + "authority_id: gives the project a second owner":       {"authorities.other": other, second + "authority_id": "other"},
		web + "launcher_uids[0]: uid 901 is already an authority":       {"authorities.web.uid": 901},
		web + "worker_uids[0]: uid 903 is already a reviewer":           {web + "reviewer_uids": []int{902, 903}},
		web + "service_executor_uids[1]: uid 906 is already a super":    {web + "service_executor_uids": []int{905, 906}},
		web + "peer_credentials.902: is missing":                        {web + "peer_credentials.902": absent{}},
		web + "peer_credentials.902: belongs to no role":                {web + "reviewer_uids": []int{}},
		web + "peer_credentials.0902: must be named by a uid":           {web + "peer_credentials.0902": 1},
		web + "peer_credentials.902.scratch_root: overlaps":             {web + "peer_credentials.902.scratch_root": "/var/lib/ace/scratch/901"},
		web + "candidate_root: overlaps":                                {web + "candidate_root": "/var/lib/ace/state/candidates"},
		web + "service_receivers: must not be empty":                    {web + "service_receivers": absent{}},
		"projects.web: has no launch mapping":                           {"launch_mappings": map[string]any{}},
		forge + "executor_uid: must be one of":                          {forge + "executor_uid": 901},
		forge + "staging_root: overlaps $.authorities.web.state_root":   {forge + "staging_root": "/var/lib/ace/state"},
		forge + "socket_path: is inside the private":                    {forge + "socket_path": "/var/lib/ace/staging/socket"},
		forge + "socket_path: repeats the endpoint":                     {forge + "socket_path": "/run/ace/web/socket"},
		first + "project_id: names no project":                          {first + "project_id": "shop"},
		first + "authority_id: names no authority":                      {first + "authority_id": "shop"},
		first + "launcher_uid: must be one of":                          {first + "launcher_uid": 902},
		first + "launcher_gid: must equal":                              {first + "launcher_gid": 902},
		first + "worker_groups: must equal":                             {first + "worker_groups": []int{903}},
		first + "worker_env.LD_PRELOAD: is refused":                     {first + "worker_env.LD_PRELOAD": ""},
		first + "worker_env.BASH_ENV: is refused":                       {first + "worker_env.BASH_ENV": "x"},
		first + "worker_env.ACE_SOCKET: is refused":                     {first + "worker_env.ACE_SOCKET": "x"},
		first + `worker_env["A=B"]: needs a name`:                       {first + "worker_env.A=B": "x"},
		first + "worker_env.PATH: must list only absolute":              {first + "worker_env.PATH": "/usr/bin:"},
		first + "native.socket_path: must be inside":                    {first + "native.socket_path": "/run/native"},
		second + "worker_uid: repeats the slot uid":                     {second + "worker_uid": 903},
		second + "execution_scope.slot_id: repeats the slot":            {second + "execution_scope.slot_id": "web-1"},
		second + "execution_scope.service_unit: repeats the unit":       {second + "execution_scope.service_unit": "ace-worker1.service"},
		second + "execution_scope.slice_unit: repeats the unit":         {second + "execution_scope.slice_unit": "ace-worker1.slice"},
		second + "execution_scope.slice_unit: is inside the slice":      {second + "execution_scope.slice_unit": "ace-worker1-2.slice"},
		second + "execution_scope.runtime_directory: repeats the runti": {second + "execution_scope.runtime_directory": "/run/ace/cells/1"},
	} {
		_, err := Parse(edited(changes))
		wantRefusal(t, err, "$."+want)
	}
}

func TestAllFaultsComeAtOnceAndNoneTwice(t *testing.T) {
	data := edited(edits{
		"extra": 1, "authorities.web.uid": "900", web + "worker_uids": nil, first + "native": absent{}, second + "worker_cwd": "work",
	})
	data = bytes.Replace(data, []byte(`"worker_actor":"worker1"`), []byte(`"worker_actor":"a","worker_actor":"b"`), 1)
	_, err := Parse(data)
	var paths []string
	for _, detail := range detailsOf(err) {
		paths = append(paths, strings.TrimPrefix(strings.Split(detail, ":")[0], "$."))
	}
	want := []string{"authorities.web.uid", "extra", first + "native", first + "worker_actor", second + "worker_cwd", web + "worker_uids"}
	if !slices.Equal(paths, want) {
		t.Errorf("got %v, want faults at %v", err, want)
	}
}

func TestWhatIsNotOneObjectIsOneFault(t *testing.T) {
	for _, text := range []string{"", "null", "[]", "{", "\xff", string(example) + "{}"} {
		if _, err := Parse([]byte(text)); len(detailsOf(err)) != 1 {
			t.Errorf("Parse(%.20q) = %v, want one fault", text, err)
		}
	}
}

// Every member of the example is dropped and given every kind of wrong value.
// Parse must refuse all that the schema refuses, and beyond that only what a schema cannot say.
func TestSchemaAgreesWithParse(t *testing.T) {
	schema := jsonschema.NewCompiler().MustCompile("assignment-authorities.schema.json")
	beyondSchema := []string{"names no", "must equal", "must be one of", "is missing, and", "belongs to no role", "must not be empty under",
		"must be inside", "must list only absolute", "second owner", "has no launch mapping"}
	values := []any{
		absent{}, nil, true, 0, -1, 1.5, 7, 1<<20 + 1, 1<<32 - 1, "", "x", "a b", "/x", "/", "/x/", "/x/../y", "/x\n", "/" + strings.Repeat("x", 107),
		strings.Repeat("A", 64), []int{}, []int{0}, []int{7, 7}, map[string]int{}, map[string]int{"x y": 1},
	}
	compare := func(changes edits) {
		data := edited(changes)
		_, err := Parse(data)
		if schemaErr := schema.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(data)))); schemaErr != nil {
			if err == nil {
				t.Errorf("%v: only the schema refuses: %v", changes, schemaErr)
			}
			return
		}
		for _, detail := range detailsOf(err) {
			if !slices.ContainsFunc(beyondSchema, func(rule string) bool { return strings.Contains(detail, rule) }) {
				t.Errorf("%v: only Parse refuses: %s", changes, detail)
			}
		}
	}
	var walk func(prefix string, object map[string]any)
	walk = func(prefix string, object map[string]any) {
		compare(edits{prefix + "not-known": 1})
		for name, value := range object {
			for _, wrong := range values {
				compare(edits{prefix + name: wrong})
			}
			if inner, ok := value.(map[string]any); ok && prefix+name+"." != second {
				walk(fmt.Sprint(prefix, name, "."), inner)
			}
		}
	}
	document := must(jsonschema.UnmarshalJSON(bytes.NewReader(example)))
	if _, err := Parse(example); err != nil || schema.Validate(document) != nil {
		t.Fatalf("the example is refused: %v, %v", err, schema.Validate(document))
	}
	walk("", document.(map[string]any))
}
