package subscription

import (
	"fmt"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/report"
)

// maxIncidents, of each kind, keeps a bus that complains without end from filling the report.
const maxIncidents = 100

type incidents struct {
	list   []report.Incident
	counts map[report.IncidentKind]int
}

// incident records an incident, or extends the last if it is a note that says the same
// again. It returns the index in the list, or -1.
func (s *Subscription) incident(kind report.IncidentKind, at, until time.Duration, what string) int {
	all := &s.history.incidents
	if last := len(all.list) - 1; last >= 0 && kind == "" && all.list[last].What == what {
		all.list[last].Until = report.ToMillis(at)
		return last
	}
	if all.counts == nil {
		all.counts = map[report.IncidentKind]int{}
	}
	if all.counts[kind]++; all.counts[kind] > maxIncidents && kind != report.Scripted {
		return -1
	}
	all.list = append(all.list, report.Incident{
		Subscriber: s.declared.Name, At: report.ToMillis(at), Until: report.ToMillis(until), What: what, Kind: kind,
	})
	return len(all.list) - 1
}

// Note records a remark of the bus or the store.
func (s *Subscription) Note(what string) { s.incident("", s.line.Now, 0, ledger.Cause(what)) }

// Outage records that the subscriber was cut off from its bus or its store, until over is called.
func (s *Subscription) Outage(kind report.IncidentKind, why string) (over func()) {
	if s.line.Stopped() {
		return func() {}
	}
	if s.outside != nil {
		s.outside.Disconnected()
	}
	index := s.incident(kind, s.line.Now, 0, ledger.Cause(why))
	return func() {
		if list := s.history.incidents.list; index >= 0 && list[index].Until == 0 {
			list[index].Until = report.ToMillis(s.line.Now)
		}
	}
}

// listGaps dates the outages that nobody reported. The books must be closed.
func (s *Subscription) listGaps() {
	if limit := s.plan.SLOs[s.declared.Index].HealthyAgeP99; limit > 0 {
		for _, gap := range s.ledger.Gaps(limit) {
			s.incident(report.Outage, gap.From, gap.Until, fmt.Sprintf("the bus delivered none of %d events in a row", gap.Events))
		}
	}
}
