package report_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/fake"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// In the reference profile, controlled runs from 85 s, settles at 100 s, and
// gives way to recovery from 115 s to 145 s.

func lagging(phase string, lag, own report.Millis) func(fake.Run) {
	return func(r fake.Run) {
		p := r.In(phase)
		p.PublisherLag, p.OwnLateness, p.PublisherBlocked = fake.Ages(p.Published, lag), fake.Ages(p.Published, own), lag-own
	}
}

func aged(phase, subscriber string, age report.Millis) func(fake.Run) {
	return func(r fake.Run) { r.Age(phase, subscriber, age) }
}

func stoppedAt(second int) func(fake.Run) {
	return func(r fake.Run) { r.Stop(report.Interrupted, second) }
}

func waiting(subscriber string, from, until int, age report.Millis) func(fake.Run) {
	return func(r fake.Run) {
		r.Seconds(subscriber, from, until, func(s *report.Sample) { *s = report.Sample{Queue: 500, AgeP99: age, AgeMax: age} })
	}
}

const quietTail = `
subscribers: [{name: a}]
phases: [{name: load, duration: 1s, rate: 500}, {name: quiet, duration: 5s, rate: 0}]`

func TestOfferedLoad(t *testing.T) {
	short := func(r fake.Run) { r.In("overload").Published -= 7 }
	tryAll(t, "offered_load", []trial{
		{name: "passes at its limit", edit: lagging("burst", 50, 50), want: report.Pass, observed: 50},
		{name: "passes ten events on time", scenario: tenCommands, want: report.Pass},
		{name: "ignores a phase without load", scenario: quietTail, want: report.Pass},
		{name: "fails when the bus blocks", edit: lagging("burst", 4900, 2), want: report.Fail, observed: 4900, says: "blocked for 4,898 ms"},
		{name: "fails when events were never published", edit: short, want: report.Fail, observed: 7, says: "149,993 of 150,000"},
		{name: "is inconclusive when the lab was late", edit: lagging("burst", 80, 75), want: report.Inconclusive, observed: 80, says: "the lab itself"},
		{name: "is inconclusive when the lab was too late to finish", edit: all(short, lagging("overload", 9000, 9000)), want: report.Inconclusive, observed: 7},
		{name: "is inconclusive when ten events were late", scenario: tenCommands, edit: lagging("load", 80, 0), want: report.Inconclusive, observed: 80},
		{name: "is inconclusive when interrupted", edit: all(short, stoppedAt(84)), want: report.Inconclusive, observed: 7},
	})
}

func TestHealthyIsolation(t *testing.T) {
	handled := func(phase, name string, count int64, age report.Millis, inFlight int64) func(fake.Run) {
		return func(r fake.Run) {
			r.Edit(phase, name, func(s *report.Stats) { s.AgeEnd, s.InFlight = fake.Ages(count, age), inFlight })
		}
	}
	late := aged("overload", "healthy_b", 130)
	tryAll(t, "healthy_isolation", []trial{
		{name: "is left out without a healthy subscriber", scenario: tenCommands, want: leftOut},
		{name: "reports the worst", edit: all(aged("burst", "healthy_a", 30), aged("drain", "healthy_b", 40)), want: report.Pass, observed: 40, says: "healthy_b in drain"},
		{name: "ignores the slow subscriber", edit: aged("overload", "slow_c", 24_000), want: report.Pass, observed: 2},
		{name: "ignores the warm-up", edit: all(aged("warmup", "healthy_a", 900), aged("", "healthy_a", 900), func(r fake.Run) {
			r.Edit("", "healthy_a", func(s *report.Stats) { s.Unexcused = new(fake.Ages(1000, 2)) })
		}), want: report.Pass, observed: 2},
		{name: "fails in one phase", edit: late, want: report.Fail, observed: 130, says: "healthy_b in overload"},
		{name: "does not excuse a blocking bus", edit: all(late, lagging("overload", 128, 1)), want: report.Fail, observed: 130, says: "blocked"},
		{name: "excuses the lab's own lateness", edit: all(late, lagging("overload", 30, 30)), want: report.Inconclusive, observed: 130},
		{name: "excuses no more than that", edit: all(late, lagging("overload", 29, 29)), want: report.Fail, observed: 130},
		{name: "is inconclusive on 99 samples", edit: handled("drain", "healthy_a", 99, 2, 0), want: report.Inconclusive, observed: 2, says: "only 99 samples"},
		{name: "passes on 100", edit: handled("drain", "healthy_a", 100, 2, 0), want: report.Pass, observed: 2},
		{name: "puts a failure before a doubt", edit: all(late, handled("drain", "healthy_a", 9, 999, 0)), want: report.Fail, observed: 130},
		{name: "fails one that completed nothing", edit: all(handled("burst", "healthy_a", 0, 0, 500), waiting("healthy_a", 30, 35, 5000)), want: report.Fail, observed: 5000, says: "completed nothing"},
		{name: "fails one that stalled after a few", edit: all(handled("burst", "healthy_a", 5, 2, 500), waiting("healthy_a", 31, 35, 4000)), want: report.Fail, observed: 4000},
		{name: "does not pass one that received nothing", edit: handled("burst", "healthy_a", 0, 0, 0), want: report.Inconclusive},
		{name: "ignores a few stragglers in a phase without load", scenario: quietTail, edit: handled("quiet", "a", 3, 5, 0), want: report.Pass, observed: 2},
		{name: "fails a backlog served late in such a phase", scenario: quietTail, edit: handled("quiet", "a", 300, 2000, 0), want: report.Fail, observed: 2000},
		{name: "fails what was put off until the drain", scenario: hints, edit: aged("", "a", 5000), want: report.Fail, observed: 5000, says: "a in the run"},
		{name: "fails what was never served", scenario: hints, edit: all(handled("", "a", 500, 2, 500), waiting("a", 5, 10, 5000)), want: report.Fail, observed: 5000},
		{name: "is inconclusive when cut short", edit: stoppedAt(40), want: report.Inconclusive, observed: 2, says: "drain"},
		{name: "keeps a failure when cut short", edit: all(late, stoppedAt(70)), want: report.Fail, observed: 130},
	})
}

func settling(settled report.Settled) func(fake.Run) {
	return func(r fake.Run) { r.Edit("controlled", "slow_c", func(s *report.Stats) { s.Settled = &settled }) }
}

func TestControlledAge(t *testing.T) {
	tryAll(t, "controlled_age", []trial{
		{name: "is left out without a controlled phase", scenario: tenCommands, want: leftOut},
		{name: "is left out when the run never got there", edit: stoppedAt(60), want: leftOut},
		{name: "ignores the time to settle", edit: aged("controlled", "slow_c", 20_000), want: report.Pass, observed: 2},
		{name: "fails after it", edit: settling(report.Settled{AgeEnd: fake.Ages(9000, 2060)}), want: report.Fail, observed: 2060},
		{name: "fails a stalled handler", edit: all(settling(report.Settled{}), waiting("slow_c", 85, 100, 30_000), waiting("slow_c", 100, 115, 9000)), want: report.Fail, observed: 9000},
		{name: "is inconclusive on few samples", edit: settling(report.Settled{AgeEnd: fake.Ages(50, 2)}), want: report.Inconclusive, observed: 2},
		{name: "stands when the run is interrupted later", edit: stoppedAt(120), want: report.Pass, observed: 2},
	})
}

func TestControlledStaleness(t *testing.T) {
	tryAll(t, "controlled_staleness", []trial{
		{name: "is left out without state", scenario: `{classes: [{name: h, kind: hint}], subscribers: [{name: a, role: slow}], phases: [{name: controlled, duration: 20s, rate: 100}]}`, want: leftOut},
		{name: "passes", edit: settling(report.Settled{AgeEnd: fake.Ages(9000, 400), StalenessMax: 4000}), want: report.Pass, observed: 4000},
		{name: "fails starved keys whatever the age", edit: settling(report.Settled{AgeEnd: fake.Ages(9000, 4), StalenessMax: 54_000}), want: report.Fail, observed: 54_000},
		{name: "is inconclusive on few samples", edit: settling(report.Settled{AgeEnd: fake.Ages(9, 4)}), want: report.Inconclusive},
	})
}

func TestRecovery(t *testing.T) {
	queued := func(from, until int) func(fake.Run) { return waiting("slow_c", from, until, 400) }
	old := func(from, until int, age report.Millis) func(fake.Run) {
		return func(r fake.Run) { r.Seconds("slow_c", from, until, func(s *report.Sample) { s.AgeP99 = age }) }
	}
	const brief = `{subscribers: [{name: slow_c, role: slow}], phases: [{name: recovery, duration: 5s, rate: 100}]}`
	tryAll(t, "recovery", []trial{
		{name: "is left out without a recovery phase", scenario: tenCommands, want: leftOut},
		{name: "is left out with no load and no backlog", scenario: `{subscribers: [{name: a, role: slow}], phases: [{name: l, duration: 1s, rate: 9}, {name: recovery, duration: 20s, rate: 0}]}`, want: leftOut},
		{name: "takes no time with nothing to recover from", want: report.Pass},
		{name: "ends with the first window to end on a short queue", edit: queued(110, 117), want: report.Pass, observed: 3000},
		{name: "counts the queue that the phase inherits", edit: queued(110, 115), want: report.Pass, observed: 1000},
		{name: "waits for the age too", edit: all(queued(110, 117), old(117, 120, 101)), want: report.Pass, observed: 5000},
		{name: "fails when late", edit: queued(110, 131), want: report.Fail, observed: 17_000},
		{name: "fails on a relapse", edit: old(139, 140, 130), want: report.Fail, observed: 25_000},
		{name: "fails when it never comes", edit: queued(110, 145), want: report.Fail, observed: 30_000, says: "a queue of 500"},
		{name: "excuses a relapse that the lab caused", edit: all(old(139, 140, 130), lagging("recovery", 40, 40)), want: report.Inconclusive, observed: 25_000},
		{name: "is inconclusive when the phase is shorter than the limit", scenario: brief, edit: queued(0, 5), want: report.Inconclusive, observed: 5000},
		{name: "is inconclusive when interrupted", edit: stoppedAt(125), want: report.Inconclusive},
	})
}

func TestMemoryReturn(t *testing.T) {
	heap := func(baseline, after int64) func(fake.Run) {
		return func(r fake.Run) { r.In("baseline").HeapLive, r.In("recovery").HeapLive = baseline, after }
	}
	mailbox := func(bytes int64) func(fake.Run) {
		return func(r fake.Run) { r.Edit("recovery", "slow_c", func(s *report.Stats) { s.MailboxBytes = bytes }) }
	}
	tryAll(t, "memory_return", []trial{
		{name: "is left out without both phases", scenario: hints, want: leftOut},
		{name: "is left out when recovery was cut short", edit: stoppedAt(120), want: leftOut},
		{name: "allows 1 MiB", edit: mailbox(1 << 20), want: report.Pass, observed: 1 << 20},
		{name: "fails a mailbox that kept more", edit: mailbox(1<<20 + 1), want: report.Fail, observed: 1<<20 + 1, says: "slow_c"},
		{name: "allows a tenth", edit: heap(100e6, 110e6), want: report.Pass, observed: 110e6},
		{name: "fails a heap that kept more", edit: heap(100e6, 111e6), want: report.Fail, observed: 111e6, says: "heap"},
		{name: "welcomes less", edit: heap(100e6, 5e6), want: report.Pass, observed: 5e6},
		{name: "ignores a heap that was not measured", edit: heap(0, 900e6), want: report.Pass},
	})
}

func TestStability(t *testing.T) {
	switching := func(seconds ...report.Millis) func(fake.Run) {
		return func(r fake.Run) {
			for i, at := range seconds {
				r.Transitions = append(r.Transitions, report.Transition{Subscriber: "slow_c", At: at * 1000, Mode: []report.Mode{report.Controlled, report.Normal}[i%2]})
			}
		}
	}
	phases := func(second string) string {
		return `{subscribers: [{name: slow_c, role: slow, policy: {dashboard: {use: coalesce}}, controller: {kind: hysteresis}}],
  phases: [{name: one, duration: 10s, rate: 100}, {name: two, duration: 10s, ` + second + `}]}`
	}
	stalled := func(r fake.Run) {
		r.Scenario.Subscribers[2].Faults = []scenario.Fault{{At: 97 * time.Second, Stall: time.Second}}
	}
	const copies = `{subscribers: [{name: slow_c, count: 2, role: slow, policy: {dashboard: {use: coalesce}}, controller: {kind: hysteresis},
  faults: [{at: 9s, stall: 1s, members: [1]}]}], phases: [{name: one, duration: 20s, rate: 100}]}`
	returnOf := func(name string) func(fake.Run) {
		return all(switching(1, 8, 12), func(r fake.Run) {
			for i := range r.Transitions {
				r.Transitions[i].Subscriber = name
			}
		})
	}
	tryAll(t, "stability", []trial{
		{name: "is left out without a controller", scenario: tenCommands, want: leftOut},
		{name: "is left out when the load is never steady", scenario: phases("rate: 100"), edit: func(r fake.Run) { r.Scenario.Phases[0].Trace, r.Scenario.Phases[1].Trace = "a.csv", "b.csv" }, want: leftOut},
		{name: "passes one entry and one exit", edit: switching(85, 122), want: report.Pass},
		{name: "counts each return", edit: switching(85, 95, 98, 104, 107), want: report.Fail, observed: 2, says: "left at 95 s and entered again at 98 s"},
		{name: "allows an answer to a new fault", edit: all(switching(85, 95, 98), stalled), want: report.Pass},
		{name: "allows a copy an answer to its own fault", scenario: copies, edit: returnOf("slow_c-1"), want: report.Pass},
		{name: "takes no other copy's fault as an excuse", scenario: copies, edit: returnOf("slow_c-2"), want: report.Fail, observed: 1},
		{name: "sees across phases of equal load", scenario: phases("rate: 100"), edit: switching(1, 8, 12), want: report.Fail, observed: 1},
		{name: "allows a return when the rate changed", scenario: phases("rate: 900"), edit: switching(1, 8, 12), want: report.Pass},
		{name: "allows a return after a burst", scenario: phases("rate: 100, burst: 9"), edit: switching(1, 8, 12), want: report.Pass},
		{name: "allows a return when the service changed", scenario: phases("rate: 100, set: {slow_c.service: 1s}"), edit: switching(1, 8, 12), want: report.Pass},
		{name: "allows returns under a ramp", scenario: phases("rate: 100, ramp_to: 900"), edit: switching(11, 13, 15), want: report.Pass},
		{name: "allows returns under oscillation", scenario: phases("rate: 100, oscillate: {low: 1, period: 4s}"), edit: switching(11, 13, 15), want: report.Pass},
	})
}

func TestEachExpectedLimitIsACheck(t *testing.T) {
	total := func(edit func(*report.Stats)) func(fake.Run) { return func(r fake.Run) { r.Edit("", "a", edit) } }
	ends := func(o report.Outcomes) func(fake.Run) { return func(r fake.Run) { r.End("load", "a", "dashboard", o) } }
	for limit, tc := range map[string]struct {
		value    string
		edit     func(fake.Run)
		observed float64
	}{
		"age_p99":     {"2ms", aged("", "a", 3), 3},
		"age_max":     {"2ms", total(func(s *report.Stats) { s.AgeEnd.Max = 1400 }), 1400},
		"staleness":   {"1s", total(func(s *report.Stats) { s.StalenessMax = 1001 }), 1001},
		"queue_max":   {"1000", total(func(s *report.Stats) { s.QueueMax = 9000 }), 9000},
		"duplicates":  {"0", total(func(s *report.Stats) { s.Duplicates = 1 }), 1},
		"completed":   {"100%", ends(report.Outcomes{Sampled: 1}), 999},
		"failed":      {"1", ends(report.Outcomes{Failed: 2}), 2},
		"replaced":    {"1", ends(report.Outcomes{Replaced: 2}), 2},
		"sampled":     {"1", ends(report.Outcomes{Sampled: 2}), 2},
		"stale":       {"1", ends(report.Outcomes{Stale: 2}), 2},
		"rejected":    {"1", ends(report.Outcomes{Rejected: 2}), 2},
		"dropped":     {"7%", ends(report.Outcomes{Dropped: 71}), 71},
		"pending":     {"0", ends(report.Outcomes{Pending: 1}), 1},
		"unaccounted": {"1", ends(report.Outcomes{Unaccounted: 2}), 2},
	} {
		t.Run(limit, func(t *testing.T) {
			s := `{subscribers: [{name: a, role: slow}], phases: [{name: load, duration: 10s, rate: 100}], expect: {a: {` + limit + `: ` + tc.value + `}}}`
			tryAll(t, "expect:a:"+limit, []trial{
				{name: "passes", scenario: s, want: report.Pass, observed: map[string]float64{"age_p99": 2, "age_max": 2, "completed": 1000}[limit]},
				{name: "fails", scenario: s, edit: tc.edit, want: report.Fail, observed: tc.observed},
			})
		})
	}
}

func TestAnExpectationBindsWhomAndWhenItSays(t *testing.T) {
	run := fake.Flawless(`
subscribers: [{name: s, count: 3}]
tenants: [{name: x}, {name: y}]
expect: {s: {dropped: 1}, s-3: {dropped: 9}, s/x: {age_p99: 1ms}}
phases:
  - {name: calm, duration: 1s, rate: 600, expect: {s/hint: {dropped: 0}}}
  - {name: load, duration: 1s, rate: 600, expect: {s/hint: {dropped: 0}, s/command: {dropped: 0}}}`)
	run.End("load", "s-2", "hint", report.Outcomes{Dropped: 1})
	run.End("load", "s-3", "hint", report.Outcomes{Dropped: 5})
	run.Judge()
	for name, want := range map[string]string{
		"expect:s:dropped":              "pass: observed 1 event, limit 1 event",
		"expect:s-3:dropped":            "pass: observed 5 events, limit 9 events",
		"expect:s/x:age_p99":            "fail: observed 2 ms, limit 1 ms",
		"expect:s/hint:dropped@calm":    "pass: observed 0 events, limit 0 events",
		"expect:s/hint:dropped@load":    "fail: observed 5 events, limit 0 events",
		"expect:s/command:dropped@load": "pass: observed 0 events, limit 0 events",
	} {
		c, _ := run.Check(name)
		assert.Equal(t, name+" "+want, c.String())
	}
}

func TestAnExpectationCanBeInconclusive(t *testing.T) {
	queued := func(r fake.Run) { r.End("load", "a", "hint", report.Outcomes{Pending: 1}) }
	tryAll(t, "expect:a:age_p99", []trial{{name: "a percentile of ten", scenario: tenCommands + "expect: {a: {age_p99: 1s}}", want: report.Inconclusive, observed: 2}})
	tryAll(t, "expect:a:age_max", []trial{{name: "but not a maximum of ten", scenario: tenCommands + "expect: {a: {age_max: 1s}}", want: report.Pass, observed: 2}})
	tryAll(t, "expect:a:completed", []trial{{name: "completions when interrupted", scenario: hints + "expect: {a: {completed: 100%}}", edit: all(queued, interrupted), want: report.Inconclusive, observed: 999}})
}

func TestACountThatTheLabsOwnLatenessExplainsIsInconclusive(t *testing.T) {
	const buffered = `
report: brief
classes: [{name: command, kind: command}]
subscribers: [{name: a, buffer: {limit: 5000, on_full: reject}}]
phases: [{name: load, duration: 10s, rate: 1000}]
`
	late := func(by report.Millis, edit func(fake.Run)) func(fake.Run) {
		return func(r fake.Run) {
			r.Clock = report.Real
			r.In("load").OwnLateness.Max, r.Total.OwnLateness.Max = by, by
			edit(r)
		}
	}
	endsOn := func(queue int64, predicted float64) func(fake.Run) {
		return func(r fake.Run) {
			r.Seconds("a", 0, 10, func(s *report.Sample) { s.QueuePredicted = new(0.0) })
			r.Seconds("a", 9, 10, func(s *report.Sample) { s.Queue, s.QueuePredicted = queue, &predicted })
		}
	}
	const says = "the lab itself ran 824 ms late"
	tryAll(t, "keeps_up", []trial{
		{"a queue of what came due meanwhile", buffered, late(824, endsOn(900, 0)), report.Inconclusive, 900, says},
		{"the same queue on time", buffered, late(1, endsOn(900, 0)), report.Fail, 900, "still growing"},
		{"a longer queue", buffered, late(824, endsOn(1700, 0)), report.Fail, 1700, "still growing"},
		{"a shorter one might be real, and does not pass", buffered, late(824, endsOn(600, 0)), report.Inconclusive, 600, says},
		{"a predicted rise does not pass for it", buffered, late(824, endsOn(300, 300)), report.Inconclusive, 300, says},
	})
	peak := func(r fake.Run) { r.Edit("", "a", func(s *report.Stats) { s.QueueMax = 900 }) }
	tryAll(t, "expect:a:queue_max", []trial{
		{"late", buffered + "expect: {a: {queue_max: 100}}", late(824, peak), report.Inconclusive, 900, says},
		{"on time", buffered + "expect: {a: {queue_max: 100}}", late(50, peak), report.Fail, 900, ""},
	})
	ended := func(o report.Outcomes) func(fake.Run) { return func(r fake.Run) { r.End("load", "a", "command", o) } }
	tryAll(t, "expect:a:rejected", []trial{
		{"late", buffered + "expect: {a: {rejected: 0}}", late(824, ended(report.Outcomes{Rejected: 9})), report.Inconclusive, 9, says},
		{"on time", buffered + "expect: {a: {rejected: 0}}", late(50, ended(report.Outcomes{Rejected: 9})), report.Fail, 9, ""},
	})
	tryAll(t, "work_done", []trial{
		{"a burst overflowed the buffer", buffered, late(824, ended(report.Outcomes{Rejected: 9})), report.Inconclusive, 9, says},
		{"lateness fails no command", buffered, late(824, ended(report.Outcomes{Rejected: 9, Failed: 2})), report.Fail, 2, "failed"},
	})
	left := func(drain report.Millis) func(fake.Run) {
		return late(824, func(r fake.Run) {
			r.End("load", "a", "command", report.Outcomes{Pending: 9})
			r.Row("a", "command").PendingStored = 9
			r.Ending = report.Ending{Reason: report.DrainExpired, At: r.Ending.At + drain}
		})
	}
	tryAll(t, "backlog", []trial{
		{"it used up the drain", buffered, left(500), report.Inconclusive, 9, says},
		{"the drain was ample", buffered, left(30_000), report.Fail, 9, ""},
	})
}

func TestEachExpectationMakesItsOwnPromise(t *testing.T) {
	for name, want := range map[string]string{
		"expect:a:age_p99":              "99 are handled within the limit",
		"expect:a:b/c:queue_max@at 9:5": "wait at once",
		"expect:a:dropped@load":         "No more events end as dropped",
		"expect:a:completed":            "At least as many",
	} {
		assert.Contains(t, report.Check{Name: name}.Promise(), want, name)
	}
}
