# For promtool test rules: each alert is quiet just before its cause has lasted long enough, and fires after.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="ace"}', values: 1x9 0x20}
    alert_rule_test:
      - {alertname: AceDown, eval_time: 13m}
      - alertname: AceDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, job: ace}
            exp_annotations: {summary: The authority does not answer. Run ace-assign doctor.}
  - interval: 1m
    input_series:
      - {series: 'ace_journal_halted', values: 0x9 1x20}
    alert_rule_test:
      - {alertname: AceJournalHalted, eval_time: 10m}
      - alertname: AceJournalHalted
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: The journal takes no writes. Run ace-assign authority status.}
  - interval: 1m
    input_series:
      - {series: 'ace_policy_drift', values: 0x9 2x20}
    alert_rule_test:
      - {alertname: AcePolicyDrift, eval_time: 11m}
      - alertname: AcePolicyDrift
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: A slot is not as it was installed. Run ace-assign doctor.}
  - interval: 1m
    input_series:
      - {series: 'ace_attempt_quiet_seconds{waiting_for="close"}', values: 0+60x20}
      - {series: 'ace_attempt_quiet_seconds{waiting_for="review"}', values: 9000x20}
    alert_rule_test:
      - {alertname: AceScopeNotEmpty, eval_time: 5m}
      - alertname: AceScopeNotEmpty
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, waiting_for: close}
            exp_annotations: {summary: A scope cannot be proved empty. The daemon's log names the process.}
  - interval: 1m
    input_series:
      - {series: 'ace_attempts{state="uncertain"}', values: 0x9 1x20}
      - {series: 'ace_attempts{state="running"}', values: 3x30}
    alert_rule_test:
      - {alertname: AceAttemptUncertain, eval_time: 14m}
      - alertname: AceAttemptUncertain
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, state: uncertain}
            exp_annotations: {summary: An attempt is uncertain. Run ace-assign resume --dry-run.}
  - interval: 1m
    input_series:
      - {series: 'ace_delivery_stalls', values: 0x9 1x20}
    alert_rule_test:
      - {alertname: AceDeliveryStalled, eval_time: 9m}
      - alertname: AceDeliveryStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A worker has stopped taking its pieces. Read ace-assign logs.}
  - interval: 1m
    input_series:
      - {series: 'ace_attempts_ended_total{state="failed"}', values: 0+1x120}
      - {series: 'ace_attempts_ended_total{state="succeeded"}', values: 0x9 1x110}
    alert_rule_test:
      - {alertname: AceAttemptsFailing, eval_time: 60m}
      - alertname: AceAttemptsFailing
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, state: failed}
            exp_annotations: {summary: Every attempt of the last hour has failed. Run ace-assign status.}
  - interval: 1m
    input_series:
      - {series: 'ace_journal_free_bytes', values: 2000000000x9 900000000x20}
    alert_rule_test:
      - {alertname: AceDiskLow, eval_time: 14m}
      - alertname: AceDiskLow
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The journal's disk has less than 1 GiB free.}
  - interval: 1m
    input_series:
      - {series: 'ace_journal_sync_seconds_bucket{le="0.1"}', values: 0+10x10 100x40}
      - {series: 'ace_journal_sync_seconds_bucket{le="2"}', values: 0+10x50}
      - {series: 'ace_journal_sync_seconds_bucket{le="+Inf"}', values: 0+10x50}
    alert_rule_test:
      - {alertname: AceSyncSlow, eval_time: 15m}
      - alertname: AceSyncSlow
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The journal's disk is slow to sync.}
  - interval: 1m
    input_series:
      - {series: 'ace_journal_publication_lag_seconds', values: 0+60x20}
    alert_rule_test:
      - {alertname: AcePublicationLate, eval_time: 2m}
      - alertname: AcePublicationLate
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Git does not see new records. Run ace-assign authority status.}
  - interval: 1m
    input_series:
      - {series: 'ace_journal_mirror_lag_seconds', values: 0+60x20}
    alert_rule_test:
      - {alertname: AceMirrorLate, eval_time: 15m}
      - alertname: AceMirrorLate
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The mirror is behind. Read the log of its service.}
  - interval: 1m
    input_series:
      - {series: 'ace_unsettled_effects', values: 0x9 1x20}
    alert_rule_test:
      - {alertname: AceEffectUnsettled, eval_time: 14m}
      - alertname: AceEffectUnsettled
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: An outside effect has no known outcome. Run ace-assign resume --dry-run.}
  - interval: 1m
    input_series:
      - {series: 'ace_attempt_stage_seconds{waiting_for="launch"}', values: 0+60x1450}
      - {series: 'ace_attempt_stage_seconds{waiting_for="delivery"}', values: 0+60x1450}
      - {series: 'ace_attempt_stage_seconds{waiting_for="worker"}', values: 0+60x1450}
    alert_rule_test:
      - {alertname: AceAttemptStuck, eval_time: 10m}
      - alertname: AceAttemptStuck
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, waiting_for: launch}
            exp_annotations: {summary: "An attempt has been in one stage too long. Run ace-assign status."}
      - alertname: AceAttemptStuck
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, waiting_for: launch}
            exp_annotations: {summary: "An attempt has been in one stage too long. Run ace-assign status."}
          - exp_labels: {severity: warning, waiting_for: delivery}
            exp_annotations: {summary: "An attempt has been in one stage too long. Run ace-assign status."}
      - alertname: AceAttemptStuck
        eval_time: 24h1m
        exp_alerts:
          - exp_labels: {severity: warning, waiting_for: launch}
            exp_annotations: {summary: "An attempt has been in one stage too long. Run ace-assign status."}
          - exp_labels: {severity: warning, waiting_for: delivery}
            exp_annotations: {summary: "An attempt has been in one stage too long. Run ace-assign status."}
          - exp_labels: {severity: warning, waiting_for: worker}
            exp_annotations: {summary: "An attempt has been in one stage too long. Run ace-assign status."}
  - interval: 1m
    input_series:
      - {series: 'ace_attempts_overdue', values: 0x9 1x20}
    alert_rule_test:
      - {alertname: AceAttemptOverdue, eval_time: 14m}
      - alertname: AceAttemptOverdue
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "An attempt still runs after its deadline. Read the daemon's log."}
  - interval: 1m
    input_series:
      - {series: 'ace_runners{instance="server"}', values: 1x9 0x20}
      - {series: 'ace_build_info{instance="server",mode="protected"}', values: 1x30}
      - {series: 'ace_runners{instance="laptop"}', values: 0x30}
      - {series: 'ace_build_info{instance="laptop",mode="local"}', values: 1x30}
      - {series: 'ace_tasks_waiting{instance="laptop",waiting_for="runner"}', values: 0x19 1x10}
    alert_rule_test:
      - {alertname: AceNoRunner, eval_time: 14m}
      - alertname: AceNoRunner
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, instance: server}
            exp_annotations: {summary: "No runner is connected, so no task starts. Run ace-assign doctor."}
      - alertname: AceNoRunner
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: critical, instance: server}
            exp_annotations: {summary: "No runner is connected, so no task starts. Run ace-assign doctor."}
          - exp_labels: {severity: critical, instance: laptop}
            exp_annotations: {summary: "No runner is connected, so no task starts. Run ace-assign doctor."}
  - interval: 1m
    input_series:
      - {series: 'ace_tasks{state="queued"}', values: 100x9 101x70}
      - {series: 'ace_tasks{state="needs_approval"}', values: 200x80}
    alert_rule_test:
      - {alertname: AceQueueDeep, eval_time: 69m}
      - alertname: AceQueueDeep
        eval_time: 71m
        exp_alerts:
          - exp_labels: {severity: warning, state: queued}
            exp_annotations: {summary: "More than 100 tasks have been queued for an hour. Run ace-assign tasks."}
  - interval: 1m
    input_series:
      - {series: 'ace_task_wait_seconds{waiting_for="repair"}', values: 0+60x730}
      - {series: 'ace_task_wait_seconds{waiting_for="slot"}', values: 0+60x730}
    alert_rule_test:
      - {alertname: AceTaskWaitLong, eval_time: 35m}
      - alertname: AceTaskWaitLong
        eval_time: 36m
        exp_alerts:
          - exp_labels: {severity: warning, waiting_for: repair}
            exp_annotations: {summary: "A queued task has waited too long. ace-assign tasks says for what."}
      - alertname: AceTaskWaitLong
        eval_time: 12h6m
        exp_alerts:
          - exp_labels: {severity: warning, waiting_for: repair}
            exp_annotations: {summary: "A queued task has waited too long. ace-assign tasks says for what."}
          - exp_labels: {severity: warning, waiting_for: slot}
            exp_annotations: {summary: "A queued task has waited too long. ace-assign tasks says for what."}
  - interval: 1m
    input_series:
      - {series: 'ace_queue_backoff', values: 0x29 1x70}
    alert_rule_test:
      - {alertname: AceQueueBackingOff, eval_time: 85m}
      - alertname: AceQueueBackingOff
        eval_time: 95m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Workers keep failing at once, and the queue backs off. Read ace-assign logs."}
