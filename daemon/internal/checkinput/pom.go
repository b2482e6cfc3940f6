package checkinput

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/beevik/etree"

	"github.com/ace-authority/ace/protocol/lazy"
)

var (
	propertyReference = lazy.Regexp(`\$\{([^}]+)\}`)
	// pluginProperty matches a property that the build of a parent or of a module is likely to reference.
	pluginProperty = lazy.Regexp(`(?i)plugin|surefire|failsafe`)
)

// pomMerger has what the merge of an element needs of the base's whole pom.xml.
type pomMerger struct {
	baseSources map[string]string
	// buildProperties has the properties that the build, a profile or another property references.
	buildProperties map[string]bool
}

// mergePOM merges Maven's pom.xml.
func mergePOM(base, head []byte) ([]byte, error) {
	baseDocument, headDocument := etree.NewDocument(), etree.NewDocument()
	if err := errors.Join(baseDocument.ReadFromBytes(base), headDocument.ReadFromBytes(head)); err != nil {
		return nil, err
	}
	if len(baseDocument.ChildElements()) != 1 || len(headDocument.ChildElements()) != 1 {
		return nil, errNotMergeable
	}
	original, merged := formatElement(baseDocument.Root()), baseDocument.Root()
	m := pomMerger{baseSources: collectSources(listMavenDependencies(merged.FindElements("//dependency"))), buildProperties: map[string]bool{}}
	for _, section := range merged.ChildElements() {
		if slices.Contains([]string{"build", "profiles", "properties"}, section.Tag) {
			for _, match := range propertyReference().FindAllStringSubmatch(formatElement(section), -1) {
				m.buildProperties[match[1]] = true
			}
		}
	}
	m.mergeElement("", merged, headDocument.Root())
	switch formatElement(merged) {
	case formatElement(headDocument.Root()):
		return head, nil
	case original:
		return base, nil
	}
	return baseDocument.WriteToBytes()
}

// mergeElement applies the permitted changes of head, the element at key, to base.
func (m pomMerger) mergeElement(key string, base, head *etree.Element) {
	keys := getPatterns().Manifests["pom.xml"]
	var children []*etree.Element
	switch {
	case matchesAny(keys.Dependencies, key):
		selected, _ := selectDependencies(listMavenDependencies(base.ChildElements()), listMavenDependencies(head.ChildElements()), m.baseSources)
		for _, d := range selected {
			// Surefire selects its provider by the dependencies, so a new test framework can make it find no test.
			if _, isInBase := m.baseSources[d.name]; isInBase || !isTool(d.name) {
				children = append(children, d.value.(*etree.Element))
			}
		}
	case matchesAny(keys.Additive, key):
		if !isExtension(listTexts(base), listTexts(head)) {
			return
		}
		children = head.ChildElements()
	case key == "", key == "parent", key == "properties", key == "dependencyManagement":
		isUnrestricted := func(child *etree.Element) bool {
			configuresBuild := key == "properties" && (m.buildProperties[child.Tag] || pluginProperty().MatchString(child.Tag))
			return !configuresBuild && matchesAny(keys.Unrestricted, joinKey(key, child.Tag))
		}
		children = slices.DeleteFunc(base.ChildElements(), isUnrestricted)
		for _, child := range head.ChildElements() {
			if isUnrestricted(child) {
				children = append(children, child)
			}
		}
		for _, tag := range []string{"parent", "properties", "modules", "dependencies", "dependencyManagement"} {
			original := base.SelectElement(tag)
			child := cmp.Or(original, etree.NewElement(tag))
			m.mergeElement(joinKey(key, tag), child, cmp.Or(head.SelectElement(tag), etree.NewElement(tag)))
			if original == nil && len(child.Child) > 0 {
				children = append(children, child)
			}
		}
	default:
		return
	}
	base.Child = nil
	for _, child := range children {
		base.AddChild(child.Copy())
	}
}

func listTexts(parent *etree.Element) []any {
	texts := []any{}
	for _, child := range parent.ChildElements() {
		texts = append(texts, child.Text())
	}
	return texts
}

// listMavenDependencies decodes dependency elements. Exclusions count as the source of a tool, as one can drop its engine.
func listMavenDependencies(elements []*etree.Element) (dependencies []dependency) {
	for _, element := range elements {
		d := dependency{value: element}
		if artifact := element.SelectElement("artifactId"); artifact != nil {
			d.name = strings.TrimSpace(artifact.Text())
		}
		for _, child := range element.ChildElements() {
			if child.Tag == "systemPath" || isTool(d.name) && slices.Contains([]string{"exclusions", "type", "classifier"}, child.Tag) {
				d.source += formatElement(child)
			}
		}
		dependencies = append(dependencies, d)
	}
	return dependencies
}

// formatElement returns a form of root that ignores comments, indentation, empty lists and the order of differently named elements.
func formatElement(root *etree.Element) string {
	var text strings.Builder
	var write func(*etree.Element)
	write = func(element *etree.Element) {
		children := element.ChildElements()
		if len(children) == 0 && slices.Contains([]string{"dependencies", "properties"}, element.Tag) {
			return
		}
		fmt.Fprintf(&text, "<%s", element.FullTag())
		for _, attribute := range element.Attr {
			fmt.Fprintf(&text, " %s=%q", attribute.FullKey(), attribute.Value)
		}
		for _, token := range element.Child {
			if data, isText := token.(*etree.CharData); isText && strings.TrimSpace(data.Data) != "" {
				fmt.Fprintf(&text, " %q", strings.TrimSpace(data.Data))
			}
		}
		slices.SortStableFunc(children, func(a, b *etree.Element) int { return cmp.Compare(a.Tag, b.Tag) })
		for _, child := range children {
			write(child)
		}
		text.WriteString(">")
	}
	write(root)
	return text.String()
}
