package index

import (
	"errors"
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/journal"
)

// An index of layout 4 can lack redactions that its journal has, so it must never be trusted.
func TestOnlyIndexOfCurrentLayoutIsKept(t *testing.T) {
	for _, test := range []struct {
		storedLayout int
		expectedKept bool
	}{{4, false}, {layout, true}} {
		path, position := filepath.Join(t.TempDir(), "index"), JournalPosition{Seq: 3}
		openIndex := func() (*Index, JournalPosition) {
			x, through, err := Open(path, journal.ObjectID{}, func(JournalPosition) bool { return true })
			if err != nil {
				t.Fatal(err)
			}
			return x, through
		}
		x, _ := openIndex()
		writeErr := x.Write(&Batch{Through: position, Attempts: []Attempt{{State: &ledger.Attempt{ID: "attempt"}}}})
		metaErr := x.db.Update(func(tx *bbolt.Tx) error {
			w := writer{tx: tx}
			w.encode(metaBucket, metaKey, meta{Layout: test.storedLayout, Through: position})
			return w.err
		})
		if err := errors.Join(writeErr, metaErr, x.Close()); err != nil {
			t.Fatal(err)
		}
		x, through := openIndex()
		attempt, err := x.GetAttempt("attempt")
		if err := errors.Join(err, x.Close()); err != nil || (attempt != nil) != test.expectedKept || (through == position) != test.expectedKept {
			t.Errorf("layout %d gave the attempt %v, the position %v and %v; expected to be kept: %t", test.storedLayout, attempt, through, err, test.expectedKept)
		}
	}
}
