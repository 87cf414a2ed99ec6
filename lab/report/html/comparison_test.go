package html_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/fake"
)

func TestAComparisonLeadsWithWhatGotWorseAndWhatWasChanged(t *testing.T) {
	before, after := shop(t, ""), shop(t, "")
	before.Verdict, before.Checks = report.Pass, []report.Check{{Name: "healthy_isolation", Verdict: report.Pass, Observed: 2, Limit: 100, Unit: "ms"}}
	after.Scenario.Subscribers[2].Workers = 5
	text := prose(compared(t, before, after))
	for _, want := range []string{
		"REGRESSED", "old: PASS", "new: FAIL", "Cause archive held billing for 8 s",
		"Old run: healthy_isolation pass: observed 2 ms", "subscribers.archive.workers: 1 → 5",
	} {
		assert.Contains(t, text, want)
	}
}

func TestAComparisonListsWhatGotBetter(t *testing.T) {
	run := func(age report.Millis) *report.Report {
		r := fake.Flawless("{subscribers: [{name: s}], phases: [{name: p, duration: 2s, rate: 100}]}")
		r.Age("p", "s", age)
		return r.Judged()
	}
	header, figures, _ := strings.Cut(prose(compared(t, run(90), run(10))), "Over time")
	assert.Regexp(t, "Better by more than the tolerance .*age_p99 of s in p, from 90 ms to 10 ms", header)
	assert.Regexp(t, "Better by more than the tolerance .*p s age_p99 90 ms 10 ms -88.9%", figures)
	assert.NotContains(t, prose(compared(t, run(10), run(90))), "Better")
	assert.NotContains(t, prose(compared(t, run(12), run(10))), "Better")
}

func TestTwoRunsWithOtherWindowsShareAnAxisAndKeepTheirOwnFigures(t *testing.T) {
	before, after := crowd(t, 1, "3s"), crowd(t, 1, "2s")
	after.Windows[0].End, after.Windows[1].Start = 1500, 1500
	spike(before, 1, "s1", func(s *report.Sample) { s.Queue = 70 })
	spike(after, 1, "s1", func(s *report.Sample) { s.Queue = 9 })
	page := compared(t, before, after)

	data := timelineOf(t, page)
	assert.Equal(t, []float64{1, 1.5, 2, 3}, data.Ends)
	assert.Equal(t, []float64{1, 70, 70, 1}, data.Views[0].Lines["old queue"])
	assert.Contains(t, page, `"queue":[1,1,9,null]`)
	assert.Equal(t, []lane{{"phase", false, []mark{{0, 2, "steady"}}}, {"phase", true, []mark{{0, 3, "steady"}}}}, data.Lanes)
}

func TestASubscriberThatOnlyOneRunHasIsStillDrawn(t *testing.T) {
	const source = "{subscribers: [{name: both}, {name: %s}], phases: [{name: p, duration: 1s, rate: 100}]}"
	views := timelineOf(t, compared(t, made(t, source, "gone"), made(t, source, "added"))).Views
	require.Len(t, views, 3)
	assert.Equal(t, []string{"both", "added (new only)", "gone (old only)"}, []string{views[0].Label, views[1].Label, views[2].Label})
	assert.NotContains(t, views[1].Lines, "old queue")
	assert.NotContains(t, views[2].Lines, "queue")
}

func TestARunWithNoWindowCanBeCompared(t *testing.T) {
	empty := &report.Report{Verdict: report.Inconclusive, Ending: report.Ending{Reason: report.Interrupted}}
	assert.Contains(t, timelineOf(t, compared(t, crowd(t, 1, "1s"), empty)).Views[0].Lines, "old queue")
	assert.Contains(t, prose(compared(t, empty, empty)), "before its first window")
}

func TestAComparisonSaysWhyItIsNotAPassThoughNoCheckFails(t *testing.T) {
	const source = "{subscribers: [{name: s}], phases: [{name: p, duration: 2s, rate: 100}], expect: {s: {%s}}}"
	run := func(limit string, age report.Millis) *report.Report {
		r := fake.Flawless(fmt.Sprintf(source, limit))
		r.Age("", "s", age)
		return r.Judged()
	}
	for want, after := range map[string]*report.Report{
		"REGRESSED .* age_p99 of s in .whole run., from 2 ms to 60 ms":        run("age_p99: 70ms", 60),
		"REGRESSED .* passes only because its limit went from 70 ms to 90 ms": run("age_p99: 90ms", 80),
		"INCONCLUSIVE .* expect:s:age_p99 is no longer checked":               run("dropped: 0", 2),
	} {
		header, _, _ := strings.Cut(prose(compared(t, run("age_p99: 70ms", 2), after)), "Over time")
		assert.Regexp(t, want, header)
	}
}
