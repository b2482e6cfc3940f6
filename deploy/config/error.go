package config

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ace-authority/ace/protocol"
)

// Error says that the installation or its policy forbids something.
type Error struct {
	Cause, Next string
	// Details has one line for each fault, if there can be several.
	Details []string
}

func (e *Error) Error() string {
	return strings.Join(append([]string{e.Cause + "; " + e.Next}, e.Details...), "\n  ")
}

// AsRefusal returns the Error in err's chain as a protocol.PolicyUnmet, with the text that err adds. It returns nil if there is none.
func AsRefusal(err error) *protocol.Error {
	policy, isPolicy := errors.AsType[*Error](err)
	if !isPolicy {
		return nil
	}
	return &protocol.Error{Code: protocol.PolicyUnmet, Message: protocol.AddWrapperText(policy.Cause, policy, err), Details: policy.Details, Next: policy.Next}
}

// Reinstall is the next step whenever installed files are not what ace-deploy left.
const Reinstall = "find out what changed it, then run sudo ace-deploy init --apply"

// fault is one thing that is wrong at a JSON path.
type fault struct{ at, text string }

// faults collects everything that is wrong, so that one round of edits can fix it.
type faults struct {
	list []fault
	// undecoded are the paths that have no value. A rule about one of them would only repeat that.
	undecoded []string
}

func (f *faults) add(at, format string, args ...any) {
	if !slices.ContainsFunc(f.undecoded, func(parent string) bool { return at == parent || below(at, parent) }) {
		f.list = append(f.list, fault{at, fmt.Sprintf(format, args...)})
	}
}

// addUndecoded reports a value that could not be decoded.
func (f *faults) addUndecoded(at, format string, args ...any) {
	f.add(at, format, args...)
	f.undecoded = append(f.undecoded, at)
}

// check adds err, if there is one.
func (f *faults) check(at string, err error) {
	if err != nil {
		f.add(at, "%v", err)
	}
}

func below(at, parent string) bool {
	return strings.HasPrefix(at, parent+".") || strings.HasPrefix(at, parent+"[")
}

// err returns nil if nothing is wrong.
func (f *faults) err(cause, next string) error {
	if len(f.list) == 0 {
		return nil
	}
	var details []string
	for _, fault := range f.list {
		details = append(details, fault.at+": "+fault.text)
	}
	slices.Sort(details)
	return &Error{Cause: cause, Next: next, Details: slices.Compact(details)}
}

// member returns the JSON path of an object's member.
func member(at, name string) string {
	if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r != '-' && !isWordCharacter(r) }) {
		return fmt.Sprintf("%s[%.140q]", at, name)
	}
	return at + "." + name
}

func element(at string, index int) string { return at + "[" + strconv.Itoa(index) + "]" }

func isWordCharacter(r rune) bool {
	return r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}
