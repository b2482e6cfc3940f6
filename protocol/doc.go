// Package protocol is the contract between the authority and its callers:
// frames, the table of operations, typed requests and replies, error codes,
// limits, receipts and pieces. It does no I/O other than framing.
package protocol

// Version is the wire version that the server announces in its Hello.
const Version = 1

// Release names this build of the product. The Makefile sets it.
var Release = "devel"
