//go:build pressure && unix

package consumertest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/program"
	"github.com/pressurelab/pressurelab/lab/report"
)

// sale describes kafka_python.py, which here sleeps for 12 s first, as a pod that must be
// scheduled does. Its client takes one event at a time and commits every 5 s. It hears
// of a rebalance at a heartbeat, of which there is one every 3 s.
const sale = `
classes: [{name: order, kind: command, keys: 1000}]
subscribers:
  - name: billing
    role: slow
    service: 101ms
    consume: {kind: log, partitions: 4, prefetch: 1, commit_every: 5s, eager: true, rebalance: 500ms}
    autoscale: {min: 1, max: 4, backlog_per_member: 20, period: 10s}
    start_up: 14s
    faults: [{at: 50s, deploy: {surge: 100%, unavailable: 0}}]
phases:
  - {name: sale, duration: 45s, rate: 25}
  - {name: evening, duration: 30s, rate: 5}
expect: {billing: {age_max: 10s}}`

func TestSimPredictsAnAutoscalerAndADeployOfARealProgramOnKafka(t *testing.T) {
	command := append([]string{"sh", "-c", `sleep 12; exec "$@"`, "sh"}, python("kafka_python.py")(t)...)
	p := program.Program{Bus: brokertest.Kafka(t, brokertest.Config{}), Command: append(command, "--cure"), Done: "charged order"}
	t.Parallel()
	s := labtest.Parse(t, sale)
	sim, err := lab.Simulate(t.Context(), s)
	require.NoError(t, err)
	option, err := p.As("billing")
	require.NoError(t, err)
	actual, err := lab.Run(t.Context(), s, option)
	require.NoError(t, err)

	for _, r := range []*lab.Report{sim, actual} {
		stats := r.Total.Subscribers["billing"]
		t.Logf("%s: %s, %d members at most, worst age %.0f ms, %.0f member-seconds, scalings %v, unmet %v",
			r.Clock, r.Verdict, stats.MembersMax, stats.AgeEnd.Max, stats.MemberSeconds, r.Scalings, r.Unmet())
		assert.Equal(t, report.Fail, r.Verdict, r.Clock)
		if assert.Len(t, r.Unmet(), 1, r.Clock) {
			assert.Equal(t, "expect:billing:age_max", r.Unmet()[0].Name, r.Clock)
		}
		assert.Equal(t, r.Total.Published, stats.Completed, r.Clock)
	}
	predicted, measured := sim.Total.Subscribers["billing"], actual.Total.Subscribers["billing"]
	assert.Equal(t, predicted.MembersMax, measured.MembersMax)
	assert.InEpsilon(t, float64(measured.AgeEnd.Max), float64(predicted.AgeEnd.Max), 0.25)
}
