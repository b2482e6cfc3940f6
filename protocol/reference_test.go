package protocol_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ace-authority/ace/protocol"
)

var rewriteReference = flag.Bool("rewrite-reference", false, "write the reference pages")

func TestTheReferencePageHasTheTableOfOperations(t *testing.T) {
	const page, header = "../docs/protocol.md", "| Operation | Roles | Guard | Upload | What it does |\n| --- | --- | --- | --- | --- |\n"
	table := header
	for _, spec := range protocol.Operations {
		var parts []string
		for _, rule := range spec.Upload {
			parts = append(parts, fmt.Sprintf("%s (%s)", rule.Name, size(rule.MaxBytes)))
		}
		table += fmt.Sprintf("| `%s` | %s | %s | %s | %s |\n", spec.Name, spec.Roles, spec.Guard, strings.Join(parts, ", "), spec.Summary)
	}
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	before, rest, _ := strings.Cut(string(text), header)
	_, after, _ := strings.Cut("\n"+rest, "\n\n")
	expectPage(t, page, before+table+"\n"+after)
}

func expectPage(t *testing.T, page, want string) {
	if *rewriteReference {
		if err := os.WriteFile(page, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if text, _ := os.ReadFile(page); string(text) != want {
		t.Errorf("%s is out of date; run make docs", page)
	}
}

func TestTheReferencePageHasEveryMessage(t *testing.T) {
	page := "# Messages\n\n`make docs` writes this page from package `protocol`, whose comments explain the keys. A key with `?` may be absent.\n" +
		"[protocol.md](protocol.md) has the framing.\n\n| Operation | Request | Reply |\n| --- | --- | --- |\n"
	structs := map[string]string{}
	for _, spec := range protocol.Operations {
		page += fmt.Sprintf("| `%s` | %s | %s |\n", spec.Name, shape(spec.Request, structs), shape(spec.Reply, structs))
	}
	page += "\n| Map | Keys |\n| --- | --- |\n"
	for _, name := range slices.Sorted(maps.Keys(structs)) {
		page += fmt.Sprintf("| %s | %s |\n", name, structs[name])
	}
	expectPage(t, "../docs/messages.md", page)
}

// shape names a type as the wire has it, and adds the keys of any struct to structs.
func shape(t reflect.Type, structs map[string]string) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[protocol.Empty]():
		return "{}"
	case t == reflect.TypeFor[protocol.Digest]() || t == reflect.TypeFor[time.Time]():
		return strings.ToLower(t.Name())
	case kind == reflect.Pointer:
		return shape(t.Elem(), structs)
	case kind == reflect.Slice:
		return "list of " + shape(t.Elem(), structs)
	case kind == reflect.Map:
		return "map to " + shape(t.Elem(), structs)
	case kind == reflect.String || kind == reflect.Bool:
		return kind.String()
	case kind != reflect.Struct:
		return "integer"
	}
	var keys []string
	for _, field := range reflect.VisibleFields(t) {
		if name, options, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			keys = append(keys, fmt.Sprintf("`%s`%s %s", name, strings.Repeat("?", min(len(options), 1)), shape(field.Type, structs)))
		}
	}
	name := strings.NewReplacer("["+t.PkgPath()+".", "Of", "]", "").Replace(t.Name())
	structs[name] = strings.Join(keys, ", ")
	return name
}

func size(bytes int64) string {
	unit := 0
	for ; bytes%1024 == 0; unit++ {
		bytes /= 1024
	}
	return fmt.Sprintf("%d %s", bytes, []string{"B", "KiB", "MiB", "GiB"}[unit])
}
