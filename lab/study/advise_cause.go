package study

import (
	"cmp"
	"slices"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// likely picks the levers that might help a run, those of the chief suspect first.
func likely(levers []*lever, r *lab.Report) (picked []*lever) {
	const most = 4
	suspects := suspects(r)
	for _, name := range suspects[:min(len(suspects), most)] {
		for _, l := range levers {
			if slices.Contains(l.helps, name) && !slices.Contains(picked, l) && (l.when == nil || l.when(r)) {
				picked = append(picked, l)
			}
		}
	}
	return picked
}

// suspects lists the declared subscribers that a failure may be due to: those that an
// unmet check blames, those that it names, and those at which events waited, if they
// can affect one of the others.
func suspects(r *lab.Report) (names []string) {
	type suspect struct {
		scenario.Copy
		blame int
		age   report.Millis
	}
	var all []suspect
	unmet := r.Unmet()
	for _, m := range r.Scenario.Copies() {
		stats := r.Total.Subscribers[m.Name]
		s := suspect{Copy: m, age: stats.AgeEnd.Max}
		for _, c := range unmet {
			if slices.ContainsFunc(c.Causes, func(cause report.Cause) bool { return cause.Culprit == m.Name }) {
				s.blame = 2
			} else if slices.Contains(c.Subscribers, m.Name) {
				s.blame = max(s.blame, 1)
			}
		}
		if s.blame > 0 || stats.QueueMax > 1 || stats.SlotsHeld > 0 || stats.Completed < stats.Sum() {
			all = append(all, s)
		}
	}
	slices.SortStableFunc(all, func(a, b suspect) int { return cmp.Or(b.blame-a.blame, cmp.Compare(b.age, a.age)) })
	for _, s := range all {
		if (s.blame > 0 || all[0].blame == 0 || affectsOthers(r.Scenario, s.Subscriber)) && !slices.Contains(names, s.Group) {
			names = append(names, s.Group)
		}
	}
	return names
}

func affectsOthers(s lab.Scenario, sub scenario.Subscriber) bool {
	holdsSenders := sub.Buffer != nil && (sub.Buffer.OnFull == scenario.Block || sub.Buffer.Wait > 0) || sub.Bound != nil && sub.Bound.WhenFull == scenario.Wait
	return holdsSenders || sub.Uses != "" || slices.ContainsFunc(s.Classes, func(c scenario.Class) bool { return c.From == sub.Name || c.Resend != nil })
}
