package scripted

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// object is JSON in a vendor's format, of which only a few members matter here.
type object = map[string]any

// api is one vendor's streaming interface.
type api struct {
	// path ends the URL of a turn, and conversation is the request's list of messages.
	path, conversation string
	events             func(turn *Turn, reply Reply, id string) []object
	// aside answers what is not a turn.
	aside http.HandlerFunc
}

var apis = map[string]api{
	"messages":         {"/v1/messages", "messages", messagesEvents, http.NotFound},
	"responses":        {"/v1/responses", "input", responsesEvents, http.NotFound},
	"generate-content": {":streamGenerateContent", "contents", generateContentEvents, classify},
}

func (a api) read(body object) *Turn {
	turn := &Turn{Tools: encode(body["tools"]), answer: make(chan Reply, 1)}
	items, _ := body[a.conversation].([]any)
	for _, item := range items {
		texts := stringsIn(item)
		turn.Texts, turn.Latest = append(turn.Texts, texts...), append(turn.Latest, texts...)
		switch fields, _ := item.(object); {
		case fields["type"] == "additional_tools":
			turn.Tools += encode(item)
		case fields["role"] == "assistant", fields["role"] == "model", fields["type"] == "function_call", fields["type"] == "custom_tool_call":
			turn.Latest = nil
		}
	}
	return turn
}

func stringsIn(value any) (texts []string) {
	switch value := value.(type) {
	case string:
		return []string{value}
	case []any:
		for _, item := range value {
			texts = append(texts, stringsIn(item)...)
		}
	case object:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			texts = append(texts, stringsIn(value[key])...)
		}
	}
	return texts
}

func encode(value any) string {
	data, _ := json.Marshal(value) // Only strings, numbers and their containers come here.
	return string(data)
}

func messagesEvents(_ *Turn, reply Reply, id string) []object {
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": reply.Text}, "end_turn"
	if name, input, calls := reply.call("mcp__ace__", "Bash", "command"); calls {
		block = object{"type": "tool_use", "id": "toolu_" + id, "name": name, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": encode(input)}, "tool_use"
	}
	usage := object{"input_tokens": reply.Tokens, "output_tokens": 1}
	return []object{
		{"type": "message_start", "message": object{"id": "msg_" + id, "type": "message", "role": "assistant", "model": "scripted", "content": []any{}, "usage": usage}},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage},
		{"type": "message_stop"},
	}
}

// responsesEvents calls from a script wherever the host offers that, as its models then do, because that has the lower limit.
func responsesEvents(turn *Turn, reply Reply, id string) []object {
	item := object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": reply.Text}}}
	switch name, input, calls := reply.call("", "exec_command", "cmd"); {
	case !calls:
	case strings.Contains(turn.Tools, `"name":"exec"`):
		script := fmt.Sprintf("text((await tools.mcp__ace__%s(%s)).content[0].text)", name, encode(input))
		if reply.Tool == "" {
			script = fmt.Sprintf("text(await tools.%s(%s))", name, encode(input))
		}
		item = object{"type": "custom_tool_call", "call_id": "call_" + id, "name": "exec", "input": script}
	default:
		item = object{"type": "function_call", "call_id": "call_" + id, "name": name, "arguments": encode(input)}
		if reply.Tool != "" {
			item["namespace"] = "mcp__ace"
		}
	}
	usage := object{"input_tokens": reply.Tokens, "output_tokens": 1, "total_tokens": reply.Tokens + 1}
	return []object{
		{"type": "response.created", "response": object{"id": "resp_" + id}},
		{"type": "response.output_item.done", "item": item},
		{"type": "response.completed", "response": object{"id": "resp_" + id, "usage": usage}},
	}
}

func generateContentEvents(_ *Turn, reply Reply, _ string) []object {
	part := object{"text": reply.Text}
	if name, input, calls := reply.call("mcp_ace_", "run_shell_command", "command"); calls {
		part = object{"functionCall": object{"name": name, "args": input}}
	}
	return []object{{
		"candidates":    []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}},
		"usageMetadata": object{"promptTokenCount": reply.Tokens},
	}}
}

// classify answers the questions that Gemini CLI puts to a model beside the conversation: which model to use, and whether it is in a loop.
func classify(w http.ResponseWriter, _ *http.Request) {
	verdict := encode(object{"complexity_reasoning": "", "complexity_score": 1, "unproductive_state_analysis": "", "unproductive_state_confidence": 0})
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, encode(generateContentEvents(nil, Reply{Text: verdict}, "")[0]))
}

// call gives the reply in a host's names for ace's tools, for its shell, and for the shell's argument.
func (r Reply) call(prefix, shell, argument string) (name string, input any, calls bool) {
	if r.Tool != "" {
		return prefix + r.Tool, r.Arguments, true
	}
	if r.BuiltinTool != "" {
		return r.BuiltinTool, r.Arguments, true
	}
	return shell, object{argument: r.Shell}, r.Shell != ""
}
