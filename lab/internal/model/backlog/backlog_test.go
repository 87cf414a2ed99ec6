package backlog

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/modeltest"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// pair is two members that do only what a test tells them.
type pair struct {
	Backlog
	books *books.Books
	line  timeline.Timeline
	held  [2][]lease.Lease
}

// open publishes four events of one key.
func open(t *testing.T, consume string) *pair {
	log, load := modeltest.Load(t, `
classes: [{name: job, kind: command, keys: 1}]
subscribers: [{name: s, members: 2, consume: `+consume+`}]
phases: [{name: load, duration: 1s, burst: 4}]`)
	p := new(pair)
	p.books = books.New(books.Config{Log: log, Line: &p.line, Observer: books.Unobserved{}})
	cfg := Config{Consume: *log.Plan.Subscribers[0].Consume, MostMembers: 2, Line: &p.line, Books: p.books, Offer: p.offer, Wake: p.wake}
	if p.Backlog = NewQueue(cfg); cfg.Kind == scenario.Log {
		p.Backlog = NewLog(cfg)
	}
	p.Join(0)
	p.Join(1)
	for _, m := range load {
		l := &lease.Lease{Message: m}
		p.books.Arrived(l)
		p.Backlog.(buffer).put(l)
	}
	p.wake()
	return p
}

func (p *pair) offer(member int, l *lease.Lease) { p.held[member] = append(p.held[member], *l) }
func (p *pair) wake()                            { p.Lend() }

// settle ends the first lease of a member.
func (p *pair) settle(member int, outcome ledger.Outcome) {
	l := p.held[member][0]
	p.held[member] = p.held[member][1:]
	if !p.Settle(member, &l, outcome) {
		outcome = ledger.Returned
	}
	p.books.Ended(&l, lease.Ending{Outcome: outcome})
	p.wake()
}

func (p *pair) holding() string {
	var ids [2][]uint32
	for member, leases := range p.held {
		for _, l := range leases {
			ids[member] = append(ids[member], l.ID)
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
	p := open(t, "{prefetch: 1, attempts: 2}")
	p.settle(0, ledger.Failed)
	assert.Equal(t, "[1] [2]", p.holding())
	p.settle(0, ledger.Failed)
	assert.Equal(t, "[3] [2]", p.holding())
	lost := p.books.Close(books.Closing{At: time.Millisecond}, books.Inventory{}).Losses[0]
	assert.Equal(t, []any{report.Failed, DeadLettered, []report.Range{{First: 1, Last: 1}}}, []any{lost.Outcome, lost.Cause, lost.IDs})
}

func TestAnAckAfterTheAckWaitStillCounts(t *testing.T) {
	p := open(t, "{prefetch: 1, ack_wait: 1s}")
	p.line.CatchUp(time.Second)
	p.settle(0, ledger.Completed)
	assert.Equal(t, "[2] [2]", p.holding(), "the other's event has timed out too")
	assert.Equal(t, 2, p.Waiting())
}

func TestWhatACrashedMemberHeldWaitsForTheAckWait(t *testing.T) {
	p := open(t, "{prefetch: 4, ack_wait: 1s}")
	p.Crash(0)
	for range 2 {
		p.settle(0, ledger.Dropped)
		p.settle(1, ledger.Completed)
	}
	assert.Equal(t, "[] []", p.holding())
	p.line.CatchUp(time.Second)
	assert.Equal(t, "[] [1 3]", p.holding())
}

func TestAMemberPastThePollLimitLosesItsPartitionAndItsCommit(t *testing.T) {
	p := open(t, "{kind: log, partitions: 1, prefetch: 2, poll_limit: 1s}")
	p.settle(0, ledger.Completed)
	assert.Equal(t, "[2] []", p.holding(), "it polls again only when all are done")
	p.line.CatchUp(time.Second)
	assert.Equal(t, "[2] [1 2]", p.holding())
}
