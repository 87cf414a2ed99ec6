package lab_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/labtest"
)

func TestAPhasesLimitsFollowItsEventsIntoTheDrain(t *testing.T) {
	const slowBurst = `
subscribers: [{name: reader, role: slow, service: 200ms}]
phases: [{name: spike, duration: 100ms, burst: 100}]`
	for limits, want := range map[string][]string{
		"{completed: 100%}": nil,
		"{age_max: 2s}":     {"expect:reader:age_max@spike"},
	} {
		onBothClocks(t, labtest.Parse(t, slowBurst, "spike.expect={reader: "+limits+"}"), func(t *testing.T, r *lab.Report) {
			assertFails(t, r, want...)
		})
	}
	assertFails(t, simulate(t, labtest.Parse(t, slowBurst, "reader.fail=100%", "spike.expect={reader: {failed: 0}}")), "final_state", "expect:reader:failed@spike")
}

func TestAClassThatIsStarvedToTheEndMissesItsAgeLimits(t *testing.T) {
	r := simulate(t, labtest.Parse(t, `
classes: [{name: price, kind: state}, {name: news, kind: hint}]
subscribers:
  - {name: reader, role: slow, service: 1ms, policy: {news: {use: reject, limit: 50}}, controller: {enter: {queue: 1001}}}
phases: [{name: flood, duration: 20s, rate: 3000}]
drain: 0s
expect:
  reader/price: {age_p99: 2s, age_max: 2s}`))

	assertFails(t, r, "backlog", "keeps_up", "expect:reader/price:age_p99", "expect:reader/price:age_max")
	assert.Greater(t, r.Total.Subscribers["reader"].Classes["price"].Pending, int64(25_000))
}
