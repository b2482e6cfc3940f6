package checkinput

import (
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/ace-authority/ace/protocol/lazy"
)

// assertionMacro matches the header of a macro that shadows a standard assertion.
var assertionMacro = lazy.Regexp(`^macro_rules ! (r # )?((debug_)?assert(_eq|_ne)?|panic) `)

// rustScope identifies a pair of delimiters by a digest of its header and those of the enclosing pairs. The zero value is the file.
type rustScope [sha256.Size]byte

// maxHeaderTokens limits the tokens that identify an item.
const maxHeaderTokens = 64

// rustItem is a test item with its attributes and the comments before them, at the bytes from start to end.
type rustItem struct {
	scope rustScope
	// header has the tokens between the attributes and the body.
	header     string
	start, end int
}

// rustFile has what mergeRust needs of a source file.
type rustFile struct {
	source string
	tokens []rustToken
	tests  []rustItem
	// scopeEnds has the offset of the closing delimiter of each scope.
	scopeEnds map[rustScope]int
	// modules has the attributes of each module in a file of its own that is declared at the top level, other than in a test item.
	modules map[string]string
	// names has the names of the functions, types and modules that the file defines, including those in tests.
	names []string
	// isOpaque is true if the file is malformed, too large or not a regular file.
	isOpaque bool
	// isTestOnly is true if an inner attribute of the file depends on the test configuration.
	isTestOnly bool
	// conditions has the inner attributes that can exclude a module from the build.
	conditions []string
}

func parseRust(source string) (*rustFile, error) {
	tokens, err := tokenizeRust(source)
	file := &rustFile{source: source, tokens: tokens, scopeEnds: map[rustScope]int{{}: len(source)}, modules: map[string]string{}}
	file.parseScope(rustScope{}, 0, len(tokens))
	for i := 1; i < len(tokens); i++ {
		if slices.Contains([]string{"fn", "struct", "enum", "trait", "mod"}, tokens[i-1].text) && tokens[i].text != "tests" {
			file.names = append(file.names, tokens[i].text)
		}
	}
	slices.Sort(file.names)
	file.tokens, file.names = nil, slices.Compact(file.names)
	return file, err
}

// joinTokens returns the text of the tokens with the indexes from first up to limit.
func (r *rustFile) joinTokens(first, limit int) string {
	var text strings.Builder
	for _, token := range r.tokens[first:limit] {
		text.WriteString(token.text + " ")
	}
	return text.String()
}

// getPreviousEnd returns the offset at which the token before index ends.
func (r *rustFile) getPreviousEnd(index int) int {
	if index == 0 {
		return 0
	}
	return r.tokens[index-1].getEnd()
}

// parseScope finds the test items among the tokens with the indexes from first up to limit.
func (r *rustFile) parseScope(scope rustScope, first, limit int) {
	for index := first; index < limit; {
		start, isTest := index, false
		for index+2 < limit && r.tokens[index].text == "#" {
			if opener := r.tokens[index+1]; opener.text == "[" {
				isTest, index = isTest || isTestAttribute(r.tokens[index+2:opener.closer]), opener.closer+1
			} else if opener := r.tokens[index+2]; opener.text == "[" {
				r.isTestOnly = r.isTestOnly || scope == rustScope{} && isTestAttribute(r.tokens[index+3:opener.closer])
				if attribute := r.joinTokens(index, opener.closer); strings.Contains(attribute, " cfg ") {
					r.conditions = append(r.conditions, attribute)
				}
				start, index = opener.closer+1, opener.closer+1
			} else {
				break
			}
		}
		if index >= limit {
			return
		}
		body, end := r.findItemEnd(index, limit)
		header := r.joinTokens(index, min(body, index+maxHeaderTokens))
		if isTest || assertionMacro().MatchString(header) {
			r.tests = append(r.tests, rustItem{scope: scope, header: header, start: r.getPreviousEnd(start), end: r.tokens[end].getEnd()})
		} else {
			if name := getModuleName(header); name != "" && scope == (rustScope{}) && r.tokens[body].text == ";" {
				r.modules[name] = r.joinTokens(start, index)
			}
			if closer := r.tokens[body].closer; closer > 0 {
				inner := sha256.Sum256(append(scope[:], r.joinTokens(start, body)...))
				r.scopeEnds[inner] = r.tokens[closer].start
				r.parseScope(inner, body+1, closer)
			}
		}
		index = end + 1
	}
}

// findItemEnd returns the indexes of the last token of the item, field or statement that starts at first, and of the
// brace that opens its body. Without a body, both are the same.
func (r *rustFile) findItemEnd(first, limit int) (body, end int) {
	hasKeyword := false
	for index := first; index < limit; index = max(index, r.tokens[index].closer) + 1 {
		switch token := r.tokens[index]; token.text {
		case "fn", "impl", "struct", "enum", "trait", "type", "const", "static", "let", "<":
			hasKeyword = true
		case "{":
			if token.closer+1 < limit && r.tokens[token.closer+1].text == ";" {
				return index, token.closer + 1
			}
			return index, token.closer
		case ";", ",":
			if token.text == ";" || !hasKeyword {
				return index, index
			}
		}
	}
	return limit - 1, limit - 1
}

// isTestAttribute reports whether the attribute with the content tokens marks a test, or is a condition that mentions test.
func isTestAttribute(tokens []rustToken) bool {
	if len(tokens) > 0 && tokens[0].text == "cfg" {
		return slices.ContainsFunc(tokens, func(token rustToken) bool { return token.text == "test" })
	}
	name := ""
	for _, token := range tokens {
		if token.text == "(" || token.text == "=" {
			break
		}
		name = token.text
	}
	return slices.Contains([]string{"test", "rstest", "test_case", "quickcheck", "proptest", "wasm_bindgen_test"}, name)
}

// getModuleName returns the name of the module that header declares, or "".
func getModuleName(header string) string {
	if words := strings.Fields(header); len(words) >= 2 && words[len(words)-2] == "mod" {
		return words[len(words)-1]
	}
	return ""
}
