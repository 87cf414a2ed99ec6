//go:build unix

package program_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/report"
)

func TestAProgramThatIsLateForAFaultIsNotCalledBusy(t *testing.T) {
	t.Parallel()
	lateFor := func(fault string, kind report.CauseKind) func(*testing.T) {
		return func(t *testing.T) {
			s := orders(t, "faults: [{at: 100ms, "+fault+"}]", "expect: {billing: {age_max: 1s}}")
			s.Phases[0].Burst = 0
			r, _, _ := run(t, consumer("print ack"), s)
			c, _ := r.Check("expect:billing:age_max")
			require.NotEmpty(t, c.Causes)
			assert.Equal(t, kind, c.Causes[0].Kind, c.Cause)
		}
	}
	together(t, map[string]func(*testing.T){
		"SIGSTOP": lateFor("stall: 3s", report.CauseStall),
		"SIGKILL": lateFor("crash: 3s", report.CauseCrash),
	})
}
