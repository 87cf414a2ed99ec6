package compare

import (
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// eased names one way in which the new run was put through less than the old, if there is any.
func eased(before, after *report.Report) string {
	old, now := before.Scenario, after.Scenario
	phases, subscribers, classes := phasesIn(now, old), subscribersIn(now, old), classesIn(now, old)
	for _, was := range old.Phases {
		switch is, ok := phases[was.Name]; {
		case !ok || lighter(was, is) || replaysLess(before, after, was, is):
			return "less load in " + layout.Name(was.Name)
		case milderOutage(old, was, is):
			return "a milder fault in " + layout.Name(was.Name)
		}
	}
	for _, was := range old.Subscribers {
		for _, f := range was.Faults {
			if !slices.ContainsFunc(subscribers[was.Name].Faults, asHarshAs(f)) {
				return "a fault of " + layout.Name(was.Name) + " removed, moved or milder"
			}
		}
	}
	for _, was := range old.Classes {
		if is, ok := classes[was.Name]; ok && promise[is.Kind] < promise[was.Kind] {
			return "a kind that promises less for " + layout.Name(was.Name)
		}
		asMuch := func(c scenario.Class) bool { return promise[c.Kind] >= promise[was.Kind] }
		if was.From == "" && loadOf(after, asMuch).less(loadOf(before, asMuch)) {
			return "fewer events of the kind " + string(was.Kind)
		}
	}
	return ""
}

// promise ranks the kinds by how much the checks ask for their events.
var promise = map[scenario.Kind]int{scenario.Hint: 1, scenario.State: 2, scenario.Command: 3}

// A load is the publisher's events of some classes, and their share of the mix.
type load struct {
	events int64
	share  float64
}

func loadOf(r *report.Report, match func(scenario.Class) bool) load {
	accounts := list.Group(r.Conservation, func(a report.Account) string { return a.Class })
	all := list.Filter(r.Scenario.Classes, func(c scenario.Class) bool { return c.From == "" })
	some, share := list.Filter(all, match), func(c scenario.Class) float64 { return c.Share }
	return load{
		events: list.Sum(some, func(c scenario.Class) int64 {
			return list.Max(accounts[c.Name], func(a report.Account) int64 { return a.Published })
		}),
		share: list.Sum(some, share) / list.Sum(all, share),
	}
}

// less makes no allowance for chance where the share was cut.
func (l load) less(than load) bool {
	const rounding = 1e-9
	return surelyFewer(l.events, than.events) || l.events < than.events && l.share < than.share-rounding
}

// spared says so if a subscriber that failed a check has lost some of its load to the classes
// of others. A new class may carry the same work, so then nothing can be said.
func spared(failed report.Check, before, after *report.Report) string {
	old, now := before.Scenario, after.Scenario
	if len(now.Classes) > len(old.Classes) {
		return ""
	}
	classes := classesIn(old, now)
	failing := list.Filter(old.Members(), func(m scenario.Copy) bool { return slices.Contains(failed.Subscribers, m.Name) })
	for _, copies := range list.Partition(failing, func(m scenario.Copy) string { return m.Group }) {
		m := copies[0] // they all take the same classes
		takes := func(c scenario.Class) bool { return old.Receives(m.Subscriber, c) }
		took := func(c scenario.Class) bool { return takes(classes[c.Name]) }
		if loadOf(after, took).less(loadOf(before, takes)) {
			return "fewer events for " + layout.Name(m.Group)
		}
	}
	return ""
}

// diluted says so if the worst age behind a failed check is much as it was, among more events.
func diluted(failed report.Check, before, after *report.Report) string {
	_, limit, _ := failed.Expectation()
	if limit != "age_p99" && failed.Name != "healthy_isolation" || !surelyFewer(before.Total.Planned, after.Total.Planned) {
		return ""
	}
	subscribers := subscribersIn(after.Scenario, before.Scenario)
	copies := list.Group(after.Scenario.Members(), func(m scenario.Copy) string { return m.Group })
	for _, m := range before.Scenario.Members() {
		was := before.Total.Subscribers[m.Name].AgeEnd
		if slices.Contains(failed.Subscribers, m.Name) && slices.ContainsFunc(copies[subscribers[m.Group].Name], func(is scenario.Copy) bool {
			now := after.Total.Subscribers[is.Name].AgeEnd
			return float64(now.P99) <= failed.Limit && float64(now.Max) > max(failed.Limit, 0.75*float64(was.Max))
		}) {
			return "more events, among which the late ones are too few for a p99 to see"
		}
	}
	return ""
}

// waived says so if a subscriber that failed a check is gone, or is now promised less of what it judges.
// Judging the run again could not tell, since the ledger does not record what a guarantee allows.
func waived(failed report.Check, old, now scenario.Scenario) string {
	subscribers := subscribersIn(now, old)
	for _, m := range old.Members() {
		// An older report does not say for whom a check failed.
		if failed.Subscribers != nil && !slices.Contains(failed.Subscribers, m.Name) {
			continue
		}
		sub, ok := subscribers[m.Group]
		if !ok {
			return "no subscriber " + layout.Name(m.Group)
		}
		was, is := old.GuaranteeOf(m.Subscriber), now.GuaranteeOf(sub)
		newly := func(d scenario.Delivery) bool { return is.Delivery == d && was.Delivery != d }
		if map[string]bool{
			"conservation":  newly(scenario.AtMostOnce),
			"final_state":   newly(scenario.AtMostOnce) || now.ToleratesDisorder(sub) && !old.ToleratesDisorder(m.Subscriber),
			"no_duplicates": newly(scenario.AtLeastOnce),
			"order":         keepsLessOrder(was, is),
		}[failed.Name] {
			return "a weaker guarantee for " + layout.Name(m.Name)
		}
	}
	return ""
}

// unrecorded says so if the new run's guarantees kept the ledger from recording what would have failed
// a check under those of strict. The run can be judged again on all but order and final values.
func unrecorded(check string, strict scenario.Scenario, after *report.Report) string {
	now, strictly := after.Scenario, strict.Members()
	for i, m := range now.Members() {
		was, is := strict.GuaranteeOf(strictly[i].Subscriber), now.GuaranteeOf(m.Subscriber)
		mayLose := is.Delivery == scenario.AtMostOnce && was.Delivery != is.Delivery
		mayOverwrite := now.ToleratesDisorder(m.Subscriber) && !strict.ToleratesDisorder(strictly[i].Subscriber)
		atRisk := func(a report.Account) bool {
			return a.Subscriber == m.Name && kindOf(strict, a.Class) == scenario.State &&
				(mayOverwrite || kindOf(now, a.Class) != scenario.State || mayLose && a.Failed+a.Dropped+a.Unaccounted > 0)
		}
		if check == "order" && keepsLessOrder(was, is) || check == "final_state" && slices.ContainsFunc(after.Conservation, atRisk) {
			return "a weaker guarantee for " + layout.Name(m.Name)
		}
	}
	return ""
}

func keepsLessOrder(was, is scenario.Guarantee) bool {
	return is.Order != was.Order && (was.Order == scenario.ByClass || is.Order == scenario.Unordered)
}

func kindOf(s scenario.Scenario, class string) scenario.Kind {
	c, _ := list.Find(s.Classes, func(c scenario.Class) bool { return c.Name == class })
	return c.Kind
}

// surelyFewer allows for what another seed does to a number of events.
func surelyFewer(events, than int64) bool { return float64(than-events) > 4*math.Sqrt(float64(than)) }

func lighter(was, now scenario.Phase) bool {
	other := func(p scenario.Phase) float64 { // the rate that it goes to
		switch {
		case p.RampTo != nil:
			return *p.RampTo
		case p.Oscillate != nil:
			return p.Oscillate.Low
		}
		return p.Rate
	}
	smoother := was.Arrivals == scenario.Poisson && now.Arrivals != scenario.Poisson
	return smoother || now.Duration < was.Duration || now.Rate < was.Rate || other(now) < other(was) || now.Burst < was.Burst || now.Scale < was.Scale
}

// replaysLess goes by the events, since a report need not hold the file that they came from.
func replaysLess(before, after *report.Report, was, now scenario.Phase) bool {
	old, _ := before.Phase(was.Name)
	replayed, _ := after.Phase(now.Name)
	recorded := was.Trace != "" || was.Rates != "" || len(was.Recorded)+len(was.Series) > 0
	return recorded && surelyFewer(replayed.Planned, old.Planned)
}

// milderOutage reports whether a phase no longer makes a handler fail, or slow down, as much.
func milderOutage(s scenario.Scenario, was, now scenario.Phase) bool {
	for path, value := range was.Set {
		number, err := s.Number(path)
		if err != nil || !strings.HasSuffix(path, ".fail") && !strings.HasSuffix(path, ".service") {
			continue
		}
		old, _ := number.Parse(value) // Resolve has read it
		if set, err := number.Parse(now.Set[path]); err != nil || set < old {
			return true
		}
	}
	return false
}

// asHarshAs leaves out how a deploy is made, which is a setting of the system.
func asHarshAs(was scenario.Fault) func(scenario.Fault) bool {
	return func(now scenario.Fault) bool {
		return now.At == was.At && now.Layer == was.Layer && (now.Members == nil || reflect.DeepEqual(now.Members, was.Members)) &&
			now.Stall >= was.Stall && now.Crash >= was.Crash && now.Aim >= was.Aim && now.Away >= was.Away && now.Poison >= was.Poison &&
			(now.Deploy != nil || was.Deploy == nil)
	}
}
