// Package journal keeps ordered entries and their payloads durably in a bare
// git repository. docs/journal.md describes the format and its guarantees.
package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/ace-authority/ace/journal/internal/layout"
	"github.com/ace-authority/ace/journal/internal/object"
	"github.com/ace-authority/ace/journal/internal/pack"
	"github.com/ace-authority/ace/journal/internal/refs"
	"github.com/ace-authority/ace/journal/internal/wal"
)

// Seq is the position of an entry. The first entry is 1.
type Seq uint64

// ObjectID is the 20-byte id of a git object. Its text form is git's.
type ObjectID = object.ID

// Errors that a caller can act on, with errors.Is.
var (
	// ErrLocked means that another writer has the journal open.
	ErrLocked = errors.New("journal is in use by another process")
	// ErrIncompatible means that the directory is not a journal of this mode and format version.
	ErrIncompatible = errors.New("not a compatible journal")
	// ErrDamaged means that acknowledged data is missing or altered.
	ErrDamaged = object.ErrDamaged
	// ErrRefMoved means that another program moved or deleted a reference.
	ErrRefMoved = refs.ErrMoved
	// ErrHalted means that the journal takes no writes until it is opened again.
	ErrHalted = errors.New("journal has halted")
	// ErrOutcomeUnknown means that the entry may be there when the journal is next opened.
	ErrOutcomeUnknown = errors.New("the write may have landed")
	// ErrNotFound means that there is no such durable entry or payload.
	ErrNotFound = pack.ErrNotFound
	// ErrClosed means that Close has been called.
	ErrClosed = fmt.Errorf("journal is closed: %w", fs.ErrClosed)
)

// Options configure Open.
type Options struct {
	// Mode is recorded at creation; the journal opens only with the same one.
	Mode string
	// OnError, if set, is told of failed publications, failed repacks and a
	// halt. It runs on a goroutine of its own and may call the journal.
	OnError func(error)

	// OnSync, if set, is told of each batch that has become durable. It must not wait.
	OnSync func(entries int, took time.Duration)
	// AtStep, if set, is called between the steps of a publication, where tests crash.
	AtStep func(name string)
}

// Journal is the one writer of a repository. It is safe for concurrent use.
// Its locks are taken in the order publishing, turn, mu.
type Journal struct {
	repo     repository
	options  Options
	id       ObjectID
	mode     string
	salt     wal.Salt
	lock     *os.File
	store    *pack.Store
	trees    treeCache
	repacker repacker
	close    func() error
	halts    chan struct{}
	// strict has a scan check each entry against the commit that added it.
	strict bool

	publishing sync.Mutex
	refsAt     refValues // where we last saw or put the references
	spareInUse bool      // the log's other segment holds unpublished frames

	// turn is the right to write. It is a channel so that a waiter can give up
	// on it when another has written its batch.
	turn    chan struct{}
	log     *wal.Log
	entries *layout.Entries

	mu           sync.Mutex
	appended     Seq
	queue        []*Ticket
	durable      position
	published    checkpoint
	pending      []wal.Frame // durable, and not yet in a pack
	pendingBytes int
	publishTimer *time.Timer
	halted       error
	closed       bool
}

// position is a commit and the last entry that it holds.
type position struct {
	seq    Seq
	commit ObjectID
}

// ID identifies this journal: its root commit, which is unique to each creation.
func (j *Journal) ID() ObjectID { return j.id }

// Head returns the last durable entry and its commit; 0 and ID while there is none.
func (j *Journal) Head() (Seq, ObjectID) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.durable.seq, j.durable.commit
}

// Published returns the last entry that stock git can see.
func (j *Journal) Published() Seq {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.published.Seq
}

// Err returns nil, or why the journal has halted. Reads go on after a halt.
func (j *Journal) Err() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.halted
}

// halt stops all writes for the first cause given, and returns what Err does.
func (j *Journal) halt(cause error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.halted == nil {
		j.halted = fmt.Errorf("%w until it is reopened: %w", ErrHalted, cause)
		j.report(j.halted)
		close(j.halts)
	}
	return j.halted
}

func (j *Journal) report(err error) {
	if j.options.OnError != nil {
		go j.options.OnError(err)
	}
}

// Close writes what has been appended, publishes it and releases the repository.
// Whatever it returns, acknowledged entries are there at the next Open.
func (j *Journal) Close() error { return j.close() }

func (j *Journal) shutDown() error {
	j.mu.Lock()
	j.closed = true
	queued := slices.Clone(j.queue)
	j.mu.Unlock()
	for _, ticket := range queued {
		_, _ = ticket.Wait() // a failure halts the journal, which publish reports
	}

	j.publishing.Lock()
	defer j.publishing.Unlock()
	err := j.publish()
	j.turn <- struct{}{}
	if err == nil {
		err = j.log.Clear()
	}
	j.release()
	<-j.turn
	return err
}
