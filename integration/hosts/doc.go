// Package hosts tests coding agents as workers: the real hosts at pinned versions,
// and stand-ins that lose a result in the ways that hosts do. The model is always
// scripted, and every test runs in a network namespace that has only loopback.
package hosts
