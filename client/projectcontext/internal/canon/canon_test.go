package canon

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestCanonicalFormIsWhatECMAScriptPrints(t *testing.T) {
	for input, want := range map[string]string{
		`[2.0, -0, 1e21, 1E-7, 0.000001, 1e20, 9007199254740993]`:   `[2,0,1e+21,1e-7,0.000001,100000000000000000000,9007199254740992]`,
		`{"b":1,"A":2,"01":3,"-1":4,"10":5,"9":6,"":7}`:             `{"9":6,"10":5,"":7,"-1":4,"01":3,"A":2,"b":1}`,
		`{"4294967295":1,"4294967294":2,"!":3}`:                     `{"4294967294":2,"!":3,"4294967295":1}`,
		`{"\uff01":1,"\ud83d\ude00":2,"\n":3," ":4}`:                `{"\n":3," ":4,"😀":2,"！":1}`,
		`"\u003c\/\u2028\u001F\u0008\"\\\ufffd"`:                    "\"</\u2028\\u001f\\b\\\"\\\\\ufffd\"",
		`"\uD800 \udc00\ud800"`:                                     `"\ud800 \udc00\ud800"`,
		"\ufeff{\r\n\"a\": [ ], \"b\": {\"d\":\",\",\"c\":{}}}\r\n": `{"a":[],"b":{"c":{},"d":","}}`,
	} {
		got, err := Compact([]byte(input), RefuseDuplicates)
		if string(got) != want || err != nil {
			t.Errorf("Compact(%s) = %s, %v; want %s", input, got, err, want)
		} else if again := Marshal(got); string(again) != want {
			t.Errorf("encoding %s again gave %s", want, again)
		}
	}
}

func TestBadJSONIsRefusedWithItsCause(t *testing.T) {
	for input, want := range map[string]string{
		"":                              "empty",
		"{\n\"a\":1,\n}":                "line ",
		"{} {}":                         "text follows",
		`{"a":1,"b":2,"\u0061":3}`:      `"a" twice`,
		"\xff\xfe{\x00":                 "UTF-8",
		"1e999":                         "too large",
		"[1":                            "unexpected EOF",
		strings.Repeat("[", MaxDepth+1): "limit",
	} {
		if _, err := Compact([]byte(input), RefuseDuplicates); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Compact(%.40q) gave %v; want %q", input, err, want)
		}
	}
}

func FuzzCanonicalFormKeepsTheValue(f *testing.F) {
	f.Add([]byte(`{"b":[1.50,"\u00e9\n"],"10":null,"9":{},"b":true}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		canonical, err := Compact(data, LastDuplicateWins)
		var before, after any
		if err != nil || json.Unmarshal(data, &before) != nil {
			return
		}
		if err := json.Unmarshal(canonical, &after); err != nil || !reflect.DeepEqual(before, after) {
			t.Errorf("%s became %s (%v)", data, canonical, err)
		}
	})
}

func TestCollationIsNotByteOrder(t *testing.T) {
	for _, ordered := range [][]string{
		strings.Split(" _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$09aAbB", ""),
		{"a", "a b", "a_b", "a-b", "a.b", "a/b", "api", "É x.md", "e.md", "readme", "README", "Z"},
	} {
		backwards := slices.Clone(ordered)
		slices.Reverse(backwards)
		if got := Collated(backwards); !slices.Equal(got, ordered) {
			t.Errorf("got %q, want %q", got, ordered)
		}
	}
}
