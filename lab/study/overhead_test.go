package study

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/report"
)

// madeRounds has instrumented deliveries that take so much longer, give or take a spread.
func madeRounds(busy, empty, allocations, spread float64) (rounds []round) {
	for i := range 21 {
		noise := spread * float64(i-10) / 10
		rounds = append(rounds, round{
			busy:    modes{Delivery{5000, 0.05}, Delivery{5000 + busy + noise, 0.05}},
			empty:   modes{Delivery{100, 0.05}, Delivery{100 + empty, 0.05 + allocations}},
			handOff: 80,
		})
	}
	return rounds
}

func TestOverheadIsJudgedByItsWholeInterval(t *testing.T) {
	for name, c := range map[string]struct {
		rounds []round
		want   report.Verdict
	}{
		"cheap":                       {madeRounds(100, 80, 0, 50), report.Pass},
		"slows a busy handler":        {madeRounds(500, 80, 0, 50), report.Fail},
		"takes five hand-offs":        {madeRounds(100, 400, 0, 50), report.Pass},
		"allocates now and then":      {madeRounds(100, 80, 0.01, 50), report.Fail},
		"too noisy to tell":           {madeRounds(100, 80, 0, 2000), report.Inconclusive},
		"noisy, and plainly too slow": {madeRounds(2000, 80, 0, 2000), report.Fail},
	} {
		assert.Equal(t, c.want, judgeRounds(c.rounds).Verdict, name)
	}
}

func TestOverheadIsWrittenWithItsIntervalsAndLimits(t *testing.T) {
	var text strings.Builder
	require.NoError(t, judgeRounds(madeRounds(100, 80, 0, 50)).WriteText(&text))

	assert.Equal(t, `one delivery    control  instrumented
handler of 5µs  5µs      5.1µs
empty handler   100ns    180ns

Observing adds 1.00 channel hand-offs of 80ns to an empty handler (1.00 to 1.00).

cost of observing                 median  95% interval    limit  verdict
throughput lost, handler of 5µs   2.0%    1.5% to 2.4%    5.0%   pass
allocations added, empty handler  0.000   0.000 to 0.000  0.005  pass

rounds=21 PASS
`, text.String())
}

func TestASaturationFinishesInBothModesWhateverItsLength(t *testing.T) {
	for _, events := range []int{1, 1024, 5000} {
		both, err := inBothModes(t.Context(), Saturation{Events: events}, true)

		require.NoError(t, err)
		if events == 5000 {
			assert.Positive(t, both.control.Allocations, "commands' keys")
			assert.Positive(t, both.instrumented.Allocations, "commands' keys")
		}
	}
}

func TestASaturationEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, control := range []bool{true, false} {
		_, err := Saturation{Events: 1_000_000_000, Control: control}.Run(ctx)
		assert.ErrorIs(t, err, context.Canceled)
	}
}

func TestOverheadRefusesTooLittleToMeasure(t *testing.T) {
	_, err := Overhead(t.Context(), 5)
	assert.EqualError(t, err, "a confidence interval takes at least 6 rounds, not 5")
	_, err = Saturation{}.Run(t.Context())
	assert.ErrorContains(t, err, "at least 1 event")
}
