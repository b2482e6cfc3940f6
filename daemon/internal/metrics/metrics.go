// Package metrics exports an authority's state to Prometheus. Every label's value is from a fixed list, never from a caller.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/ace-authority/ace/protocol"
)

// Metrics has the daemon's counters and histograms. The Observe methods do nothing on a nil receiver.
type Metrics struct {
	registry        *prometheus.Registry
	requests        *prometheus.HistogramVec
	refusals, ended *prometheus.CounterVec
	syncs, batches  prometheus.Histogram
}

// New returns the metrics of one daemon.
func New(info protocol.AuthorityInfo) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	factory.NewGauge(prometheus.GaugeOpts{
		Name: "ace_build_info", Help: "Always 1.",
		ConstLabels: prometheus.Labels{"release": info.Release, "mode": string(info.Mode), "project": string(info.ProjectID)},
	}).Set(1)
	m := &Metrics{
		registry: registry,
		requests: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "ace_request_duration_seconds", Help: "Requests, from the header to the answer. The outcome is ok or an error code. Reads that wait count their waiting.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 4, 10),
		}, []string{"operation", "outcome"}),
		refusals: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "ace_refusals_total", Help: "Refused requests and connections, by error code and reason.",
		}, []string{"code", "reason"}),
		ended: factory.NewCounterVec(prometheus.CounterOpts{Name: "ace_attempts_ended_total", Help: "Attempts that have ended since the daemon started."}, []string{"state"}),
		syncs: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "ace_journal_sync_seconds", Help: "Time to write and sync one batch.", Buckets: prometheus.ExponentialBuckets(0.0001, 4, 9),
		}),
		batches: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "ace_journal_batch_records", Help: "Records in one batch.", Buckets: prometheus.ExponentialBuckets(1, 4, 6),
		}),
	}
	// A counter that starts at 1 shows no increase.
	for _, state := range []protocol.State{protocol.Succeeded, protocol.Failed, protocol.Stopped, protocol.Uncertain} {
		m.ended.WithLabelValues(string(state))
	}
	for _, code := range []protocol.Code{protocol.PolicyUnmet, protocol.Unauthorized, protocol.Internal} {
		m.refusals.WithLabelValues(string(code), "")
	}
	return m
}

// ObserveResponse counts a request. spec is nil for a connection or a header that was refused.
func (m *Metrics) ObserveResponse(spec *protocol.Spec, refusal *protocol.Error, duration time.Duration) {
	if m == nil {
		return
	}
	outcome := "ok"
	if refusal != nil {
		outcome = string(refusal.Code)
		m.refusals.WithLabelValues(outcome, string(refusal.Reason)).Inc()
	}
	if spec != nil {
		m.requests.WithLabelValues(spec.Name, outcome).Observe(duration.Seconds())
	}
}

// ObserveAttemptEnd counts an attempt's end.
func (m *Metrics) ObserveAttemptEnd(state protocol.State) {
	if m != nil {
		m.ended.WithLabelValues(string(state)).Inc()
	}
}

// ObserveSync counts a batch of the journal.
func (m *Metrics) ObserveSync(records int, duration time.Duration) {
	if m != nil {
		m.syncs.Observe(duration.Seconds())
		m.batches.Observe(float64(records))
	}
}
