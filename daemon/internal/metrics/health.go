package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ace-authority/ace/protocol"
)

// Health is a snapshot of an authority's state.
type Health struct {
	Attempts []Attempt
	Queue    Queue
	Slots    []protocol.Slot
	// DriftedCellCount is the number of cells that fail the check before a launch.
	DriftedCellCount int
	Halted, Draining bool
	FreeBytes        int64
	// PublicationLag and MirrorLag are the ages of the oldest record that git, and the mirror, lack.
	PublicationLag, MirrorLag time.Duration
}

// Attempt is the state of an active attempt.
type Attempt struct {
	State      protocol.State
	WaitingFor protocol.Wait
	// MutationAge is the time since its last mutation.
	MutationAge time.Duration
	// Unsettled is set if it has a failed or uncertain request that no executor is inspecting.
	Unsettled bool
	// StageAge is the time for which it has had its WaitingFor.
	StageAge  time.Duration
	IsOverdue bool
}

// Queue has the tasks that have not ended.
type Queue struct {
	Tasks                  []Task
	RunnerCount            int
	IsPaused, IsBackingOff bool
}

// Task is the state of a task that has not ended. WaitingFor and QueuedFor apply only if it is queued.
type Task struct {
	State      protocol.TaskState
	WaitingFor protocol.Wait
	QueuedFor  time.Duration
}

// countTasks returns the tasks by state, and the number and the longest wait of the queued ones by what they wait for.
func (q Queue) countTasks() (states, waiting, longestWait map[string]float64) {
	states, waiting, longestWait = map[string]float64{}, map[string]float64{}, map[string]float64{}
	for _, state := range protocol.TaskStates {
		if !state.IsEnded() {
			states[string(state)] = 0
		}
	}
	for _, wait := range protocol.TaskWaits {
		waiting[string(wait)], longestWait[string(wait)] = 0, 0
	}
	for _, task := range q.Tasks {
		states[string(task.State)]++
		if wait := string(task.WaitingFor); task.State == protocol.TaskQueued {
			waiting[wait], longestWait[wait] = waiting[wait]+1, max(longestWait[wait], task.QueuedFor.Seconds())
		}
	}
	return states, waiting, longestWait
}

// stallThreshold is far longer than a model takes to acknowledge a piece.
const stallThreshold = 10 * time.Minute

// gauges reads the health once for each scrape.
type gauges func() Health

func (g gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	h := g()
	emitGauge := func(name, help string, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, value)
	}
	emitGaugeVector := func(name, help, label string, values map[string]float64) {
		for key, value := range values {
			out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, []string{label}, nil), prometheus.GaugeValue, value, key)
		}
	}
	states := map[string]float64{string(protocol.Reserved): 0, string(protocol.Running): 0, string(protocol.Uncertain): 0}
	waiting, mutationAge, stalls, unsettled := map[string]float64{}, map[string]float64{}, 0.0, 0.0
	stageAge, overdue := map[string]float64{}, 0.0
	for _, wait := range protocol.Waits {
		waiting[string(wait)], mutationAge[string(wait)], stageAge[string(wait)] = 0, 0, 0
	}
	for _, attempt := range h.Attempts {
		states[string(attempt.State)]++
		if wait := string(attempt.WaitingFor); wait != "" {
			waiting[wait], mutationAge[wait] = waiting[wait]+1, max(mutationAge[wait], attempt.MutationAge.Seconds())
			stageAge[wait] = max(stageAge[wait], attempt.StageAge.Seconds())
		}
		stalls += boolToFloat(attempt.WaitingFor == protocol.WaitDelivery && attempt.MutationAge > stallThreshold)
		unsettled += boolToFloat(attempt.Unsettled)
		overdue += boolToFloat(attempt.IsOverdue)
	}
	held := 0.0
	for _, slot := range h.Slots {
		held += boolToFloat(slot.Worker != "")
	}
	emitGaugeVector("ace_attempts", "Attempts that hold a step.", "state", states)
	emitGaugeVector("ace_attempts_waiting", "Attempts, by what they need next.", "waiting_for", waiting)
	emitGaugeVector("ace_attempt_quiet_seconds", "The longest time since a mutation, among those attempts.", "waiting_for", mutationAge)
	emitGaugeVector("ace_attempt_stage_seconds", "The longest time that one of those attempts has been waiting for it.", "waiting_for", stageAge)
	emitGauge("ace_attempts_overdue", "Attempts with a scope that still runs after its deadline.", overdue)
	taskStates, waitingTasks, longestWait := h.Queue.countTasks()
	emitGaugeVector("ace_tasks", "Tasks that have not ended.", "state", taskStates)
	emitGaugeVector("ace_tasks_waiting", "Queued tasks, by what they wait for.", "waiting_for", waitingTasks)
	emitGaugeVector("ace_task_wait_seconds", "The longest time that one of those tasks has been queued.", "waiting_for", longestWait)
	emitGauge("ace_runners", "Runners that have connected and are alive.", float64(h.Queue.RunnerCount))
	emitGauge("ace_queue_paused", "1 while the queue is paused.", boolToFloat(h.Queue.IsPaused))
	emitGauge("ace_queue_backoff", "1 from the start of a back-off until a worker works again.", boolToFloat(h.Queue.IsBackingOff))
	emitGaugeVector("ace_slots", "Protected slots, free or held.", "state", map[string]float64{"free": float64(len(h.Slots)) - held, "held": held})
	emitGauge("ace_delivery_stalls", "Attempts whose gate is closed, with no mutation for ten minutes.", stalls)
	emitGauge("ace_unsettled_effects", "Requests that have failed or are uncertain, and wait to be settled.", unsettled)
	emitGauge("ace_policy_drift", "Cells that may not start, because Yama, a pinned file or a unit has changed.", float64(h.DriftedCellCount))
	emitGauge("ace_draining", "1 while launches are refused for maintenance.", boolToFloat(h.Draining))
	emitGauge("ace_journal_halted", "1 while the journal takes no writes.", boolToFloat(h.Halted))
	emitGauge("ace_journal_free_bytes", "Room on the journal's disk.", float64(h.FreeBytes))
	emitGauge("ace_journal_publication_lag_seconds", "Age of the oldest record that stock git cannot see yet.", h.PublicationLag.Seconds())
	emitGauge("ace_journal_mirror_lag_seconds", "Age of the oldest record that the mirror lacks; 0 with no mirror.", h.MirrorLag.Seconds())
}

func boolToFloat(value bool) float64 {
	if value {
		return 1
	}
	return 0
}
