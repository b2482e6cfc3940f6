package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/install"
	"github.com/ace-authority/ace/deploy/internal/spec"
	"github.com/ace-authority/ace/protocol"
)

const maxWorkerBytes = 256 << 20

// settings are the flags of init.
type settings struct {
	flags   *pflag.FlagSet
	project *string
	// edits has, for each flag, what giving it does to the saved project.
	edits  map[string]func(*spec.Project) error
	worker []byte
	notify string
}

// setting declares a flag, with the pflag function for its type.
func setting[T any](s *settings, declare func(string, T, string) *T, name string, initial T, usage string, edit func(*spec.Project, T) error) {
	value := declare(name, initial, usage)
	s.edits[name] = func(p *spec.Project) error { return edit(p, *value) }
}

func newSettings(f *pflag.FlagSet) *settings {
	f.SortFlags = false
	s := &settings{flags: f, project: f.String("project", "", "the project's `name`"), edits: map[string]func(*spec.Project) error{}}
	defaults := spec.Defaults()
	setting(s, f.Int, "slots", defaults.Slots, "how many attempts can run at once",
		func(p *spec.Project, n int) error { p.Slots = n; return nil })
	setting(s, f.String, "worker", "", "the program `file` to copy and run in each slot", s.setWorker)
	setting(s, f.String, "agent", "", "the `name` of a coding agent to run in place of --worker: claude, codex, gemini, or a preset in "+agent.SystemDir, s.setAgent)
	setting(s, f.String, "model", "", "with --agent, its `model` (default: the agent's own choice)",
		func(p *spec.Project, model string) error { p.Agent.Model = model; return nil })
	setting(s, f.StringArray, "review", nil, "a check, as a shell `command` or as 'NAME: COMMAND'; it runs under an account of its own, and all must pass (repeatable)", setChecks)
	setting(s, f.String, "review-agent", "", "the `name` of a coding agent that reviews a candidate after the other checks, and can veto it", setReviewAgent)
	setting(s, f.String, "review-model", "", "with --review-agent, its `model` (default: the agent's own choice)",
		func(p *spec.Project, model string) error { p.ReviewAgent.Model = model; return nil })
	setting(s, f.Bool, "require-approval", false, "a person must approve each candidate after its checks have passed",
		func(p *spec.Project, isSet bool) error { p.RequiresApproval = isSet; return nil })
	setting(s, f.StringArray, "env", nil, "`NAME=VALUE` for the worker and the review; every account can read it (repeatable)",
		func(p *spec.Project, list []string) (err error) { p.Env, err = pairs(list); return err })
	setting(s, f.String, "memory", defaults.Memory, "the `size` of a slot's memory, files included",
		func(p *spec.Project, size string) error { p.Memory = size; return nil })
	setting(s, f.Int, "tasks", defaults.Tasks, "the most processes and threads in a slot",
		func(p *spec.Project, n int) error { p.Tasks = n; return nil })
	setting(s, f.String, "disk", defaults.Disk, "the `size` of each of a slot's checkout, HOME, /tmp and /dev/shm",
		func(p *spec.Project, size string) error { p.Disk = size; return nil })
	setting(s, f.StringArray, "secret", nil, "`NAME=FILE`, given only to the worker, as $CREDENTIALS_DIRECTORY/NAME (repeatable)", setSecrets)
	setting(s, f.StringArray, "allow-host", nil, "`HOST:PORT` that workers may reach through a proxy (repeatable)",
		func(p *spec.Project, list []string) (err error) {
			p.AllowHosts, err = sortedSet(list, protocol.CanonicalizeDestination)
			return err
		})
	setting(s, f.StringArray, "review-allow-host", nil, "`HOST:PORT` that the review may reach; it gets none of the workers' (repeatable)",
		func(p *spec.Project, list []string) (err error) {
			p.ReviewAllowHosts, err = sortedSet(list, protocol.CanonicalizeDestination)
			return err
		})
	setting(s, f.String, "network-namespace", "", "the `path` of a network namespace for the workers, in place of no network",
		func(p *spec.Project, path string) error { p.NetworkNamespace = absolute(path); return nil })
	setting(s, f.StringArray, "ro-bind", nil, "a `path` outside /usr that slots can read, such as a toolchain (repeatable)", setBinds)
	setting(s, f.StringArray, "cache", nil, "`DIR[:PATH]`: each attempt starts with its own copy of DIR in its HOME, or in PATH below that (repeatable)", setCaches)
	setting(s, f.StringArray, "setup", nil, "a shell `command` that prepares each checkout, before the worker and before the review (repeatable)",
		func(p *spec.Project, commands []string) error {
			p.Setup = config.JoinCommands("--setup", commands)
			return nil
		})
	setting(s, f.String, "group", "", "the `name` of a group whose members can queue, watch and stop tasks without root",
		func(p *spec.Project, name string) error { p.Group = spec.Group{Name: name}; return nil })
	setting(s, f.String, "approver-group", "", "the `name` of a group whose members approve or reject a candidate that has no checks, or whose checks leave the verdict to a person (default: --group)",
		func(p *spec.Project, name string) error { p.ApproverGroup = spec.Group{Name: name}; return nil })
	setting(s, f.Bool, "forbid-self-approval", false, "refuse an approval by the person who submitted the task; needs --group or --approver-group",
		func(p *spec.Project, isSet bool) error { p.ForbidsSelfApproval = isSet; return nil })
	setting(s, f.String, "observer-group", "", "the `name` of a group whose members can only read tasks, attempts and evidence",
		func(p *spec.Project, name string) error { p.ObserverGroup = spec.Group{Name: name}; return nil })
	setting(s, f.String, "notify", "", "a shell `command` that gets an event as JSON on standard input when a task ends or needs a person", s.setNotify)
	setting(s, f.String, "services", "", "the JSON `file` with the executor's policy, which adds outside effects and the inbox", setServices)
	setting(s, f.Int, "metrics-port", 0, "serve /metrics, /livez and /readyz at this `port` of 127.0.0.1",
		func(p *spec.Project, port int) error { p.MetricsPort = port; return nil })
	setting(s, f.String, "mirror", "", "push the record to the git `remote` with this address every minute", func(p *spec.Project, remote string) error {
		if p.Mirror.Remote = remote; remote == "" {
			p.Mirror = spec.Mirror{}
		}
		return nil
	})
	setting(s, f.String, "mirror-credential", "", "the `file` with the mirror's ssh key, or its line for git credential-store",
		func(p *spec.Project, path string) error { p.Mirror.Credential = absolute(path); return nil })
	setting(s, f.Bool, "mirror-payloads", false, "mirror tasks, logs and artifacts too; a redaction does not reach the mirror's old objects",
		func(p *spec.Project, on bool) error { p.Mirror.Payloads = on; return nil })
	return s
}

// request edits the saved input as the flags say.
func (s *settings) request(input *spec.Input) (install.Request, error) {
	project, saved := input.Projects[*s.project]
	if !saved {
		project = spec.Defaults()
	}
	var faults badInput
	// In the order of their declaration, so that the order on the command line does not matter.
	s.flags.VisitAll(func(flag *pflag.Flag) {
		edit, isSetting := s.edits[flag.Name]
		isSetting = isSetting && flag.Changed
		if isSetting && *s.project == "" {
			faults = append(faults, "--"+flag.Name+" needs --project")
		} else if isSetting {
			if err := edit(&project); err != nil {
				faults = append(faults, fmt.Sprintf("--%s: %v", flag.Name, err))
			}
		}
	})
	if *s.project != "" {
		input.Projects[*s.project] = project
	} else if len(input.Projects)+len(faults) == 0 {
		faults = append(faults, "no project is installed yet, so --project is required, with --worker or --agent")
	}
	if faults = append(faults, input.Faults()...); len(faults) > 0 {
		return install.Request{}, faults
	}
	return install.Request{Input: input, Project: *s.project, Worker: s.worker, Notify: s.notify}, nil
}

func (s *settings) setWorker(p *spec.Project, source string) (err error) {
	s.worker, err = readWorker(source)
	p.Worker = protocol.NewFileRef(spec.WorkerPath(*s.project, source), s.worker)
	p.Agent = spec.Agent{}
	return err
}

// setNotify keeps the command out of the saved input and out of its error, since it may hold a token.
func (s *settings) setNotify(p *spec.Project, command string) error {
	if command != "" && config.IsBlankCommand(command) {
		return errors.New("is blank or only a comment; clear it with an empty value")
	}
	s.notify, p.HasNotify = command, command != ""
	return nil
}

// setAgent forgets the saved model if it was another agent's.
func (s *settings) setAgent(p *spec.Project, name string) error {
	if name != p.Agent.Name {
		p.Agent = spec.Agent{Name: name}
	}
	if !s.flags.Changed("worker") && name != "" {
		p.Worker = protocol.FileRef{}
	}
	return nil
}

func readWorker(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() == 0 || info.Size() > maxWorkerBytes {
		return nil, fmt.Errorf("%s must be a regular file of 1 byte to %d MiB", path, maxWorkerBytes>>20)
	}
	content, err := os.ReadFile(path)
	first, _, _ := bytes.Cut(content, []byte("\n"))
	if bytes.HasPrefix(first, []byte("\xef\xbb\xbf#!")) || bytes.HasPrefix(first, []byte("#!")) && bytes.HasSuffix(first, []byte("\r")) {
		return nil, errors.New(path + " has a byte-order mark or CRLF line ends, so its #! line cannot work")
	}
	return content, err
}

// setChecks saves one check for each of values. A single empty value clears the list.
func setChecks(p *spec.Project, values []string) error {
	if slices.Equal(values, []string{""}) {
		p.Checks = nil
		return nil
	}
	checks, err := protocol.ParseChecks(values)
	if err != nil {
		return errors.New(protocol.AsError(err, protocol.InvalidInput).Message)
	}
	if slices.ContainsFunc(checks, func(check protocol.ReviewCheck) bool { return config.IsBlankCommand(check.Command) }) {
		return errors.New("is blank or only a comment, and would approve every candidate")
	}
	p.Checks = checks
	return nil
}

// setReviewAgent discards the saved model if name is not the saved agent's.
func setReviewAgent(p *spec.Project, name string) error {
	if name != p.ReviewAgent.Name {
		p.ReviewAgent = spec.Agent{Name: name}
	}
	return nil
}

func setSecrets(p *spec.Project, list []string) (err error) {
	p.Secrets, err = pairs(list)
	for name, path := range p.Secrets {
		p.Secrets[name] = absolute(path)
	}
	return err
}

func setBinds(p *spec.Project, paths []string) (err error) {
	p.BindReadOnly, err = sortedSet(paths, func(path string) (string, error) { return absolute(path), nil })
	return err
}

func setCaches(p *spec.Project, list []string) error {
	p.Caches = nil
	for _, item := range list {
		if item == "" {
			continue
		}
		source, path, _ := strings.Cut(item, ":")
		path = strings.TrimPrefix(strings.TrimPrefix(path+"/", "~/"), spec.Home+"/")
		if path == "/" {
			path = "."
		}
		p.Caches = append(p.Caches, spec.Cache{Source: absolute(source), Path: filepath.Clean(path)})
	}
	return nil
}

// sortedSet returns the one spelling of each item that is not empty.
func sortedSet(list []string, canonical func(string) (string, error)) (set []string, err error) {
	for _, item := range list {
		if item == "" {
			continue
		}
		if item, err = canonical(item); err != nil {
			return nil, err
		}
		set = append(set, item)
	}
	slices.Sort(set)
	return slices.Compact(set), nil
}

// pairs does not quote an item without '=', which may be a secret that was typed in the wrong place.
func pairs(list []string) (map[string]string, error) {
	values := map[string]string{}
	for _, item := range list {
		name, value, found := strings.Cut(item, "=")
		switch _, repeated := values[name]; {
		case item == "":
		case !found:
			return nil, errors.New("each needs a name, '=' and a value")
		case repeated:
			return nil, fmt.Errorf("%q is given twice", name)
		default:
			values[name] = value
		}
	}
	return values, nil
}

// absolute leaves a path that it cannot complete as it is, for validation to refuse.
func absolute(path string) string {
	if complete, err := filepath.Abs(path); err == nil && path != "" {
		return complete
	}
	return path
}
