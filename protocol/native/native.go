// Package native is the protocol of a scope's host: one newline-terminated JSON
// request and its reply per connection.
package native

import (
	"bufio"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ace-authority/ace/protocol"
)

// What ace-slot host answers to Ping, and the one workspace that it has.
const (
	Version     = "0.9.3"
	Protocol    = 22
	WorkspaceID = "w1"
)

// maxLine has room for the largest environment that Linux passes to a process.
const maxLine = 8 << 20

// The methods. ScopeDrain is the authority's; the others are the launcher's.
const (
	Ping            = "ping"
	WorkspaceGet    = "workspace.get"
	LayoutApply     = "layout.apply"
	PaneGet         = "pane.get"
	PaneProcessInfo = "pane.process_info"
	PaneClose       = "pane.close"
	ScopeDrain      = "scope.drain"
)

// ScopeEmpty is the result type of ScopeDrain: the host has no children left
// and will start none.
const ScopeEmpty = "scope_empty"

// Request is one call.
type Request struct {
	ID     string `json:"id"`
	Method string `json:"method"`
	Params Params `json:"params"`
}

// Params holds the parameters of every method.
type Params struct {
	WorkspaceID string `json:"workspace_id,omitzero"`
	PaneID      string `json:"pane_id,omitzero"`
	Root        *Node  `json:"root,omitzero"`
}

// Node is a layout of a single pane.
type Node struct {
	Type    string            `json:"type"`
	PaneID  string            `json:"pane_id,omitzero"`
	Command []string          `json:"command,omitzero"`
	Cwd     string            `json:"cwd,omitzero"`
	Env     map[string]string `json:"env,omitzero"`
	// Secrets are masked in the command's output and kept out of its uploads. Only a local launcher sets them.
	Secrets []protocol.Secret `json:"secrets,omitzero"`
	// Sandbox is set if and only if the scope's plan is sandboxed.
	Sandbox *Sandbox `json:"sandbox,omitzero"`
}

// Response holds a Result or an Error.
type Response struct {
	ID     string  `json:"id"`
	Result *Result `json:"result,omitzero"`
	Error  *Error  `json:"error,omitzero"`
}

// Result holds the result of every method; Type says which fields are set.
type Result struct {
	Type        string       `json:"type"`
	Version     string       `json:"version,omitzero"`
	Protocol    int          `json:"protocol,omitzero"`
	Workspace   *Workspace   `json:"workspace,omitzero"`
	Layout      *Layout      `json:"layout,omitzero"`
	Pane        *Pane        `json:"pane,omitzero"`
	ProcessInfo *ProcessInfo `json:"process_info,omitzero"`
}

// Workspace answers WorkspaceGet.
type Workspace struct {
	WorkspaceID string `json:"workspace_id"`
	PaneCount   int    `json:"pane_count"`
}

// Layout answers LayoutApply.
type Layout struct {
	WorkspaceID string `json:"workspace_id"`
	TabID       string `json:"tab_id"`
	Root        Node   `json:"root"`
}

// Pane answers PaneGet.
type Pane struct {
	WorkspaceID string `json:"workspace_id"`
	TabID       string `json:"tab_id"`
	PaneID      string `json:"pane_id"`
}

// ProcessInfo answers PaneProcessInfo.
type ProcessInfo struct {
	PaneID   string `json:"pane_id"`
	ShellPID int    `json:"shell_pid"`
}

// Error is a host's refusal.
type Error struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Write sends one line.
func Write(w io.Writer, v any) error {
	return json.MarshalEncode(jsontext.NewEncoder(w), v, protocol.RawStringOptions)
}

// Read receives one line.
func Read(r io.Reader, v any) error {
	line, err := bufio.NewReader(io.LimitReader(r, maxLine)).ReadBytes('\n')
	if err != nil {
		return err
	}
	return json.Unmarshal(line, v, protocol.RawStringOptions)
}

// Call makes one call on a fresh connection.
func Call(conn io.ReadWriter, method string, params Params) (*Result, error) {
	if err := Write(conn, Request{ID: "1", Method: method, Params: params}); err != nil {
		return nil, fmt.Errorf("send %s to the scope's host: %w", method, err)
	}
	var response Response
	if err := Read(conn, &response); err != nil {
		return nil, fmt.Errorf("read the host's answer to %s: %w", method, err)
	}
	switch {
	case response.Error != nil:
		return nil, response.Error
	case response.Result == nil:
		return nil, fmt.Errorf("the scope's host gave no result for %s", method)
	}
	return response.Result, nil
}
