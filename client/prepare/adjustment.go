package prepare

import "slices"

// Adjustment records that a file is not delivered as one unchanged piece.
type Adjustment struct {
	Path   string `json:"path"`
	Reason Reason `json:"reason"`
	// Omitted is set if none of the file is delivered.
	Omitted bool `json:"omitted"`

	absolutePath string
}

// Reason is the cause of an Adjustment.
type Reason string

// The reasons. All but ReasonSplit and the two conversions omit the file.
const (
	ReasonSplit          Reason = "split"
	ReasonUTF16          Reason = "utf_16"
	ReasonInvalidBytes   Reason = "invalid_bytes"
	ReasonWindows1252    Reason = "windows_1252"
	ReasonIgnored        Reason = "ignored"
	ReasonExcluded       Reason = "excluded"
	ReasonBinary         Reason = "binary"
	ReasonLargeImage     Reason = "large_image"
	ReasonUnfollowedLink Reason = "unfollowed_link"
	ReasonUnreadableType Reason = "not_a_file"
	ReasonInvalidName    Reason = "invalid_name"
	ReasonEmptySubmodule Reason = "empty_submodule"
)

var reasonDescriptions = map[Reason]string{
	ReasonSplit:          "split into parts, because they are too large for one piece",
	ReasonUTF16:          "converted from UTF-16",
	ReasonInvalidBytes:   "delivered with U+FFFD for their few bytes that are not UTF-8",
	ReasonWindows1252:    "read as Windows-1252 (Latin-1), because they are not UTF-8; convert any that have another encoding",
	ReasonIgnored:        "left out of the context, because git ignores them",
	ReasonExcluded:       "left out of the context by --exclude",
	ReasonBinary:         "left out of the context, because they are binary",
	ReasonLargeImage:     "left out of the context, because they are large SVG images (name one with --context and --split to include it)",
	ReasonUnfollowedLink: "left out of the context, because they link to a directory or out of the working tree (name one with --context to include it)",
	ReasonUnreadableType: "left out of the context, because they are dangling links, pipes, sockets or devices",
	ReasonInvalidName:    "left out of the context, because their paths are too long, are not UTF-8 or have control characters",
	ReasonEmptySubmodule: "left out of the context, because they are submodules that are not checked out",
}

// Describe returns the text that precedes a list of the files with this reason.
func (r Reason) Describe() string { return reasonDescriptions[r] }

func (c *collector) adjust(file source, reason Reason) {
	omitted := !slices.Contains([]Reason{ReasonSplit, ReasonUTF16, ReasonInvalidBytes, ReasonWindows1252}, reason)
	c.adjustments = append(c.adjustments, Adjustment{Path: file.piecePath, Reason: reason, Omitted: omitted, absolutePath: file.absolutePath})
}
