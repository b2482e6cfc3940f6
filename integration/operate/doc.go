// Package operate tests what an administrator relies on: metrics, the live view, backups, reconfiguration, packages and the manual.
package operate
