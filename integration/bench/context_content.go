package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// contractItem is as much of a contract's item as identifies it in a prompt.
type contractItem struct {
	ID        string `json:"id"`
	Statement string `json:"statement"`
}

func readContract(projectDir string) ([]contractItem, error) {
	text, err := os.ReadFile(filepath.Join(projectDir, ".project-context", "contract.json"))
	if err != nil {
		return nil, err
	}
	var contract struct {
		Items []contractItem `json:"items"`
	}
	err = json.Unmarshal(text, &contract)
	return contract.Items, err
}

var (
	wordPattern = regexp.MustCompile(`[\w-]+`)
	// contentPattern matches the contract's digest, or an item's value.
	contentPattern = regexp.MustCompile("(sha256:[0-9a-f]{64})|```json\\s+(.*)")
)

// promptContent lists what a prompt says, whatever its headings and order: the
// contract's digest, each item's id and statement, and each value.
func promptContent(prompt string, items []contractItem) []string {
	var content []string
	for _, match := range contentPattern.FindAllStringSubmatch(prompt, -1) {
		content = append(content, match[1]+match[2])
	}
	words := wordPattern.FindAllString(prompt, -1)
	for _, item := range items {
		if slices.Contains(words, item.ID) && strings.Contains(prompt, item.Statement) {
			content = append(content, item.ID+": "+item.Statement)
		}
	}
	slices.Sort(content)
	return content
}

// sameContent is how two prompts are compared, since each tool has its own layout.
func sameContent(ours, peer string, items []contractItem) error {
	a, b := promptContent(ours, items), promptContent(peer, items)
	if !slices.Equal(a, b) {
		return fmt.Errorf("the prompts say different things, so their times cannot be compared.\nOurs: %q\nPeer: %q", a, b)
	}
	return nil
}
