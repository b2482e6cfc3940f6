// Package crashpoint names the places at which the crash tests kill a process.
// In any build but theirs it does nothing.
package crashpoint
