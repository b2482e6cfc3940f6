// Package failure has the error code of a command that failed although the authority refused nothing.
package failure

import "github.com/ace-authority/ace/protocol"

// Code is that code. It is never sent on the wire.
const Code protocol.Code = "failed"

// Errorf returns an error with Code, to which a next step can be added.
func Errorf(format string, args ...any) *protocol.Error {
	return protocol.Errorf(Code, format, args...)
}
