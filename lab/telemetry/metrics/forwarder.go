package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/pressurelab/pressurelab/lab/telemetry/forwarder"
)

// Forwarder returns a collector for a forwarder. Its counters outlive incarnations.
func Forwarder(f *forwarder.Forwarder) prometheus.Collector {
	return prometheus.CollectorFunc(func(to chan<- prometheus.Metric) {
		s, drops := scrape{to, "forwarder", f.String()}, f.Totals()
		for outcome, n := range map[string]uint64{
			"handled": f.Handled(), "rejected": drops.Rejected, "unavailable": drops.Unavailable, "lost": drops.Lost,
		} {
			s.counter("ended_events_total", "Events by how they ended.", float64(n), prometheus.Labels{"outcome": outcome})
		}
		taken, capacity := f.Slots()
		s.gauge("held_events", "Events that are queued or being handled.", float64(taken), nil)
		s.gauge("capacity_events", "Events that it can hold; 0 while it is not running.", float64(capacity), nil)
	})
}
