package protocol

import (
	"crypto/rand"
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	// MaxStretchBytes is the most content between two parts of a nonce. Hosts cut
	// from the middle and keep the tail, so a nonce at the end alone would show nothing.
	MaxStretchBytes = 4096
	noncePartLength = 4
)

// stretches cuts content after a line's end where there is one, and otherwise between characters.
func stretches(content string) (list []string) {
	for len(content) > MaxStretchBytes {
		end := strings.LastIndexByte(content[:MaxStretchBytes], '\n') + 1
		if end == 0 {
			end = MaxStretchBytes
			for end > MaxStretchBytes-utf8.UTFMax && !utf8.RuneStart(content[end]) {
				end--
			}
		}
		list, content = append(list, content[:end]), content[end:]
	}
	return append(list, content)
}

func partedNonceLength(content string) int {
	return max(nonceLength, noncePartLength*len(stretches(content)))
}

// NewPartedNonce returns a nonce that is long enough for HostText to spread through content.
func NewPartedNonce(content []byte) string {
	nonce, length := "", partedNonceLength(string(content))
	for len(nonce) < length {
		nonce += rand.Text()
	}
	return nonce[:length]
}

// HostText returns the piece as a model reads it, with a part of the nonce after
// each stretch. Without a nonce it is a piece that is only being read again.
func (p Piece) HostText() string {
	// The tag comes from the content's digest, so no line of the content passes for one of these.
	tag := p.SHA256.String()[:8]
	var text strings.Builder
	fmt.Fprintf(&text, "[ace %s] %s is the file %s (%d bytes). Lines that start with [ace %s] are not part of it.\n", tag, p.PieceID, p.Path, p.Bytes, tag)
	if p.Nonce == "" {
		return text.String() + p.Content
	}
	list, nonce := stretches(p.Content), p.Nonce
	for i, stretch := range list {
		part, remark := nonce, ""
		if i < len(list)-1 {
			part = nonce[:min(noncePartLength, len(nonce))]
		}
		nonce = nonce[len(part):]
		if stretch != "" && !strings.HasSuffix(stretch, "\n") {
			stretch, remark = stretch+"\n", " (the file has no line break here)"
		}
		fmt.Fprintf(&text, "%s[ace %s] nonce part %d of %d: %s%s\n", stretch, tag, i+1, len(list), part, remark)
	}
	fmt.Fprintf(&text, "[ace %s] End of the file. Call ack_piece with the nonce: its parts, joined in order.", tag)
	return text.String()
}
