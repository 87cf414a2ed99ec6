package compare_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/compare"
	"github.com/pressurelab/pressurelab/lab/report/internal/fake"
)

func text(t *testing.T, c *compare.Comparison) string {
	t.Helper()
	var b strings.Builder
	require.NoError(t, c.WriteText(&b))
	return b.String()
}

func TestEqualReportsDifferInNothing(t *testing.T) {
	c := compare.Reports(fake.Reference().Judged(), fake.Reference().Judged(), nil)
	var saved strings.Builder
	require.NoError(t, c.WriteJSON(&saved))
	assert.JSONEq(t, `{"verdict": "pass", "headline": "NO REGRESSION", "old_verdict": "pass", "new_verdict": "pass",
		"scenario": [], "machine": [], "checks": [], "moves": []}`, saved.String())
	assert.Equal(t, "old=pass new=pass\n\nNO REGRESSION\n", text(t, c))
}

func TestAFigureRegressesOnlyPastItsTolerance(t *testing.T) {
	in := func(phase string, edit func(*report.Stats, int64)) func(fake.Run, int64) {
		return func(r fake.Run, v int64) { r.Edit(phase, "slow_c", func(s *report.Stats) { edit(s, v) }) }
	}
	age := in("overload", func(s *report.Stats, v int64) { s.AgeEnd.P99 = report.Millis(v) })
	settled := in("controlled", func(s *report.Stats, v int64) { s.Settled.AgeEnd.P99 = report.Millis(v) })
	queue := in("overload", func(s *report.Stats, v int64) { s.QueueMax = v })
	completed := in("overload", func(s *report.Stats, v int64) { s.Completed = v })
	dropped := func(r fake.Run, v int64) { r.End("overload", "slow_c", "hint", report.Outcomes{Dropped: v}) }
	recovery := func(r fake.Run, v int64) {
		r.Seconds("slow_c", 115, 115+int(v), func(s *report.Sample) { s.AgeP99 = 400 })
	}
	for name, tc := range map[string]struct {
		set        func(fake.Run, int64)
		old, new   int64
		tolerances string
		regressed  bool
	}{
		"noise near zero":                {age, 2, 30, "", false},
		"noise on a large age":           {age, 24_000, 25_000, "", false},
		"twice the age":                  {age, 400, 800, "", true},
		"half the age":                   {age, 800, 400, "age_p99=0", false},
		"at a percentage":                {age, 70, 77, "age_p99=10%", false},
		"past a percentage":              {age, 70, 78, "age_p99=10%", true},
		"past an amount":                 {age, 24_000, 24_021, "age_p99=20ms", true},
		"within the larger of two":       {age, 70, 85, "age_p99=10% age_p99=20ms", false},
		"switched off":                   {age, 1, 9000, "age_p99=off", false},
		"the settled age":                {settled, 200, 450, "", true},
		"a longer queue":                 {queue, 2000, 9000, "", true},
		"less throughput":                {completed, 27_600, 24_000, "", true},
		"more throughput":                {completed, 24_000, 27_600, "throughput=0", false},
		"many drops":                     {dropped, 0, 744, "", true},
		"one drop where none is allowed": {dropped, 0, 1, "dropped=0", true},
		"a slower recovery":              {recovery, 2, 9, "", true},
	} {
		t.Run(name, func(t *testing.T) {
			before, after := fake.Reference(), fake.Reference()
			tc.set(before, tc.old)
			tc.set(after, tc.new)
			tolerances, err := compare.ParseTolerances(strings.Fields(tc.tolerances)...)
			require.NoError(t, err)
			c := compare.Reports(before.Judged(), after.Judged(), tolerances)
			assert.Empty(t, c.Checks)
			assert.NotEmpty(t, c.Moves)
			assert.Equal(t, tc.regressed, c.Regressed(), text(t, c))
		})
	}
}

func TestHavingNoBacklogToClearIsNotLessThroughput(t *testing.T) {
	before := fake.Reference()
	before.Edit("burst", "slow_c", func(s *report.Stats) { s.Completed, s.QueueEnd = s.Completed-10_400, 10_400 })
	before.Edit("drain", "slow_c", func(s *report.Stats) { s.Completed += 10_400 })
	assert.False(t, compare.Reports(before.Judged(), fake.Reference().Judged(), nil).Regressed())
	assert.True(t, compare.Reports(fake.Reference().Judged(), before.Judged(), nil).Regressed())
}

func TestOnlyACheckThatNewlyFailsIsARegression(t *testing.T) {
	with := func(verdict report.Verdict) *report.Report {
		if verdict == "" {
			return &report.Report{}
		}
		return &report.Report{Checks: []report.Check{{Name: "order", Verdict: verdict}}}
	}
	verdicts := []report.Verdict{"", report.Pass, report.Inconclusive, report.Fail}
	for _, old := range verdicts {
		for _, now := range verdicts {
			c := compare.Reports(with(old), with(now), nil)
			assert.Equal(t, now == report.Fail && old != report.Fail, c.Regressed(), "from %q to %q", old, now)
			assert.Equal(t, old != now || now == report.Inconclusive, len(c.Checks) == 1, "from %q to %q", old, now)
		}
	}
}

func TestARunThatWasCutShortCannotShowThatNothingRegressed(t *testing.T) {
	after := fake.Reference()
	after.Ending.Reason = report.Interrupted
	c := compare.Reports(fake.Reference().Judged(), after.Judged(), nil)
	assert.Equal(t, report.Inconclusive, c.Verdict())
	assert.True(t, strings.HasSuffix(text(t, c), "\nINCONCLUSIVE\n"), text(t, c))
	assert.Equal(t, report.Inconclusive, compare.Reports(after.Judged(), after.Judged(), nil).Verdict(), "nor can two")

	after.Edit("overload", "slow_c", func(s *report.Stats) { s.QueueMax += 1_000_000 })
	assert.Equal(t, report.Fail, compare.Reports(fake.Reference().Judged(), after.Judged(), nil).Verdict())
}

func TestDifferencesOfScenarioAndMachineAreNamed(t *testing.T) {
	before := fake.Flawless(`{seed: 9007199254740992, subscribers: [{name: a}], phases: [{name: x, duration: 1s, rate: 300}, {name: y, duration: 1s, rate: 300}]}`)
	after := fake.Flawless(`{seed: 9007199254740993, subscribers: [{name: a}], phases: [{name: y, duration: 1s, rate: 600}, {name: x, duration: 1s, rate: 300}]}`)
	before.Environment, after.Environment = &report.Environment{Cores: 2}, &report.Environment{Cores: 8}
	c := compare.Reports(before.Judged(), after.Judged(), nil)
	assert.Equal(t, []compare.Difference{
		{Path: "phases", Old: "x, y", New: "y, x"},
		{Path: "phases.y.rate", Old: "300", New: "600"},
		{Path: "seed", Old: "9007199254740992", New: "9007199254740993"},
	}, c.Scenario)
	assert.Equal(t, []compare.Difference{{Path: "cores", Old: "2", New: "8"}}, c.Machine)
}

func TestTheTextShowsTheWorstOfManyCopies(t *testing.T) {
	const copies = `{subscribers: [{name: web, count: 200, role: slow}], phases: [{name: load, duration: 1s, rate: 300}]}`
	after := fake.Flawless(copies)
	for _, m := range after.Scenario.Members() {
		after.Age("load", m.Name, 200)
	}
	after.Age("load", "web-77", 900)
	got := text(t, compare.Reports(fake.Flawless(copies).Judged(), after.Judged(), nil))
	assert.Regexp(t, `web-77 +age_p99 +2 ms +900 ms`, got)
	assert.Less(t, strings.Count(got, "\n"), 15)
}

func TestTolerancesAreReadAsPeopleTypeThem(t *testing.T) {
	got, err := compare.ParseTolerances("AGE_P99 = 1.5 s", "throughput=50/s", "throughput=2 %", "queue_max=100")
	require.NoError(t, err)
	assert.Equal(t, compare.Tolerances{
		compare.AgeP99:     {Amount: 1500},
		compare.Throughput: {Amount: 50, Share: 0.02},
		compare.QueueMax:   {Amount: 100},
	}, got)

	for setting, says := range map[string]string{
		"10%":           "FIGURE=VALUE",
		"latency=10%":   "age_p99",
		"age_p99=20":    "such as 20ms",
		"age_p99=-1s":   "such as 20ms",
		"age_p99=NaN%":  "such as 10%",
		"dropped=20ms":  "such as 100",
		"throughput=":   "such as 50/s",
		"queue_max=inf": "or off",
	} {
		_, err := compare.ParseTolerances(setting)
		assert.ErrorContains(t, err, says, setting)
	}
}
