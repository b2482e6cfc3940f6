package linuxsec

import (
	"strings"
	"testing"
)

// A process chooses its own name, which /proc prints among the fields that place it.
func FuzzAProcessNameCannotForgeItsStat(f *testing.F) {
	f.Add("sh", []byte("1 (sh) S"))
	f.Add("a) S 1 1 1 (\n", []byte(")"))
	f.Fuzz(func(t *testing.T, name string, anything []byte) {
		_, _ = parseStat(7, "boot", anything)
		line := "7 (" + name + ") S 5 7 6 0 -1 4194560 1 0 0 0 0 0 0 0 20 0 1 0 4242 1000 10\n"
		want := Stat{Identity: Identity{7, "linux:boot:4242"}, Parent: 5, Session: 6, ticks: 4242}
		if got, err := parseStat(7, "boot", []byte(line)); got != want || err != nil {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}

func FuzzAProcessNameCannotForgeItsStatus(f *testing.F) {
	f.Add("x\nCapEff:\t0000000000000000")
	f.Add("CapEff: 0000000000000000")
	f.Fuzz(func(t *testing.T, name string) {
		text := "Name:\t" + strings.ReplaceAll(name, "\n", `\n`) + "\nUid:\t9\t9\t9\t9\nGid:\t9\t9\t9\t9\nGroups:\t9\n" +
			"CapInh:\t0000000000000000\nCapPrm:\t0000000000000000\nCapEff:\t0000000000000001\nCapBnd:\t0000000000000000\nCapAmb:\t0000000000000000\nNoNewPrivs:\t1\n"
		if err := status(text).check(Account{UID: 9, GID: 9, Groups: []uint32{9}}); err == nil || !strings.HasPrefix(err.Error(), "CapEff") {
			t.Errorf("got %v", err)
		}
		if status(name).check(Account{UID: 9, GID: 9}) == nil && !strings.Contains(name, "NoNewPrivs:") {
			t.Error("a text that lacks a field passes")
		}
	})
}
