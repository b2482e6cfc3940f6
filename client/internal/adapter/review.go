package adapter

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ace-authority/ace/protocol"
)

type reviewInput struct {
	Verdict  string `json:"verdict" jsonschema:"approved or rejected"`
	Findings string `json:"findings,omitempty" jsonschema:"each fault with its file and line, in at most 64 KiB; required for rejected"`
}

func (s *server) addReviewerTools(tools *mcp.Server) {
	add(s, tools, "read_file", "Read a file of the candidate, with line numbers.", s.readFile)
	add(s, tools, "search_files", "Find the lines in the candidate's files that match a regular expression.", s.searchFiles)
	add(s, tools, "list_files", "List the candidate's files, recursively.", s.listFiles)
	add(s, tools, "submit_review", "Submit your verdict with its findings. This ends the review, and cannot be changed.", s.submitReview)
}

func (s *server) submitReview(ctx context.Context, in reviewInput) (string, error) {
	request := protocol.FindingsRequest{Verdict: protocol.ReviewVerdict(in.Verdict)}
	err := request.Validate()
	switch {
	case err != nil:
	case request.Verdict == protocol.Rejected && strings.TrimSpace(in.Findings) == "":
		err = protocol.Invalid("findings must not be empty if verdict is %s", protocol.Rejected)
	case len(in.Findings) > protocol.MaxNoteBytes:
		err = protocol.Invalid("findings must have at most %d bytes, got %d", protocol.MaxNoteBytes, len(in.Findings))
	default:
		err = s.attempt.SubmitFindings(ctx, request, in.Findings)
	}
	if errors.Is(err, protocol.InvalidInput) {
		return "", protocol.AsError(err, "").WithNext("correct that, and call submit_review again")
	}
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Submitted the verdict %s. You are done, so stop.", request.Verdict), nil
}
