package install

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/spec"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// SlotChange is what a plan does to one mapping, installed or new.
type SlotChange struct {
	Mapping string `json:"mapping_id"`
	// Action is Keep, or one of a Change's.
	Action string `json:"action"`
	// InUse says what keeps the slot from being shown idle.
	InUse string `json:"in_use,omitzero"`
	cells []spec.Cell
}

// Keep is the action of a slot that stays as it is, and may stay in use.
const Keep = "keep"

// planSlots goes over the union of a project's installed slots and those that it is to have.
func (p *Plan) planSlots(ctx context.Context, l spec.Layout) error {
	installed := p.last.Projects[l.Name]
	// Either may have had a review cell.
	union := l
	union.Checks = make([]protocol.ReviewCheck, 1)
	union.Slots = max(l.Slots, len(slices.DeleteFunc(slices.Clone(installed.Units), func(unit string) bool {
		return !strings.Contains(unit, "-worker") || filepath.Ext(unit) != ".slice"
	})))
	for n, slot := range union.EachSlot() {
		change := SlotChange{Mapping: slot.ID, Action: Keep, cells: []spec.Cell{slot.Worker, *slot.Review}}
		// A slot's manifests pin all that it runs. After an interrupted run they may be written and not yet loaded.
		touched := p.last.Interrupted || slices.ContainsFunc(p.Files, func(file Change) bool {
			return filepath.Dir(file.Path) == slot.Dir || file.Path == l.Worker.Path || slices.ContainsFunc(change.cells, func(cell spec.Cell) bool {
				return filepath.Base(file.Path) == cell.Service || filepath.Base(file.Path) == cell.Slice
			})
		})
		switch {
		case n >= l.Slots:
			change.Action = Remove
		case !slices.Contains(installed.Units, slot.Worker.Slice):
			change.Action = Create
		case touched:
			change.Action = Replace
		}
		p.Slots = append(p.Slots, change)
	}
	return p.lookAtSlots(ctx)
}

// lookAtSlots makes the scope's own proof: no unit is active, and no process has a cell's account.
func (p *Plan) lookAtSlots(ctx context.Context) error {
	var units []string
	for _, slot := range p.Slots {
		for _, cell := range slot.cells {
			units = append(units, cell.Slice, cell.Service)
		}
	}
	active, err := unitsIn(ctx, running, units...)
	for i := range p.Slots {
		slot := &p.Slots[i]
		slot.InUse = ""
		for _, cell := range slot.cells {
			if slices.Contains(active, cell.Slice) || slices.Contains(active, cell.Service) {
				slot.InUse = cell.Slice + " is active"
			} else if slot.Action != Keep && slot.Action != Create && cell.Account.UID != 0 {
				strays, strayErr := linuxsec.ProcessesOf(cell.Account.UID)
				if err = errors.Join(err, strayErr); len(strays) > 0 {
					slot.InUse = fmt.Sprintf("pid %d has the account %s", strays[0], cell.Account.Name)
				}
			}
		}
	}
	return err
}

func (p *Plan) refuseBusySlots(ctx context.Context) error {
	if err := p.lookAtSlots(ctx); err != nil {
		return err
	}
	refusal := &config.Error{Cause: "a slot cannot change while it is in use", Next: "apply with --drain, which waits for its attempts, or end them with ace-assign terminate"}
	for _, slot := range p.Slots {
		if slot.Action != Keep && slot.InUse != "" {
			refusal.Details = append(refusal.Details, slot.Mapping+": "+slot.InUse)
		}
	}
	if len(refusal.Details) > 0 {
		return refusal
	}
	return nil
}

// drainPause is also longer than the runner takes from a worker's end to the start of its review.
const drainPause = time.Second

// CellUnits returns the installed units of the projects' slots, and refuses a project that is not installed.
func CellUnits(projects []string) (units []string, err error) {
	last, err := loadApplied()
	if err != nil {
		return nil, err
	}
	for _, project := range projects {
		if _, installed := last.Projects[project]; !installed {
			return nil, &config.Error{Cause: fmt.Sprintf("no project %q is installed", project), Next: "name one of: " + strings.Join(slices.Sorted(maps.Keys(last.Projects)), ", ")}
		}
		units = append(units, last.Projects[project].Units...)
	}
	return units, nil
}

// Drain stops the projects' new attempts, and returns once their slots have stayed idle. Queued tasks hold no slot, so it
// does not wait for them. say is told what it waits for.
func Drain(ctx context.Context, projects []string, say func(string)) error {
	units, err := CellUnits(projects)
	if err != nil {
		return err
	}
	for _, project := range projects {
		if err := errors.Join(os.MkdirAll(filepath.Dir(config.DrainPath(project)), 0o755), os.WriteFile(config.DrainPath(project), nil, 0o644)); err != nil {
			return err
		}
	}
	for said, idle := "", 0; ; time.Sleep(drainPause) {
		active, err := unitsIn(ctx, running, units...)
		if idle++; err != nil || len(active) == 0 && idle > 1 {
			return err
		}
		if text := strings.Join(active, ", "); text != "" {
			if idle = 0; text != said {
				say("waiting for " + text)
			}
			said = text
		}
	}
}

// Undrain lets the projects start attempts again.
func Undrain(projects []string) error {
	for _, project := range projects {
		if err := os.Remove(config.DrainPath(project)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Installed returns those of the plan's changing projects that the host has already.
func (p *Plan) Installed() []string {
	return slices.DeleteFunc(slices.Clone(p.Projects), func(name string) bool { return p.last.Projects[name].Units == nil })
}
