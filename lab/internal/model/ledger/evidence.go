package ledger

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
)

const (
	maxRuns = 16
	// maxLosses bounds the kinds of loss, since a cause may be the text of an error.
	maxLosses   = 64
	otherCauses = "other causes"
)

// evidence names the events behind each kind of loss and breach.
type evidence struct {
	plan       *schedule.Plan
	subscriber string
	losses     []loss
	violations []report.Violation

	mostDelivered report.Repeated
}

type loss struct {
	class       uint8
	outcome     Outcome
	cause       string
	count       int64
	ids         runs
	from, until time.Duration
}

func (e *evidence) lose(now time.Duration, m schedule.Message, outcome Outcome, cause string) {
	i := len(e.losses) - 1
	for i >= 0 && (e.losses[i].class != m.Class || e.losses[i].outcome != outcome || e.losses[i].cause != cause) {
		i--
	}
	if i < 0 && len(e.losses) >= maxLosses && cause != otherCauses && cause != "" {
		e.lose(now, m, outcome, otherCauses)
		return
	}
	if i < 0 {
		i = len(e.losses)
		e.losses = append(e.losses, loss{class: m.Class, outcome: outcome, cause: cause, from: now})
	}
	l := &e.losses[i]
	l.count++
	l.from, l.until = min(l.from, now), max(l.until, now)
	l.ids.add(m.Ref())
}

func (e *evidence) violate(now time.Duration, m schedule.Message, breach report.Breach) {
	class := e.plan.Classes[m.Class].Name
	i := slices.IndexFunc(e.violations, func(v report.Violation) bool { return v.Class == class && v.Breach == breach })
	if i < 0 {
		i = len(e.violations)
		e.violations = append(e.violations, report.Violation{
			Subscriber: e.subscriber, Class: class, Breach: breach, From: report.ToMillis(now),
		})
		// Of a forgotten ID only the class is known.
		if m.Seq > 0 || breach == report.LostFinalValue {
			e.violations[i].FirstKey = e.plan.Key(m)
		}
	}
	e.violations[i].From = min(e.violations[i].From, report.ToMillis(now))
	e.violations[i].Count++
	(*runs)(&e.violations[i].IDs).add(m.Ref())
}

func (e *evidence) list() ([]report.Loss, []report.Violation) {
	var losses []report.Loss
	for _, l := range e.losses {
		losses = append(losses, report.Loss{
			Subscriber: e.subscriber, Class: e.plan.Classes[l.class].Name, Outcome: lossNames[l.outcome], Cause: l.cause,
			Count: l.count, IDs: l.ids.sorted(), From: report.ToMillis(l.from), Until: report.ToMillis(l.until),
		})
	}
	for i, v := range e.violations {
		e.violations[i].IDs = runs(v.IDs).sorted()
	}
	return losses, e.violations
}

// runs holds the first few runs of consecutive IDs that it is given.
type runs []report.Range

// add reports whether there was room.
func (r *runs) add(id schedule.Ref) bool {
	switch last := len(*r) - 1; {
	case last >= 0 && (*r)[last].Last+1 == uint64(id):
		(*r)[last].Last++
	case len(*r) < maxRuns:
		*r = append(*r, report.Range{First: uint64(id), Last: uint64(id)})
	default:
		return false
	}
	return true
}

func (r runs) sorted() []report.Range {
	slices.SortFunc(r, func(a, b report.Range) int { return cmp.Compare(a.First, b.First) })
	merged := r[:1]
	for _, next := range r[1:] {
		if last := &merged[len(merged)-1]; next.First <= last.Last+1 {
			last.Last = max(last.Last, next.Last)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

// Cause shortens an error or a bus's remark to what a report line can carry.
func Cause(text string) string {
	const limit = 200
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
