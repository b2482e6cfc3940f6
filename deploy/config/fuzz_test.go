package config

import (
	"errors"
	"os"
	"reflect"
	"testing"

	"github.com/go-json-experiment/json"
)

func FuzzAnAcceptedConfigurationSurvivesBeingWrittenAgain(f *testing.F) {
	example, err := os.ReadFile("testdata/example.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(example)
	f.Add([]byte(`{"schema": "ace.assign.authorities/v2", "authorities": {"a": null}, "projects": [], "projects": {}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := Parse(data)
		if err != nil {
			if _, explained := errors.AsType[*Error](err); !explained {
				t.Fatalf("a refusal without its paths: %v", err)
			}
			return
		}
		again, _ := json.Marshal(first)
		if second, err := Parse(again); err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%s reads as something else: %v", again, err)
		}
	})
}
