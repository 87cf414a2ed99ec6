package books

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/report"
)

// maxIncidents, of each kind, keeps a bus that complains without end from filling the report.
const maxIncidents = 100

// Incidents are what befell a subscriber.
type Incidents struct {
	subscriber string
	line       *timeline.Timeline
	list       []report.Incident
	counts     map[report.IncidentKind]int
}

// Add records an incident, and reports whether there was room. An until of zero is no end.
func (all *Incidents) Add(kind report.IncidentKind, at, until time.Duration, what string) bool {
	if all.counts == nil {
		all.counts = map[report.IncidentKind]int{}
	}
	if all.counts[kind]++; all.counts[kind] > maxIncidents && kind != report.Scripted {
		return false
	}
	all.list = append(all.list, report.Incident{
		Subscriber: all.subscriber, At: report.ToMillis(at), Until: report.ToMillis(until), What: what, Kind: kind,
	})
	return true
}

// Note records a remark of the bus or the store, or extends the last if it says the same again.
func (all *Incidents) Note(what string) {
	what = ledger.Cause(what)
	if last := len(all.list) - 1; last >= 0 && all.list[last].What == what {
		all.list[last].Until = report.ToMillis(all.line.Now)
	} else {
		all.Add("", all.line.Now, 0, what)
	}
}

// Begin records an incident that lasts until over is called.
func (all *Incidents) Begin(kind report.IncidentKind, what string) (over func()) {
	index := len(all.list)
	if all.line.Stopped() || !all.Add(kind, all.line.Now, 0, ledger.Cause(what)) {
		return func() {}
	}
	return func() {
		if incident := &all.list[index]; incident.Until == 0 {
			incident.Until = report.ToMillis(all.line.Now)
		}
	}
}
