// Package contexttest writes approved projects of any size, for tests,
// benchmarks and demos. frontend-project-context 1.8.0 reads them too.
package contexttest

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/compile"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

// MinItems is the size of the smallest project.
const MinItems = 10

// Project is a written project and one task in it. With the default budgets
// the task is ready at any size, and adaptive from 100 items up.
type Project struct {
	Dir string
	// QueryFile is the task as a query, named from Dir. It is adaptive at any size.
	QueryFile string
	Task      string
	Paths     []string

	// Delivered is an item that the task always gets, and Statement is what it says.
	Delivered, Statement string
	// Deferred applies to the task but is left out of an adaptive delivery, so an expansion may ask for it.
	Deferred string
	// Source is a file, named from Dir, whose change withholds the delivery.
	Source string
}

// QueryArgs returns the arguments for the query file, which both tools accept.
// Add --prompt or --json.
func (p Project) QueryArgs() []string {
	return []string{"context-query", "--project", p.Dir, "--input", p.QueryFile}
}

// TaskArgs returns the arguments that give the task as flags.
func (p Project) TaskArgs() []string {
	return append([]string{"context-query", "--project", p.Dir, "--task", p.Task, "--path"}, p.Paths...)
}

// Write creates a project of exactly that many items in dir. The same size
// always gives the same bytes.
func Write(dir string, items int) (Project, error) {
	if items < MinItems {
		return Project{}, fmt.Errorf("a project needs at least %d items, not %d", MinItems, items)
	}
	shop := newShop(items)
	project := Project{
		Dir: dir, QueryFile: "query.json", Task: "Fix the rounding of refunds", Paths: []string{"src/billing/refund.ts"},
		Delivered: "money-rounding-billing", Statement: roundingStatement, Deferred: "billing-ledger-guide", Source: "docs/billing.md",
	}
	shop.files[store.ContractFile] = canon.Pretty(shop.contract)
	shop.files[store.SourcesFile] = canon.Pretty(shop.lock)
	shop.files[store.ProjectionsFile] = canon.Pretty(store.ProjectionsLock{SchemaVersion: 1})
	shop.files[project.Paths[0]] = []byte("export const refund = (cents: number) => Math.round(cents);\n")
	for name, data := range shop.files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return Project{}, err
		}
		if err := os.WriteFile(path, data, 0o666); err != nil {
			return Project{}, err
		}
	}
	return project, project.writeQuery()
}

func (p Project) writeQuery() error {
	root, err := store.OpenRoot(p.Dir)
	if err != nil {
		return err
	}
	s, err := store.Load(root)
	if err != nil {
		return err
	}
	query, err := compile.NewQuery(s, compile.Task{Text: p.Task, Paths: p.Paths})
	if err != nil {
		return err
	}
	query.Budget.Delivery.CompleteBelow = 1
	return os.WriteFile(filepath.Join(p.Dir, p.QueryFile), canon.Pretty(query), 0o666)
}
