package adapter

import (
	"context"
	"errors"
	"time"
)

// answerTimeout is below the one minute after which agents cancel a tool call.
const answerTimeout = 45 * time.Second

type askInput struct {
	Question string `json:"question" jsonschema:"one question that can be answered without seeing your work"`
}

func (s *server) ask(ctx context.Context, in askInput) (string, error) {
	id, err := s.attempt.AskQuestion(ctx, in.Question)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	answer, err := s.attempt.AwaitAnswer(ctx, id)
	if errors.Is(err, context.DeadlineExceeded) {
		return "Nobody has answered yet. Do what you can meanwhile, and call ask with exactly the same question to wait for the answer.", nil
	}
	return "The supervisor answers: " + answer, err
}
