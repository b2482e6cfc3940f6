// Command standin is an agent host for tests. It joins an MCP server to a model
// at $MODEL_URL, and loses part of a large result in the way that it is told to.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

var (
	release = flag.String("release", "1.0.0", "the version that --version prints")
	claimed = flag.String("claim", "", "the version to tell the server, if it is another")
	version = flag.Bool("version", false, "print the version")
	server  = flag.String("server", "", "the script that starts the MCP server")
	loss    = flag.String("loss", "head", "what is shown of a result over the limit: head, head-and-tail, spill or structured")
	limit   = flag.Int("limit", 20000, "the largest whole result, in bytes")
	history = flag.Int("history", 100_000, "the bytes of results that are kept; older ones are dropped")

	networkReport = flag.String("network-report", "", "the file to which the results of a direct and a proxied connection are written")
)

func main() {
	if flag.Parse(); *version {
		fmt.Println(*release)
	} else if err := converse(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func converse(ctx context.Context) error {
	if *networkReport != "" {
		if err := writeNetworkReport(*networkReport); err != nil {
			return err
		}
	}
	identity := &mcp.Implementation{Name: "stand-in", Version: *release}
	if *claimed != "" {
		identity.Version = *claimed
	}
	session, err := mcp.NewClient(identity, nil).Connect(ctx, &mcp.CommandTransport{Command: exec.Command("/bin/sh", *server)}, nil)
	if err != nil {
		return err
	}
	defer session.Close()
	for results := []string{flag.Arg(0)}; ; forget(results) {
		call, err := ask(ctx, results)
		if err != nil || call == nil {
			return err
		}
		text, err := perform(ctx, session, call)
		if err != nil {
			return err
		}
		results = append(results, text)
	}
}

func perform(ctx context.Context, session *mcp.ClientSession, call *toolCall) (string, error) {
	if call.name == "Bash" {
		output, err := exec.CommandContext(ctx, "sh", "-c", fmt.Sprint(call.input["command"])).CombinedOutput()
		return string(output), err
	}
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: call.name, Arguments: call.input})
	if err != nil {
		return "", err
	}
	return show(result)
}

// show returns what the model gets to see of a result.
func show(result *mcp.CallToolResult) (string, error) {
	text := result.Content[0].(*mcp.TextContent).Text
	switch {
	case len(text) <= *limit:
		return text, nil
	case *loss == "head":
		return text[:*limit], nil
	case *loss == "head-and-tail":
		return text[:*limit/2] + "\n[cut]\n" + text[len(text)-*limit/2:], nil
	case *loss == "structured":
		structured, err := json.Marshal(result.StructuredContent)
		return string(structured), err
	}
	file, err := os.CreateTemp("", "spill-")
	if err != nil {
		return "", err
	}
	defer file.Close()
	_, err = file.WriteString(text)
	return fmt.Sprintf("The result is in %s. It starts with:\n%.200s", file.Name(), text), err
}

func forget(results []string) {
	for i, kept := len(results)-1, 0; i > 0; i-- {
		if kept += len(results[i]); kept > *history {
			results[i] = "[dropped]"
		}
	}
}
