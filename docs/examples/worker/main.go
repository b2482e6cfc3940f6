// Command worker takes its pieces, commits a file that lists them, and submits that commit.
//
//	ace-assign run --task task.md -- worker
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/protocol"
)

func main() {
	if err := runWorker(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func runWorker(ctx context.Context) error {
	attempt, err := client.OpenScope()
	if err != nil {
		return err
	}
	var listing []byte
	if _, err := attempt.TakePieces(ctx, func(piece *protocol.Piece) error {
		fmt.Println("read", piece.Path)
		listing = fmt.Appendf(listing, "%s has %d bytes\n", piece.Path, len(piece.Content))
		return nil
	}); err != nil {
		return err
	}
	if err := os.WriteFile("pieces.txt", listing, 0o644); err != nil {
		return err
	}
	head, err := runShell("git add pieces.txt && git commit --quiet --message 'List the pieces' && git rev-parse HEAD")
	if err != nil {
		return err
	}
	return submitCommit(ctx, attempt, protocol.Commit(strings.TrimSpace(string(head))))
}

// submitCommit submits head as the candidate, and then a succeeded result for it.
func submitCommit(ctx context.Context, attempt *client.Attempt, head protocol.Commit) error {
	status, err := attempt.GetStatus(ctx)
	if err != nil {
		return err
	}
	bundle, err := runShell(fmt.Sprintf("git bundle create --quiet - %s..HEAD", status.BaseHead))
	if err != nil {
		return err
	}
	request := protocol.CandidateRequest{Head: head, CandidateGeneration: status.ResultCandidateGeneration}
	candidate, err := attempt.SubmitCandidate(ctx, request, new(protocol.BytesSource(bundle)))
	if err != nil {
		return err
	}
	// A succeeded receipt needs a passed check and an artifact.
	report := protocol.BytesSource([]byte("pieces.txt lists the pieces\n"))
	receipt := protocol.NewReceipt(status, head, protocol.VerdictSucceeded)
	receipt.Checks = []protocol.Check{{Name: "commit", Verdict: protocol.CheckPassed}}
	receipt.Artifacts = []protocol.Artifact{{Path: "report.txt", SHA256: report.SHA256}}
	_, err = attempt.SubmitResult(ctx, candidate.CandidateGeneration, &receipt, []protocol.Source{report})
	return err
}

// runShell returns the standard output of script.
func runShell(script string) ([]byte, error) {
	cmd := exec.Command("sh", "-c", script)
	cmd.Stderr = os.Stderr
	return cmd.Output()
}
