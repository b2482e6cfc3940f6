//go:build !crashpoints

package crashpoint

import "time"

// Reach marks the point before or after something.
func Reach(_, _ string) {}

// MeasureOutage returns how long an outage that began at start has lasted.
func MeasureOutage(start time.Time) time.Duration { return time.Since(start) }
