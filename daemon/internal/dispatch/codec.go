package dispatch

import (
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ace-authority/ace/protocol"
)

// maxReceivedBytes bounds the total that a Codec reads.
const maxReceivedBytes = 8 << 20

// Codec encodes and decodes the messages at either end of an order's connection.
type Codec struct {
	out *jsontext.Encoder
	in  *jsontext.Decoder
}

// NewCodec returns a Codec on conn. The caller closes conn.
func NewCodec(conn io.ReadWriter) Codec {
	return Codec{jsontext.NewEncoder(conn, jsontext.AllowInvalidUTF8(true)), jsontext.NewDecoder(io.LimitReader(conn, maxReceivedBytes))}
}

// Send writes one message.
func (c Codec) Send(message any) error { return json.MarshalEncode(c.out, message) }

// Receive reads one message.
func (c Codec) Receive(message any) error {
	return json.UnmarshalDecode(c.in, message, json.RejectUnknownMembers(true))
}

// AwaitPermission reports whether the authority permits request id. The authority refuses by closing the connection.
func (c Codec) AwaitPermission(id protocol.RequestID) bool {
	var permission Permission
	return c.Receive(&permission) == nil && permission.RequestID == id
}
