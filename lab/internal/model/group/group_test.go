package group

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// desk is two members that do only what a test tells them.
type desk struct {
	Model
	line timeline.Timeline
	held [2][]member.Lease
	lost []string
}

// open publishes four events of one key.
func open(t *testing.T, consume string) *desk {
	s, err := scenario.Parse("test", []byte(`
classes: [{name: job, kind: command, keys: 1}]
subscribers: [{name: s, members: 2, consume: `+consume+`}]
phases: [{name: load, duration: 1s, burst: 4}]`))
	require.NoError(t, err)
	s, err = s.Resolve()
	require.NoError(t, err)
	plan, d := schedule.NewPlan(s), new(desk)
	cfg := Config{Consume: *s.Subscribers[0].Consume, Seats: 2, Line: &d.line, Owner: d}
	if d.Model = NewQueue(cfg); cfg.Kind == scenario.Log {
		d.Model = NewLog(cfg, plan.NewPartitioner(cfg.Partitions, true))
	}
	d.Join(0)
	d.Join(1)
	for _, m := range schedule.NewLog(plan, 1).Open(0).Messages {
		d.Publish(member.Lease{Message: m})
	}
	d.Wake()
	return d
}

func (d *desk) Offer(seat int, l member.Lease, _ bool) { d.held[seat] = append(d.held[seat], l) }
func (d *desk) Rebalanced(time.Duration, string)       {}
func (d *desk) Wake()                                  { d.Lend() }

func (d *desk) Lose(m schedule.Message, _ bool, _ ledger.Outcome, cause string) {
	d.lost = append(d.lost, fmt.Sprint(m.ID, " ", cause))
}

// settle ends the first lease of a member.
func (d *desk) settle(seat int, outcome ledger.Outcome) {
	l := d.held[seat][0]
	d.held[seat] = d.held[seat][1:]
	d.Settle(seat, &l, outcome)
	d.Wake()
}

func (d *desk) holding() string {
	var ids [2][]uint32
	for seat, leases := range d.held {
		for _, l := range leases {
			ids[seat] = append(ids[seat], l.ID)
		}
	}
	return fmt.Sprint(ids[0], ids[1])
}

func TestAQueueDealsInTurnUpToThePrefetchAndMaxUnacked(t *testing.T) {
	assert.Equal(t, "[1] [2]", open(t, "{prefetch: 1}").holding())
	assert.Equal(t, "[1 3] [2 4]", open(t, "{prefetch: 9}").holding())
	assert.Equal(t, "[1 3] [2]", open(t, "{prefetch: 9, max_unacked: 3}").holding())
}

func TestARefusedEventGoesBackToTheHeadUntilItIsDeadLettered(t *testing.T) {
	d := open(t, "{prefetch: 1, attempts: 2}")
	d.settle(0, ledger.Failed)
	assert.Equal(t, "[1] [2]", d.holding())
	d.settle(0, ledger.Failed)
	assert.Equal(t, "[3] [2]", d.holding())
	assert.Equal(t, []string{"1 dead-lettered"}, d.lost)
}

func TestAnAckAfterTheAckWaitStillCounts(t *testing.T) {
	d := open(t, "{prefetch: 1, ack_wait: 1s}")
	d.line.CatchUp(time.Second)
	d.settle(0, ledger.Completed)
	assert.Equal(t, "[2] [2]", d.holding(), "the other's event has timed out too")
	assert.Equal(t, 2, d.Waiting())
}

func TestWhatACrashedMemberHeldWaitsForTheAckWait(t *testing.T) {
	d := open(t, "{prefetch: 4, ack_wait: 1s}")
	d.Crash(0)
	for range 2 {
		d.settle(0, ledger.Dropped)
		d.settle(1, ledger.Completed)
	}
	assert.Equal(t, "[] []", d.holding())
	d.line.CatchUp(time.Second)
	assert.Equal(t, "[] [1 3]", d.holding())
}

func TestAMemberPastThePollLimitLosesItsPartitionAndItsCommit(t *testing.T) {
	d := open(t, "{kind: log, partitions: 1, prefetch: 2, poll_limit: 1s}")
	d.settle(0, ledger.Completed)
	assert.Equal(t, "[2] []", d.holding(), "it polls again only when all are done")
	d.line.CatchUp(time.Second)
	assert.Equal(t, "[2] [1 2]", d.holding())
}
