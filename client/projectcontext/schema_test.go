package projectcontext

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/ace-authority/ace/client/projectcontext/internal/shape"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

var update = flag.Bool("update", false, "rewrite the schemas folder")

func schemaFile(name string) string { return filepath.Join("schemas", name+".schema.json") }

// validator shares no code with the command. It caches what it has compiled.
var validator = jsonschema.NewCompiler()

func validate(t *testing.T, name string, document []byte) error {
	t.Helper()
	schema, err := validator.Compile(schemaFile(name))
	if err != nil {
		t.Fatal(err)
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(document))
	if err != nil {
		t.Fatalf("%v in %.300q", err, document)
	}
	return schema.Validate(value)
}

func conforms(t *testing.T, name string, document []byte) {
	t.Helper()
	if err := validate(t, name, document); err != nil {
		t.Errorf("not a valid %s: %v", name, err)
	}
}

func TestPublishedSchemasAreThoseThatTheCommandEnforces(t *testing.T) {
	p := copyProject(t, "")
	for name := range schemas {
		printed := p.run("schema", name).exits(0).stdout
		if *update {
			p.must(os.WriteFile(schemaFile(name), printed, 0o666))
		}
		if published, _ := os.ReadFile(schemaFile(name)); !bytes.Equal(published, printed) {
			t.Errorf("%s is out of date; run this test with -update", schemaFile(name))
		}
	}
}

func TestStoresConformToTheirSchemas(t *testing.T) {
	for _, name := range []string{"ferry", "kiosk"} {
		p := copyProject(t, name)
		conforms(t, "contract", p.read(store.ContractFile))
		conforms(t, "sources-lock", p.read(store.SourcesFile))
		conforms(t, "projections-lock", p.read(store.ProjectionsFile))
	}
}

func TestBundleSchemaClosesEveryObject(t *testing.T) {
	var visit func(at string, s *shape.Schema)
	visit = func(at string, s *shape.Schema) {
		if s.Type == "object" && (len(s.Properties) == 0 || *s.AdditionalProperties) {
			t.Errorf("%s allows unknown fields", at)
		}
		for name, property := range s.Properties {
			visit(at+"/"+name, property)
		}
		for _, inner := range append(s.AnyOf, s.Items) {
			if inner != nil {
				visit(at, inner)
			}
		}
	}
	visit("", schemas["adaptive-context-bundle"]("bundle"))
}
