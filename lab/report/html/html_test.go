package html_test

import (
	"bytes"
	"encoding/json"
	stdhtml "html"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/html"
	"github.com/pressurelab/pressurelab/lab/report/internal/fake"
)

var markup = regexp.MustCompile(`(?s)<script.*?</script>|<style.*?</style>|<[^>]*>`)

// prose is the page's text, with one space wherever there was markup.
func prose(page string) string {
	return stdhtml.UnescapeString(strings.Join(strings.Fields(markup.ReplaceAllString(page, " ")), " "))
}

type mark struct {
	From, Until float64
	Label       string
}

type lane struct {
	Kind  string
	Old   bool
	Marks []mark
}

type timeline struct {
	Ends  []float64
	Lanes []lane
	Views []struct {
		Label string
		Notes []string
		Lines map[string][]float64 // a gap reads as zero
		Lanes []lane
	}
}

func timelineOf(t *testing.T, page string) (data timeline) {
	t.Helper()
	_, rest, _ := strings.Cut(page, `id="data">`)
	require.NoError(t, json.NewDecoder(strings.NewReader(rest)).Decode(&data))
	return data
}

func TestThePageLeadsWithTheVerdictAndEndsWithTheEnvironment(t *testing.T) {
	rest := prose(write(t, eventful(t, "x")))
	for _, next := range []string{
		"FAIL scenario x 1 of 3 checks passed",
		"conservation fail: observed 50 events, limit 0 events", "Found detail x", "Try ",
		"controlled_age inconclusive",
		"warning x",
		"order 0 events ≤ 0 events",
		"Over time",
		"Where the events went subscriber x class x completed 40.0% replaced 20.0%",
		"subscriber x class x 1,000 400 200 100 50 50 50 50 50 50 0 0",
		"50 dropped (cause x)",
		"Jain’s index 0.875", "tenant x 1,000 400", "7 ms 77 ms 777 ms",
		"Environment", "cpu x, 2 cores", "4 GiB", "9 rejected", "note x",
		"Copyright (c) 2022 Leon Sorokin",
	} {
		var found bool
		_, rest, found = strings.Cut(rest, next)
		require.True(t, found, "%q is missing or out of place", next)
	}
}

func TestTheSameReportGivesTheSameBytes(t *testing.T) {
	assert.Equal(t, write(t, crowd(t, 30, "5s")), write(t, crowd(t, 30, "5s")))
}

func TestALimitIsDrawnOnlyWhereItBinds(t *testing.T) {
	views := timelineOf(t, write(t, made(t, `
subscribers: [{name: quick}, {name: slow, role: slow}]
phases:
  - {name: warmup, duration: 1s, rate: 100}
  - {name: overload, duration: 1s, rate: 100, expect: {quick: {age_p99: 20ms}, slow: {queue_max: 9000}}}
  - {name: controlled, duration: 2s, rate: 100}
  - {name: recovery, duration: 2s, rate: 100}
slo: {settle: 1s, recovery: {within: 1s, queue: 50, age_p99: 80ms}}`))).Views

	slow, quick := views[0], views[1]
	assert.Equal(t, "slow", slow.Label, "the page opens on it")
	assert.Equal(t, []float64{0, 0, 0, 500, 0, 80}, slow.Lines["ageLimit"])
	assert.Equal(t, []float64{0, 0, 0, 6000, 0, 0}, slow.Lines["stalenessLimit"])
	assert.Equal(t, []float64{0, 9000, 0, 0, 0, 50}, slow.Lines["queueLimit"])
	assert.Equal(t, []float64{0, 20, 100, 100, 100, 100}, quick.Lines["ageLimit"])
	assert.Nil(t, quick.Lines["stalenessLimit"])
}

func TestAProgramIsDrawnWithNoDefaultLimitOnAge(t *testing.T) {
	r := fake.Flawless(`
subscribers: [{name: consumer, members: 1}]
phases: [{name: steady, duration: 2s, rate: 100}]`).Judged()
	require.NotNil(t, timelineOf(t, write(t, r)).Views[0].Lines["ageLimit"])
	r.Programs = []report.Program{{Subscriber: "consumer"}}
	assert.Nil(t, timelineOf(t, write(t, r)).Views[0].Lines["ageLimit"])
}

func TestAnIdleWindowHasNoAgeAndAStalledOneHas(t *testing.T) {
	r := crowd(t, 1, "3s")
	spike(r, 1, "s1", func(s *report.Sample) { *s = report.Sample{} })
	spike(r, 2, "s1", func(s *report.Sample) { *s = report.Sample{AgeP99: 900} })
	assert.Contains(t, write(t, r), `"p99":[2,null,900]`)
}

func TestCopiesShareAViewThatKeepsTheWorstOfThem(t *testing.T) {
	r := made(t, "{subscribers: [{name: w, count: 1000}], phases: [{name: steady, duration: 4s, rate: 100}]}")
	spike(r, 1, "w-500", func(s *report.Sample) { s.Queue, s.CompletionRate = 70, 30 })
	lose(r, "w-777", 1)
	r.Transitions = []report.Transition{
		{Subscriber: "w-1", At: 500, Mode: report.Controlled}, {Subscriber: "w-1", At: 1500, Mode: report.Normal},
		{Subscriber: "w-2", At: 1000, Mode: report.Controlled}, {Subscriber: "w-2", At: 2000, Mode: report.Normal},
		{Subscriber: "w-3", At: 3000, Mode: report.Controlled},
	}
	r.Incidents = []report.Incident{{Subscriber: "w-1", At: 1000, Until: 2000, What: "stall"}, {Subscriber: "w-2", At: 1000, Until: 2000, What: "stall"}}
	page := write(t, r)

	views := timelineOf(t, page).Views
	require.Len(t, views, 1)
	assert.Equal(t, []float64{1, 70, 1, 1}, views[0].Lines["queue"])
	assert.Equal(t, []float64{100, 30, 100, 100}, views[0].Lines["completions"])
	assert.Equal(t, []lane{
		{Kind: "mode", Marks: []mark{{0.5, 2, "controlled mode"}, {3, 4, "controlled mode"}}},
		{Kind: "incident", Marks: []mark{{1, 2, "stall"}}},
	}, views[0].Lanes)
	assert.Contains(t, prose(page), "w × 1,000 dashboard 1,000,000 999,999 1 ")
	assert.Contains(t, prose(page), "completed >99.9% unaccounted <0.1%")
	assert.Contains(t, prose(page), "w-777/dashboard: 1 unaccounted")
}

func TestAmongAThousandSubscribersTheTroubledComeFirstAndNoneIsLeftOut(t *testing.T) {
	r := crowd(t, 1000, "2s")
	lose(r, "s900", 5)
	spike(r, 1, "s1000", func(s *report.Sample) { s.Queue = 70 })
	page := write(t, r)

	views := timelineOf(t, page).Views
	require.Len(t, views, 20)
	assert.Equal(t, "s900", views[0].Label)
	assert.Equal(t, "981 others", views[19].Label)
	assert.Equal(t, []float64{1, 70}, views[19].Lines["queue"])
	assert.Contains(t, prose(page), "981 others dashboard 981,000 981,000 0")
}

func TestALongRunSharesPointsWithoutLosingAPeakOrABoundary(t *testing.T) {
	r := made(t, `
subscribers: [{name: w, count: 20}]
phases: [{name: first, duration: 1001s, rate: 100}, {name: second, duration: 2599s, rate: 100}]`)
	spike(r, 7, "w-1", func(s *report.Sample) { s.AgeP99, s.ArrivalRate = 9000, 700 })
	page := write(t, r)

	data := timelineOf(t, page)
	assert.Equal(t, []float64{6, 12}, data.Ends[:2])
	assert.Contains(t, data.Ends, 1001.0)
	assert.Equal(t, []float64{2, 9000, 2}, data.Views[0].Lines["p99"][:3])
	assert.Equal(t, []float64{100, 200, 100}, data.Views[0].Lines["arrivals"][:3])
	assert.Contains(t, data.Views[0].Notes[0], "up to 6 windows")
	assert.Less(t, len(page), 1<<20)
}

func TestAnHourOfAFewSubscribersKeepsEveryWindow(t *testing.T) {
	assert.Len(t, timelineOf(t, write(t, crowd(t, 3, "1h"))).Ends, 3600)
}

func TestLongListsAreCutAndSaySo(t *testing.T) {
	r := crowd(t, 1, "2s")
	r.Warnings = slices.Repeat([]string{"again"}, 100)
	for n := range 400 {
		r.Incidents = append(r.Incidents, report.Incident{At: report.Millis(n), What: "reconnected"})
	}
	page := write(t, r)
	assert.Contains(t, prose(page), "again and 70 more")
	assert.Equal(t, []string{"The first 200 of 400 incidents are marked."}, timelineOf(t, page).Views[0].Notes)
}

func TestTheFinalDrainIsShownAsAPhase(t *testing.T) {
	r := crowd(t, 1, "2s")
	r.Windows = append(r.Windows, report.Window{Start: 2000, End: 2500})
	assert.Equal(t, []mark{{0, 2, "steady"}, {2, 2.5, "(final drain)"}}, timelineOf(t, write(t, r)).Lanes[0].Marks)
}

func TestARunThatEndedBeforeItsFirstWindowStillHasAPage(t *testing.T) {
	text := prose(write(t, &report.Report{Verdict: report.Inconclusive, Ending: report.Ending{Reason: report.Interrupted}}))
	assert.Contains(t, text, "INCONCLUSIVE unnamed scenario")
	assert.Contains(t, text, "stopped: interrupted")
	assert.Contains(t, text, "before its first window")
}

func TestANameCannotReverseTheTextAroundIt(t *testing.T) {
	r := crowd(t, 1, "1s")
	r.Conservation[0].Class = "a\u202eb"
	assert.Contains(t, prose(write(t, r)), `s1 a\u202eb 1,000`)
}

func TestASavedReportDrawsTheSamePageAsTheRunItself(t *testing.T) {
	r := simulate(t, "burst")
	var saved bytes.Buffer
	require.NoError(t, r.WriteJSON(&saved))
	read, err := report.Read(&saved)
	require.NoError(t, err)
	assert.Equal(t, write(t, r), write(t, read))
}

func TestAFailedWriteIsReturned(t *testing.T) {
	reader, writer := io.Pipe()
	require.NoError(t, reader.Close())
	assert.ErrorIs(t, html.Write(writer, crowd(t, 1, "1s")), io.ErrClosedPipe)
}

func TestARunAcrossProcessesShowsItsWorkersItsWireAndItsIncidents(t *testing.T) {
	r := simulate(t, "burst")
	delete(r.Total.Subscribers, "healthy") // its figures died with its worker
	r.Workers = []report.Worker{
		{Name: "near", Subscribers: []string{"slow"}, ClockOffset: -3, ClockUncertainty: 2},
		{Name: "far", Subscribers: []string{"healthy"}, Died: true},
	}
	r.Wire = &report.Wire{SentBytes: 10, ReceivedBytes: 20, Encoding: 4, Decoding: 5}
	r.Incidents = []report.Incident{{Subscriber: "slow", At: 99_000, What: "the broker never acknowledged"}}

	text := prose(write(t, r))
	for _, want := range []string{
		"2 subscribers",
		"near, with 1 subscriber: clock offset -3 ms, ages within 2 ms",
		"far, with 1 subscriber: died",
		"4 ms encoding, 5 ms decoding",
		"at 99 s, slow: the broker never acknowledged",
	} {
		assert.Contains(t, text, want)
	}
}

func TestTheQueueChartHasThePeakInsideEachWindow(t *testing.T) {
	r := crowd(t, 1, "2s")
	r.Total.Subscribers["s1"] = report.Stats{QueueMax: 4999}
	old := timelineOf(t, write(t, r)).Views[0]
	assert.NotContains(t, old.Lines, "queuePeak")
	assert.Equal(t, []string{"This report has the queue only at the end of each window. In between it reached 4,999."}, old.Notes)

	spike(r, 1, "s1", func(s *report.Sample) { s.QueueMax = 4999 })
	now := timelineOf(t, write(t, r)).Views[0]
	assert.Equal(t, []float64{0, 4999}, now.Lines["queuePeak"])
	assert.Empty(t, now.Notes)
}

func TestAWindowTooShortToHaveARateJoinsTheOneBefore(t *testing.T) {
	r := crowd(t, 1, "2s")
	r.Windows = append(r.Windows, report.Window{Start: 2000, End: 2000.118, Subscribers: map[string]report.Sample{
		"s1": {Completed: 1, CompletionRate: 8475, AgeP99: 40},
	}})
	lines := timelineOf(t, write(t, r)).Views[0].Lines
	assert.InDeltaSlice(t, []float64{100, 101}, lines["completions"], 0.1)
	assert.Equal(t, []float64{2, 40}, lines["p99"])
}

func TestTheTenantsProfileEndsInNoSpikeAndNamesWhoWasRefused(t *testing.T) {
	r := simulate(t, "tenants")
	page := write(t, r)
	for _, v := range timelineOf(t, page).Views {
		assert.LessOrEqual(t, slices.Max(v.Lines["completions"]), 1.1*slices.Max(v.Lines["arrivals"]), v.Label)
	}
	assert.Regexp(t, `noisy had [\d,]+ of its [\d,]+ events rejected`, section(t, page, "tenants"))
	assert.Contains(t, section(t, page, "tenants"), "It is 1 when each got its share")
}

func TestTheCopyThatBrokeALimitHasItsOwnChartsWithThatLimit(t *testing.T) {
	r := fake.Flawless(`
subscribers: [{name: w, count: 50}]
phases: [{name: steady, duration: 2s, rate: 100}]
expect: {w-37: {age_p99: 1ms, age_max: 5ms}}`).Judged()
	views := timelineOf(t, write(t, r)).Views
	require.Len(t, views, 2)
	assert.Equal(t, "w-37", views[0].Label)
	assert.Equal(t, []float64{1, 1}, views[0].Lines["ageLimit"])
	assert.Equal(t, []float64{5, 5}, views[0].Lines["maxLimit"])
	assert.Equal(t, "w × 49", views[1].Label)
	assert.Equal(t, []float64{100, 100}, views[1].Lines["ageLimit"])
}

func TestASubscriberThatACheckNamesIsNeverAmongTheOthers(t *testing.T) {
	r := crowd(t, 100, "1s")
	r.Checks = []report.Check{{Name: "order", Verdict: report.Fail, Subscribers: []string{"s95"}, Culprit: "s70"}}
	page := write(t, r)
	views := timelineOf(t, page).Views
	assert.Equal(t, []string{"s95", "s70", "s1"}, []string{views[0].Label, views[1].Label, views[2].Label}, "and s9 is not s95")
	assert.Contains(t, prose(page), "completed at s95, s70, s1, s2, s3, and 95 more subscribers.")
}

func TestAReportOfTheFirstReleaseStillDraws(t *testing.T) {
	r, err := report.Load("../../../testdata/format1/report.json")
	require.NoError(t, err)
	page := write(t, r)
	assert.Contains(t, section(t, page, "system"), r.Scenario.Subscribers[0].Name)
	for _, v := range timelineOf(t, page).Views {
		assert.NotEmpty(t, v.Lines["queue"])
		assert.NotContains(t, v.Lines, "queuePeak")
		assert.NotContains(t, v.Lines, "deliveries")
	}
}
