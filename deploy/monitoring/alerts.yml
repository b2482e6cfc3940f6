# Prometheus alert rules. They expect the scrape job to be called ace.
groups:
  - name: ace
    rules:
      - alert: AceDown
        expr: up{job="ace"} == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: The authority does not answer. Run ace-assign doctor.}
      - alert: AceJournalHalted
        expr: ace_journal_halted == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: The journal takes no writes. Run ace-assign authority status.}
      - alert: AcePolicyDrift
        expr: ace_policy_drift > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: A slot is not as it was installed. Run ace-assign doctor.}
      - alert: AceScopeNotEmpty
        expr: ace_attempt_quiet_seconds{waiting_for="close"} > 300
        labels: {severity: critical}
        annotations: {summary: A scope cannot be proved empty. The daemon's log names the process.}
      - alert: AceAttemptUncertain
        expr: ace_attempts{state="uncertain"} > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: An attempt is uncertain. Run ace-assign resume --dry-run.}
      - alert: AceEffectUnsettled
        expr: ace_unsettled_effects > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: An outside effect has no known outcome. Run ace-assign resume --dry-run.}
      - alert: AceDeliveryStalled
        expr: ace_delivery_stalls > 0
        labels: {severity: warning}
        annotations: {summary: A worker has stopped taking its pieces. Read ace-assign logs.}
      - alert: AceAttemptsFailing
        expr: >-
          increase(ace_attempts_ended_total{state="failed"}[1h]) >= 5
          unless ignoring (state) increase(ace_attempts_ended_total{state="succeeded"}[1h]) > 0
        labels: {severity: warning}
        annotations: {summary: Every attempt of the last hour has failed. Run ace-assign status.}
      - alert: AceAttemptStuck
        # The stages of the last line can wait for a person, or for a worker that has no timeout.
        expr: >-
          ace_attempt_stage_seconds{waiting_for=~"launch|close"} > 10 * 60
          or ace_attempt_stage_seconds{waiting_for=~"delivery|executor|settlement|finish"} > 3600
          or ace_attempt_stage_seconds > 24 * 3600
        labels: {severity: warning}
        annotations: {summary: An attempt has been in one stage too long. Run ace-assign status.}
      - alert: AceAttemptOverdue
        expr: ace_attempts_overdue > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: An attempt still runs after its deadline. Read the daemon's log.}
      - alert: AceNoRunner
        # In local mode the runner exists only while a task needs it.
        expr: >-
          ace_runners == 0
          and on (job, instance) (ace_build_info{mode="protected"} or ace_tasks_waiting{waiting_for="runner"} > 0)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No runner is connected, so no task starts. Run ace-assign doctor."}
      - alert: AceQueueDeep
        expr: ace_tasks{state="queued"} > 100
        for: 1h
        labels: {severity: warning}
        annotations: {summary: More than 100 tasks have been queued for an hour. Run ace-assign tasks.}
      - alert: AceTaskWaitLong
        # A repair needs an administrator. The other waits can last a night.
        expr: >-
          ace_task_wait_seconds{waiting_for=~"repair|runner"} > 30 * 60
          or ace_task_wait_seconds > 12 * 3600
        for: 5m
        labels: {severity: warning}
        annotations: {summary: A queued task has waited too long. ace-assign tasks says for what.}
      - alert: AceQueueBackingOff
        expr: ace_queue_backoff == 1
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "Workers keep failing at once, and the queue backs off. Read ace-assign logs."}
      - alert: AceDiskLow
        expr: ace_journal_free_bytes < 1024 * 1024 * 1024
        for: 5m
        labels: {severity: warning}
        annotations: {summary: The journal's disk has less than 1 GiB free.}
      - alert: AceSyncSlow
        expr: histogram_quantile(0.9, rate(ace_journal_sync_seconds_bucket[10m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: The journal's disk is slow to sync.}
      - alert: AcePublicationLate
        expr: ace_journal_publication_lag_seconds > 120
        labels: {severity: warning}
        annotations: {summary: Git does not see new records. Run ace-assign authority status.}
      - alert: AceMirrorLate
        expr: ace_journal_mirror_lag_seconds > 900
        labels: {severity: warning}
        annotations: {summary: The mirror is behind. Read the log of its service.}
