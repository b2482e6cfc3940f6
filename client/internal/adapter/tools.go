package adapter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ace-authority/ace/client/internal/submit"
	"github.com/ace-authority/ace/protocol"
)

const nextPiece = "next_piece"

type (
	ackInput struct {
		Nonce string `json:"nonce" jsonschema:"all the parts of the piece's nonce, joined in order"`
	}
	readInput struct {
		Piece string `json:"piece" jsonschema:"the piece's id or path"`
	}
	expandInput struct {
		Items []string `json:"items" jsonschema:"the ids of all the items that you need"`
	}
	submitInput struct {
		Verdict       string   `json:"verdict" jsonschema:"succeeded or failed"`
		Report        string   `json:"report" jsonschema:"what you did and how you checked it, or why you failed"`
		Checks        []string `json:"checks,omitempty" jsonschema:"each check that you ran, as NAME=passed, NAME=failed or NAME=skipped; succeeded needs at least one, and all passed"`
		Artifacts     []string `json:"artifacts,omitempty" jsonschema:"files to keep as evidence, such as a test log"`
		CommitMessage string   `json:"commit_message,omitempty" jsonschema:"if given, every change in the checkout except new artifacts is committed first with this message"`
	}
)

func (s *server) addGateTools(tools *mcp.Server) {
	add(s, tools, nextPiece, "Get the next piece of your task and its context. Call it on its own, and read its whole text as it is. Then call ack_piece.", s.next)
	add(s, tools, "ack_piece", "Acknowledge the piece that you have just read, with the nonce whose parts are spread through it.", s.ack)
	add(s, tools, "begin", "Open the gate once every piece is acknowledged. Do this before you start the work.", s.begin)
	add(s, tools, "read_piece", "Read an acknowledged piece again.", s.read)
	add(s, tools, "status", "See how far the attempt has come, and what to do next.", s.status)
}

func (s *server) addWorkerTools(tools *mcp.Server) {
	add(s, tools, "expand", "Ask, once only, for items that a piece lists as left out of your context.", s.expand)
	add(s, tools, "ask", "Ask the supervisor, if you cannot go on without a decision. Nobody may be there for hours.", s.ask)
	add(s, tools, "submit", "Submit HEAD and your verdict. This is how the task ends. What is not committed is not submitted.", s.submit)
}

func (s *server) next(ctx context.Context, _ protocol.Empty) (string, error) {
	piece, err := s.attempt.TakeNextPieceInContext(ctx, s.context)
	if err != nil {
		return "", err
	}
	if piece == nil {
		return "No piece is left. Call begin.", nil
	}
	return piece.HostText(), nil
}

func (s *server) ack(ctx context.Context, in ackInput) (string, error) {
	// Models put spaces, commas or dashes between the parts.
	nonce := strings.Join(strings.FieldsFunc(in.Nonce, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), "")
	progress, err := s.attempt.AckPiece(ctx, fmt.Sprintf("%.1024s", nonce))
	return s.describe(progress), err
}

func (s *server) begin(ctx context.Context, _ protocol.Empty) (string, error) {
	progress, err := s.attempt.BeginWork(ctx)
	return s.describe(progress), err
}

func (s *server) describe(progress protocol.Progress) string {
	next := "Call next_piece."
	switch progress.Delivery {
	case protocol.Delivered:
		next = "Call begin."
	case protocol.DeliveryRunning:
		next = "The gate is open: " + s.role.stepAfterBegin
	}
	return fmt.Sprintf("%d of %d pieces are acknowledged. %s", progress.Acknowledged, progress.Pieces, next)
}

func (s *server) read(ctx context.Context, in readInput) (string, error) {
	piece, err := s.attempt.ReadPiece(ctx, protocol.ReadPieceRequest{DeliverRequest: protocol.DeliverRequest{ContextID: s.context}, Piece: fmt.Sprintf("%.2048s", in.Piece)})
	if err != nil {
		return "", err
	}
	return piece.HostText(), nil
}

func (s *server) expand(ctx context.Context, in expandInput) (string, error) {
	if _, err := s.attempt.ExpandContext(ctx, in.Items); err != nil {
		return "", err
	}
	return s.status(ctx, protocol.Empty{})
}

func (s *server) submit(ctx context.Context, in submitInput) (string, error) {
	if slices.Contains(in.Artifacts, "-") {
		return "", errors.New("an artifact must be a file; name one, or leave it out")
	}
	var warnings strings.Builder
	request := submit.Request{
		Verdict: in.Verdict, Checks: in.Checks, Artifacts: in.Artifacts, Report: in.Report, CommitMessage: in.CommitMessage,
		OnWarning: func(line string) { warnings.WriteString("\n" + line) },
	}
	reply, err := request.Send(ctx, s.attempt)
	if errors.Is(err, protocol.InvalidInput) {
		return "", protocol.AsError(err, "").WithNext("correct that, and call submit again")
	}
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Submitted %s: %s at %s. You are done; if you change anything more, submit again.%s",
		reply.Body.ResultID, reply.Body.Verdict, reply.Body.Head.Short(), &warnings), nil
}

func (s *server) status(ctx context.Context, _ protocol.Empty) (string, error) {
	status, err := s.attempt.GetStatus(ctx)
	if err != nil {
		return "", err
	}
	text := fmt.Sprintf("Attempt %s started at commit %s. %s", status.AttemptID, status.BaseHead.Short(),
		s.describe(protocol.Progress{Delivery: status.Delivery, Pieces: status.Pieces, Acknowledged: status.PiecesAcknowledged}))
	if result := status.SubmittedResult; result != nil && s.role.submitsResult {
		text += fmt.Sprintf(" You last submitted %s at %s.", result.Verdict, result.Head.Short())
	}
	return text, nil
}
