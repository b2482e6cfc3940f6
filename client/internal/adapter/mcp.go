package adapter

import (
	"context"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/protocol"
)

// NewServer returns a server with no tools. The probe builds on the same one, so that it measures the path that pieces take.
func NewServer() *mcp.Server {
	return mcp.NewServer(&mcp.Implementation{Name: "ace", Version: protocol.Release}, nil)
}

// AddTool adds a tool whose result, or refusal, is one block of text. The SDK's typed form would send it twice.
func AddTool[In any](server *mcp.Server, name, description string, handle func(context.Context, *mcp.CallToolRequest, In) (string, error)) {
	schema, err := jsonschema.For[In](nil)
	if err != nil {
		panic(err)
	}
	for _, property := range schema.Properties {
		if len(property.Types) > 0 { // A slice is "null or array", which some models' APIs refuse.
			property.Type, property.Types = "array", nil
		}
	}
	server.AddTool(&mcp.Tool{Name: name, Description: description, InputSchema: schema}, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var in In
		var text string
		var err error
		if arguments := request.Params.Arguments; len(arguments) > 0 {
			err = protocol.DecodeJSON("input", arguments, &in)
		}
		if err != nil {
			err = protocol.AsError(err, "").WithNext("call %s again with the arguments in its schema", name)
		} else {
			text, err = handle(ctx, request, in)
		}
		if err != nil {
			text = "Refused: " + strings.ToValidUTF8(err.Error(), "?")
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: err != nil}, nil
	})
}

// Caller is who made a tool call, as far as the host says.
type Caller struct {
	Host protocol.HostIdentity
	// Window changes when the host compacts, if it reports that this way.
	Window string
}

// Identify reads the caller from a request.
func Identify(request *mcp.CallToolRequest, preset *agent.Preset) Caller {
	caller := Caller{Window: lookUp(request.Params.Meta, preset.WindowMeta)}
	if info := request.ClientInfo(); info != nil {
		caller.Host = protocol.HostIdentity{Name: strings.ReplaceAll(info.Name, " ", "-"), Version: info.Version, Model: lookUp(request.Params.Meta, preset.ModelMeta)}
	}
	return caller
}

func lookUp(meta map[string]any, path []string) string {
	var value any
	for _, key := range path {
		value = meta[key]
		meta, _ = value.(map[string]any)
	}
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}
