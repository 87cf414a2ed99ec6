package lab_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/report"
)

const singleServer = `
classes: [{name: hint, kind: hint}]
subscribers: [{name: server, role: slow}]
phases: [{name: steady, duration: 60s, rate: 800, arrivals: poisson}]`

// replicate makes independent runs, since the waits within one are correlated.
func replicate(t *testing.T, settings ...string) (runs []report.Stats) {
	for seed := range 16 {
		r := simulate(t, labtest.Parse(t, singleServer, append(settings, fmt.Sprint("seed=", seed))...))
		runs = append(runs, r.Phases[0].Subscribers["server"])
	}
	return runs
}

// assertMean allows four standard errors, and objects if that would prove little.
func assertMean(t *testing.T, theory float64, runs []report.Stats, figure func(report.Stats) float64) {
	t.Helper()
	var sum, squares float64
	for _, run := range runs {
		sum += figure(run)
		squares += figure(run) * figure(run)
	}
	n := float64(len(runs))
	tolerance := 4 * math.Sqrt((squares-sum*sum/n)/(n-1)/n)

	t.Logf("theory %.4f, measured %.4f ± %.4f", theory, sum/n, tolerance)
	assert.InDelta(t, theory, sum/n, tolerance)
	assert.Less(t, tolerance, theory/5, "the sample is too small to tell")
}

func TestFixedServiceWaitsAsMD1Predicts(t *testing.T) {
	longOnSim(t)
	runs := replicate(t, "server.service=1.111111ms")

	const load, serviceMs = 800.0 / 900, 1000.0 / 900
	assertMean(t, load*serviceMs/(2*(1-load)), runs, func(s report.Stats) float64 { return float64(s.AgeStart.Mean) })
	assertMean(t, 21.8, runs, func(s report.Stats) float64 { return float64(s.AgeStart.P99) })
}

func TestAShortBufferDropsAsMM1KPredicts(t *testing.T) {
	longOnSim(t)
	runs := replicate(t, "steady.duration=30s", "server.service=1.5ms", "server.service_dist=exponential",
		"server.buffer.limit=9", "server.buffer.on_full=drop_newest")

	const load, places = 1.2, 10 // nine waiting and one in service
	full := (1 - load) * math.Pow(load, places) / (1 - math.Pow(load, places+1))
	assert.InDelta(t, 0.1926, full, 0.0001)
	assertMean(t, full, runs, func(s report.Stats) float64 { return float64(s.Dropped) / float64(s.Arrived) })
}

func TestTheMeanQueueObeysLittlesLaw(t *testing.T) {
	for _, spread := range []string{"fixed", "exponential", "lognormal"} {
		r := simulate(t, labtest.Parse(t, singleServer, "server.service=2ms", "server.workers=2", "server.service_dist="+spread))
		s := r.Total.Subscribers["server"]

		// Over a run that starts and ends empty the law is exact, not a matter of chance.
		assert.InEpsilon(t, float64(s.Arrived)/float64(r.Ending.At)*float64(s.AgeStart.Mean), s.QueueMean, 1e-5, spread)
		assert.InEpsilon(t, 2, float64(s.Handler.Mean), 4*1.32/math.Sqrt(float64(s.Handler.Count)), "%s keeps its mean", spread)
	}
}
