package journal

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"

	"github.com/ace-authority/ace/journal/internal/disk"
	"github.com/ace-authority/ace/journal/internal/pack"
	"github.com/ace-authority/ace/journal/internal/refs"
)

// repository is the directory of a journal. Git ignores what is under ace/.
type repository string

func (r repository) path(name string) string { return filepath.Join(string(r), name) }

func (r repository) privateDir() string { return r.path("ace") }
func (r repository) stagingDir() string { return r.path("ace/staged") }
func (r repository) packDir() string    { return r.path("objects/pack") }
func (r repository) refsDir() string    { return r.path("refs/ace") }
func (r repository) checkpoint() string { return r.path("ace/checkpoint") }

func (r repository) segments() [2]string {
	return [2]string{r.path("ace/segment-0"), r.path("ace/segment-1")}
}

func (r repository) staged(name string) pack.Path {
	return pack.Path(filepath.Join(r.stagingDir(), name))
}

func (r repository) pack(name string) pack.Path {
	return pack.Path(filepath.Join(r.packDir(), name))
}

const rootPackPrefix = "payloads-"

// rootPack holds a root of the payload tree and nothing else. Git is told to
// keep it apart, so that the root can be deleted when the next replaces it
// and never dangles.
func (r repository) rootPack(root ObjectID) pack.Path {
	return r.pack(rootPackPrefix + root.String())
}

func (r repository) executionRef() refs.Ref { return r.ref("execution") }
func (r repository) payloadsRef() refs.Ref  { return r.ref("payloads") }

func (r repository) ref(name string) refs.Ref {
	return refs.Ref{Repository: string(r), Name: "refs/ace/" + name, Draft: r.path("ace/next-" + name)}
}

// refValues are values of refs/ace/execution and refs/ace/payloads.
type refValues struct {
	Execution ObjectID `json:"execution"`
	Payloads  ObjectID `json:"payloads"`
}

// hasReftable reports whether the references are in the format that git 3.0 gives a new clone.
func (r repository) hasReftable() bool { return !disk.Absent(r.path("reftable")) }

// readReftable has git read the references.
func (r repository) readReftable() (at refValues, err error) {
	for name, id := range map[string]*ObjectID{r.executionRef().Name: &at.Execution, r.payloadsRef().Name: &at.Payloads} {
		var output bytes.Buffer
		if err := r.git(context.Background(), &output, "for-each-ref", "--format=%(objectname)", name); err != nil {
			return at, err
		}
		_ = id.UnmarshalText(bytes.TrimSpace(output.Bytes())) // An absent reference stays zero.
	}
	return at, nil
}

func (r repository) readRefs() (at refValues, err error) {
	if r.hasReftable() {
		return r.readReftable()
	}
	if at.Execution, err = r.executionRef().Read(); err == nil {
		at.Payloads, err = r.payloadsRef().Read()
	}
	return at, err
}

func (r repository) healRefs() error {
	return errors.Join(r.executionRef().Heal(), r.payloadsRef().Heal())
}

func (r repository) expectRefs(want refValues) error {
	if err := r.executionRef().Expect(want.Execution); err != nil {
		return err
	}
	return r.payloadsRef().Expect(want.Payloads)
}
