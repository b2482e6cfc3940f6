package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/ace-authority/ace/protocol"
)

// BootIDPath holds a value that the kernel draws at each boot.
const BootIDPath = "/proc/sys/kernel/random/boot_id"

// Load reads the installed configuration.
func Load() (*Deployment, error) { return system.load() }

func (t tree) load() (*Deployment, error) {
	data, err := t.read(InstalledPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &Error{Cause: "protected mode is not installed: there is no " + InstalledPath, Next: "install it with sudo ace-deploy init"}
	}
	if err != nil {
		return nil, &Error{Cause: fmt.Sprintf("%s cannot be trusted: %v", InstalledPath, err), Next: "make it and its directories root's, readable by all and writable by root alone"}
	}
	d, err := Parse(data)
	if invalid, ok := errors.AsType[*Error](err); ok {
		invalid.Cause = InstalledPath + " is not valid"
	}
	return d, err
}

// ReadBaseline returns what root observed in this boot.
func ReadBaseline() (Baseline, error) { return system.readBaseline() }

func (t tree) readBaseline() (Baseline, error) {
	var baseline Baseline
	data, err := t.read(BaselinePath)
	if err == nil {
		err = protocol.DecodeJSON("baseline", data, &baseline)
	}
	if err == nil {
		data, err = os.ReadFile(t.real(BootIDPath))
	}
	if err == nil && (baseline.BootID != strings.TrimSpace(string(data)) || baseline.HostNetworkNamespace == 0) {
		err = errors.New("it does not describe this boot")
	}
	if err != nil {
		return Baseline{}, &Error{Cause: fmt.Sprintf("%s cannot be used: %v", BaselinePath, err), Next: "run sudo systemctl restart ace-baseline.service"}
	}
	return baseline, nil
}
