package slot

import (
	"errors"
	"net"
	"os"
	"time"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/native"
)

// A host has one tab with one pane.
const (
	tabID  = "t1"
	paneID = "p1"
)

func (h *host) serve(listener *linuxsec.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			go h.converse(conn)
		}
	}
}

func (h *host) converse(conn *linuxsec.Conn) {
	defer conn.Close()
	var request native.Request
	// In protected mode the host's own account is the command's, and only the hook's ping is answered for it.
	own := int(conn.PeerUID()) == os.Geteuid()
	launcher := h.protected() && conn.PeerUID() == h.LauncherUID || !h.protected() && own
	if !own && !launcher || conn.SetReadDeadline(time.Now().Add(protocol.StallTimeout)) != nil {
		return
	}
	response := native.Response{Error: &native.Error{Code: "invalid_request", Message: "a request is one line of JSON, from the launcher"}}
	if native.Read(conn, &request) == nil && (launcher || request.Method == native.Ping) {
		response.ID = request.ID
		response.Result, response.Error = h.answer(request.Method, request.Params)
	}
	_ = native.Write(conn, response)
}

func (h *host) answer(method string, params native.Params) (*native.Result, *native.Error) {
	switch method {
	case native.Ping:
		return &native.Result{Type: "pong", Version: native.Version, Protocol: native.Protocol}, nil
	case native.WorkspaceGet, native.LayoutApply:
		if params.WorkspaceID != native.WorkspaceID {
			return nil, &native.Error{Code: "workspace_not_found", Message: "this host has only the workspace " + native.WorkspaceID}
		}
		if method == native.LayoutApply {
			return h.apply(params.Root)
		}
		workspace := &native.Workspace{WorkspaceID: native.WorkspaceID}
		if closed(h.started) {
			workspace.PaneCount = 1
		}
		return &native.Result{Type: "workspace_info", Workspace: workspace}, nil
	case native.PaneGet, native.PaneProcessInfo, native.PaneClose:
		if params.PaneID != paneID || !closed(h.started) {
			return nil, &native.Error{Code: "pane_not_found", Message: "this host has no such pane"}
		}
		return h.pane(method), nil
	case native.ScopeDrain:
		h.stop()
		<-h.empty
		return &native.Result{Type: native.ScopeEmpty}, nil
	}
	return nil, &native.Error{Code: "unknown_method", Message: "this host does not have that method"}
}

func (h *host) apply(root *native.Node) (*native.Result, *native.Error) {
	if root == nil || root.Type != "pane" || len(root.Command) == 0 {
		return nil, &native.Error{Code: "invalid_layout", Message: "the layout must be one pane with a command"}
	}
	request := launch{pane: root, result: make(chan error, 1)}
	select {
	case h.launches <- request:
	case <-h.unavailable:
		return nil, &native.Error{Code: "layout_refused", Message: "this host has had its one command, or is stopping"}
	}
	if err := <-request.result; err != nil {
		return nil, &native.Error{Code: "layout_failed", Message: err.Error()}
	}
	layout := &native.Layout{WorkspaceID: native.WorkspaceID, TabID: tabID, Root: native.Node{Type: "pane", PaneID: paneID}}
	return &native.Result{Type: "layout_apply", Layout: layout}, nil
}

func (h *host) pane(method string) *native.Result {
	switch method {
	case native.PaneGet:
		return &native.Result{Type: "pane_info", Pane: &native.Pane{WorkspaceID: native.WorkspaceID, TabID: tabID, PaneID: paneID}}
	case native.PaneProcessInfo:
		return &native.Result{Type: "pane_process_info", ProcessInfo: &native.ProcessInfo{PaneID: paneID, ShellPID: h.pid}}
	}
	h.stop()
	return &native.Result{Type: "ok"}
}

func closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}
