package egress

import (
	"net/netip"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ace-authority/ace/protocol"
)

func TestOnlyPublicOrListedAddressesMayBeDialled(t *testing.T) {
	list := List{"mirror.internal:443", "10.0.0.5:443", "[fd00::5]:443"}
	for want, addresses := range map[bool][]string{
		true: {"10.0.0.5:443", "[::ffff:10.0.0.5]:443", "[fd00::5]:443", "11.22.33.44:443", "[2a00::1]:443", "[::ffff:11.22.33.44]:443"},
		false: {
			"10.0.0.5:22", "10.0.0.6:443", "127.0.0.1:443", "127.9.9.9:443", "0.0.0.0:443", "169.254.1.1:443", "172.16.0.1:443", "192.168.0.1:443",
			"100.64.0.1:443", "198.18.0.1:443", "224.0.0.1:443", "255.255.255.255:443",
			"[::]:443", "[::1]:443", "[fe80::1]:443", "[fe80::1%lo]:443", "[fd00::6]:443", "[ff02::1]:443",
			"[::ffff:127.0.0.1]:443", "[::127.0.0.1]:443", "[64:ff9b::7f00:1]:443", "[2002:7f00:1::]:443", "[2001::1]:443",
		},
	} {
		for _, address := range addresses {
			if got := list.MayDial(netip.MustParseAddrPort(address)); got != want {
				t.Errorf("MayDial(%s) is %t", address, got)
			}
		}
	}
}

func TestOnlyTheListedNameAndPortAreAdmitted(t *testing.T) {
	list := List{"pkg.example:443", "10.0.0.5:80"}
	for want, destinations := range map[bool][]string{
		true: {"pkg.example:443", "PKG.Example.:443", "pkg.example:0443", "[::ffff:10.0.0.5]:80"},
		false: {
			"pkg.example:80", "pkg.example", "pkg.example:https", "pkg.example:65979", "a.pkg.example:443", "pkg.example.other:443", "pkg.example..:443",
			"user@pkg.example:443", "p\u212ag.example:443", "10.5:80", "012.0.0.5:80", ":443", "",
		},
	} {
		for _, destination := range destinations {
			if _, got := list.Admit(destination); got != want {
				t.Errorf("Admit(%q) is %t", destination, got)
			}
		}
	}
}

func TestCanonicalSpellingIsStableAndPlain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		host := rapid.StringOfN(rapid.SampledFrom([]rune("aaaaB1.-:[]%$* \n\"\\")), 1, 5, -1).Draw(t, "host")
		first, err := protocol.CanonicalizeDestination(host + ":443")
		if second, _ := protocol.CanonicalizeDestination(first); err == nil && (second != first || strings.ContainsAny(first, "%$* \n\"\\")) {
			t.Fatalf("%q became %q and then %q", host, first, second)
		}
	})
}
