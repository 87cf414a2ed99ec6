package ledger

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// open returns the books of 10,000 updates of one key, a millisecond apart. The tests
// play a faulty member, which no scenario can.
func open(t *testing.T) (*Ledger, func(id uint64) schedule.Message) {
	s, err := scenario.Scenario{
		Classes:     []scenario.Class{{Name: "state", Keys: 1}},
		Subscribers: []scenario.Subscriber{{Name: "reader"}},
		Phases:      []scenario.Phase{{Name: "steady", Duration: 10 * time.Second, Rate: 1000}},
	}.Resolve()
	require.NoError(t, err)
	l := New(Config{Log: schedule.NewLog(schedule.NewPlan(s), 1)})
	return l, func(id uint64) schedule.Message {
		m, standing := l.Lookup(time.Hour, schedule.Ref(id))
		require.Equal(t, Open, standing)
		l.Arrive(m.Due, new(m))
		return m
	}
}

func breaches(l *Ledger) (found []report.Breach) {
	_, violations := l.Evidence()
	for _, v := range violations {
		found = append(found, v.Breach)
	}
	return found
}

func TestAnEventThatAMailboxMislaysIsCaughtAtTheNextAuditAndEndsUnaccounted(t *testing.T) {
	l, arrive := open(t)
	arrive(1)
	second := arrive(2)

	l.Audit(time.Second, func(found func(schedule.Message)) { found(second) })
	l.End(time.Second, second, Completed, "")
	l.Close(Publication{Published: 2}, nil)

	losses, _ := l.Evidence()
	assert.Equal(t, []report.Breach{report.Misplaced}, breaches(l))
	assert.Equal(t, report.Outcomes{Completed: 1, Unaccounted: 1}, l.Counts.Total().Classes[0].Outcomes())
	assert.Equal(t, []report.Range{{First: 1, Last: 1}}, losses[0].IDs)
}

func TestASecondOutcomeIsABreachAndCountsForNothing(t *testing.T) {
	l, arrive := open(t)
	m := arrive(1)

	l.End(0, m, Completed, "")
	l.End(0, m, Completed, "")
	l.End(0, m, Dropped, "")

	assert.Equal(t, []report.Breach{report.RepeatedEffect, report.Contradicted}, breaches(l))
	assert.Equal(t, report.Outcomes{Completed: 1}, l.Counts.Total().Classes[0].Outcomes())
}

func TestAnOlderValueThatFinishesLastLosesTheFinalState(t *testing.T) {
	l, arrive := open(t)
	older, newer := arrive(1), arrive(2)

	l.End(0, newer, Completed, "")
	l.End(0, older, Completed, "")
	l.Close(Publication{Published: 2}, nil)

	assert.Equal(t, []report.Breach{report.LostFinalValue}, breaches(l))
}

func TestStalenessCountsFromTheOldestReplacedUpdate(t *testing.T) {
	l, arrive := open(t)
	first := arrive(1)
	l.End(0, first, Replaced, "")
	newest := arrive(900)

	staleness := make([]time.Duration, 1)
	l.Staleness(time.Second, staleness)

	assert.Equal(t, time.Second, staleness[0])
	assert.Equal(t, 101*time.Millisecond, l.OldestAge(time.Second), "which age alone would hide")
	owedSince, _ := l.Start(time.Second, new(newest), true)
	assert.Equal(t, first.Due, owedSince)
}

func TestMemoryFollowsTheUnresolvedEvents(t *testing.T) {
	l, arrive := open(t)
	straggler := arrive(1)
	for id := uint64(2); id <= 9000; id++ {
		l.End(0, arrive(id), Completed, "")
	}
	kept := func() (pages int) {
		for _, p := range l.streams[0].pages {
			if p != nil {
				pages++
			}
		}
		return pages
	}

	assert.Equal(t, 2, kept(), "the straggler's page, and the current one")
	l.End(0, straggler, Completed, "")
	assert.Len(t, l.streams[0].pages, 1)
}

func TestAnEventWithTwoCopiesIsLostOnlyIfBothAre(t *testing.T) {
	l, arrive := open(t)
	saved, lost := arrive(1), arrive(2)
	for _, m := range []schedule.Message{saved, lost} {
		require.Equal(t, Repeat, l.Arrive(0, new(m)))
		l.Resolve(0, new(m), Dropped, "full")
	}
	l.Resolve(0, new(saved), Completed, "")
	l.Resolve(0, new(lost), Returned, "")

	assert.Equal(t, report.Outcomes{Completed: 1, Dropped: 1}, l.Counts.Total().Classes[0].Outcomes())
}

func TestAnEventThatWentBackToTheBusIsUnaccountedUnlessItComesAgain(t *testing.T) {
	l, arrive := open(t)
	again, never := arrive(1), arrive(2)
	l.Resolve(0, new(again), Returned, "")
	l.Resolve(0, new(never), Returned, "")
	require.EqualValues(t, 2, l.InBus())

	l.Arrive(0, new(again))
	l.Resolve(0, new(again), Completed, "")
	l.Close(Publication{Published: 2}, nil)

	assert.Equal(t, report.Outcomes{Completed: 1, Unaccounted: 1}, l.Counts.Total().Classes[0].Outcomes())
}
