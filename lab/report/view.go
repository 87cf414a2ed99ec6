package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// view is a report with its measurements matched to its scenario.
type view struct {
	*Report
	members    []scenario.Copy
	kinds      map[string]scenario.Kind // by class
	accounts   map[string][]Account     // by subscriber
	incidents  map[string][]Incident    // likewise
	losses     map[row][]Loss
	breaches   map[row][]Violation
	slos       []scenario.SLO  // as Scenario.Subscribers
	allowances []time.Duration // likewise
	byName     map[string]scenario.Copy
	programs   map[string]*Program // by subscriber
	phases     []span              // all that were planned
	whole      span
}

// row names a row of the conservation table.
type row struct{ subscriber, class string }

func (a Account) row() row { return row{a.Subscriber, a.Class} }

func (r row) String() string { return layout.Name(r.subscriber + "/" + r.class) }

// span is a phase, or the whole run, as planned and as measured.
type span struct {
	Phase
	plan    scenario.Phase
	index   int // in the scenario
	windows []Window
	began   bool
	cut     bool // the run stopped before its end
	whole   bool
}

func newView(r *Report) *view {
	v := &view{
		Report:     r,
		members:    list.Map(r.Scenario.Members(), withOwnFaults),
		slos:       r.SLOs(),
		allowances: r.allowances(),
		kinds:      map[string]scenario.Kind{},
		programs:   map[string]*Program{},
		byName:     map[string]scenario.Copy{},
		incidents:  list.Group(r.Incidents, func(i Incident) string { return i.Subscriber }),
		accounts:   list.Group(r.Conservation, func(a Account) string { return a.Subscriber }),
		losses:     list.Group(r.Losses, func(l Loss) row { return row{l.Subscriber, l.Class} }),
		breaches:   list.Group(r.Violations, func(b Violation) row { return row{b.Subscriber, b.Class} }),
	}
	for _, class := range r.Scenario.Classes {
		v.kinds[class.Name] = class.Kind
	}
	for _, m := range v.members {
		v.byName[m.Name] = m
	}
	for i, p := range r.Programs {
		v.programs[p.Subscriber] = &r.Programs[i]
	}
	stopped := r.Ending.Reason != Finished && r.Ending.Reason != DrainExpired
	v.whole = span{Phase: r.Total, plan: scenario.Phase{Expect: r.Scenario.Expect}, windows: r.Windows, began: true, cut: stopped, whole: true}

	windows := list.Group(r.Windows, func(w Window) string { return w.Phase })
	for i, plan := range r.Scenario.Phases {
		s := span{plan: plan, index: i, windows: windows[plan.Name]}
		s.Phase, s.began = r.Phase(plan.Name)
		s.Name = plan.Name
		s.cut = !s.began || stopped && r.Ending.At < s.Start+ToMillis(plan.Duration)
		v.phases = append(v.phases, s)
	}
	return v
}

// withOwnFaults leaves out the faults that befall other copies.
func withOwnFaults(m scenario.Copy) scenario.Copy {
	m.Faults = list.Filter(m.Faults, func(f scenario.Fault) bool {
		return m.Count == 0 || f.Members == nil ||
			slices.ContainsFunc(*f.Members, func(n int) bool { return m.Name == fmt.Sprint(m.Group, "-", n) })
	})
	return m
}

func (s span) label() string {
	if s.whole {
		return "the run"
	}
	return layout.Name(s.Name)
}

func (s span) where(who string) string { return s.reading(who, "").String() }

func (s span) reading(who string, figure Figure) *Reading {
	if s.whole {
		return &Reading{Of: who, Figure: figure}
	}
	return &Reading{Of: who, Phase: s.Name, Figure: figure}
}

func (v *view) phasesIn(role scenario.Role) []span {
	return list.Filter(v.phases, func(s span) bool { return s.plan.Role == role })
}

func (v *view) slow() []scenario.Copy {
	return list.Filter(v.members, func(m scenario.Copy) bool { return m.Role == scenario.Slow })
}

// healthy lists the subscribers that healthy_isolation judges.
func (v *view) healthy() []scenario.Copy {
	return list.Filter(v.members, func(m scenario.Copy) bool { return m.Role != scenario.Slow && v.slo(m.Name).HealthyAgeP99 > 0 })
}

// rowsOf returns the rows of one kind of class in which anything was published.
func (v *view) rowsOf(kind scenario.Kind) []Account {
	return list.Filter(v.Conservation, func(a Account) bool { return v.kinds[a.Class] == kind && a.Published > 0 })
}

func (v *view) handled() bool {
	return slices.ContainsFunc(v.Conservation, func(a Account) bool { return a.Completed+a.Failed > 0 })
}

// handledBy reports whether any row of which a promise was made had an event handled.
func (v *view) handledBy(promised func(m scenario.Copy, class string) bool) bool {
	return slices.ContainsFunc(v.members, func(m scenario.Copy) bool {
		return slices.ContainsFunc(v.accounts[m.Name], func(a Account) bool { return a.Completed+a.Failed > 0 && promised(m, a.Class) })
	})
}

// keepsOrder is asked of a program only if the author wrote an order.
func (v *view) keepsOrder(m scenario.Copy, _ string) bool {
	written := cmp.Or(m.Guarantee.Order, v.Scenario.Guarantee.Order) != ""
	return v.Scenario.GuaranteeOf(m.Subscriber).Order != scenario.Unordered && (written || v.programs[m.Name] == nil)
}

func (v *view) forbidsRepeats(m scenario.Copy, class string) bool {
	return !v.Scenario.AllowsRepeats(m, class)
}

// member returns the zero value for a name that is nobody's.
func (v *view) member(name string) scenario.Copy { return v.byName[name] }

func (v *view) outsideBus() bool { return v.Environment != nil && v.Environment.Bus != LocalBus }

// slo returns the limits of a subscriber, defaults included.
func (v *view) slo(name string) (slo scenario.SLO) {
	if m, ok := v.byName[name]; ok {
		slo = v.slos[m.Index]
	}
	return slo
}

// abandoned reports whether the run was stopped for a reason that is not the system's.
func (v *view) abandoned() bool { return v.Ending.Reason == Interrupted || v.Ending.Reason == Paused }

// inTransit reports whether a subscriber's unaccounted events may still be in another's
// bus: the lab did not wait for it to empty, or could not ask it.
func (v *view) inTransit(subscriber string) bool {
	return v.abandoned() && v.outsideBus() || slices.ContainsFunc(v.incidents[subscriber], func(i Incident) bool { return i.Kind == NoInventory })
}
