package record

import (
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Event is one fact of a mutation. Its dynamic type is one of those that ListEventTypes returns, never a pointer.
type Event interface{ isEvent() }

// Events are the facts of one mutation, in order.
type Events []Event

// tagged is the JSON form of an event.
type tagged[T any] struct {
	Type string `json:"type"`
	Data T      `json:"data"`
}

// MarshalJSONTo writes each event as an object with the keys "type" and "data".
func (events Events) MarshalJSONTo(encoder *jsontext.Encoder) error {
	list := make([]tagged[Event], len(events))
	for i, event := range events {
		list[i] = tagged[Event]{GetEventName(event), event}
	}
	return json.MarshalEncode(encoder, list)
}

// UnmarshalJSONFrom returns an error for an unknown type of event, because skipping it would give a wrong state.
func (events *Events) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	var list []tagged[jsontext.Value]
	if err := json.UnmarshalDecode(decoder, &list); err != nil {
		return err
	}
	for _, item := range list {
		zero, isKnown := eventsByName[item.Type]
		if !isKnown {
			return fmt.Errorf("unknown event %q", item.Type)
		}
		event := reflect.New(reflect.TypeOf(zero))
		if err := json.Unmarshal(item.Data, event.Interface(), json.RejectUnknownMembers(true)); err != nil {
			return err
		}
		*events = append(*events, event.Elem().Interface().(Event))
	}
	return nil
}
