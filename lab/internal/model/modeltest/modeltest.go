// Package modeltest starts the tests of the model's parts from a scenario.
package modeltest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Load returns the log of a scenario that has one subscriber, and the first page of its events.
func Load(t testing.TB, text string) (*schedule.Log, []schedule.Message) {
	t.Helper()
	s, err := scenario.Parse("test", []byte(text))
	require.NoError(t, err)
	s, err = s.Resolve()
	require.NoError(t, err)
	log := schedule.NewLog(schedule.NewPlan(s), 2)
	return log, log.Open(0).Messages
}
