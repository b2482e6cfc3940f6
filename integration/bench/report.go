package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
)

// result is one row. Ours and Peer are medians, in Unit.
type result struct {
	Name  string  `json:"name"`
	Ours  float64 `json:"ours"`
	Peer  float64 `json:"peer"`
	Unit  string  `json:"unit"`
	Ratio float64 `json:"ratio"`
	goal
	Also []figure `json:"also,omitzero"`
}

// goal bounds a figure from one side, or from neither.
type goal struct {
	AtLeast float64 `json:"at_least,omitzero"`
	AtMost  float64 `json:"at_most,omitzero"`
}

// figure is something else that a row measures.
type figure struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	goal
}

// verdict says how value stands against the goal.
func (g goal) verdict(value float64) string {
	text, met := fmt.Sprintf(">= %g", g.AtLeast), value >= g.AtLeast
	if g.AtMost != 0 {
		text, met = fmt.Sprintf("<= %.3g", g.AtMost), value <= g.AtMost
	}
	switch {
	case g == goal{}:
		return ""
	case met:
		return text + " met"
	}
	return text + " MISSED"
}

func printTable(w io.Writer, rows []result) error {
	if len(rows) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "row\tours\tpeer\tunit\tratio\tgoal\talso")
	for _, r := range rows {
		var also []string
		for _, f := range r.Also {
			also = append(also, strings.TrimSpace(fmt.Sprintf("%s %.2f %s", f.Name, f.Value, f.verdict(f.Value))))
		}
		fmt.Fprintf(table, "%s\t%.2f\t%.2f\t%s\t%.2f\t%s\t%s\n", r.Name, r.Ours, r.Peer, r.Unit, r.Ratio, r.verdict(r.Ratio), strings.Join(also, "; "))
	}
	return table.Flush()
}

func writeJSON(path string, rows []result) error {
	encoded, err := json.MarshalIndent(struct {
		Rows []result `json:"rows"`
	}{rows}, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(encoded, '\n'), 0o644)
}
