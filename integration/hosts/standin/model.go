package main

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

type toolCall struct {
	name  string
	input map[string]any
}

// ask shows the model the prompt and the results so far. It returns the next call, or nil if the model is done.
func ask(ctx context.Context, results []string) (*toolCall, error) {
	var messages []message
	for _, result := range results {
		messages = append(messages, message{Role: "assistant"}, message{"user", result})
	}
	body, err := json.Marshal(map[string][]message{"messages": messages}, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, os.Getenv("MODEL_URL")+"/v1/messages", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	events, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	return readCall(events)
}

func readCall(events []byte) (*toolCall, error) {
	// Each event fills in its own part of this.
	var reply struct {
		Block struct {
			Name string `json:"name"`
		} `json:"content_block"`
		Delta struct {
			Input string `json:"partial_json"`
		} `json:"delta"`
	}
	for line := range bytes.Lines(events) {
		if event, isData := bytes.CutPrefix(line, []byte("data: ")); isData {
			if err := json.Unmarshal(event, &reply); err != nil {
				return nil, err
			}
		}
	}
	if reply.Block.Name == "" {
		return nil, nil
	}
	call := &toolCall{name: strings.TrimPrefix(reply.Block.Name, "mcp__ace__")}
	return call, json.Unmarshal([]byte(reply.Delta.Input), &call.input)
}
