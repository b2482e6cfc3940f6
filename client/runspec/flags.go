// Package runspec turns the flags of run, retry and prepare, the file .ace-run and the YAML front matter of task files
// into a [protocol.RunSpec] and a [prepare.Input] for each task. It calls no authority; package submission does.
//
// Front matter takes precedence over the command line, and that over .ace-run or what an earlier attempt stored.
// The values of --context, --exclude, --allow-secret, --protect, --allow-change, --after, --allow-host, --writable, --hide and --env add up instead.
package runspec

import (
	"errors"

	"github.com/spf13/pflag"
)

// Flags is a parsed command line. BindRunFlags, BindRetryFlags, BindRerunFlags and BindPrepareFlags each return one.
type Flags struct {
	// TaskFiles has the values of --task.
	TaskFiles []string
	// PreparedDirectory is the value of --prepared.
	PreparedDirectory string
	// IsDetached is the value of --detach.
	IsDetached bool
	// Note is the value of --note.
	Note string
	// Worker has the arguments that follow the flags. The caller sets it.
	Worker []string

	commandLine layer
}

// BindRunFlags defines the flags of run in set, which then takes the first other argument as the start of the worker.
func BindRunFlags(set *pflag.FlagSet) *Flags {
	flags := bindFlags(set, sourceRun)
	set.StringVar(&flags.PreparedDirectory, "prepared", "", "use what ace-assign prepare wrote to `DIR`")
	set.SetInterspersed(false)
	return flags
}

// BindRetryFlags defines the flags of retry in set.
func BindRetryFlags(set *pflag.FlagSet) *Flags {
	flags := bindFlags(set, sourceRetry)
	set.StringVar(&flags.Note, "note", "", "`TEXT` for the worker, delivered as a piece")
	return flags
}

// BindRerunFlags defines the flags of review rerun in set.
func BindRerunFlags(set *pflag.FlagSet) *Flags { return bindFlags(set, sourceRerun) }

// BindPrepareFlags defines the flags of prepare, except --out, in set.
func BindPrepareFlags(set *pflag.FlagSet) *Flags { return bindFlags(set, sourcePrepare) }

func bindFlags(set *pflag.FlagSet, command source) *Flags {
	flags := new(Flags)
	set.SortFlags = false
	if command == sourceRun || command == sourcePrepare {
		set.StringArrayVar(&flags.TaskFiles, "task", nil, "the `FILE` that says what to do, or - for standard input")
	}
	for _, option := range options {
		if option.sources&command == 0 {
			continue
		}
		value := &flagValue{field: option.getField(&flags.commandLine), command: command}
		if flag := set.VarPF(value, option.name, "", option.usage); value.Type() == "bool" {
			flag.NoOptDefVal = "true"
		}
	}
	switch command {
	case sourceRun:
		set.BoolVar(&flags.IsDetached, "detach", false, "queue the tasks and return; --task may then be repeated, or be a directory")
	case sourceRetry, sourceRerun:
		set.BoolVar(&flags.IsDetached, "detach", false, "queue the task and return")
	}
	return flags
}

// flagValue is the pflag.Value of a field.
type flagValue struct {
	field   field
	command source
	text    string
}

func (v *flagValue) Set(text string) error {
	v.text = text
	return v.field.parse(text, origin{source: v.command})
}

func (v *flagValue) String() string { return v.text }

func (v *flagValue) Type() string {
	switch v.field.(type) {
	case *scalar[bool]:
		return "bool"
	case *list:
		return "stringArray"
	}
	return "string"
}

// CheckRunUsage checks the flags of run that say what the assignment is. Its errors are usage errors.
func (f *Flags) CheckRunUsage() error {
	switch l := &f.commandLine; {
	case len(f.TaskFiles) > 0 && f.PreparedDirectory != "":
		return errors.New("--task and --prepared exclude each other")
	case len(f.TaskFiles) > 0:
		return nil
	case l.split.value || l.exclude.isSet() || l.allowSecret.isSet():
		return errors.New("--split, --exclude and --allow-secret need --task")
	case f.PreparedDirectory == "" && l.assignment.value == "":
		return errors.New("give the task with --task FILE, or repeat an earlier one with --assignment ID")
	case l.context.isSet() || l.paths.isSet():
		return errors.New("--context and --path need --task")
	case l.truthReview.value != "" || len(l.listQueryArguments()) > 0:
		return errors.New("a flag for the context compiler needs --task and --path")
	case l.deliveryParameters.value != "":
		return errors.New("--delivery-parameters needs --task")
	}
	return nil
}

// HasTask reports whether the command line brings a task of its own, and does not only name a registered assignment.
func (f *Flags) HasTask() bool { return len(f.TaskFiles) > 0 || f.PreparedDirectory != "" }

// HasBase reports whether the command line has --base.
func (f *Flags) HasBase() bool { return f.commandLine.base.isSet() }

// getLayer returns the options of the command line, with the worker.
func (f *Flags) getLayer() layer {
	commandLine := f.commandLine
	commandLine.worker = newList(f.Worker, origin{source: sourceRun})
	return commandLine
}
