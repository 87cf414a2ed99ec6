package html_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/fake"
)

func TestACardSaysWhatWasMeasuredOverWhichSpanAndAgainstWhat(t *testing.T) {
	r := fake.Flawless(`
subscribers: [{name: worker}, {name: web}]
phases: [{name: calm, duration: 2s, rate: 100}, {name: peak, duration: 3s, rate: 100, expect: {worker: {age_max: 50ms}}}]
expect: {worker: {age_p99: 70ms}}`)
	r.Age("", "worker", 80)
	r.Age("peak", "worker", 80)
	r.Age("peak", "web", 130)
	text := prose(write(t, r.Judged()))

	const age = "the 99th percentile of the time from when an event was due until its handling ended"
	assert.Contains(t, text, "Measured at worker, "+age+" Over the whole run, 0 s to 5 s Against at most 70 ms, from expect.worker.age_p99 ")
	assert.Contains(t, text, "Over phase peak, 2 s to 5 s Against at most 50 ms, from expect.worker.age_max in that phase")
	assert.Contains(t, text, "Measured at web, "+age+" Over phase peak, 2 s to 5 s Against at most 100 ms, from slo.healthy_age_p99")
	for _, vague := range []string{"Found worker in the run", "a limit that its scenario expects"} {
		assert.NotContains(t, text, vague)
	}
}

func TestEveryCheckOfTheReferenceProfileSaysWhatItMeasures(t *testing.T) {
	r := fake.Reference().Judged()
	for i := range r.Checks {
		r.Checks[i].Verdict = "fail"
	}
	assert.Equal(t, len(r.Checks), strings.Count(write(t, r), "<dt>Measured</dt>"))
}

func TestACardGoesByTheChecksReadingAndNotByItsWords(t *testing.T) {
	const age = "the 99th percentile of the time from when an event was due until its handling ended"
	for figure, want := range map[report.Figure]string{
		"":                     "Measured at web, " + age + " Over phase peak, 2 s to 5 s",
		report.FigureStaleness: "Measured at web, the longest that a key waited for an update to be served Over phase peak, 2 s to 5 s",
		report.FigureWaiting:   "Measured at web, the age of the oldest event that waited Over phase peak, 2 s to 5 s",
		report.FigureWorstSpan: "Measured at web, " + age + " Over the worst stretch of phase peak, 2 s to 5 s",
	} {
		made := fake.Flawless(`
subscribers: [{name: web}]
phases: [{name: calm, duration: 2s, rate: 100}, {name: peak, duration: 3s, rate: 100}]`)
		made.Age("peak", "web", 130)
		r := made.Judged()
		i := slices.IndexFunc(r.Checks, func(c report.Check) bool { return c.Name == "healthy_isolation" })
		r.Checks[i].Reading.Figure, r.Checks[i].Detail = figure, "the staleness of another in calm"

		text := prose(write(t, r))
		assert.Contains(t, text, want)
		assert.Contains(t, text, "Found the staleness of another in calm")
	}
}
