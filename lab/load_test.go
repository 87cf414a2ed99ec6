package lab_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/labtest"
)

func arrivalsByWindow(r *lab.Report) (arrived []int64) {
	for _, w := range r.Windows {
		arrived = append(arrived, w.Subscribers["reader"].Arrived)
	}
	return arrived
}

func TestLoadShapesPublishWhatArithmeticSays(t *testing.T) {
	for name, c := range map[string]struct {
		settings []string
		want     []int64
	}{
		"even":               {nil, []int64{1000, 1000, 1000, 1000}},
		"a burst on top":     {[]string{"steady.burst=500"}, []int64{1500, 1000, 1000, 1000}},
		"a ramp up":          {[]string{"steady.rate=0", "steady.ramp_to=800"}, []int64{100, 300, 500, 700}},
		"a ramp down":        {[]string{"steady.rate=800", "steady.ramp_to=0"}, []int64{700, 500, 300, 100}},
		"oscillation":        {[]string{"steady.oscillate.low=10", "steady.oscillate.period=2s"}, []int64{1000, 10, 1000, 10}},
		"on and off":         {[]string{"steady.oscillate.low=0", "steady.oscillate.period=2s"}, []int64{1000, 0, 1000, 0}},
		"under one a second": {[]string{"steady.rate=0.5"}, []int64{1, 0, 1, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			onBothClocks(t, labtest.Parse(t, oneReader, append(c.settings, "steady.duration=4s")...), func(t *testing.T, r *lab.Report) {
				assert.Equal(t, c.want, arrivalsByWindow(r))
				assert.Equal(t, r.Total.Planned, r.Total.Published)
			})
		})
	}
}

func TestPoissonArrivalsVaryAsMuchAsTheirMean(t *testing.T) {
	r := simulate(t, labtest.Parse(t, oneReader, "steady.arrivals=poisson", "steady.duration=20s", "window=10ms"))

	var variance float64
	for _, n := range arrivalsByWindow(r) {
		variance += float64((n-10)*(n-10)) / 2000
	}
	assert.InDelta(t, 20_000, r.Total.Published, 4*142)
	assert.InDelta(t, 10, variance, 4*0.33)
}

func TestATraceIsReplayedWithItsTimesClassesAndKeys(t *testing.T) {
	events := eventsOf(t, labtest.Parse(t, `
classes: [{name: price, kind: state}, {name: cursor, kind: hint, key_name: tab}, {name: order, kind: command}]
subscribers: [{name: reader, role: slow}]
phases: [{name: recorded, duration: 1s, trace: ../testdata/arrivals.csv}]`))

	require.Len(t, events, 5)
	assert.Equal(t, []any{"price", "AAPL", uint64(2), 250 * time.Millisecond}, []any{events[3].Class, events[3].Key, events[3].Sequence, events[3].Due})
	assert.Equal(t, "order", events[2].Class)
	assert.Equal(t, "tab-0001", events[4].Key, "a row without a key draws one")
}

func TestKeyOrdersSpreadOrSkewTheLoad(t *testing.T) {
	busiest := func(order string) (most int) {
		byKey := map[string]int{}
		for _, e := range eventsOf(t, labtest.Parse(t, tenKeys, "price.keys=100", "price.key_order="+order)) {
			byKey[e.Key]++
			most = max(most, byKey[e.Key])
		}
		return most
	}

	assert.Equal(t, 30, busiest("cycle"))
	assert.InDelta(t, 45, busiest("uniform"), 12)
	assert.InDelta(t, 3000/4.278, busiest("zipf"), 100, "4.278 is the sum of k^-1.1 over 100 keys")
}

func TestDeletionsComeAtTheirShare(t *testing.T) {
	deletions := 0
	for _, e := range eventsOf(t, labtest.Parse(t, tenKeys, "price.deletes=10%")) {
		if e.Delete {
			deletions++
		}
	}
	assert.InDelta(t, 300, deletions, 4*16.5)
}

func TestAPhaseMaySetServiceWorkersFailuresAndShares(t *testing.T) {
	onBothClocks(t, labtest.Parse(t, `
subscribers: [{name: reader, role: slow, service: 500us}]
phases:
  - {name: usual, duration: 1s, rate: 1000}
  - {name: broken, duration: 1s, rate: 1000, set: {reader.fail: 100%, dashboard.share: 0, hint.share: 0}}
  - {name: slower, duration: 1s, rate: 1000, set: {reader.service: 8ms, reader.workers: 4}}
  - {name: again, duration: 1s, rate: 1000}`), func(t *testing.T, r *lab.Report) {
		assert.EqualValues(t, 1000, r.Phases[1].Subscribers["reader"].Classes["command"].Failed)
		assert.InDelta(t, 500, r.Phases[2].Subscribers["reader"].QueueEnd, 5)
		assert.InDelta(t, 500, *r.Phases[2].Subscribers["reader"].QueuePredicted, 0.1)
		assert.EqualValues(t, 0.5, r.Phases[3].Subscribers["reader"].Handler.P50)
	})
}
