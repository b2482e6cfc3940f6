package compile

import (
	"strings"
	"testing"
)

func TestTermsAreCutAtEveryBoundaryAndNeverStemmed(t *testing.T) {
	for text, want := range map[string]string{
		"priceList[0]":              "price list",
		"HTTPServer":                "httpserver",
		"snake_case.dot-kebab":      "snake case dot kebab",
		"Update the rules of a use": "rules",
		"退款，订单":                     "退款 订单",
		"退款订单":                      "退款订单",
		"ｌｏｒｒｉｅｓ":                   "lorries",
		"oauth2 utf16Le":            "oauth2 oauth utf16 utf 16 le",
		"修改priceList逻辑":             "修改price 修改 price list逻辑 list 逻辑",
		"退 cafés ですね":               "caf",
	} {
		var terms []string
		Terms(text, func(term string) { terms = append(terms, term) })
		if got := strings.Join(terms, " "); got != want {
			t.Errorf("Terms(%q) = %q, want %q", text, got, want)
		}
	}
}
