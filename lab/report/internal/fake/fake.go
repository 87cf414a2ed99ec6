// Package fake makes up reports, so that tests can show the judge any run.
package fake

import (
	"fmt"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Run is a report that a test is making up.
type Run struct{ *report.Report }

// Reference is the flawless run of sustained-60s.
func Reference() Run { return flawless(scenario.Profile("sustained-60s")) }

// Flawless is a run of a scenario in which everything was completed in 2 ms.
// Its phases must be steady, and last a whole number of seconds.
func Flawless(yaml string) Run { return flawless(scenario.Parse("fake.yaml", []byte(yaml))) }

func flawless(s scenario.Scenario, err error) Run {
	if err == nil {
		s, err = s.Resolve()
	}
	if err != nil {
		panic(err)
	}
	r := &report.Report{Format: report.Format, Clock: report.Sim, Scenario: s}
	var now report.Millis
	var seconds []int64
	for _, p := range s.Phases {
		start, rates := now, slices.Repeat([]int64{int64(p.Rate)}, int(p.Duration.Seconds()))
		for _, rate := range rates {
			w := report.Window{Start: now, End: now + 1000, Phase: p.Name, Subscribers: map[string]report.Sample{}}
			for _, m := range s.Members() {
				age := report.Millis(min(rate, 2))
				w.Subscribers[m.Name] = report.Sample{Arrived: rate, Completed: rate, AgeP99: age, AgeMax: age, Mode: report.Normal}
			}
			r.Windows, now = append(r.Windows, w), w.End
		}
		r.Phases, seconds = append(r.Phases, phase(s, p, start, rates)), append(seconds, rates...)
	}
	r.Total = phase(s, scenario.Phase{Name: "total"}, 0, seconds)
	r.Ending = report.Ending{Reason: report.Finished, At: now}
	for _, m := range s.Members() {
		for _, class := range s.Classes {
			part := r.Total.Subscribers[m.Name].Classes[class.Name]
			r.Conservation = append(r.Conservation, report.Account{Subscriber: m.Name, Class: class.Name, Published: part.Published, Outcomes: part.Outcomes})
		}
	}
	return Run{r}
}

func phase(s scenario.Scenario, plan scenario.Phase, start report.Millis, rates []int64) report.Phase {
	events := list.Sum(rates, func(rate int64) int64 { return rate })
	p := report.Phase{
		Name: plan.Name, Start: start, End: start + report.Millis(1000*len(rates)), Planned: events, Published: events,
		PublisherLag: report.Dist{Count: events}, Subscribers: map[string]report.Stats{},
	}
	classes := list.Map(s.Classes, func(c scenario.Class) string { return c.Name })
	tenants := list.Map(s.Tenants, func(t scenario.Tenant) string { return t.Name })
	for _, m := range s.Members() {
		stats := report.Stats{
			Arrived: events, Started: events, Outcomes: report.Outcomes{Completed: events}, AgeEnd: Ages(events, 2),
			Classes: split(classes, rates), Tenants: split(tenants, rates),
		}
		if plan.Role == scenario.Controlled {
			stats.Settled = &report.Settled{AgeEnd: Ages(events/2, 2)}
		}
		p.Subscribers[m.Name] = stats
	}
	return p
}

// split deals out each second's events evenly, whatever the shares.
func split(names []string, rates []int64) map[string]report.Part {
	parts := map[string]report.Part{}
	for i, name := range names {
		n := list.Sum(rates, func(rate int64) int64 { return (rate + int64(i)) / int64(len(names)) })
		age := Ages(n, 2)
		parts[name] = report.Part{Published: n, Outcomes: report.Outcomes{Completed: n}, AgeEnd: &age}
	}
	return parts
}

// Ages is count samples of one age.
func Ages(count int64, age report.Millis) report.Dist {
	if count == 0 {
		return report.Dist{}
	}
	return report.Dist{Count: count, Mean: age, P50: age, P95: age, P99: age, Max: age}
}

// In is a phase to edit, or the total if name is empty.
func (r Run) In(name string) *report.Phase {
	if name == "" {
		return &r.Total
	}
	return &r.Phases[slices.IndexFunc(r.Phases, func(p report.Phase) bool { return p.Name == name })]
}

// Edit changes a subscriber's figures in a phase.
func (r Run) Edit(phase, subscriber string, edit func(*report.Stats)) {
	stats, ok := r.In(phase).Subscribers[subscriber]
	if !ok {
		panic(fmt.Sprintf("no subscriber %q", subscriber))
	}
	edit(&stats)
	r.In(phase).Subscribers[subscriber] = stats
}

// Age gives every event that a subscriber handled in a phase the same age.
func (r Run) Age(phase, subscriber string, age report.Millis) {
	r.Edit(phase, subscriber, func(s *report.Stats) { s.AgeEnd = Ages(s.AgeEnd.Count, age) })
}

// Seconds changes a subscriber's windows between two seconds of the run.
func (r Run) Seconds(subscriber string, from, until int, edit func(*report.Sample)) {
	for _, w := range r.Windows[from:until] {
		sample := w.Subscribers[subscriber]
		edit(&sample)
		w.Subscribers[subscriber] = sample
	}
}

// Row is a row of the conservation table to edit.
func (r Run) Row(subscriber, class string) *report.Account {
	return &r.Conservation[slices.IndexFunc(r.Conservation, func(a report.Account) bool { return a.Subscriber == subscriber && a.Class == class })]
}

// End gives some of a phase's completed events other outcomes, in all the books.
func (r Run) End(phase, subscriber, class string, instead report.Outcomes) {
	move := func(o *report.Outcomes) {
		*o = o.Plus(instead)
		o.Completed -= instead.Sum()
	}
	move(&r.Row(subscriber, class).Outcomes)
	for _, name := range []string{phase, ""} {
		r.Edit(name, subscriber, func(s *report.Stats) {
			part := s.Classes[class]
			move(&s.Outcomes)
			move(&part.Outcomes)
			s.Classes[class] = part
		})
	}
	left := instead.Sum()
	r.Seconds(subscriber, int(r.In(phase).Start/1000), int(r.In(phase).End/1000), func(s *report.Sample) {
		taken := min(left, s.Completed)
		s.Completed, left = s.Completed-taken, left-taken
	})
}

// Stop ends the run at a second, and forgets the phases and windows after it.
func (r Run) Stop(reason report.Reason, second int) {
	at := report.Millis(1000 * second)
	r.Ending = report.Ending{Reason: reason, At: at}
	r.Windows = r.Windows[:second]
	r.Phases = slices.DeleteFunc(r.Phases, func(p report.Phase) bool { return p.Start >= at })
	r.Phases[len(r.Phases)-1].End = at
}

// Judged judges the run and returns its report.
func (r Run) Judged() *report.Report {
	r.Judge()
	return r.Report
}
