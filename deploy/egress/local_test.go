package egress

import (
	"net/netip"
	"testing"
)

func TestLocalRuleAdmitsAnyHostExceptLoopbackAndMetadata(t *testing.T) {
	rule := LocalRule{Allowed: List{"localhost:5432", "127.0.0.9:80", "169.254.170.2:80"}, AllowsAnyHost: true}
	for expected, addresses := range map[bool][]string{
		true: {"11.22.33.44:443", "10.0.0.5:22", "[fd00::5]:443", "169.254.1.1:80", "127.0.0.1:5432", "[::1]:5432", "[::ffff:127.0.0.1]:5432", "127.0.0.9:80", "169.254.170.2:80"},
		false: {
			"127.0.0.1:80", "127.0.0.2:5432", "127.0.0.9:81", "0.0.0.0:80", "[::]:80", "[::1]:80", "[::1%lo]:80", "[::ffff:127.0.0.1]:80", "[::ffff:0.0.0.0]:80",
			"169.254.169.254:80", "[::ffff:169.254.169.254]:80", "169.254.170.2:81", "[fd00:ec2:0::254]:80", "100.100.100.200:80", "[fe80::a9fe:a9fe%eth0]:80",
		},
	} {
		for _, address := range addresses {
			_, isAdmitted := rule.Admit(address)
			if mayDial := rule.MayDial(netip.MustParseAddrPort(address)); isAdmitted != expected || mayDial != expected {
				t.Errorf("%s: Admit is %t and MayDial is %t, expected %t", address, isAdmitted, mayDial, expected)
			}
		}
	}
	for destination, expected := range map[string]bool{"any.example:1": true, "LocalHost.:5432": true, "localhost:80": false, "0x7f.1:80": false, "2130706433:80": false} {
		if _, actual := rule.Admit(destination); actual != expected {
			t.Errorf("Admit(%q) is %t, expected %t", destination, actual, expected)
		}
	}
}

func TestLocalRuleWithAListAdmitsNothingElse(t *testing.T) {
	rule := LocalRule{Allowed: List{"pkg.example:443", "localhost:5432"}}
	for destination, expected := range map[string]bool{
		"pkg.example:443": true, "127.0.0.1:5432": true, "[::1]:5432": true, "pkg.example:80": false, "other.example:443": false, "10.0.0.5:443": false,
	} {
		if _, actual := rule.Admit(destination); actual != expected {
			t.Errorf("Admit(%q) is %t, expected %t", destination, actual, expected)
		}
	}
	for address, expected := range map[string]bool{"10.0.0.5:443": true, "127.0.0.1:443": false, "169.254.169.254:443": false} {
		if actual := rule.MayDial(netip.MustParseAddrPort(address)); actual != expected {
			t.Errorf("MayDial(%s) is %t, expected %t", address, actual, expected)
		}
	}
}

func TestMetadataAddressesAreInCanonicalSpelling(t *testing.T) {
	for _, text := range metadataAddresses {
		if !IsMetadataAddress(netip.MustParseAddr(text)) {
			t.Errorf("%s does not match itself", text)
		}
	}
}
