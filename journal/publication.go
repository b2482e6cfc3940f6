package journal

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ace-authority/ace/journal/internal/disk"
	"github.com/ace-authority/ace/journal/internal/pack"
	"github.com/ace-authority/ace/journal/internal/refs"
	"github.com/ace-authority/ace/journal/internal/wal"
)

// publication turns frames into packs and moves the references to them.
type publication struct {
	journal  *Journal
	frames   []wal.Frame
	from, to checkpoint

	history, root pack.Path   // the new packs, while they are staged
	large         []wal.Item  // payloads with a staged pack of their own
	installed     []pack.Path // kept from git gc until they are reachable
}

// run takes each step only when the one before is durable: a reference must not
// name a missing object, and the log must hold all that the checkpoint does not.
func (p *publication) run() error {
	repo := p.journal.repo
	for _, step := range []struct {
		name string
		run  func() error
	}{
		{"write packs", p.writePacks},
		// Locking this early means that a busy reference leaves nothing behind.
		{"lock references", p.lockRefs},
		{"install packs", p.installPacks},
		{"move references", p.moveRefs},
		{"write checkpoint", func() error { return repo.writeCheckpoint(p.to) }},
		{"clean up", p.cleanUp},
	} {
		p.reached(step.name)
		if err := step.run(); err != nil {
			return errors.Join(fmt.Errorf("%s: %w", step.name, err), repo.healRefs(), p.history.Remove(), p.root.Remove())
		}
	}
	return nil
}

func (p *publication) reached(step string) {
	if atStep := p.journal.options.AtStep; atStep != nil {
		atStep(step)
	}
}

func (p *publication) lockRefs() error {
	for _, m := range p.moves() {
		if err := m.ref.Lock(m.from); err != nil {
			return err
		}
	}
	return nil
}

func (p *publication) moveRefs() error {
	for _, m := range p.moves() {
		if err := m.ref.Commit(); err != nil {
			return err
		}
		p.reached("moved " + m.ref.Name)
	}
	p.journal.refsAt = p.to.refValues
	if err := disk.Sync(p.journal.repo.refsDir()); err != nil {
		return err
	}
	return p.journal.repo.healRefs()
}

type move struct {
	ref      refs.Ref
	from, to ObjectID
}

// moves puts payloads first, so that no visible entry names an unreachable one.
func (p *publication) moves() []move {
	j := p.journal
	return slices.DeleteFunc([]move{
		{j.repo.payloadsRef(), j.refsAt.Payloads, p.to.Payloads},
		{j.repo.executionRef(), j.refsAt.Execution, p.to.Execution},
	}, func(m move) bool { return m.from == m.to })
}

func (p *publication) movesPayloads() bool { return p.to.Payloads != p.journal.refsAt.Payloads }

func (p *publication) cleanUp() error {
	repo := p.journal.repo
	obsolete := []pack.Path{p.history, p.root}
	for _, item := range p.large {
		obsolete = append(obsolete, repo.staged(string(item.Body)))
	}
	if p.to.Payloads != p.from.Payloads {
		obsolete = append(obsolete, repo.rootPack(p.from.Payloads))
	}
	var err error
	for _, path := range obsolete {
		err = errors.Join(err, path.Remove())
	}
	for _, path := range p.installed {
		err = errors.Join(err, disk.Remove(path.Keep()))
	}
	if err == nil {
		_, err = p.journal.store.Refresh()
	}
	return err
}
