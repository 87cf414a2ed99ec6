package report_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/fake"
)

// ending makes events of slow_c end otherwise than completed.
func ending(class string, instead report.Outcomes) func(fake.Run) {
	return func(r fake.Run) { r.End("overload", "slow_c", class, instead) }
}

func breaching(class string, breach report.Breach) func(fake.Run) {
	return func(r fake.Run) {
		r.Violations = append(r.Violations, report.Violation{
			Subscriber: "slow_c", Class: class, Breach: breach, Count: 2, IDs: []report.Range{{First: 7, Last: 8}}, From: 1500, FirstKey: "device-0007",
		})
	}
}

func all(edits ...func(fake.Run)) func(fake.Run) {
	return func(r fake.Run) {
		for _, edit := range edits {
			edit(r)
		}
	}
}

func interrupted(r fake.Run) { r.Ending.Reason = report.Interrupted }

func onBus(bus string) func(fake.Run) {
	return func(r fake.Run) { r.Environment = &report.Environment{Bus: bus} }
}

func losing(n int64) func(fake.Run) {
	return func(r fake.Run) { r.End("load", "a", "hint", report.Outcomes{Unaccounted: n}) }
}

func TestConservation(t *testing.T) {
	const twoPhases = `
classes: [{name: hint, kind: hint}]
subscribers: [{name: a}]
phases:
  - {name: calm, duration: 1s, rate: 100}
  - {name: load, duration: 1s, rate: 100, expect: {a/hint: {unaccounted: 5}}}`
	const mixed = `
subscribers: [{name: a}]
tenants: [{name: x}, {name: y}]
phases: [{name: load, duration: 10s, rate: 300}]
`
	tryAll(t, "conservation", []trial{
		{name: "passes when every loss is declared", edit: ending("hint", report.Outcomes{Dropped: 5, Sampled: 5, Pending: 1}), want: report.Pass},
		{
			name: "fails on one silent loss and names it",
			edit: all(ending("hint", report.Outcomes{Unaccounted: 1}), func(r fake.Run) {
				r.Losses = []report.Loss{{Subscriber: "slow_c", Class: "hint", Outcome: report.Unaccounted, Count: 1, IDs: []report.Range{{First: 99, Last: 99}}, From: 60250}}
			}),
			want: report.Fail, observed: 1, says: "slow_c/hint: 1 unaccounted due at 60.25 s, ID 99",
		},
		{name: "fails when a row does not add up", edit: func(r fake.Run) { r.Row("slow_c", "hint").Completed += 3 }, want: report.Fail, observed: 3, says: "add up to"},
		{name: "fails on a misplaced event", edit: breaching("hint", report.Misplaced), want: report.Fail, observed: 2},
		{name: "counts a misplaced and unaccounted event once", edit: all(breaching("hint", report.Misplaced), ending("hint", report.Outcomes{Unaccounted: 2})), want: report.Fail, observed: 2},
		{name: "fails on a false declaration", edit: breaching("hint", report.Contradicted), want: report.Fail, observed: 2},
		{name: "tolerates the loss that is expected", scenario: hints + "expect: {a: {unaccounted: 1%}}", edit: losing(10), want: report.Pass},
		{name: "tolerates no more than that", scenario: hints + "expect: {a: {unaccounted: 1%}}", edit: losing(11), want: report.Fail, observed: 11},
		{name: "tolerates loss in the phase that expects it", scenario: twoPhases, edit: losing(5), want: report.Pass},
		{
			name: "tolerates none in another phase", scenario: twoPhases,
			edit: all(losing(2), func(r fake.Run) { r.End("calm", "a", "hint", report.Outcomes{Unaccounted: 1}) }),
			want: report.Fail, observed: 1,
		},
		{name: "tolerates none in another class", scenario: mixed + "expect: {a/dashboard: {unaccounted: 9}}", edit: losing(1), want: report.Fail, observed: 1},
		{
			name: "tolerates one tenant's loss and not another's", scenario: mixed + "expect: {a/x: {unaccounted: 9}}",
			edit: all(losing(5), func(r fake.Run) {
				r.Total.Subscribers["a"].Tenants["x"] = report.Part{Outcomes: report.Outcomes{Unaccounted: 4}}
			}),
			want: report.Fail, observed: 1,
		},
		{
			name: "never tolerates a lost command", scenario: mixed + "expect: {a: {unaccounted: 9}}",
			edit: func(r fake.Run) { r.End("load", "a", "command", report.Outcomes{Unaccounted: 1}) },
			want: report.Fail, observed: 1,
		},
		{name: "cannot tell loss from transit when another's bus is interrupted", scenario: hints, edit: all(losing(3), onBus("nats"), interrupted), want: report.Inconclusive},
		{name: "can on the built-in bus", scenario: hints, edit: all(losing(3), onBus(report.LocalBus), interrupted), want: report.Fail, observed: 3},
	})
}

func TestDurableSafety(t *testing.T) {
	pending := ending("command", report.Outcomes{Pending: 4})
	stored := func(n int64) func(fake.Run) { return func(r fake.Run) { r.Row("slow_c", "command").PendingStored = n } }
	tryAll(t, "durable_safety", []trial{
		{name: "is left out without commands", scenario: hints, want: leftOut},
		{name: "passes commands that were refused or failed", edit: ending("command", report.Outcomes{Rejected: 3, Failed: 2}), want: report.Pass},
		{name: "passes commands that wait in the store", edit: all(pending, stored(4)), want: report.Pass},
		{name: "does not mind a lost hint", edit: ending("hint", report.Outcomes{Dropped: 1}), want: report.Pass},
		{name: "fails each way of losing one", edit: ending("command", report.Outcomes{Dropped: 1, Unaccounted: 2, Replaced: 4, Sampled: 8, Stale: 16}), want: report.Fail, observed: 31},
		{name: "fails commands left in memory", edit: all(pending, stored(1)), want: report.Fail, observed: 3, says: "3 left in memory"},
		{name: "fails a store that forgets", edit: breaching("command", report.NotStored), want: report.Fail, observed: 2, says: "IDs 7 to 8"},
		{name: "does not blame an interrupted run for its queue", edit: all(pending, interrupted), want: report.Inconclusive},
		{name: "does blame it for a drop", edit: all(pending, interrupted, ending("command", report.Outcomes{Dropped: 1})), want: report.Fail, observed: 1},
	})
}

func TestFinalState(t *testing.T) {
	lost := breaching("dashboard", report.LostFinalValue)
	tryAll(t, "final_state", []trial{
		{name: "is left out without state", scenario: hints, want: leftOut},
		{name: "fails on a lost last value", edit: lost, want: report.Fail, observed: 2, says: "device-0007"},
		{name: "cannot tell while the value may be in transit", edit: all(lost, ending("dashboard", report.Outcomes{Unaccounted: 2}), onBus("nats"), interrupted), want: report.Inconclusive},
	})
}

func TestBreachesFailTheirOwnCheck(t *testing.T) {
	for check, breach := range map[string]report.Breach{"order": report.OutOfOrder, "no_duplicates": report.RepeatedEffect, "integrity": report.Corrupted} {
		t.Run(check, func(t *testing.T) {
			tryAll(t, check, []trial{
				{name: "passes despite another breach", edit: all(onBus("nats"), breaching("hint", report.Misplaced)), want: report.Pass},
				{name: "fails", edit: breaching("hint", breach), want: report.Fail, observed: 2, says: "from 1.5 s, IDs 7 to 8"},
				{name: "is left out when nothing was handled", scenario: hints, edit: all(onBus("nats"), losing(1000)), want: leftOut},
			})
		})
	}
	tryAll(t, "integrity", []trial{{name: "integrity is left out on the built-in bus", edit: onBus(report.LocalBus), want: leftOut}})
}

func TestProgress(t *testing.T) {
	standing := func(m report.Millis) func(fake.Run) {
		return func(r fake.Run) { r.Edit("", "slow_c", func(s *report.Stats) { s.Standstill = m }) }
	}
	stuck := func(parties ...report.Stuck) func(fake.Run) {
		return func(r fake.Run) { r.Stop(report.NoProgress, 12); r.Stuck = parties }
	}
	tryAll(t, "progress", []trial{
		{name: "passes a short standstill", edit: standing(900), want: report.Pass, observed: 900},
		{name: "fails a long one", edit: standing(10_001), want: report.Fail, observed: 10_001, says: "slow_c"},
		{
			name: "names the party at fault before those it holds up",
			edit: all(standing(10_000), stuck(
				report.Stuck{Who: "healthy_a", Doing: "idle", Since: 2000, Waiting: true},
				report.Stuck{Who: "slow_c", Doing: "in its handler", Since: 2000, Outstanding: []report.Range{{First: 1, Last: 40}}})),
			want: report.Fail, observed: 10_000, says: "slow_c is stuck since 2 s (in its handler), with IDs 1 to 40 outstanding; healthy_a is kept waiting",
		},
		{name: "times a stuck publisher", edit: stuck(report.Stuck{Who: "publisher", Doing: "publishing", Since: 1500}), want: report.Fail, observed: 10_500, says: "publisher"},
	})
}

func TestASubscriberNamedPublisherIsNotBlamedForTheRealOne(t *testing.T) {
	for outside, want := range map[bool][]string{true: nil, false: {"publisher"}} {
		run := fake.Flawless(`{subscribers: [{name: publisher}], phases: [{name: load, duration: 10s, rate: 100}]}`)
		run.Stuck = []report.Stuck{{Who: "publisher", Outside: outside}}
		progress, _ := run.Judged().Check("progress")
		assert.Equal(t, report.Fail, progress.Verdict)
		assert.Equal(t, want, progress.Subscribers)
	}
}

func TestWorkers(t *testing.T) {
	hosted := func(died bool) func(fake.Run) {
		return func(r fake.Run) {
			r.Workers = []report.Worker{{Name: "w1"}, {Name: "w2", Subscribers: []string{"slow_c"}, Died: died}}
		}
	}
	tryAll(t, "workers", []trial{
		{name: "is left out in one process", want: leftOut},
		{name: "passes when all live", edit: hosted(false), want: report.Pass},
		{name: "names one that died", edit: hosted(true), want: report.Fail, observed: 1, says: "w2 died while hosting slow_c"},
	})
}

func TestMemoryLimit(t *testing.T) {
	tryAll(t, "memory_limit", []trial{
		{name: "is left out when not reached", want: leftOut},
		{name: "fails the run that it stopped", edit: func(r fake.Run) { r.Stop(report.MemoryLimit, 70) }, want: report.Fail, observed: 1, says: "70 s"},
	})
}
