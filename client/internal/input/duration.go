package input

import (
	"strconv"
	"strings"
	"time"
)

// ParseDuration parses a time.Duration, or a whole number of days such as 7d.
func ParseDuration(text string) (time.Duration, error) {
	number, isDays := strings.CutSuffix(text, "d")
	if !isDays {
		return time.ParseDuration(text)
	}
	dayCount, err := strconv.ParseUint(number, 10, 16)
	return time.Duration(dayCount) * 24 * time.Hour, err
}
