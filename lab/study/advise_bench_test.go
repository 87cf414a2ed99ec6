//go:build pressure

package study_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/study"
)

func BenchmarkSixHourIncident(b *testing.B) {
	s := incident(b, 6*time.Hour)
	b.Run("command=run", func(b *testing.B) {
		for b.Loop() {
			r, err := lab.Simulate(b.Context(), s)
			require.NoError(b, err)
			b.ReportMetric(float64(r.Total.Published), "events/op")
		}
	})
	b.Run("command=advise", func(b *testing.B) {
		for b.Loop() {
			advice, err := study.Advise(b.Context(), s, nil)
			require.NoError(b, err)
			require.NotEmpty(b, advice.Fixes)
			b.ReportMetric(float64(advice.Runs), "runs/op")
		}
	})
}
