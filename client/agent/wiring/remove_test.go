package wiring_test

import (
	"slices"
	"testing"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/client/agent/wiring"
)

func TestReviewRemovesMatchingNamesAtEveryDepthAndFollowsNoLink(t *testing.T) {
	for name, c := range map[string]struct {
		remove   []string
		expected string
	}{
		"default": {nil, ""},
		"star":    {[]string{"*"}, ""},
		"names":   {[]string{".mine", "RULES*.md"}, "./a\n./a/b\n./a/b/code\n./link\n./\xff\n"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := checkout(t, `odd=$(printf '\377'); mkdir -p a/b/.mine ../outside "$odd"
				touch RULES.md a/b/RULES.local.md a/b/.mine/hook a/b/code ../outside/RULES.md "$odd/RULES.md" .git/RULES.md
				ln -s ../outside link; ln -s ../outside .mine; commit`)
			preset := &agent.Preset{Args: []string{"worker"}, Review: &agent.Review{Args: []string{"reviewer"}, Remove: c.remove}}
			args, _, err := wiring.Plan{Preset: preset, Checkout: dir, IsReview: true}.Wire(t.Context())
			if err != nil || !slices.Equal(args, preset.Review.Args) {
				t.Fatalf("arguments %q, error %v", args, err)
			}
			actual := shell(t, dir, "test -f ../outside/RULES.md; test -f .git/RULES.md; find . -mindepth 1 -name .git -prune -o -print | sort")
			if actual != c.expected {
				t.Errorf("the checkout has %q, expected %q", actual, c.expected)
			}
		})
	}
}

func TestReviewersSettingsAreMergedOverThePresetsAndNotTheCandidates(t *testing.T) {
	for name, script := range map[string]string{
		"file":      `mkdir .mine; echo '{"hooks": 1}' >.mine/settings.json`,
		"directory": `mkdir -p .mine/settings.json; touch .mine/settings.json/file`,
		"link":      `ln -s .. .mine`,
	} {
		t.Run(name, func(t *testing.T) {
			dir := checkout(t, script+"; commit")
			preset := &agent.Preset{
				CheckoutFiles: map[string]string{".mine/settings.json": `{"limit":1,"shell":true}`},
				Review:        &agent.Review{CheckoutFiles: map[string]string{".mine/settings.json": `{"shell":null}`}},
			}
			if _, _, err := (wiring.Plan{Preset: preset, Checkout: dir, IsReview: true}).Wire(t.Context()); err != nil {
				t.Fatal(err)
			}
			if actual, expected := shell(t, dir, "cat .mine/settings.json"), `{"limit":1}`; actual != expected {
				t.Errorf("the settings are %s, expected %s", actual, expected)
			}
		})
	}
}
