//go:build pressure

package broker_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/broker"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/report"
)

func TestTheFirstCauseOnABrokerIsTheHarmThatWasDone(t *testing.T) {
	t.Parallel()
	for kind, subscriber := range map[report.CauseKind]string{
		report.CauseCapacity: "members: 2, service: 200ms, consume: {prefetch: 2}",
		report.CauseWindow:   "members: 4, service: 100ms, consume: {max_unacked: 1}",
		report.CauseCrash:    "members: 2, service: 10ms, consume: {ack_wait: 1s}, faults: [{at: 500ms, crash: 2500ms}]",
	} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			opener, err := broker.Opener("jetstream")
			require.NoError(t, err)
			r, err := lab.Run(t.Context(), labtest.Parse(t, `
classes: [{name: job, kind: command}]
subscribers: [{name: w, role: slow, `+subscriber+`}]
phases: [{name: load, duration: 2s, rate: 25}]
expect: {w: {age_max: 1s}}`), lab.WithBusOpener(opener))
			require.NoError(t, err)
			c, _ := r.Check("expect:w:age_max")
			require.NotEmpty(t, c.Causes, c.Explain())
			assert.Equal(t, kind, c.Causes[0].Kind, c.Cause)
		})
	}
}
