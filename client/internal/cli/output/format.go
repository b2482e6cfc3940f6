package output

import (
	"fmt"
	"time"
)

// FormatSize returns byteCount in binary units.
func FormatSize(byteCount int64) string {
	value, unit := float64(byteCount)/1024, 0
	for ; value >= 1024 && unit < 3; unit++ {
		value /= 1024
	}
	return fmt.Sprintf("%.1f %ciB", value, "KMGT"[unit])
}

// FormatAge returns the time that has passed since start, in its largest unit.
func FormatAge(start time.Time) string {
	switch age := max(time.Since(start), 0); {
	case age < time.Minute:
		return fmt.Sprintf("%ds", age/time.Second)
	case age < time.Hour:
		return fmt.Sprintf("%dm", age/time.Minute)
	case age < 48*time.Hour:
		return fmt.Sprintf("%dh", age/time.Hour)
	default:
		return fmt.Sprintf("%dd", age/(24*time.Hour))
	}
}
