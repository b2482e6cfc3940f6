package record_test

import (
	"fmt"
	"log"

	"github.com/ace-authority/ace/protocol/record"
)

// The entry with the sequence number 419 (0x1a3) is the output of git show ace/execution:3/1/a/1a3.json.
func ExampleParse() {
	entry := `{"version":2,"time":"2026-01-02T03:04:05Z","mode":"local","operation":"finish_attempt",
		"assignment_id":"greet","attempt_id":"att-1","generation":21,"previous":418,
		"actor":{"role":"supervisor","uid":1000},
		"events":[{"type":"attempt_ended","data":{"state":"failed","cause":"review_rejected"}}]}`

	rec, err := record.Parse([]byte(entry))
	if err != nil {
		log.Fatal(err)
	}
	for _, event := range rec.Events {
		fmt.Println(record.GetEventName(event), "by uid", rec.Actor.GetPersonUID())
		if end, isEnd := event.(record.AttemptEnded); isEnd {
			fmt.Println(rec.AttemptID, end.State, "because", end.Cause.Describe())
		}
	}
	// Output:
	// attempt_ended by uid 1000
	// att-1 failed because the review rejected the candidate
}
