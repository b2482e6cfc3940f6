package runspec

import (
	"cmp"
	"slices"
	"time"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

// traits say how an option's value is read and merged.
type traits uint8

const (
	// additive values add to those of a lower layer. Any other value replaces them.
	additive traits = 1 << iota
	// installed options come from the installation in protected mode.
	installed
	// selectsContext options choose the files of a new assignment.
	selectsContext
	// shellCommand values keep a # in .ace-run, because only the shell can tell where a comment starts.
	shellCommand
	// pathValue and globValue options start at the top of the repository if a file gives them.
	pathValue
	globValue
)

// The usual sets of sources.
const (
	inputSources   = sourceRun | sourcePrepare | sourceFrontMatter
	contextSources = inputSources | sourceDefaults
	policySources  = sourceRun | sourceRetry | sourceDefaults | sourceFrontMatter | sourceRecipe
	reviewSources  = policySources | sourceRerun
)

// option is a flag, a line of .ace-run and a key of front matter, as far as sources allows.
type option struct {
	name     string
	sources  source
	traits   traits
	getField func(*layer) field
	usage    string
}

// options is in the order of the help text.
var options = []option{
	{"context", contextSources, selectsContext | additive | pathValue, func(l *layer) field { return &l.context },
		"a file or directory at `PATH` that the worker must receive; repeatable"},
	{"exclude", contextSources, selectsContext | additive | globValue, func(l *layer) field { return &l.exclude },
		"omit what this `GLOB` matches from the directories of --context; repeatable"},
	{"allow-secret", contextSources, selectsContext | additive | globValue, func(l *layer) field { return &l.allowSecret },
		"deliver and journal what this `GLOB` matches although it looks like a secret; repeatable"},
	{"split", contextSources, selectsContext, func(l *layer) field { return &l.split },
		"cut the task or a named file into parts if it is too large, as is always done in a directory"},
	{"agent", policySources | sourcePrepare, installed, func(l *layer) field { return &l.agent },
		"the coding agent's `NAME`: claude, codex, gemini, or a preset of yours"},
	{"model", policySources | sourcePrepare, installed, func(l *layer) field { return &l.model },
		"with --agent, its `MODEL` (default: the agent's own choice)"},
	{"path", inputSources, pathValue, func(l *layer) field { return &l.paths },
		"compile the contract's context for a task that changes `PATH`; repeatable"},
	{"truth-review", inputSources, pathValue, func(l *layer) field { return &l.truthReview },
		"with --path, a `FILE` of findings that may withhold the context"},
	{"item", inputSources, 0, func(l *layer) field { return &l.items },
		"with --path, the `ID` of an item to include; repeatable"},
	{"complete-below", inputSources, 0, func(l *layer) field { return &l.completeBelow },
		"with --path, send every applicable item if they fit in `BYTES`"},
	{"max-bytes", inputSources, 0, func(l *layer) field { return &l.maxBytes },
		"with --path, withhold a context of more `BYTES`"},
	{"max-read-targets", inputSources, 0, func(l *layer) field { return &l.maxReadTargets },
		"with --path, withhold a task that points at more than `N` paths"},
	{"delivery-parameters", inputSources, pathValue, func(l *layer) field { return &l.deliveryParameters },
		"a JSON `FILE` that names the forge, repositories and branches of the pull request"},
	{"assignment", inputSources, 0, func(l *layer) field { return &l.assignment },
		"the assignment's `ID` (default: a new one)"},
	{"base", inputSources | sourceRetry, 0, func(l *layer) field { return &l.base },
		"the `COMMIT` to start from (default: HEAD, or for a retry the task's own)"},
	{"review", reviewSources, installed | shellCommand, func(l *layer) field { return &l.reviews },
		"a check: a shell `COMMAND`, or NAME: COMMAND, that must exit with 0 in a fresh checkout of the candidate; repeatable"},
	{"review-files", reviewSources, pathValue, func(l *layer) field { return &l.reviewFiles },
		"copy the held-out tests in `DIR` over the checkout of each check; no worker gets them"},
	{"review-agent", reviewSources, installed, func(l *layer) field { return &l.reviewAgent },
		"the `NAME` of a coding agent that reads the diff after the other checks, and can veto"},
	{"review-model", reviewSources, installed, func(l *layer) field { return &l.reviewModel },
		"with --review-agent, its `MODEL` (default: the agent's own choice)"},
	{"require-approval", reviewSources, 0, func(l *layer) field { return &l.requireApproval },
		"after the checks have passed, wait for a person's approval"},
	{"allow-change", reviewSources, additive, func(l *layer) field { return &l.allowChange },
		"the task is meant to change the tests or other check inputs that this `GLOB` matches; repeatable"},
	{"allow-empty", reviewSources, 0, func(l *layer) field { return &l.allowEmpty },
		"let a candidate that changes nothing succeed"},
	{"best-of", sourceRun | sourceFrontMatter, 0, func(l *layer) field { return &l.bestOf },
		"run `N` independent variants of the task, of which you pick one"},
	{"setup", reviewSources, installed | shellCommand, func(l *layer) field { return &l.setups },
		"a shell `COMMAND` that prepares each checkout, before the worker and before each check; repeatable"},
	{"sandbox", reviewSources, installed, func(l *layer) field { return &l.sandbox },
		"the sandbox's `LEVEL`: namespaces, landlock, or off for none (default: the strongest that the machine allows)"},
	{"network", reviewSources, installed, func(l *layer) field { return &l.network },
		"the sandbox's `NETWORK`: proxy, none for no outside host, or host for the machine's own (default \"proxy\")"},
	{"allow-host", reviewSources, installed | additive, func(l *layer) field { return &l.allowHosts },
		"allow only this outside `HOST[:PORT]`, and the agent's own; localhost:PORT forwards a local service; repeatable"},
	{"writable", reviewSources, installed | additive, func(l *layer) field { return &l.writable },
		"let the sandbox read and change your own file, directory or socket at `PATH`; repeatable"},
	{"hide", reviewSources, installed | additive, func(l *layer) field { return &l.hidden },
		"hide your file or directory at `PATH` from the sandbox; repeatable"},
	{"env", reviewSources, installed | additive, func(l *layer) field { return &l.env },
		"pass the secret-like environment variable with this `NAME` into the sandbox; repeatable"},
	{"workdir", policySources, installed, func(l *layer) field { return &l.workdir },
		"run the worker, --setup and --review in this `DIR` of the checkout (default: its top)"},
	{"deliver", policySources, 0, func(l *layer) field { return &l.deliver },
		"the `GOAL` for an accepted candidate: pr, merge, or manual to keep the attempt open for requests"},
	{"protect", policySources, additive, func(l *layer) field { return &l.protect },
		"refuse a candidate that changes what this `GLOB` matches; repeatable"},
	{"reset-protect", sourceRun | sourceFrontMatter, 0, func(l *layer) field { return &l.resetProtect },
		"do not keep the --protect of the assignment's latest task or attempt"},
	{"step", policySources, 0, func(l *layer) field { return &l.step },
		"the `STEP` to work on; attempts on overlapping steps cannot run at once (default \"" + string(protocol.DefaultStep) + "\")"},
	{"timeout", reviewSources, 0, func(l *layer) field { return &l.timeout },
		"stop an attempt that has run for this `DURATION`, such as 90s or 2h; 0 for no limit (default 6h)"},
	{"idle-timeout", reviewSources, 0, func(l *layer) field { return &l.idleTimeout },
		"stop a worker or a review that prints, submits and changes nothing for this `DURATION`"},
	{"question-timeout", policySources, 0, func(l *layer) field { return &l.questionTimeout },
		"stop a worker that has waited this `DURATION` for an answer, until you give one; 0 for no limit (default 5m)"},
	{"retries", policySources, 0, func(l *layer) field { return &l.retries },
		"after a failure, go on from its work up to `N` times"},
	{"after", sourceRun | sourceFrontMatter, additive, func(l *layer) field { return &l.after },
		"start from the work of the task with this `NAME` or id, once it has succeeded; repeatable"},
	{"priority", policySources, 0, func(l *layer) field { return &l.priority },
		"start before the queued tasks that have a lower `N` (default 0)"},
	{"notify", policySources, installed | shellCommand, func(l *layer) field { return &l.notify },
		"a shell `COMMAND` that gets a JSON event on standard input when the task ends or needs a person"},
	{"jobs", sourceRun | sourceRetry | sourceDefaults, 0, func(l *layer) field { return &l.jobs },
		"start a task only while fewer than `N` of yours are running (default with --detach: 2 in local mode)"},
	{"worker", sourceFrontMatter, installed, func(l *layer) field { return &l.worker }, ""},
}

// findOption returns the option with the given name, if from may set it.
func findOption(name string, from source) (option, bool) {
	index := slices.IndexFunc(options, func(o option) bool { return o.name == name && o.sources&from != 0 })
	if index < 0 {
		return option{}, false
	}
	return options[index], true
}

// listOptionNames returns the names of the options that from may set.
func listOptionNames(from source) (names []string) {
	for _, option := range options {
		if option.sources&from != 0 {
			names = append(names, option.name)
		}
	}
	return names
}

// newRefusal returns the error for a value that was given at from.
func newRefusal(from origin, format string, args ...any) error {
	return from.locateError(protocol.Invalid(format, args...).WithNext("see ace-assign run --help"))
}

// checkPolicy checks the merged options that say how to run a task.
func (l *layer) checkPolicy(isProtected bool) error {
	isBlank := func(review scalar[string]) bool {
		_, command := protocol.SplitCheckName(review.value)
		return config.IsBlankCommand(command)
	}
	_, checksErr := protocol.ParseChecks(l.reviews.listValues())
	switch hasSetup := len(l.listSetups()) > 0; {
	case isProtected && (len(l.worker.items)+len(l.reviews.items) > 0 || hasSetup || l.reviewAgent.isSet() || l.reviewModel.isSet()):
		return newRefusal(cmp.Or(l.worker.origin, l.reviews.origin, l.setups.origin, l.reviewAgent.origin, l.reviewModel.origin), "in protected mode the worker and the review are installed with ace-deploy, not given here")
	case isProtected && l.workdir.isSet():
		return newRefusal(l.workdir.origin, "--workdir is for local mode; in protected mode put a cd in the worker and the review that ace-deploy installs")
	case isProtected && l.notify.value != "":
		return newRefusal(l.notify.origin, "--notify is for local mode; in protected mode the command is installed with ace-deploy init --notify")
	case !isProtected && (len(l.worker.items) == 0) == (l.agent.value == ""):
		return newRefusal(cmp.Or(l.worker.origin, l.agent.origin), "name the worker after --, or else a coding agent with --agent")
	case slices.ContainsFunc(l.reviews.items, isBlank):
		return newRefusal(l.reviews.items[slices.IndexFunc(l.reviews.items, isBlank)].origin, "--review is empty or only a comment, and would approve anything")
	case checksErr != nil:
		return l.reviews.locateError(checksErr)
	case l.reviewModel.value != "" && l.reviewAgent.value == "":
		return newRefusal(l.reviewModel.origin, "--review-model needs --review-agent")
	case l.bestOf.isSet() && (l.bestOf.value < 1 || l.bestOf.value > protocol.MaxVariants):
		return newRefusal(l.bestOf.origin, "--best-of must be from 1 to %d, got %d", protocol.MaxVariants, l.bestOf.value)
	case l.retries.value < 0:
		return newRefusal(l.retries.origin, "--retries must not be negative, got %d", l.retries.value)
	case l.jobs.isSet() && (l.jobs.value < 1 || l.jobs.value > protocol.MaxJobs):
		return newRefusal(l.jobs.origin, "--jobs must be from 1 to %d, got %d", protocol.MaxJobs, l.jobs.value)
	case l.priority.value < -protocol.MaxPriority || l.priority.value > protocol.MaxPriority:
		return newRefusal(l.priority.origin, "--priority must be from %d to %d, got %d", -protocol.MaxPriority, protocol.MaxPriority, l.priority.value)
	case slices.Contains(l.after.listValues(), ""):
		return newRefusal(l.after.origin, "--after must name a task, got an empty value")
	}
	return cmp.Or(checkTimeout("timeout", l.timeout), checkTimeout("idle-timeout", l.idleTimeout), checkTimeout("question-timeout", l.questionTimeout),
		l.step.locateError(protocol.CheckID("step", l.step.getOr(string(protocol.DefaultStep)))), l.deliver.locateError(protocol.Goal(l.deliver.value).Validate()))
}

func checkTimeout(name string, timeout scalar[time.Duration]) error {
	if timeout.value < 0 {
		return newRefusal(timeout.origin, "--%s must not be negative, got %s", name, timeout.value)
	}
	return nil
}

// listSetups leaves out the empty values, which only replace those of a lower layer.
func (l *layer) listSetups() []string {
	return slices.DeleteFunc(l.setups.listValues(), func(setup string) bool { return setup == "" })
}

// listQueryArguments returns the arguments for the context compiler.
func (l *layer) listQueryArguments() (arguments []string) {
	for _, item := range l.items.items {
		arguments = append(arguments, "--item="+item.value)
	}
	for _, limit := range [][2]string{{"complete-below", l.completeBelow.value}, {"max-bytes", l.maxBytes.value}, {"max-read-targets", l.maxReadTargets.value}} {
		if limit[1] != "" {
			arguments = append(arguments, "--"+limit[0]+"="+limit[1])
		}
	}
	return arguments
}

// buildSpec returns the RunSpec for the values that need no look-up.
func (l *layer) buildSpec() (spec protocol.RunSpec) {
	spec.RunPolicy = protocol.RunPolicy{
		Step: protocol.Step(l.step.value), Goal: protocol.Goal(l.deliver.value), Retries: l.retries.value, Priority: l.priority.value, Jobs: l.jobs.value,
		Timeout: encodeTimeout(l.timeout), IdleTimeout: protocol.Duration(l.idleTimeout.value), QuestionTimeout: encodeTimeout(l.questionTimeout),
		AllowsEmpty: l.allowEmpty.value, RequiresApproval: l.requireApproval.value,
	}.WithDefaults()
	spec.LocalCommands = protocol.LocalCommands{
		Worker: l.worker.listValues(), Agent: l.agent.value, Model: l.model.value,
		Reviews: l.reviews.listValues(), Setups: l.listSetups(), Workdir: l.workdir.value, Notify: l.notify.value,
	}
	spec.Protect = l.protect.listValues()
	return spec
}

// encodeTimeout maps an explicit 0 to protocol.NoTimeout.
func encodeTimeout(timeout scalar[time.Duration]) protocol.Duration {
	if timeout.isSet() && timeout.value == 0 {
		return protocol.NoTimeout
	}
	return protocol.Duration(timeout.value)
}
