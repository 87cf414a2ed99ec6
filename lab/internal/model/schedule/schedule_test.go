package schedule

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

func everyShape(t *testing.T) *Plan {
	s, err := scenario.Load("../../../../testdata/everything.yaml")
	require.NoError(t, err)
	s, err = s.Resolve()
	require.NoError(t, err)
	return NewPlan(s)
}

func TestThePlanTheMessagesAndTheDueCounterAgree(t *testing.T) {
	plan := everyShape(t)
	reader, due := NewLog(plan, 1).NewReader(), plan.NewDueCounter()

	var last Message
	for page := reader.Peek(); len(page) > 0; page = reader.Peek() {
		for _, m := range page {
			phase := plan.Phases[plan.PhaseOf(m.ID)]
			require.Equal(t, last.ID+1, m.ID)
			require.True(t, last.Due <= m.Due && phase.Start <= m.Due && m.Due < phase.End, "%+v in %s", m, phase.Name)
			if m.Due > last.Due {
				require.EqualValues(t, last.ID, due.Before(m.Due))
			}
			last = m
		}
		reader.Skip(len(page))
	}
	assert.Equal(t, plan.Events, last.ID)
	assert.EqualValues(t, plan.Events, due.Before(time.Hour))
}

func TestAPageIsKeptUntilItsLastReaderHasClosedIt(t *testing.T) {
	log := NewLog(everyShape(t), 2)
	first := log.Open(0)

	log.Close(first)
	assert.NotSame(t, first, log.Open(1))
	assert.EqualValues(t, 1, log.Open(0).Messages[0].ID)

	log.Close(first)
	assert.Same(t, first, log.Open(2), "its memory is used again")
}
