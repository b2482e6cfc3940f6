package runspec

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/internal/input"
	"github.com/ace-authority/ace/client/internal/memo"
	"github.com/ace-authority/ace/client/internal/repopath"
	"github.com/ace-authority/ace/client/prepare"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

// defaultLocalJobs is the value of --jobs for detached tasks in local mode. In protected mode the slots are the limit.
const defaultLocalJobs = 2

// Resolver resolves one command line against the repository that holds the current directory. It reads each base,
// tree and agent once, however many tasks use it. The zero value is for local mode. It is not safe for concurrent use.
type Resolver struct {
	// Installation is set in protected mode. Its slots, if they were read, give the limits of the installed agent.
	Installation *config.Installation
	// OnProgress, if set, receives each warning and note for the user, once.
	OnProgress func(line string)

	location     *repopath.Location
	isReported   map[string]bool
	commits      memo.Map[string, protocol.Commit]
	defaults     memo.Map[protocol.Commit, layer]
	trees        memo.Map[protocol.Commit, repopath.Tree]
	protectGlobs memo.Map[protectKey, []string]
	agents       memo.Map[agentChoice, resolvedAgent]
	deliveries   memo.Map[string, *protocol.DeliveryParameters]
	archives     memo.Map[string, reviewArchive]
	probes       memo.Map[protocol.Isolation, error]
	storedTops   memo.Map[string, string]
	mergeTargets memo.Map[string, *protocol.MergeTarget]
}

// Task is one resolved task.
type Task struct {
	// Spec is complete, except for what package submission adds: Program, Checkout, Compilation and Mapping.
	// Spec.Worker[0] is still a name on PATH, an absolute path, or a path from the current directory.
	Spec protocol.RunSpec
	// Input says what to prepare. It is nil for a task that has no task file.
	Input *prepare.Input
	// Assignment is empty unless an option names one.
	Assignment protocol.AssignmentID
	// After has the names of the tasks that must succeed first.
	After []string
	// VariantCount is the value of --best-of, or 0.
	VariantCount int
	// IsProtectReset is set if the task does not keep the --protect of its assignment.
	IsProtectReset bool
	// IsBaseHead is set if the base was not chosen, so that the user may expect the working tree's changes in it.
	IsBaseHead bool

	workerOrigin origin
}

// LocateWorkerError prefixes the message of err, which may be nil, with the line of front matter that names the worker, if any.
func (t *Task) LocateWorkerError(err error) error { return t.workerOrigin.locateError(err) }

// ResolveRun returns the tasks of a run command, in order.
func (r *Resolver) ResolveRun(ctx context.Context, flags *Flags) (tasks []Task, err error) {
	if err := flags.CheckRunUsage(); err != nil {
		return nil, newRefusal(origin{}, "%v", err)
	}
	commandLine, names := flags.getLayer(), flags.TaskFiles
	if len(names) > 0 && flags.IsDetached {
		if names, err = r.expandTaskDirectories(names); err != nil {
			return nil, err
		}
	}
	if len(names) > 1 && (!flags.IsDetached || commandLine.assignment.value != "") {
		return nil, protocol.Invalid("there are %d tasks, and each is an assignment of its own", len(names)).WithNext("queue them with --detach, and without --assignment")
	}
	files, err := r.readTaskFiles(ctx, names)
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		files = []taskFile{{}}
	}
	for _, file := range files {
		task, err := r.resolveTask(ctx, file, commandLine, flags.IsDetached)
		if err != nil {
			// An error that the command line causes shows at the first task, and is not about it.
			if len(tasks) > 0 || len(file.options.listSetOptions()) > 0 {
				r.reportRefusedTask(file.name, len(files))
			}
			return nil, err
		}
		tasks = append(tasks, task)
	}
	return tasks, nil
}

// resolveTask resolves one task of a run command. file is zero if the command has no --task.
func (r *Resolver) resolveTask(ctx context.Context, file taskFile, commandLine layer, isDetached bool) (task Task, err error) {
	if err := checkSandboxConflict(&file.options, &commandLine); err != nil {
		return task, err
	}
	merged := file.options.mergeOver(commandLine)
	base, defaults, err := r.resolveBase(ctx, &merged)
	if err != nil {
		return task, err
	}
	if r.isProtected() {
		if ignored := defaults.describeInstalled(); len(ignored) > 0 {
			r.report("warning: protected mode runs only what ace-deploy installed, and ignores these in %s: %s", defaultsFile, strings.Join(ignored, ", "))
		}
	} else {
		r.reportReplacedReview(file.options.reviews, commandLine.reviews, defaults.reviews)
	}
	merged = merged.mergeOver(defaults.without(func(o option) bool {
		// The project's --jobs is for its queue, and does not make a foreground run wait.
		return r.isProtected() && o.traits&installed != 0 || !isDetached && o.name == "jobs"
	}))
	task = Task{
		Assignment: protocol.AssignmentID(merged.assignment.value), After: merged.after.listValues(), VariantCount: merged.bestOf.value,
		IsProtectReset: merged.resetProtect.value, IsBaseHead: merged.base.getOr("HEAD") == "HEAD", workerOrigin: merged.worker.origin,
	}
	if task.Spec, err = r.resolveSpec(ctx, &merged, base, isDetached); err != nil || file.name == "" {
		return task, err
	}
	task.Input, err = r.buildInput(ctx, &merged, file, base)
	return task, err
}

func (r *Resolver) reportReplacedReview(frontMatter, commandLine, defaults list) {
	if commandLine.isSet() && defaults.isSet() {
		r.report("--review on the command line replaces %q of %s", defaults.listValues(), defaultsFile)
	}
	replaced, replacedSource := defaults, defaultsFile
	if commandLine.isSet() {
		replaced, replacedSource = commandLine, "the command line"
	}
	if frontMatter.isSet() && replaced.isSet() && !slices.Equal(frontMatter.listValues(), replaced.listValues()) {
		r.report("%s: the front matter's review %q replaces %q of %s", frontMatter.origin, frontMatter.listValues(), replaced.listValues(), replacedSource)
	}
}

// resolveBase returns the commit that merged starts from, and the defaults in it.
func (r *Resolver) resolveBase(ctx context.Context, merged *layer) (base protocol.Commit, defaults layer, err error) {
	revision := merged.base.getOr("HEAD")
	if base, err = r.commits.Get(revision, func() (protocol.Commit, error) { return git.Git{}.Commit(ctx, revision) }); err != nil {
		return "", defaults, merged.base.locateError(err)
	}
	defaults, err = r.defaults.Get(base, func() (layer, error) { return r.readDefaults(ctx, base) })
	return base, defaults, err
}

// resolveSpec checks the options once all layers are merged, and looks up the agent and the paths that they name.
func (r *Resolver) resolveSpec(ctx context.Context, merged *layer, base protocol.Commit, isDetached bool) (spec protocol.RunSpec, err error) {
	if err := merged.checkPolicy(r.isProtected()); err != nil {
		return spec, err
	}
	selected, err := r.selectAgent(ctx, merged)
	if err != nil {
		return spec, err
	}
	spec = merged.buildSpec()
	spec.Base, spec.IsForeground = base, !isDetached
	if spec.Agent != "" {
		r.report("%s", selected.permissions)
		spec.Worker, spec.Host = selected.worker, selected.host
	}
	if !r.isProtected() {
		spec.Worktree = r.getLocation(ctx).Top
		if isDetached {
			spec.Jobs = cmp.Or(spec.Jobs, defaultLocalJobs)
		}
	}
	if spec.Goal == protocol.GoalMerge {
		spec.MergeTarget = r.findMergeTarget(ctx, merged.base.value)
	}
	if err := r.resolvePaths(ctx, merged, &spec); err != nil {
		return spec, err
	}
	r.reportWorkdir(ctx, spec.Workdir)
	if err := r.resolveReview(ctx, merged, &spec); err != nil {
		return spec, err
	}
	err = r.resolveSandbox(ctx, merged, &spec)
	return spec, err
}

// ResolvePrepare returns the input of a prepare command. Of .ace-run, only the flags that select files apply.
func (r *Resolver) ResolvePrepare(ctx context.Context, flags *Flags) (*prepare.Input, error) {
	if len(flags.TaskFiles) != 1 {
		return nil, protocol.Invalid("prepare takes one task, not %d", len(flags.TaskFiles)).WithNext("prepare each by itself")
	}
	if _, err := (git.Git{}).CommonDir(ctx); err != nil {
		return nil, err
	}
	files, err := r.readTaskFiles(ctx, flags.TaskFiles)
	if err != nil {
		return nil, err
	}
	runOptions := files[0].options.without(func(o option) bool { return o.sources&sourcePrepare != 0 && o.traits&installed == 0 })
	if names := runOptions.listSetOptions(); len(names) > 0 {
		r.report("note: run --task applies these keys of the front matter, but run --prepared needs them as flags: %s", strings.Join(names, ", "))
	}
	merged := files[0].options.mergeOver(flags.getLayer())
	base, defaults, err := r.resolveBase(ctx, &merged)
	if err != nil {
		return nil, err
	}
	merged = merged.mergeOver(defaults.without(func(o option) bool { return o.traits&selectsContext == 0 }))
	return r.buildInput(ctx, &merged, files[0], base)
}

// buildInput returns the input of package prepare, less its CheckSecret.
func (r *Resolver) buildInput(ctx context.Context, merged *layer, file taskFile, base protocol.Commit) (*prepare.Input, error) {
	selected, err := r.selectAgent(ctx, merged)
	if err != nil {
		return nil, err
	}
	// Package prepare refuses such a path too, but does not have its line.
	for _, item := range file.options.context.items {
		if _, err := os.Stat(item.value); err != nil {
			return nil, item.locateError(input.Unreadable("context", item.value, err))
		}
	}
	in := &prepare.Input{
		Assignment: cmp.Or(protocol.AssignmentID(merged.assignment.value), protocol.NewID[protocol.AssignmentID]("asg")), Project: config.LocalProject,
		Task: file.name, TaskContent: file.content, Location: new(r.getLocation(ctx)),
		Context: merged.context.listValues(), Exclude: merged.exclude.listValues(), AllowSecret: merged.allowSecret.listValues(),
		Split: merged.split.value, Host: selected.host, Paths: merged.paths.listValues(), Base: base, TruthReview: merged.truthReview.value, Query: merged.listQueryArguments(),
	}
	if r.isProtected() {
		in.Project = protocol.ProjectID(r.Installation.ProjectID)
	}
	if err := protocol.CheckID("assignment", in.Assignment); err != nil {
		return nil, merged.assignment.locateError(err)
	}
	if (in.TruthReview != "" || len(in.Query) > 0) && len(in.Paths) == 0 {
		from := cmp.Or(merged.truthReview.origin, merged.items.origin, merged.completeBelow.origin, merged.maxBytes.origin, merged.maxReadTargets.origin)
		return nil, from.locateError(protocol.Invalid("a flag for the context compiler was given, but nothing is to be compiled").WithNext("add --path"))
	}
	if name := merged.deliveryParameters.value; name != "" {
		in.Delivery, err = r.deliveries.Get(name, func() (*protocol.DeliveryParameters, error) { return readDeliveryParameters(name) })
	}
	return in, merged.deliveryParameters.locateError(err)
}

func readDeliveryParameters(name string) (*protocol.DeliveryParameters, error) {
	const description = "file of delivery parameters"
	data, err := input.Read(description, name, protocol.MaxFrameBytes)
	if err != nil {
		return nil, err
	}
	parameters := new(protocol.DeliveryParameters)
	if err = protocol.DecodeJSON(description, data, parameters); err == nil {
		err = parameters.Validate()
	}
	return parameters, input.NameFile(name, err)
}

func (r *Resolver) isProtected() bool { return r.Installation != nil }

func (r *Resolver) getLocation(ctx context.Context) repopath.Location {
	if r.location == nil {
		r.location = new(repopath.GetLocation(ctx))
	}
	return *r.location
}

// report passes a line to OnProgress, unless an earlier task has given the same one.
func (r *Resolver) report(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	if r.OnProgress == nil || r.isReported[line] {
		return
	}
	if r.isReported == nil {
		r.isReported = map[string]bool{}
	}
	r.isReported[line] = true
	r.OnProgress(line)
}
