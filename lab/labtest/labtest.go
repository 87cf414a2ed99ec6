package labtest

import (
	"strings"
	"testing"
	"time"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report"
)

// Simulate runs a scenario on the sim clock, and fails the test unless it passes.
func Simulate(t testing.TB, s lab.Scenario, options ...lab.Option) *lab.Report {
	t.Helper()
	r, err := lab.Simulate(t.Context(), s, options...)
	return demandPass(t, r, err)
}

// Run runs a scenario on the real clock, and fails the test unless it passes.
func Run(t testing.TB, s lab.Scenario, options ...lab.Option) *lab.Report {
	t.Helper()
	NeedTime(t, s.Length())
	r, err := lab.Run(t.Context(), s, options...)
	return demandPass(t, r, err)
}

// Calibrate measures a handler's capacity as [lab.Calibrate] does, and fails the test
// if that is under atLeast events a second.
func Calibrate(t testing.TB, s *lab.Scenario, subscriber string, handler lab.Option, atLeast float64) (perSecond float64) {
	t.Helper()
	perSecond, err := lab.Calibrate(t.Context(), s, subscriber, handler)
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("%s handles %.0f events a second", subscriber, perSecond)
	if perSecond < atLeast {
		t.Errorf("%s handles %.0f events a second, and must handle %.0f: make it faster, or give it more workers or batches\n%s",
			subscriber, perSecond, atLeast, command(t))
	}
	return perSecond
}

// NeedTime fails a test at once if go test's deadline would cut it short.
func NeedTime(t testing.TB, need time.Duration) {
	t.Helper()
	timed, ok := t.(interface{ Deadline() (time.Time, bool) })
	if !ok {
		return
	}
	if deadline, set := timed.Deadline(); set && time.Until(deadline) < need {
		t.Fatalf("this test needs %v, and go test's deadline is %v away: give a longer -timeout, or -timeout 0",
			need, time.Until(deadline).Round(time.Second))
	}
}

func demandPass(t testing.TB, r *lab.Report, err error) *lab.Report {
	t.Helper()
	if err != nil {
		t.Fatalf("the run could not start: %v", err)
	}
	saved := saveArtifacts(t, r)
	if what := r.Tolerated(); what != "" {
		t.Logf("tolerated: %s", what)
	}
	for _, warning := range r.Warnings {
		t.Log("warning:", warning)
	}
	if r.Verdict != report.Pass {
		t.Error(strings.Join([]string{explain(r), saved, command(t)}, "\n"))
	}
	return r
}
