package supervise

import (
	"errors"
	"fmt"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/listing"
)

// defaultListLimit is the default of --limit.
const defaultListLimit = 100

func bindAttemptFilterFlags(flags *pflag.FlagSet, filter *listing.AttemptFilter) {
	flags.IntVar(&filter.Limit, "limit", defaultListLimit, "list the newest `N`, and all that are queued; 0 lists all, as do --by and --since")
	flags.Func("by", "list those that this `USER` or uid started", func(name string) (err error) {
		filter.UID, err = parseUser(name)
		return err
	})
	flags.Func("state", "list those in one of these `STATES`, such as queued,running", newStatesParser(&filter.States, listing.AttemptStates))
	flags.Func("since", "list those started since this `DATE`, such as 2027-01-31 or '2027-01-31 18:00', or within an age such as 12h or 7d", func(text string) (err error) {
		filter.Since, err = parseSince(text)
		return err
	})
}

// newStatesParser returns a flag's parser that appends a comma-separated subset of known to *states.
func newStatesParser[S ~string](states *[]S, known []S) func(string) error {
	return func(list string) error {
		for name := range strings.SplitSeq(list, ",") {
			if !slices.Contains(known, S(name)) {
				return errors.New("the states are " + strings.Join(strings.Fields(strings.Trim(fmt.Sprint(known), "[]")), ", "))
			}
			*states = append(*states, S(name))
		}
		return nil
	}
}

// parseUser returns the uid for an account's name, a number or uid-NUMBER.
func parseUser(name string) (*uint32, error) {
	uid, err := strconv.ParseUint(strings.TrimPrefix(name, "uid-"), 10, 32)
	if err != nil {
		account, lookupErr := user.Lookup(name)
		if lookupErr != nil {
			return nil, errors.New("/etc/passwd has no such account; give its uid")
		}
		uid, err = strconv.ParseUint(account.Uid, 10, 32)
	}
	return new(uint32(uid)), err
}

func parseSince(text string) (time.Time, error) {
	for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", time.DateTime, "2006-01-02T15:04", "2006-01-02T15:04:05", time.RFC3339} {
		if since, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return since, nil
		}
	}
	age, err := session.ParseAge(text)
	if err != nil {
		return time.Time{}, errors.New("not a date such as 2027-01-31, or an age such as 7d")
	}
	return time.Now().Add(-age), nil
}
