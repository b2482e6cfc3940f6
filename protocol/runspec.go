package protocol

import (
	"cmp"
	"encoding/base64"
	"errors"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The defaults and limits of a RunPolicy.
const (
	DefaultTimeout         = Duration(6 * time.Hour)
	DefaultQuestionTimeout = Duration(5 * time.Minute)
	MaxJobs                = 1000
	MaxPriority            = 1_000_000
)

// RunPolicy is the part of a RunSpec that the authority enforces. It has no free text, so records hold it.
type RunPolicy struct {
	// Base is the commit to start from. A task with dependencies starts from their merge with it.
	Base Commit `json:"base_head"`
	// Step defaults to DefaultStep.
	Step Step `json:"step,omitzero"`
	// Mapping selects a protected slot. Without it, any slot is used.
	Mapping string `json:"mapping_id,omitzero"`
	Goal    Goal   `json:"deliver,omitzero"`
	// Timeout bounds the total time for which an attempt's scopes run. Zero means DefaultTimeout, and NoTimeout no limit.
	Timeout Duration `json:"timeout,omitzero"`
	// IdleTimeout, unless zero, stops a scope that prints, submits and changes nothing for that long.
	IdleTimeout Duration `json:"idle_timeout,omitzero"`
	// QuestionTimeout is how long a worker may wait for an answer. Zero means DefaultQuestionTimeout, and NoTimeout no limit.
	QuestionTimeout Duration `json:"question_timeout,omitzero"`
	Retries         int      `json:"retries,omitzero"`
	// Priority orders queued tasks: the highest starts first.
	Priority int `json:"priority,omitzero"`
	// Jobs, unless zero, starts the task only while its submitter has fewer tasks running.
	Jobs int `json:"jobs,omitzero"`
	// IsForeground marks a task whose submitter follows it. A pause or a back-off does not hold it,
	// its failures start no back-off, and it does not count towards the Jobs of other tasks.
	IsForeground bool `json:"foreground,omitzero"`
	// AllowsEmpty lets a candidate with the base's tree succeed.
	AllowsEmpty bool `json:"allow_empty,omitzero"`
	// RequiresApproval adds a person's verdict after the checks.
	RequiresApproval bool `json:"require_approval,omitzero"`
	// Confinement is that of each of a local task's scopes.
	Confinement
}

// NoTimeout is the value of RunPolicy.Timeout or RunPolicy.QuestionTimeout that sets no limit.
const NoTimeout Duration = -1

// WithDefaults returns p with the default in place of each zero field that has one.
func (p RunPolicy) WithDefaults() RunPolicy {
	p.Step, p.Timeout, p.QuestionTimeout = cmp.Or(p.Step, DefaultStep), cmp.Or(p.Timeout, DefaultTimeout), cmp.Or(p.QuestionTimeout, DefaultQuestionTimeout)
	return p
}

// Validate checks every field.
func (p RunPolicy) Validate() error {
	switch {
	case p.Timeout < NoTimeout:
		return Invalid("timeout must not be negative, got %s", p.Timeout)
	case p.IdleTimeout < 0:
		return Invalid("idle-timeout must not be negative, got %s", p.IdleTimeout)
	case p.QuestionTimeout < NoTimeout:
		return Invalid("question-timeout must not be negative, got %s", p.QuestionTimeout)
	case p.Retries < 0:
		return Invalid("retries must not be negative, got %d", p.Retries)
	case p.Jobs < 0 || p.Jobs > MaxJobs:
		return Invalid("jobs must be at most %d and not negative, got %d", MaxJobs, p.Jobs)
	case p.Priority < -MaxPriority || p.Priority > MaxPriority:
		return Invalid("priority must be from %d to %d, got %d", -MaxPriority, MaxPriority, p.Priority)
	}
	return cmp.Or(p.Base.Check("base_head"), CheckID("step", cmp.Or(p.Step, DefaultStep)), CheckID("mapping_id", cmp.Or(p.Mapping, "any")), p.Goal.Validate(), p.Confinement.Validate())
}

// RunSpec says how to run a task. The authority stores it as a payload, which a runner reads.
type RunSpec struct {
	RunPolicy
	// LocalCommands must be zero in protected mode, where the commands are installed.
	LocalCommands `json:"local,omitzero"`
	// Protect has the globs of Terms.Protect.
	Protect []string `json:"protect,omitzero"`
	// AllowChange has globs, like those of Protect, for the check inputs that the task is meant to change.
	AllowChange []string `json:"allow_change,omitzero"`
	// ReviewFiles identifies the tar archive of the held-out files: one of Submission.Archives, or the one of the task that is retried.
	ReviewFiles Digest `json:"review_files_sha256,omitzero"`
	// ReviewArchive is that archive, for a client to send. It is no part of the stored RunSpec.
	ReviewArchive []byte `json:"-"`
	// Checkout is set in protected mode, where the runner cannot read the submitter's repository.
	Checkout CheckoutSettings `json:"checkout,omitzero"`
	// MergeTarget is the branch for GoalMerge, if no forge is configured.
	MergeTarget *MergeTarget `json:"merge_target,omitzero"`
	// Compilation is what the expansion of a compiled context needs, as package prepare encodes it.
	Compilation []byte `json:"compilation,omitzero"`
}

// LocalCommands are what a task runs in local mode.
type LocalCommands struct {
	// Worker is the worker's argv. Worker[0] is a name on PATH, an absolute path, or a path from Workdir in the checkout.
	Worker []string `json:"worker,omitzero"`
	// Program is set if Worker[0] is a file in Worktree that the base commit lacks. It pins the copy that runs instead.
	Program *FileRef `json:"program,omitzero"`
	// Agent and Model name the preset that gave Worker, and Host has the limits that were measured for it.
	Agent string       `json:"agent,omitzero"`
	Model string       `json:"model,omitzero"`
	Host  *Conformance `json:"host,omitzero"`
	// Reviews are the checks, as ParseChecks reads them. Without any, and without a ReviewAgent, a person gives the verdict.
	Reviews     []string     `json:"reviews,omitzero"`
	ReviewAgent *ReviewAgent `json:"review_agent,omitzero"`
	// Setups are shell commands that run first in each checkout.
	Setups []string `json:"setups,omitzero"`
	// Workdir is where those commands run, from the top of the checkout.
	Workdir string `json:"workdir,omitzero"`
	// Notify is a shell command that gets a TaskEvent on its standard input.
	Notify string `json:"notify,omitzero"`
	// Worktree is the top of the working tree from which checkouts get included files. If it is empty, or is no
	// longer a working tree of the authority's repository, the main working tree takes its place.
	Worktree string `json:"worktree,omitzero"`
	// HeldOutPaths has the directory that RunSpec.ReviewFiles came from, and the targets of its links. They are never
	// included in a checkout, and the sandbox hides them from the worker and the reviewing agent.
	HeldOutPaths []string `json:"held_out_paths,omitzero"`
	// Sandbox has the exceptions to the sandbox's defaults.
	Sandbox SandboxOptions `json:"sandbox,omitzero"`
}

// Validate checks s for an authority of the given mode.
func (s *RunSpec) Validate(mode Mode) error {
	commands := s.LocalCommands
	switch {
	case mode == Local && len(commands.Worker) == 0:
		return Invalid("the task has no worker").WithNext("name one after --, or a coding agent with --agent")
	case mode == Local && s.Mapping != "":
		return Invalid("mapping_id is for protected mode, got %.140q", s.Mapping)
	case mode == Protected && (len(commands.Worker)+len(commands.Reviews)+len(commands.Setups)+len(commands.HeldOutPaths) > 0 || commands.Program != nil || commands.Host != nil || commands.ReviewAgent != nil ||
		commands.Agent+commands.Model+commands.Workdir+commands.Notify+commands.Worktree != "" || !commands.Sandbox.IsZero() || s.Confinement != Confinement{}):
		return Invalid("in protected mode a task's commands are installed, not given").WithNext("have an administrator set them with ace-deploy init")
	}
	if commands.Host != nil {
		if err := MCP.Validate(commands.Host); err != nil {
			return err
		}
	}
	if agent := commands.ReviewAgent; agent != nil {
		if len(agent.Command) == 0 {
			return Invalid("review_agent has no command")
		}
		if err := agent.Host.Validate(); err != nil {
			return err
		}
	}
	_, err := ParseChecks(commands.Reviews)
	return cmp.Or(err, s.RunPolicy.Validate(), commands.Sandbox.Validate(), (&Terms{Protect: slices.Concat(s.Protect, s.AllowChange)}).Validate())
}

// HasChecks reports whether a local task has a review command or a reviewing agent.
func (c *LocalCommands) HasChecks() bool { return len(c.Reviews) > 0 || c.ReviewAgent != nil }

// rawString is the JSON form of a string that is not UTF-8, as a path or an argument may be.
type rawString struct {
	Base64 []byte `json:"base64"`
}

// RawStringOptions has JSON carry a string that is not UTF-8, such as a path, as {"base64": ...}.
var RawStringOptions = json.JoinOptions(
	json.WithMarshalers(json.MarshalToFunc(func(encoder *jsontext.Encoder, text string) error {
		if utf8.ValidString(text) {
			return errors.ErrUnsupported
		}
		return encoder.WriteValue(jsontext.Value(`{"base64":"` + base64.StdEncoding.EncodeToString([]byte(text)) + `"}`))
	})),
	json.WithUnmarshalers(json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, text *string) error {
		if decoder.PeekKind() != '{' {
			return errors.ErrUnsupported
		}
		var raw rawString
		err := json.UnmarshalDecode(decoder, &raw)
		*text = string(raw.Base64)
		return err
	})),
)

// EncodeDocument returns v as JSON, with RawStringOptions.
func EncodeDocument(v any) ([]byte, error) {
	return json.Marshal(v, json.Deterministic(true), RawStringOptions)
}

// DecodeDocument parses what EncodeDocument wrote, and refuses unknown keys. Its error names the document as what.
func DecodeDocument(what string, data []byte, v any) error {
	if err := json.Unmarshal(data, v, json.RejectUnknownMembers(true), RawStringOptions); err != nil {
		cause, next := ExplainJSONError(data, err)
		return Invalid("the %s is not valid: %s", what, cause).WithNext("%s", next)
	}
	return nil
}
