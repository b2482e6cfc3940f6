package protocol

import "time"

const (
	operators    = Launcher | Supervisor
	pieceReaders = Worker | ReviewingAgent
	// longWork is for operations that run git on a caller's history.
	longWork = 10 * time.Minute
	// consultation is for operations that wait for an executor to look at a forge.
	consultation = 3 * time.Minute
)

func one(name string, maxBytes int64) PartRule {
	return PartRule{Name: name, Min: 1, Max: 1, MaxBytes: maxBytes}
}

func upTo(count int, name string, maxBytes int64) PartRule {
	return PartRule{Name: name, Max: count, MaxBytes: maxBytes}
}

// The table of operations. Dispatch, the reference page and the authorization
// test all derive from it.
var (
	AuthorityStatus = define[Empty, AuthorityInfo](Spec{
		Name: "authority_status", Roles: Readers,
		Summary: "Describe the authority and its journal."})
	AuthorityStop = define[Empty, AuthorityInfo](Spec{
		Name: "authority_stop", Roles: Supervisor,
		Summary: "Shut the daemon down. Running workers keep running."})
	RebuildIndex = define[Empty, AuthorityInfo](Spec{
		Name: "rebuild_index", Roles: Supervisor,
		Summary: "Delete the index and shut down, so that the next daemon derives it again."})

	RegisterAssignment = define[AssignmentRef, Assignment](Spec{
		Name: "register_assignment", Roles: Launcher | Member, Guard: ByContent, Deadline: longWork,
		Upload:  []PartRule{one("definition", MaxDefinitionBytes), one("prepared bundle", MaxPreparedBundleBytes)},
		Summary: "Freeze a task and its context."})
	AssignmentStatus = define[AssignmentRef, Assignment](Spec{
		Name: "assignment_status", Roles: Readers,
		Summary: "Read an assignment's current definition and active attempts."})
	ImportBase = define[ImportBaseRequest, BaseState](Spec{
		Name: "import_base", Roles: Launcher | Member, Deadline: longWork,
		Upload:  []PartRule{upTo(1, "pack", MaxBasePackBytes)},
		Summary: "Bring a base commit into the authority's store."})
	SubmitTasks = define[Empty, Empty](Spec{
		Name: "submit_tasks", Roles: Launcher | Member, Guard: ByContent, Deadline: longWork,
		Upload:  []PartRule{one("submission", MaxSubmissionBytes), upTo(1, "environment", MaxEnvironmentBytes)},
		Summary: "Queue tasks, or queue an ended one again: all of them or none."})
	TaskStatus = define[TaskStatusRequest, Task](Spec{
		Name: "task_status", Roles: Readers,
		Summary: "Read a task, or wait for it to change."})
	TaskList = define[TaskListRequest, TaskPage](Spec{
		Name: "task_list", Roles: Readers,
		Summary: "List tasks, newest first."})
	TaskSpecFetch = define[TaskRef, Empty](Spec{
		Name: "task_spec_fetch", Roles: Readers,
		Summary: "Download a task's RunSpec."})
	ResolveName = define[ResolveRequest, Resolution](Spec{
		Name: "resolve_name", Roles: Readers,
		Summary: "Find the task and the attempt that a name, an id or a prefix of one stands for."})
	CancelTask = define[CancelTaskRequest, Empty](Spec{
		Name: "cancel_task", Roles: operators | Member, Guard: ByContent,
		Summary: "End a task and stop its attempt, or take it out of its merge queue."})
	QueueStatus = define[QueueRequest, Queue](Spec{
		Name: "queue_status", Roles: Readers,
		Summary: "Count the tasks that have not ended, or wait until none is running or about to."})
	PauseQueue = define[Empty, Empty](Spec{
		Name: "pause_queue", Roles: Supervisor, Guard: ByContent,
		Summary: "Start no more queued tasks."})
	ResumeQueue = define[Empty, Empty](Spec{
		Name: "resume_queue", Roles: Supervisor, Guard: ByContent,
		Summary: "End a pause or a back-off."})
	ProvideEnvironment = define[ProvideEnvironmentRequest, ProvidedEnvironment](Spec{
		Name: "provide_environment", Roles: Launcher,
		Upload:  []PartRule{one("environment", MaxEnvironmentBytes)},
		Summary: "In local mode, give an environment to tasks that have lost theirs."})
	ClaimActions = define[Empty, Empty](Spec{
		Name: "claim_actions", Roles: Launcher,
		Upload:  []PartRule{one("runner state", MaxEnvironmentBytes)},
		Summary: "As a runner, wait for actions and claim them."})
	ReportAction = define[ActionReport, Empty](Spec{
		Name: "report_action", Roles: Launcher, Guard: NeverReplayed,
		Upload:  []PartRule{upTo(1, "details", MaxNoteBytes)},
		Summary: "End a claim, with the error if its action failed."})

	RequestMerge = define[Empty, MergeQueueRef](Spec{
		Name: "request_merge", Roles: operators | Member, Guard: ByContent, Deadline: longWork,
		Upload:  []PartRule{one("request", MaxEnvironmentBytes), upTo(1, "environment", MaxEnvironmentBytes)},
		Summary: "Put accepted tasks into the merge queue of a branch: all of them or none."})
	MergeQueueStatus = define[MergeQueueRequest, MergeQueue](Spec{
		Name: "merge_queue_status", Roles: Readers,
		Summary: "Read a merge queue with the step that it needs, or wait for it to change."})
	BuildMergeBatch = define[BuildBatchRequest, Empty](Spec{
		Name: "build_merge_batch", Roles: Launcher | Member, Guard: NeverReplayed, Deadline: longWork,
		Summary: "Merge the next tasks of a queue onto the branch's head, and download the trees of the commits to make."})
	MergeBatchFetch = define[BatchRef, Empty](Spec{
		Name: "merge_batch_fetch", Roles: Launcher | Member, Deadline: longWork,
		Summary: "Download the objects of a batch that the branch lacks."})
	CommitMergeBatch = define[BatchRef, Empty](Spec{
		Name: "commit_merge_batch", Roles: Launcher | Member, Guard: ByContent, Deadline: longWork,
		Upload:  []PartRule{{Name: "commits", Min: 1, Max: MaxMergeBatch, MaxBytes: MaxMergeBatch * MaxMergeCommitBytes}},
		Summary: "Give a batch its commits, on the last of which the checks then run."})
	ReportMerge = define[MergeReport, Empty](Spec{
		Name: "report_merge", Roles: Launcher | Member, Guard: ByContent,
		Summary: "Say that the branch has a batch, or why it does not."})
	CandidatesFetch = define[CandidatesRequest, Empty](Spec{
		Name: "candidates_fetch", Roles: Readers, Deadline: longWork,
		Summary: "Download the accepted candidates of several tasks as one pack."})

	LaunchPreflight = define[PreflightRequest, Preflight](Spec{
		Name: "launch_preflight", Roles: Launcher,
		Summary: "Make a slot's launch checks, and change nothing."})
	ReserveAttempt = define[ReserveRequest, Reservation](Spec{
		Name: "reserve_attempt", Roles: Launcher, Guard: ByContent,
		Upload:  []PartRule{upTo(2, "terms and wrapper", MaxTermsBytes+MaxWrapperBytes)},
		Summary: "Create an attempt and start its worker scope, still empty."})
	ReportReadiness = define[Readiness, Empty](Spec{
		Name: "report_readiness", Roles: Resident,
		Summary: "Describe a slot from inside, before any worker code runs in it."})
	LocateScope = define[Empty, Location](Spec{
		Name: "locate_scope", Roles: Resident | Proxy, Deadline: 90 * time.Second,
		Summary: "Learn which attempt holds the caller's slot, once its host is bound."})
	ShareSecrets = define[Empty, Empty](Spec{
		Name: "share_secrets", Roles: Host, OnAttempt: true,
		Upload:  []PartRule{upTo(MaxSecrets, "secrets", MaxSecretBytes)},
		Summary: "Say what a scope's uploads must not contain. The reply is held, so that a new daemon is told at once."})
	ObserveExecutionScope = define[ScopeRef, ScopeObservation](Spec{
		Name: "observe_execution_scope", Roles: Readers, OnAttempt: true,
		Summary: "Read a scope's stage and its pinned processes."})
	CheckoutFetch = define[CheckoutRequest, Checkout](Spec{
		Name: "checkout_fetch", Roles: Readers | Reviewer | Host | Executor, OnAttempt: true, Deadline: longWork,
		Summary: "Fetch a candidate, or the commit that a host must check out."})
	TermsFetch = define[Empty, Empty](Spec{
		Name: "terms_fetch", Roles: Host, OnAttempt: true,
		Summary: "Download the attempt's terms, which have the checkout's ignore rules and tags."})
	RecordChild = define[RecordChildRequest, Empty](Spec{
		Name: "record_child", Roles: Launcher, Guard: ByGeneration, OnAttempt: true,
		Summary: "Pin the gate process that the host started."})
	BindChild = define[ScopeRef, Empty](Spec{
		Name: "bind_child", Roles: Launcher, Guard: ByGeneration, OnAttempt: true,
		Summary: "Make the attempt running, without permission to execute yet."})
	ReleaseChild = define[ScopeRef, Empty](Spec{
		Name: "release_child", Roles: Launcher, Guard: ByGeneration, OnAttempt: true,
		Summary: "Issue the gate's one permission."})
	AwaitRelease = define[Empty, Entry](Spec{
		Name: "await_release", Roles: Worker | ReviewCommand | ReviewingAgent, OnAttempt: true, Deadline: 90 * time.Second,
		Summary: "Wait at the gate for that permission."})

	DeliverPiece = define[DeliverRequest, Delivery](Spec{
		Name: "deliver_piece", Roles: pieceReaders, Guard: NeverReplayed, OnAttempt: true,
		Summary: "Send the first piece not yet acknowledged, with a new nonce."})
	AckPiece = define[AckRequest, Progress](Spec{
		Name: "ack_piece", Roles: pieceReaders, Guard: ByContent, OnAttempt: true,
		Summary: "Return a piece's nonce."})
	ReadPiece = define[ReadPieceRequest, ManifestPiece](Spec{
		Name: "read_piece", Roles: pieceReaders, OnAttempt: true,
		Summary: "Send an acknowledged piece again, with no nonce."})
	BeginWork = define[Empty, Progress](Spec{
		Name: "begin_work", Roles: pieceReaders, Guard: ByGeneration, OnAttempt: true,
		Summary: "Open the gate once every piece is acknowledged."})
	OpenContext = define[OpenContextRequest, Progress](Spec{
		Name: "open_context", Roles: pieceReaders, Guard: ByGeneration, OnAttempt: true,
		Summary: "Start a new context, which voids all acks. A model's host must be the registered one."})
	RequestExpansion = define[Empty, Empty](Spec{
		Name: "request_expansion", Roles: Worker, Guard: ByGeneration, OnAttempt: true,
		Upload:  []PartRule{one("request", MaxNoteBytes)},
		Summary: "Ask the launcher for the one expansion of a compiled context."})
	DeclineExpansion = define[Empty, Empty](Spec{
		Name: "decline_expansion", Roles: Launcher, Guard: ByGeneration, OnAttempt: true,
		Upload:  []PartRule{one("reason", MaxNoteBytes)},
		Summary: "Say why that request gets no pieces."})
	AppendPieces = define[AppendPiecesRequest, Progress](Spec{
		Name: "append_pieces", Roles: Launcher, Guard: ByGeneration, OnAttempt: true,
		Upload: []PartRule{one("manifest", MaxManifestBytes),
			upTo(MaxPiecesPerRevision, "pieces", MaxPiecesPerRevision*MaxPieceEnvelopeBytes)},
		Summary: "Add a manifest revision, which closes the gate until it is acknowledged."})

	SubmitCandidate = define[CandidateRequest, Candidate](Spec{
		Name: "submit_candidate", Roles: Worker, Guard: ByGeneration, OnAttempt: true, Deadline: longWork,
		Upload:  []PartRule{upTo(1, "candidate bundle", MaxCandidateBundleBytes)},
		Summary: "Submit a commit that descends from the base."})
	SubmitResult = define[ResultRequest, Result](Spec{
		Name: "submit_result", Roles: Worker, Guard: ByGeneration, OnAttempt: true,
		Upload:  []PartRule{one("receipt", MaxReceiptBytes), upTo(MaxArtifacts, "artifacts", MaxArtifactBytes)},
		Summary: "Submit the one result of the current candidate."})
	RecordNote = define[Empty, Empty](Spec{
		Name: "record_note", Roles: operators | Member | pieceReaders, Guard: ByGeneration, OnAttempt: true,
		Upload:  []PartRule{one("note", MaxNoteBytes)},
		Summary: "Add text to the attempt's timeline."})
	AppendOutput = define[AppendOutputRequest, Empty](Spec{
		Name: "append_output", Roles: Host, OnAttempt: true,
		Upload:  []PartRule{one("output", MaxOutputChunkBytes)},
		Summary: "Stream what the scope's processes print."})
	ReadOutput = define[ReadOutputRequest, Output](Spec{
		Name: "read_output", Roles: Readers, OnAttempt: true,
		Summary: "Follow that output."})
	ReportDenial = define[Empty, Empty](Spec{
		Name: "report_denial", Roles: Proxy | Host, Guard: ByContent, OnAttempt: true,
		Upload:  []PartRule{one("denial", MaxDenialBytes)},
		Summary: "Record a destination that the scope was not allowed to reach."})
	ReportConnection = define[Empty, Empty](Spec{
		Name: "report_connection", Roles: Host, Guard: ByContent, OnAttempt: true,
		Upload:  []PartRule{one("destination", MaxDenialBytes)},
		Summary: "Record a destination that the scope has reached through its proxy."})
	ReportOutsideChanges = define[Empty, Empty](Spec{
		Name: "report_outside_changes", Roles: Host, Guard: ByContent, OnAttempt: true,
		Upload:  []PartRule{one("changes", MaxOutsideChangesBytes)},
		Summary: "Record what an ended worker tried to change outside its checkout."})
	ReportSetupFailure = define[Exit, Empty](Spec{
		Name: "report_setup_failure", Roles: Worker | ReviewCommand, Guard: ByContent, OnAttempt: true,
		Summary: "Say that the checkout could not be set up, which seals the scope."})
	ReportExit = define[Exit, Leftovers](Spec{
		Name: "report_exit", Roles: Host, Guard: ByContent, OnAttempt: true,
		Summary: "Report how the scope's first process ended."})
	SaveSnapshot = define[SnapshotRequest, Empty](Spec{
		Name: "save_snapshot", Roles: Host, Guard: ByContent, OnAttempt: true, Deadline: longWork,
		Upload:  []PartRule{one("bundle", MaxCandidateBundleBytes)},
		Summary: "Keep the work that an ended worker did not submit."})
	CloseExecutionScope = define[ScopeRef, Empty](Spec{
		Name: "close_execution_scope", Roles: operators, Guard: ByGeneration, OnAttempt: true, Urgent: true,
		Summary: "Seal a scope; the authority then stops it and proves it empty."})

	AssignReview = define[AssignReviewRequest, Review](Spec{
		Name: "assign_review", Roles: operators, Guard: ByGeneration, OnAttempt: true,
		Summary: "Bind a reviewer's process to the current candidate and revoke the last one."})
	OpenReviewScope = define[OpenReviewScopeRequest, ScopeRef](Spec{
		Name: "open_review_scope", Roles: Launcher, Guard: ByGeneration, OnAttempt: true,
		Upload:  []PartRule{upTo(1, "wrapper", MaxWrapperBytes)},
		Summary: "Start a scope for the review's command."})
	OpenCheckScope = define[OpenCheckScopeRequest, ScopeRef](Spec{
		Name: "open_check_scope", Roles: Launcher, Guard: ByContent, OnAttempt: true, Deadline: longWork,
		Upload:  []PartRule{upTo(1, "wrapper", MaxWrapperBytes)},
		Summary: "Start the next check of a task's candidate. The authority derives the verdict from the checks."})
	CheckFilesFetch = define[CheckFilesRequest, Empty](Spec{
		Name: "check_files_fetch", Roles: Host, OnAttempt: true, Deadline: longWork,
		Summary: "Download the pieces or the held-out files for a check's checkout, as a tar archive."})
	SubmitFindings = define[FindingsRequest, Empty](Spec{
		Name: "submit_findings", Roles: ReviewingAgent, Guard: ByContent, OnAttempt: true,
		Upload:  []PartRule{one("findings", MaxNoteBytes)},
		Summary: "Give a reviewing agent's one verdict, once it has acknowledged its pieces."})
	CheckReportFetch = define[Empty, Empty](Spec{
		Name: "check_report_fetch", Roles: Readers, OnAttempt: true,
		Summary: "Download the checks of the current candidate, with their commands, runs and trees."})
	PickAttempt = define[PickRequest, Review](Spec{
		Name: "pick_attempt", Roles: Supervisor | Member | Approver, Guard: ByContent, OnAttempt: true,
		Summary: "Accept a variant whose checks have passed, and cancel the others."})
	DecideReview = define[DecideReviewRequest, Review](Spec{
		Name: "decide_review", Roles: Approver, Guard: ByContent, OnAttempt: true,
		Upload:  []PartRule{upTo(1, "note", MaxNoteBytes)},
		Summary: "Give a person's verdict on a candidate that has no checks, or whose checks leave it to a person."})
	RecordReview = define[RecordReviewRequest, Review](Spec{
		Name: "record_review", Roles: Reviewer, Guard: ByGeneration, OnAttempt: true,
		Upload:  []PartRule{upTo(1, "note", MaxNoteBytes)},
		Summary: "Record the verdict."})

	RequestService = define[ServiceRequest, Service](Spec{
		Name: "request_service", Roles: operators | Worker, Guard: ByGeneration, OnAttempt: true, Deadline: consultation,
		Upload:  []PartRule{one("input", MaxServiceInputBytes)},
		Summary: "Accept a request for an outside effect together with its executor's claim, and dispatch it once."})
	CompleteService = define[ServiceRef, Service](Spec{
		Name: "complete_service", Roles: Executor, Guard: ByContent, OnAttempt: true, AfterEnd: true,
		Upload:  []PartRule{one("receipt", MaxFrameBytes/2), one("log", MaxServiceLogBytes)},
		Summary: "Import the outcome of a dispatch, or of an inspection that did not show the effect to be absent."})
	SettleService = define[SettleRequest, Service](Spec{
		Name: "settle_service", Roles: operators | Worker, Guard: NeverReplayed, OnAttempt: true, Deadline: consultation,
		Summary: "Have an executor inspect the target of a failed or uncertain request of the assignment."})
	ClaimServiceSettlement = define[ServiceRef, Challenge](Spec{
		Name: "claim_service_settlement", Roles: Executor, Guard: ByContent, OnAttempt: true, AfterEnd: true,
		Summary: "Get a fresh challenge for the request's latest outcome."})
	CompleteNoEffect = define[ServiceRef, Service](Spec{
		Name: "complete_no_effect", Roles: Executor, Guard: ByContent, OnAttempt: true, AfterEnd: true,
		Upload:  []PartRule{one("receipt", MaxFrameBytes/2), one("inspection", MaxServiceLogBytes)},
		Summary: "Answer that challenge with an inspection that found no effect."})
	ServiceStatus = define[ServiceStatusRequest, ServiceReport](Spec{
		Name: "service_status", Roles: Readers | Worker | Executor, OnAttempt: true,
		Summary: "Read a request of the assignment, or wait for its executor."})
	ServiceList = define[PageRequest, ServicePage](Spec{
		Name: "service_list", Roles: Readers | Worker, OnAttempt: true,
		Summary: "List the requests of all the assignment's attempts, oldest first."})
	QueryForge = define[ForgeQuery, Empty](Spec{
		Name: "query_forge", Roles: operators | Worker, OnAttempt: true, Deadline: consultation,
		Summary: "Read the assignment's pull request from its forge."})
	ImportForgeBase = define[ImportBaseRequest, BaseState](Spec{
		Name: "import_forge_base", Roles: Executor, OnAttempt: true, Deadline: longWork,
		Upload:  []PartRule{one("pack", MaxBasePackBytes)},
		Summary: "Bring a commit of the forge's base branch into the authority's store."})
	BindInbox = define[InboxBinding, Empty](Spec{
		Name: "bind_inbox", Roles: Worker, Guard: ByGeneration, OnAttempt: true,
		Upload:  []PartRule{upTo(1, "question", MaxInboxTextBytes)},
		Summary: "Tie an inbox event, such as a question, to the attempt."})
	AnswerInbox = define[InboxRef, Empty](Spec{
		Name: "answer_inbox", Roles: Supervisor | Member, Guard: ByContent, OnAttempt: true, AfterEnd: true,
		Upload:  []PartRule{one("answer", MaxInboxTextBytes)},
		Summary: "Give such an event its one answer."})

	TerminateAttempt = define[TerminateRequest, Empty](Spec{
		Name: "terminate_attempt", Roles: operators | Member, Guard: ByGeneration, OnAttempt: true, Urgent: true,
		Summary: "Seal every scope and rule out success."})
	FinishAttempt = define[FinishRequest, Outcome](Spec{
		Name: "finish_attempt", Roles: operators | Member | Approver, Guard: ByGeneration, OnAttempt: true,
		Summary: "Derive the terminal state from the record."})

	StartAttempt = define[StartRequest, Reservation](Spec{
		Name: "start_attempt", Roles: Launcher, Guard: ByContent, Deadline: longWork,
		Summary: "In local mode, create an attempt with no scope, or name the same one again."})
	FinishUnscoped = define[Empty, Outcome](Spec{
		Name: "finish_unscoped", Roles: operators, Guard: ByGeneration, OnAttempt: true, AfterEnd: true, Deadline: longWork,
		Upload:  []PartRule{one("receipt", MaxReceiptBytes), upTo(MaxArtifacts, "artifacts", MaxArtifactBytes)},
		Summary: "End such an attempt with its receipt."})
	ObserveAttempt = define[Empty, Recovery](Spec{
		Name: "observe_attempt", Roles: Readers, OnAttempt: true,
		Summary: "Say what an attempt needs after a crash."})
	ReconcileAttempt = define[ReconcileRequest, Observation](Spec{
		Name: "reconcile_attempt", Roles: operators, Guard: ByGeneration, OnAttempt: true, AfterEnd: true,
		Summary: "Journal that finding, and act on it without starting anything."})
	RedactEvidence = define[RedactRequest, Redaction](Spec{
		Name: "redact_evidence", Roles: Supervisor, Guard: ByContent, OnAttempt: true, AfterEnd: true, Deadline: longWork,
		Upload:  []PartRule{one("reason", MaxNoteBytes)},
		Summary: "Journal a tombstone, and erase payloads and commits of an ended attempt."})
	RedactTask = define[RedactTaskRequest, Redaction](Spec{
		Name: "redact_task", Roles: Supervisor, Guard: ByContent, Deadline: longWork,
		Upload:  []PartRule{one("reason", MaxNoteBytes)},
		Summary: "Journal a tombstone, and erase pieces or the options of an ended task."})

	AttemptStatus = define[StatusRequest, Status](Spec{
		Name: "attempt_status", Roles: Readers | pieceReaders | Reviewer, OnAttempt: true,
		Summary: "Read an attempt, or wait for it to change."})
	AttemptList = define[ListRequest, AttemptPage](Spec{
		Name: "attempt_list", Roles: Supervisor | Observer,
		Summary: "List attempts, newest first."})
	AttemptTimeline = define[PageRequest, TimelinePage](Spec{
		Name: "attempt_timeline", Roles: Readers, OnAttempt: true,
		Summary: "List an attempt's mutations, newest first."})
	JournalEvents = define[EventsRequest, TimelinePage](Spec{
		Name: "journal_events", Roles: Supervisor | Observer,
		Summary: "List all mutations after a sequence number, oldest first, or wait for the next."})
	EvidenceList = define[PageRequest, EvidencePage](Spec{
		Name: "evidence_list", Roles: Readers | Worker | Reviewer, OnAttempt: true,
		Summary: "List the evidence that the caller may read."})
	PieceFetch = define[PieceRequest, ManifestPiece](Spec{
		Name: "piece_fetch", Roles: Supervisor | Observer,
		Summary: "Download the text of a task, or any other piece."})
	EvidenceFetch = define[EvidenceKey, Evidence](Spec{
		Name: "evidence_fetch", Roles: Readers | Worker | Reviewer, OnAttempt: true,
		Summary: "Download one item of evidence."})
)
