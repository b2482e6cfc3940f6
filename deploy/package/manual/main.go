// Command manual turns the commands' own help into man pages and into docs/commands.md.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// page is the help of one command or subcommand.
type page struct{ command, summary, help string }

var tools = []page{
	{command: "ace-assign", summary: "Run workers under the authority, and inspect what they did"},
	{command: "ace-deploy", summary: "Install protected mode"},
	{command: "ace-mcp", summary: "Connect and measure coding agents"},
	{command: "project-context", summary: "Compile a task's context from an approved contract"},
}

var subcommand = regexp.MustCompile(`(?m)^  ([a-z][a-z-]*) +([A-Z].*)`)

func collect(bin string, p page) []page {
	words := strings.Fields(p.command)
	help, err := exec.Command(filepath.Join(bin, words[0]), append(words[1:], "--help")...).Output()
	if err != nil {
		log.Fatalf("%s --help: %v", p.command, err)
	}
	p.help = string(help)
	pages := []page{p}
	_, listing, _ := strings.Cut(p.help, "\nUsage:")
	for _, match := range subcommand.FindAllStringSubmatch(listing, -1) {
		if !slices.Contains([]string{"help", "completion", words[0]}, match[1]) {
			pages = append(pages, collect(bin, page{command: p.command + " " + match[1], summary: match[2]})...)
		}
	}
	return pages
}

var roffText = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "\n.", "\n\\&.")

func roff(pages []page) string {
	var text strings.Builder
	fmt.Fprintf(&text, ".TH %s 1\n.SH NAME\n%s \\- %s\n", strings.ToUpper(pages[0].command), pages[0].command, pages[0].summary)
	for _, p := range pages {
		fmt.Fprintf(&text, ".SH \"%s\"\n.nf%s.fi\n", strings.ToUpper(p.command), roffText.Replace("\n"+p.help))
	}
	return text.String() + ".SH SEE ALSO\nThe manual, in /usr/share/doc/ace\\-authority.\n"
}

var flagName = regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[a-z-]+)`)

func table(pages []page) string {
	text := "\n## `" + pages[0].command + "`\n\n| Command | What it does | Flags |\n| --- | --- | --- |\n"
	for i, p := range pages {
		if i+1 < len(pages) && strings.HasPrefix(pages[i+1].command, p.command+" ") {
			continue
		}
		_, own, _ := strings.Cut(p.help, "\nFlags:\n")
		own, _, _ = strings.Cut(own, "\n\n")
		var names []string
		for _, match := range flagName.FindAllStringSubmatch(own, -1) {
			if match[1] != "--help" {
				names = append(names, "`"+match[1]+"`")
			}
		}
		text += fmt.Sprintf("| `%s` | %s | %s |\n", strings.TrimPrefix(p.command, pages[0].command+" "), p.summary, strings.Join(names, " "))
	}
	return text
}

func main() {
	bin := flag.String("bin", "bin", "the `directory` of the built commands")
	man := flag.String("man", "", "write man pages to this `directory`, and not docs/commands.md to standard output")
	flag.Parse()
	reference := "# Commands\n\n`make docs` writes this page from the commands' help. `COMMAND --help` and `man COMMAND` explain each flag, and\n[cli.md](cli.md) has the output and exit codes.\n"
	for _, tool := range tools {
		pages := collect(*bin, tool)
		if reference += table(pages); *man != "" {
			if err := os.WriteFile(filepath.Join(*man, tool.command+".1"), []byte(roff(pages)), 0o644); err != nil {
				log.Fatal(err)
			}
		}
	}
	if *man == "" {
		fmt.Print(reference)
	}
}
