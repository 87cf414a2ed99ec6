package html_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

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
