package report

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Verify returns an error if the report disagrees with itself, as an edited or
// damaged one does. It adds up the conservation table, sets it beside the
// phases, the totals and the windows, and sees that each verdict follows from its
// check's own figures, and that the checks are those of its checksum. It does not judge the
// run again, so a report keeps the verdict that it was written with. It ignores wording, and changes nothing.
//
// An honest report of a failed run verifies. So does a thorough forgery: this
// is arithmetic, not a signature.
func (r *Report) Verify() error {
	a := audit{view: newView(r)}
	a.phaseTotals()
	for _, m := range a.members {
		a.books(m)
	}
	if strays := len(r.Conservation) - len(a.members)*len(r.Scenario.Classes); strays > 0 {
		a.object("the conservation table has %s too many", counted(int64(strays), "rows"))
	}
	a.series()
	a.verdicts()
	a.readings()
	a.derivations()
	a.checksum()
	if len(a.objections) == 0 {
		return nil
	}
	return errors.New("the report does not agree with itself:\n  " + layout.Some(a.objections, 10, "\n  "))
}

type audit struct {
	*view
	objections []string
}

func (a *audit) object(format string, args ...any) {
	a.objections = append(a.objections, fmt.Sprintf(format, args...))
}

func (a *audit) same(what string, here int64, hereIn string, there int64, thereIn string) {
	if here != there {
		a.object("%s is %s in %s and %s in %s", what, layout.Count(here), hereIn, layout.Count(there), thereIn)
	}
}

func (a *audit) phaseTotals() {
	for _, s := range a.phases {
		if !s.began && !a.whole.cut {
			a.object("phase %s is missing", s.label())
		}
	}
	if began := list.Sum(a.phases, func(s span) int64 { return oneIf(s.began) }); began != int64(len(a.Phases)) {
		a.object("it has a phase that its scenario does not")
	}
	a.same("published", list.Sum(a.Phases, func(p Phase) int64 { return p.Published }), "the phases", a.Total.Published, "the total")
}

func (a *audit) books(m scenario.Copy) {
	const table = "the conservation table"
	rows, who := a.accounts[m.Name], layout.Name(m.Name)
	total, measured := a.Total.Subscribers[m.Name]
	for _, class := range a.Scenario.Classes {
		account, ok := list.Find(rows, func(row Account) bool { return row.Class == class.Name })
		if !ok {
			a.object("%s has no row for %s", table, row{m.Name, class.Name})
			continue
		}
		if account.Sum() != account.Published {
			a.object("%s", account.imbalance())
		}
		for _, outcome := range everyOutcome {
			if account.Of(outcome) < 0 {
				a.object("%s: %s is negative", account.row(), outcome)
			} else if measured {
				a.same(fmt.Sprintf("%s: %s", account.row(), outcome), account.Of(outcome), table, total.Classes[class.Name].Of(outcome), "the total")
			}
		}
	}
	if published := list.Sum(rows, func(row Account) int64 { return row.Published }); !goesAway(m) && a.takesTheLoad(m) {
		a.same(who+": published", published, table, a.Total.Published, "the total")
	} else if measured {
		a.same(who+": published", published, table, a.Total.Owed(m.Name), "the total")
	}
	if !measured {
		if !slices.ContainsFunc(a.Workers, func(w Worker) bool { return w.Died && slices.Contains(w.Subscribers, m.Name) }) {
			a.object("the total has no figures for %s", who)
		}
		return
	}
	for _, outcome := range everyOutcome {
		what := fmt.Sprintf("%s: %s", who, outcome)
		a.same(what, list.Sum(rows, func(row Account) int64 { return row.Of(outcome) }), table, total.Of(outcome), "the total")
		// The final drain is in no phase, so the phases may come to less.
		if phases := list.Sum(a.Phases, func(p Phase) int64 { return p.Subscribers[m.Name].Of(outcome) }); phases > total.Of(outcome) {
			a.same(what, phases, "the phases", total.Of(outcome), "the total")
		}
	}
	// What was completed at the very instant of the end may be in no window.
	if windows := list.Sum(a.Windows, func(w Window) int64 { return w.Subscribers[m.Name].Completed }); windows > total.Completed {
		a.same(who+": completed", total.Completed, "the total", windows, "the windows")
	}
	for _, s := range a.phases {
		stats, ok := s.Subscribers[m.Name]
		if s.began && !ok && !s.cut {
			a.object("phase %s has no figures for %s", s.label(), who)
		}
		for _, outcome := range everyOutcome {
			if classes := list.Sum(a.Scenario.Classes, func(c scenario.Class) int64 { return stats.Classes[c.Name].Of(outcome) }); classes != stats.Of(outcome) {
				a.same(fmt.Sprintf("%s: %s", s.where(m.Name), outcome), stats.Of(outcome), "all", classes, "its classes")
			}
		}
		if !s.cut {
			windows := list.Sum(s.windows, func(w Window) int64 { return w.Subscribers[m.Name].Completed })
			a.same(s.where(m.Name)+": completed", stats.Completed, "the phase", windows, "its windows")
		}
	}
}

// series looks for windows that were taken out.
func (a *audit) series() {
	var end Millis
	for _, w := range a.Windows {
		if w.Start != end {
			a.object("the windows jump from %s to %s", instant(end), instant(w.Start))
			return
		}
		end = w.End
	}
	for _, s := range a.phases {
		if !s.cut && end < s.End {
			a.object("the windows stop at %s, before the end of %s", instant(end), s.label())
			return
		}
	}
}

// verdicts sees that each check's follows from its figures, and the report's from theirs.
func (a *audit) verdicts() {
	seen := map[string]bool{}
	for _, c := range a.Checks {
		if seen[c.Name] {
			a.object("the check %s is given twice", layout.Name(c.Name))
		}
		if seen[c.Name] = true; !a.follows(c) {
			a.object("the verdict of the check %s does not follow from its figures: %s", layout.Name(c.Name), c)
		}
	}
	if want := verdictOf(a.Checks); a.Verdict != want {
		a.object("its verdict is %s, but its checks give %s", layout.Name(string(a.Verdict)), want)
	}
}

// checksum finds a check that was taken out or altered, where only judging the run again
// could tell. The first releases wrote none, and had no work_done or keeps_up either.
func (a *audit) checksum() {
	due := slices.ContainsFunc(a.Checks, func(c Check) bool { return c.Name == "work_done" || c.Name == "keeps_up" })
	if (due || a.Checksum != "") && a.Checksum != checksumOf(a.Checks) {
		a.object("its checks do not match its checksum, so one was taken out or altered")
	}
}

// checksumOf leaves out wording. Saved reports depend on exactly this form.
func checksumOf(checks []Check) string {
	hash := crc32.NewIEEE()
	for _, c := range checks {
		fmt.Fprintf(hash, "%q %s %g %g\n", c.Name, c.Verdict, c.Observed, c.Limit)
	}
	return fmt.Sprintf("%08x", hash.Sum32())
}

func (a *audit) follows(c Check) bool {
	if c.Doubt != "" {
		return c.Verdict == Inconclusive
	}
	stuck := c.Name == "progress" && (a.Ending.Reason == NoProgress || len(a.Stuck) > 0)
	never := c.Name == "recovery" && a.unrecovered()
	if never || stuck || c.AtLeast && c.Observed < c.Limit || !c.AtLeast && c.Observed > c.Limit {
		return c.Verdict == Fail
	}
	return c.Verdict == Pass
}

// readings looks for a check that was taken out or altered, where its observed value is
// no matter of judgement: a count of the evidence, or a figure that stands in the report.
func (a *audit) readings() {
	coalesced := slices.ContainsFunc(a.Conservation, func(row Account) bool { return row.Replaced > 0 })
	expect := func(name string, want Check) {
		switch saved, ok := a.Check(name); {
		case !ok:
			a.object("a check is missing: %s", layout.Name(name))
		case want.Unit == "ms" && (coalesced || saved.Verdict != Fail && want.Verdict != Fail): // which waits count as age is judgement
		case saved.Observed != want.Observed, !want.AtLeast && saved.Limit != want.Limit:
			want.Name = name
			a.object("it says %q, but its measurements give %q", saved, want)
		}
	}
	counts := func(name string, findings []Check) {
		if len(findings) > 0 && findings[0].Observed > 0 {
			expect(name, findings[0])
		}
	}
	a.ledgerChecks(counts)
	counts("workers", a.workers())
	counts("memory_limit", a.memoryLimit())
	counts("interrupted", a.interruption())
	for _, s := range append([]span{a.whole}, a.phases...) {
		a.expectations(s, func(name string, findings []Check) {
			if len(findings) > 0 {
				expect(name, worst(name, findings))
			}
		})
	}
	objects := func(name string) {
		if c, ok := a.Check(name); a.refusedLoad() == nil && (!ok || c.Verdict == Pass) {
			a.object("its measurements are past the limit of %s, which it does not say", name)
		}
	}
	if a.unrecovered() {
		objects("recovery")
	}
	if slices.ContainsFunc(a.phases, a.late) {
		objects("healthy_isolation")
	}
}

func (a *audit) unrecovered() bool {
	return slices.ContainsFunc(a.Recoveries, func(r Recovery) bool { return !r.Recovered })
}

// late reports whether the age p99 of a healthy subscriber is past its limit in a phase.
func (a *audit) late(s span) bool {
	return s.plan.Role != scenario.Warmup && slices.ContainsFunc(a.healthy(), func(m scenario.Copy) bool {
		stats := s.Subscribers[m.Name]
		return cmp.Or(stats.Unexcused, &stats.AgeEnd).P99 > ToMillis(a.slo(m.Name).HealthyAgeP99)
	})
}

func (a *audit) derivations() {
	if !slices.Equal(a.Recoveries, a.recoveries()) {
		a.object("its recoveries do not follow from its windows")
	}
	if !slices.Equal(a.Stages, a.stages()) {
		a.object("its stages do not follow from its subscribers' figures")
	}
	if !slices.Equal(a.Fairness, a.fairness()) {
		a.object("its fairness does not follow from its tenants' figures")
	}
}
