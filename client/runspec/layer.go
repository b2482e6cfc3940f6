package runspec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ace-authority/ace/client/internal/input"
	"github.com/ace-authority/ace/protocol"
)

// source is a kind of input that sets options. The values are bits, so that an option can list those that may set it.
type source uint8

const (
	sourceRun source = 1 << iota
	sourceRetry
	sourcePrepare
	sourceRerun
	sourceDefaults
	sourceFrontMatter
	// sourceRecipe is the Terms.Recipe of an attempt, and sourceSpec the RunSpec of a task.
	sourceRecipe
	sourceSpec

	sourceCommandLine = sourceRun | sourceRetry | sourcePrepare | sourceRerun
)

// origin says where a value was given. The zero value means that it was not given.
type origin struct {
	source source
	// file and line are set for sourceDefaults and sourceFrontMatter.
	file string
	line int
}

func (o origin) isSet() bool { return o.source != 0 }

func (o origin) is(sources source) bool { return o.source&sources != 0 }

func (o origin) String() string { return fmt.Sprintf("line %d of %s", o.line, o.file) }

// locateError prefixes the message of err, which may be nil, with the line of front matter that gave the refused value.
func (o origin) locateError(err error) error {
	refusal, isRefusal := err.(*protocol.Error) //nolint:errorlint // A wrapped error, or one of another type, keeps its exit code.
	if !isRefusal || !o.is(sourceFrontMatter) {
		return err
	}
	located := *refusal
	located.Message, located.Next = o.String()+": "+refusal.Message, cmp.Or(refusal.Next, "correct the line")
	return &located
}

// field is one option's value in a layer.
type field interface {
	// parse sets a single value, or appends to a list. Its error continues a sentence that starts with the option's name.
	parse(text string, from origin) error
	// inherit takes the value of lower, which has the same type, unless the field is set.
	inherit(lower field)
	getOrigin() origin
	clear()
}

// scalar is the field of an option that has one value.
type scalar[T string | bool | int | time.Duration] struct {
	value T
	origin
}

func (s *scalar[T]) parse(text string, from origin) (err error) {
	var expected string
	switch value := any(&s.value).(type) {
	case *string:
		*value = text
	case *bool:
		expected = "true or false"
		*value, err = parseBool(text)
	case *int:
		expected = "a whole number"
		*value, err = strconv.Atoi(text)
	case *time.Duration:
		expected = "a duration such as 90s or 2h"
		*value, err = input.ParseDuration(text)
	}
	if s.origin = from; err != nil {
		return fmt.Errorf("must be %s, got %.80q", expected, text)
	}
	return nil
}

// parseBool also accepts the words of YAML 1.1.
func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "yes", "on":
		return true, nil
	case "no", "off":
		return false, nil
	}
	return strconv.ParseBool(text)
}

func (s *scalar[T]) inherit(lower field) {
	if !s.isSet() {
		*s = *lower.(*scalar[T])
	}
}

func (s *scalar[T]) getOrigin() origin { return s.origin }

func (s *scalar[T]) clear() { *s = scalar[T]{} }

// getOr returns the value, or defaultValue if none was given.
func (s *scalar[T]) getOr(defaultValue T) T {
	if s.isSet() {
		return s.value
	}
	return defaultValue
}

// list is the field of a repeatable option. It can be set and empty, and then still replaces a lower layer's.
type list struct {
	items []scalar[string]
	origin
}

func (l *list) parse(text string, from origin) error {
	l.items, l.origin = append(l.items, scalar[string]{text, from}), cmp.Or(l.origin, from)
	return nil
}

func (l *list) inherit(lower field) {
	if !l.isSet() {
		*l = *lower.(*list)
	}
}

func (l *list) getOrigin() origin { return l.origin }

func (l *list) clear() { *l = list{} }

func (l *list) listValues() (values []string) {
	for _, item := range l.items {
		values = append(values, item.value)
	}
	return values
}

func newList(values []string, from origin) (l list) {
	for _, value := range values {
		_ = l.parse(value, from) // Any text is a valid item.
	}
	return l
}

// layer has the options that one source sets.
type layer struct {
	context, exclude, allowSecret, paths, items, protect, after list
	worker, reviews, setups, allowChange                        list
	allowHosts, writable, hidden, env                           list

	sandbox, network                                  scalar[string]
	base, assignment, truthReview, deliveryParameters scalar[string]
	completeBelow, maxBytes, maxReadTargets           scalar[string]
	agent, model, workdir, deliver, step, notify      scalar[string]
	timeout, idleTimeout, questionTimeout             scalar[time.Duration]
	reviewFiles, reviewAgent, reviewModel             scalar[string]
	retries, jobs, priority, bestOf                   scalar[int]
	split, resetProtect, allowEmpty, requireApproval  scalar[bool]
}

// mergeOver returns l with the values of lower for the options that l leaves out, and with both for the additive ones.
func (l layer) mergeOver(lower layer) layer {
	// A worker and an agent replace each other.
	if l.worker.isSet() || l.agent.isSet() {
		lower.worker, lower.agent, lower.model = list{}, scalar[string]{}, scalar[string]{}
	}
	if l.reviewAgent.isSet() {
		lower.reviewModel = scalar[string]{}
	}
	for _, option := range options {
		merged, inherited := option.getField(&l), option.getField(&lower)
		if option.traits&additive != 0 && merged.getOrigin().isSet() {
			merged.(*list).items = slices.Concat(merged.(*list).items, inherited.(*list).items)
		}
		merged.inherit(inherited)
	}
	return l
}

// without returns l without the options for which isDropped is true.
func (l layer) without(isDropped func(option) bool) layer {
	for _, option := range options {
		if isDropped(option) {
			option.getField(&l).clear()
		}
	}
	return l
}

// listSetOptions returns the names of the options that l sets.
func (l layer) listSetOptions() (names []string) {
	for _, option := range options {
		if option.getField(&l).getOrigin().isSet() {
			names = append(names, option.name)
		}
	}
	return names
}
