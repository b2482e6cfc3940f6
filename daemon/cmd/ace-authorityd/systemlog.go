package main

import (
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// withCause repeats an event's error in its message, which is all that journalctl and systemctl status show.
type withCause struct{ io.Writer }

func (w withCause) Write(line []byte) (int, error) {
	var event struct {
		Message string         `json:"message"`
		Error   string         `json:"error"`
		Rest    jsontext.Value `json:",embed"`
	}
	if json.Unmarshal(line, &event) != nil || event.Error == "" {
		return w.Writer.Write(line)
	}
	event.Message += ": " + event.Error
	longer, err := json.Marshal(event)
	if err == nil {
		_, err = w.Writer.Write(longer)
	}
	return len(line), err
}
