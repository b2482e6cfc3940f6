package metrics

import (
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// NewHandler returns the handler of /metrics, /livez and /readyz. checkLiveness blocks while the authority makes no progress.
func (m *Metrics) NewHandler(checkLiveness func(), getHealth func() Health) http.Handler {
	m.registry.MustRegister(gauges(getHealth))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	mux.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) {
		checkLiveness()
		fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if obstacle := getHealth().getUnreadyReason(); obstacle != "" {
			http.Error(w, obstacle, http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}

func (h Health) getUnreadyReason() string {
	switch {
	case h.Halted:
		return "the journal takes no writes; ace-assign authority status says why"
	case h.DriftedCellCount > 0:
		return "a slot is not as it was installed; run ace-assign doctor"
	case h.Draining:
		return "the project is being drained"
	}
	return ""
}
