package report_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/fake"
)

const leftOut report.Verdict = ""

// A trial is something done to a flawless run, and what one check makes of it.
type trial struct {
	name     string
	scenario string // the reference profile if empty
	edit     func(fake.Run)
	want     report.Verdict
	observed float64
	says     string
}

func tryAll(t *testing.T, check string, trials []trial) {
	t.Helper()
	for _, tr := range trials {
		t.Run(tr.name, func(t *testing.T) {
			run := fake.Reference()
			if tr.scenario != "" {
				run = fake.Flawless(tr.scenario)
			}
			if tr.edit != nil {
				tr.edit(run)
			}
			c, _ := run.Judged().Check(check)
			require.Equal(t, tr.want, c.Verdict, "%s: %s", c, c.Detail)
			assert.Equal(t, tr.observed, c.Observed)
			assert.Contains(t, c.Detail, tr.says)
			assert.Equal(t, tr.want == report.Inconclusive, c.Doubt != "")
			if tr.want == report.Fail || tr.want == report.Inconclusive {
				assert.NotEqual(t, report.Pass, run.Verdict)
				assert.NotEmpty(t, c.Promise())
				assert.NotEmpty(t, c.Advice())
			}
			if tr.want == report.Fail {
				assert.Equal(t, report.Fail, run.Verdict)
			}
		})
	}
}

// hints is 1,000 hints for one healthy subscriber.
const hints = `
classes: [{name: hint, kind: hint}]
subscribers: [{name: a}]
phases: [{name: load, duration: 10s, rate: 100}]
`

const tenCommands = `
classes: [{name: command, kind: command}]
subscribers: [{name: a, role: slow}]
phases: [{name: load, duration: 1s, rate: 10}]
`

func checkNames(r *report.Report) (names []string) {
	for _, c := range r.Checks {
		names = append(names, c.Name)
	}
	return names
}

func saved(t testing.TB, r *report.Report) []byte {
	t.Helper()
	var b bytes.Buffer
	require.NoError(t, r.WriteJSON(&b))
	return b.Bytes()
}

func TestAFlawlessRunPassesEveryCheckThatApplies(t *testing.T) {
	r := fake.Reference().Judged()
	assert.Equal(t, report.Pass, r.Verdict)
	assert.Empty(t, r.Warnings)
	assert.Empty(t, r.Unmet())
	assert.Equal(t, []string{
		"conservation", "durable_safety", "final_state", "order", "no_duplicates", "work_done", "backlog", "keeps_up",
		"offered_load", "healthy_isolation", "controlled_age", "controlled_staleness", "recovery", "memory_return", "stability", "progress",
	}, checkNames(r))
}

func TestABriefReportJudgesNoTiming(t *testing.T) {
	run := fake.Flawless(hints + "report: brief")
	run.In("load").PublisherLag.P99 = 900
	assert.Equal(t, []string{"conservation", "order", "no_duplicates", "work_done", "backlog", "keeps_up", "progress"}, checkNames(run.Judged()))
	assert.Equal(t, report.Pass, run.Verdict)
}

func TestTenCommandsAreEnoughToPass(t *testing.T) {
	assert.Equal(t, report.Pass, fake.Flawless(tenCommands).Judged().Verdict)
}

func TestARunThatPublishedNothingHasNotPassed(t *testing.T) {
	r := &report.Report{Ending: report.Ending{Reason: report.Finished}}
	r.Judge()
	assert.Equal(t, report.Inconclusive, r.Verdict)
	assert.Empty(t, r.Checks)
}

func TestAnInterruptedRunNeverPassesAndKeepsItsFailures(t *testing.T) {
	run := fake.Flawless(hints)
	run.Ending.Reason = report.Interrupted
	assert.Equal(t, report.Inconclusive, run.Judged().Verdict)

	run.End("load", "a", "hint", report.Outcomes{Unaccounted: 1})
	assert.Equal(t, report.Fail, run.Judged().Verdict)
	assert.Equal(t, "conservation", run.Unmet()[0].Name)
}

func TestJudgingAgainChangesNothing(t *testing.T) {
	r := troubled().Judged()
	first := saved(t, r)
	for range 5 {
		r.Judge()
		require.Equal(t, string(first), string(saved(t, r)))
	}
}

func TestACheckPrintsItsFiguresWithUnits(t *testing.T) {
	for want, c := range map[string]report.Check{
		"a fail: observed 4,912 ms, limit 100 ms":           {Observed: 4912.3, Limit: 100, Unit: "ms"},
		"a fail: observed 100.2 ms, limit 100 ms":           {Observed: 100.2, Limit: 100, Unit: "ms"},
		"a fail: observed 1 event, limit at least 9 events": {Observed: 1, Limit: 9, Unit: "events", AtLeast: true},
		"a fail: observed 2.5 MiB, limit 1 MiB":             {Observed: 5 << 19, Limit: 1 << 20, Unit: "bytes"},
	} {
		c.Name, c.Verdict = "a", report.Fail
		assert.Equal(t, want, c.String())
	}
}

func TestWarningsAreGivenOnceHoweverManySubscribersTheyConcern(t *testing.T) {
	run := fake.Flawless(`
classes: [{name: c, kind: command}]
subscribers: [{name: s, count: 5}]
phases: [{name: load, duration: 5s, rate: 100}]`)
	for _, m := range run.Scenario.Members() {
		run.End("load", m.Name, "c", report.Outcomes{Rejected: 2})
	}
	run.End("load", "s-2", "c", report.Outcomes{Failed: 1, Pending: 4})
	run.Row("s-2", "c").PendingStored = 4
	run.Row("s-3", "c").MemoryOnly = 498
	run.Ending.Reason = report.DrainExpired

	assert.Equal(t, []string{
		"s-2/c: 1 command failed",
		"s-1/c, s-2/c, s-3/c, and 2 more: 10 commands rejected",
		"s-3/c: 498 commands accepted in memory only, where a crash loses them; {use: durable, always: true} stores every one",
		"the drain ran out at 5 s with 4 events pending; a longer drain lets the rest finish",
		"an age p99 rests on fewer than 1,000 samples in load; the fewest is 500, for s-1 in load",
	}, run.Judged().Warnings)
}

func TestJainsIndexComparesEachTenantWithItsFairShare(t *testing.T) {
	for name, tc := range map[string]struct {
		budgets   string
		completed [3]int64 // of 100, 100 and 1,000
		want      float64
	}{
		"the modest served in full":     {"", [3]int64{100, 100, 400}, 1},
		"all cut by the same share":     {"", [3]int64{50, 50, 500}, 0.8182}, // 0.5, 0.5 and 1.25 of a fair share
		"one tenant takes everything":   {"", [3]int64{0, 0, 600}, 0.3333},
		"served in proportion to quota": {", budgets: {x: 1, y: 1, hog: 10}", [3]int64{50, 50, 500}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			run := fake.Flawless(`
tenants: [{name: x}, {name: y}, {name: hog}]
subscribers: [{name: a` + tc.budgets + `}]
phases: [{name: calm, duration: 1s, rate: 300}, {name: load, duration: 1s, rate: 1200}]`)
			for i, tenant := range run.Scenario.Tenants {
				run.In("load").Subscribers["a"].Tenants[tenant.Name] = report.Part{
					Published: []int64{100, 100, 1000}[i], Outcomes: report.Outcomes{Completed: tc.completed[i]},
				}
			}
			require.Len(t, run.Judged().Fairness, 1)
			assert.Equal(t, tc.want, run.Fairness[0].Jain)
		})
	}
	assert.Empty(t, fake.Flawless(hints).Judged().Fairness)
}

func TestAProgramIsSentToItsClientOnlyForASettingOfConsume(t *testing.T) {
	for kind, want := range map[report.CauseKind]string{
		report.CauseWindow:   "Raise consume.max_unacked. A program has such settings in its own client.",
		report.CauseResource: "Give consume.db more slots.",
	} {
		run := fake.Flawless(`
resources: [{name: consume.db, slots: 1}]
subscribers: [{name: a, uses: consume.db, consume: {kind: queue, max_unacked: 5}}]
phases: [{name: load, duration: 10s, rate: 100}]
expect: {a: {age_p99: 1s}}`)
		run.Programs = []report.Program{{Subscriber: "a"}}
		run.Age("", "a", 5000)
		run.Edit("", "a", func(s *report.Stats) { s.Waits = []report.Wait{{Kind: kind, Share: 1, Longest: 5000}} })
		late, _ := run.Judged().Check("expect:a:age_p99")
		assert.Equal(t, want, late.Remedy)
	}
}
