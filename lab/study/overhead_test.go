package study

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/report"
)

// madeRounds has instrumented deliveries that take so much longer, give or take a spread.
func madeRounds(busy, empty, allocations, spread float64) (rounds []round) {
	for i := range 21 {
		noise := spread * float64(i-10) / 10
		rounds = append(rounds, round{
			busy:  modes{delivery{10_000, 0.05}, delivery{10_000 + busy + noise, 0.05}},
			empty: modes{delivery{100, 0.05}, delivery{100 + empty, 0.05 + allocations}},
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
		"slows a busy handler":        {madeRounds(1000, 80, 0, 50), report.Fail},
		"slows only an empty handler": {madeRounds(100, 400, 0, 50), report.Pass},
		"allocates now and then":      {madeRounds(100, 80, 0.01, 50), report.Fail},
		"too noisy to tell":           {madeRounds(100, 80, 0, 4000), report.Inconclusive},
		"noisy, and plainly too slow": {madeRounds(4000, 80, 0, 4000), report.Fail},
	} {
		cheap := madeRounds(100, 80, 0, 50)
		assert.Equal(t, c.want, judgeRounds([][]round{c.rounds, cheap}).Verdict, name)
		assert.Equal(t, c.want, judgeRounds([][]round{cheap, c.rounds}).Verdict, name)
	}
}

func TestOverheadIsWrittenWithItsIntervalsAndLimits(t *testing.T) {
	var text strings.Builder
	require.NoError(t, judgeRounds([][]round{madeRounds(100, 80, 0, 50), madeRounds(300, 250, 0, 50)}).WriteText(&text))

	assert.Equal(t, `On the built-in bus, observing adds 80 ns to an empty handler (80 to 80).
On the user bus, observing adds 250 ns to an empty handler (250 to 250).

bus       one delivery     control  instrumented
built-in  empty handler    100ns    180ns
built-in  handler of 10µs  10µs     10.1µs
user      empty handler    100ns    350ns
user      handler of 10µs  10µs     10.3µs

bus       cost of observing                 median  95% interval    limit  verdict
built-in  throughput lost, handler of 10µs  1.0%    0.7% to 1.2%    5.0%   pass
built-in  allocations added, empty handler  0.000   0.000 to 0.000  0.005  pass
user      throughput lost, handler of 10µs  2.9%    2.7% to 3.1%    5.0%   pass
user      allocations added, empty handler  0.000   0.000 to 0.000  0.005  pass

rounds=21 PASS
`, text.String())
}

func TestASaturationFinishesInBothModesWhateverItsLength(t *testing.T) {
	for _, bus := range buses {
		for _, events := range []int{1, 1024, 5000} {
			both, err := inBothModes(t.Context(), saturation(events, 0, bus.users), true)

			require.NoError(t, err)
			if events == 5000 {
				assert.Positive(t, both.control.allocations, "commands' keys")
				assert.Positive(t, both.instrumented.allocations, "commands' keys")
			}
		}
	}
}

func TestASaturationEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, bus := range buses {
		s := saturation(1_000_000_000, 0, bus.users)
		for _, s.Bare = range []bool{true, false} {
			_, err := measure(ctx, s)
			assert.ErrorIs(t, err, context.Canceled)
		}
	}
}

func TestOverheadRefusesTooLittleToMeasure(t *testing.T) {
	_, err := Overhead(t.Context(), 5)
	assert.EqualError(t, err, "a confidence interval takes at least 6 rounds, not 5")
}

// BenchmarkOverhead saturates a handler that computes for 10 µs, with and without
// the books. Instrumented should be within 5% of control: see make bench.
func BenchmarkOverhead(b *testing.B) { onEachBus(b, busyWork) }

// BenchmarkEmptyHandler leaves nothing for the instruments to hide behind.
func BenchmarkEmptyHandler(b *testing.B) { onEachBus(b, 0) }

func onEachBus(b *testing.B, work time.Duration) {
	for _, bus := range buses {
		for _, mode := range []string{"control", "instrumented"} {
			b.Run("bus="+bus.name+"/mode="+mode, func(b *testing.B) {
				s := saturation(b.N, work, bus.users)
				s.Bare, s.Begin, s.End = mode == "control", b.ResetTimer, b.StopTimer
				require.NoError(b, s.Run(b.Context()))
				if work == 0 && !s.Bare {
					s.Bare = true
					control, err := measure(b.Context(), s)
					require.NoError(b, err)
					b.ReportMetric(float64(b.Elapsed())/float64(b.N)-control.nanoseconds, "added-ns")
				}
			})
		}
	}
}
