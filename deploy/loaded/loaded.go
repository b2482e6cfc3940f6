// Package loaded compares what systemd has loaded with what a cell pins. The
// files alone do not show it: another directory can shadow or extend a unit.
package loaded

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/coreos/go-systemd/v22/dbus"

	"github.com/ace-authority/ace/deploy/config"
)

// properties are a unit's, by their D-Bus names and with their D-Bus types.
type properties = map[string]any

// Verify returns a *config.Error unless systemd would start the cell as it was
// installed. Any other error means that systemd did not answer. It makes one call for each unit.
func Verify(ctx context.Context, conn *dbus.Conn, cell *config.Cell) error {
	slice, err := conn.GetUnitPropertiesContext(ctx, cell.Slice.Name)
	if err != nil {
		return fmt.Errorf("ask systemd about %s: %w", cell.Slice.Name, err)
	}
	service, err := conn.GetAllPropertiesContext(ctx, cell.Service.Name)
	if err != nil {
		return fmt.Errorf("ask systemd about %s: %w", cell.Service.Name, err)
	}
	if err := compare(cell, slice, service); err != nil || cell.Proxy == nil {
		return err
	}
	return verifyProxy(ctx, conn, cell)
}

func verifyProxy(ctx context.Context, conn *dbus.Conn, cell *config.Cell) error {
	proxy := cell.Proxy
	socket, socketErr := conn.GetAllPropertiesContext(ctx, proxy.Socket.Name)
	service, serviceErr := conn.GetAllPropertiesContext(ctx, proxy.Service.Name)
	if err := cmp.Or(socketErr, serviceErr); err != nil {
		return fmt.Errorf("ask systemd about %s: %w", proxy.Service.Name, err)
	}
	return refusal(proxy.Service.Name,
		differences(proxy.Socket.Name, socket, definition(proxy.Socket)),
		differences(proxy.Socket.Name, socket, properties{"NetworkNamespacePath": cell.NetworkNamespacePath, "Slice": cell.Slice.Name}),
		differences(proxy.Service.Name, service, definition(proxy.Service)),
		differences(proxy.Service.Name, service, unprivileged(proxy.Account, cell.Slice)),
		otherProgram(proxy.Service.Name, service, proxy.Program.Path),
	)
}

func compare(cell *config.Cell, slice, service properties) error {
	return refusal(cell.Service.Name,
		differences(cell.Slice.Name, slice, definition(cell.Slice)),
		differences(cell.Service.Name, service, definition(cell.Service)),
		differences(cell.Service.Name, service, confinement(cell)),
		otherProgram(cell.Service.Name, service, cell.Host.Path),
	)
}

func refusal(unit string, findings ...[]string) error {
	details := slices.Concat(findings...)
	if len(details) == 0 {
		return nil
	}
	slices.Sort(details)
	return &config.Error{Cause: "systemd has not loaded " + unit + " as it was installed", Next: config.Reinstall, Details: details}
}

func otherProgram(unit string, service properties, want string) []string {
	if program := mainProgram(service); program != want {
		return []string{fmt.Sprintf("%s: ExecStart runs %q, not %q", unit, program, want)}
	}
	return nil
}

// definition is what shows that a unit comes from its pinned files and from nothing else.
func definition(unit config.Unit) properties {
	dropIns := []string{}
	for _, dropIn := range unit.DropIns {
		dropIns = append(dropIns, dropIn.Path)
	}
	return properties{
		"Id": unit.Name, "LoadState": "loaded", "FragmentPath": unit.Fragment.Path, "DropInPaths": dropIns,
		"Transient": false, "NeedDaemonReload": false, "StopWhenUnneeded": false,
	}
}

// unprivileged is what every service in a cell's slice must be.
func unprivileged(account config.Account, slice config.Unit) properties {
	const none = uint64(0)
	return properties{
		"User": strconv.Itoa(int(account.UID)), "Group": strconv.Itoa(int(account.GID)), "DynamicUser": false, "PAMName": "",
		"Slice": slice.Name, "Delegate": false, "Type": "exec", "Restart": "no", "SendSIGKILL": true,
		"NoNewPrivileges": true, "CapabilityBoundingSet": none, "AmbientCapabilities": none, "RestrictNamespaces": none,
		"ProtectSystem": "strict", "ProtectProc": "invisible", "ProtectControlGroups": true,
		"PrivateDevices": true, "PrivateIPC": true, "PrivateUsers": false, "KeyringMode": "private",
	}
}

// confinement is what the proof of an empty scope rests on. Not even a pinned drop-in may change it.
func confinement(cell *config.Cell) properties {
	want := unprivileged(cell.Account, cell.Slice)
	maps.Copy(want, properties{
		"KillMode": "mixed", "RootDirectory": cell.RootDirectory,
		"NetworkNamespacePath": cell.NetworkNamespacePath, "PrivateNetwork": cell.NetworkNamespacePath == "",
	})
	return want
}

func differences(unit string, have, want properties) (details []string) {
	for name, value := range want {
		if !reflect.DeepEqual(have[name], value) {
			details = append(details, fmt.Sprintf("%s: %s is %s, not %s", unit, name, show(have[name]), show(value)))
		}
	}
	return details
}

func show(value any) string {
	if text, isText := value.(string); isText {
		return strconv.Quote(text)
	}
	return fmt.Sprint(value)
}

// mainProgram returns the path of a service's only ExecStart, or "".
func mainProgram(service properties) string {
	commands, _ := service["ExecStart"].([][]any)
	if len(commands) != 1 || len(commands[0]) == 0 {
		return ""
	}
	path, _ := commands[0][0].(string)
	return path
}
