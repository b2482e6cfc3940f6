package session

import (
	"errors"
	"time"

	"github.com/ace-authority/ace/client/internal/input"
)

// ParseAge parses a flag's value: a time.Duration, or a number of days such as 7d.
func ParseAge(text string) (time.Duration, error) {
	age, err := input.ParseDuration(text)
	if err != nil || age < 0 {
		return 0, errors.New("not an age such as 12h or 7d")
	}
	return age, nil
}
