package backlog

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/modeltest"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/report"
)

func TestWhatALeavingMemberHandsBackHasHadAnAttemptAndNoNackDelay(t *testing.T) {
	for consume, want := range map[string]string{
		"{prefetch: 1, attempts: 1}":                 "[] [3]",
		"{prefetch: 1, attempts: 2, nack_delay: 1h}": "[] [1]",
	} {
		p := open(t, consume)
		p.Withdraw(0)
		p.settle(0, ledger.Returned)
		p.settle(1, ledger.Completed)
		assert.Equal(t, want, p.holding(), consume)
	}
}

type mute struct{}

func (mute) Join(Session)           {}
func (mute) Leave(Session, bool)    {}
func (mute) Answer(Session, Answer) {}

func TestABrokerMayDeadLetterAnEventThatNobodySawOnlyIfAMemberLeft(t *testing.T) {
	for left, want := range map[bool]report.Outcome{true: report.Failed, false: report.Dropped} {
		log, _ := modeltest.Load(t, `
classes: [{name: job, kind: command}]
subscribers: [{name: s, consume: {attempts: 1}}]
phases: [{name: load, duration: 1s, burst: 1}]`)
		line := new(timeline.Timeline)
		account := books.New(books.Config{Log: log, Line: line, Observer: books.Unobserved{}, OutsideBus: true})
		b := NewBroker(Config{Consume: *log.Plan.Subscribers[0].Consume, MostMembers: 1, Line: line, Books: account}, mute{})
		if b.Join(0); left {
			b.Leave(0)
		}
		account.Bus.Declare(bus.Loss{Outcome: bus.DeadLettered, IDs: []uint64{1}}, nil, b.DeadLetter)
		losses := account.Close(books.Closing{At: time.Second, Publication: ledger.Publication{Published: 1}}, books.Inventory{}).Losses
		require.Len(t, losses, 1)
		assert.Equal(t, want, losses[0].Outcome)
	}
}
