// Package output prints a command's results as text or JSON, and maps its errors to exit codes.
package output

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"

	"github.com/ace-authority/ace/protocol/terminal"
)

// Printer writes results to Stdout, and messages and errors to Stderr.
type Printer struct {
	Stdout, Stderr io.Writer
	// IsJSON selects one JSON object on Stdout in place of text.
	IsJSON bool

	command        string
	hasPrintedJSON bool
}

// NewPrinter returns a printer for the process's standard streams. Its error reports start with command.
func NewPrinter(command string) *Printer {
	return &Printer{Stdout: os.Stdout, Stderr: os.Stderr, command: command}
}

// PrintMessage writes one line of progress or advice to Stderr.
func (p *Printer) PrintMessage(line string) { fmt.Fprintln(p.Stderr, "ace: "+terminal.Line(line)) }

// PrintMessagef is PrintMessage with a format.
func (p *Printer) PrintMessagef(format string, args ...any) {
	p.PrintMessage(fmt.Sprintf(format, args...))
}

// PrintJSON writes value as one line of JSON.
func (p *Printer) PrintJSON(value any) error {
	p.hasPrintedJSON = true
	// A path need not be UTF-8, and that must not fail the whole report.
	return json.MarshalEncode(jsontext.NewEncoder(p.Stdout, jsontext.AllowInvalidUTF8(true)), value)
}

// PrintJSONWithContent writes the object value with the additional key content_base64, in constant memory.
func (p *Printer) PrintJSONWithContent(value any, content io.Reader) error {
	object, err := json.Marshal(value)
	if err != nil {
		return err
	}
	p.hasPrintedJSON = true
	// The JSON encoder cannot stream a string, so the last member is appended by hand. out keeps its first error for Flush.
	out := bufio.NewWriter(p.Stdout)
	fmt.Fprintf(out, `%s,"content_base64":"`, bytes.TrimSuffix(object, []byte("}")))
	encoder := base64.NewEncoder(base64.StdEncoding, out)
	if _, err := io.Copy(encoder, content); err != nil {
		return err
	}
	_ = encoder.Close()
	fmt.Fprintln(out, `"}`)
	return out.Flush()
}

// PrintResult writes value if IsJSON is set, and otherwise one formatted line.
func (p *Printer) PrintResult(value any, format string, args ...any) error {
	if p.IsJSON {
		return p.PrintJSON(value)
	}
	_, err := fmt.Fprintln(p.Stdout, terminal.Line(fmt.Sprintf(format, args...)))
	return err
}

// PrintTable writes value if IsJSON is set, and otherwise rows in aligned columns.
func (p *Printer) PrintTable(value any, rows [][]string) error {
	if p.IsJSON {
		return p.PrintJSON(value)
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = terminal.Line(row[i])
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush()
	var out strings.Builder
	for line := range strings.Lines(text.String()) {
		out.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	_, err := io.WriteString(p.Stdout, out.String())
	return err
}

// PrintContent copies content unchanged, except that control characters are made visible on a terminal.
func (p *Printer) PrintContent(content io.Reader) error {
	if !term.IsTerminal(int(os.Stdout.Fd())) {
		_, err := io.Copy(p.Stdout, content)
		return err
	}
	sanitizer := terminal.NewWriter(p.Stdout)
	_, err := io.Copy(sanitizer, content)
	return errors.Join(err, sanitizer.Close())
}
