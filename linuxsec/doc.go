// Package linuxsec reports what the kernel says about peers and processes, and
// wraps the few system calls that confine them. It knows nothing of attempts.
package linuxsec
