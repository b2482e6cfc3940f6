// Package govern makes the changes that people approve: registering sources,
// and proposing, approving, revising and retiring items.
package govern

import (
	"fmt"
	"time"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
	"github.com/ace-authority/ace/client/projectcontext/internal/shape"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

// Session is where changes go. Unless Write is set they are only previewed.
type Session struct {
	Root  store.Root
	Write bool
}

// Outcome is what every change reports.
type Outcome struct {
	Action string `json:"action"`
	store.Change
	summary string
}

func (o *Outcome) String() string {
	if o.Written || o.Action == unchanged {
		return o.summary
	}
	return "Preview: " + o.summary + "\nNothing was written. To do it, add --write."
}

const unchanged = "unchanged"

func (o *Outcome) describe(action, format string, args ...any) {
	o.Action, o.summary = action, fmt.Sprintf(format, args...)
}

func (g Session) update(outcome *Outcome, edit func(*store.Store) error) (err error) {
	outcome.Change, err = store.Update(g.Root, g.Write, edit)
	return err
}

// Initialized is the result of [Session.Init].
type Initialized struct {
	store.Documents
	outcome Outcome
}

func (i *Initialized) String() string { return i.outcome.String() }

// Init creates an empty store.
func (g Session) Init(project contract.Project) (*Initialized, error) {
	empty := &contract.Contract{SchemaVersion: 1}
	empty.Project.Project, empty.Project.Root = project, contract.Root
	if err := shape.Check("the project", project); err != nil {
		return nil, err
	}
	result := &Initialized{Documents: store.Documents{
		Contract:        empty,
		SourcesLock:     &store.SourcesLock{SchemaVersion: 1},
		ProjectionsLock: &store.ProjectionsLock{SchemaVersion: 1},
	}}
	result.outcome.Written = g.Write
	result.outcome.describe("create", "%s is a new project in %s.", project.ID, store.Dir)
	return result, store.Create(g.Root, result.Documents, g.Write)
}

// Signer is the person who answers for a change.
type Signer struct{ By, Rationale string }

func (s Signer) sign() *contract.Signature {
	signature := &contract.Signature{By: s.By, At: time.Now().UTC().Format("2006-01-02T15:04:05.000Z")}
	if s.Rationale != "" {
		signature.Rationale = &s.Rationale
	}
	return signature
}

// confirm makes a write name the digest that its preview showed, so that it
// changes only what the person has seen.
func (g Session) confirm(what string, expected, current canon.Digest) error {
	switch {
	case expected == "" && g.Write:
		return fault.Invalid("argument-missing", "--write needs --expected-%s-digest; run without --write to see it", what)
	case expected != "" && expected != current:
		return fault.Refused(what+"-baseline-changed", "the %s is not the one that was previewed; run without --write and look again", what)
	}
	return nil
}

// inconsistencies returns the conflicts and bad overrides of the edited contract.
func inconsistencies(s *store.Store) []contract.Finding {
	return contract.NewIndex(s.Contract).Inconsistencies()
}

func preflightFailure(code string, findings []contract.Finding) error {
	return fault.Refused(code, "the contract would be inconsistent: %s", findings[0].Message).With(Checked{findings})
}
