package receipts

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Failure is why a call had no effect.
type Failure struct {
	Cause  string
	Poison []schedule.Ref // those of its events that are; the others fail with them
}

func (f *Failure) Error() string { return f.Cause }

// calls gives each call a member of its own with one worker, so that a call has a service
// time, a resource and a next stage as any handling does, and can be ended alone. A line of
// output is a call that takes no time and cannot fail.
type calls struct {
	config    member.Config
	byLines   bool
	ordered   bool // the author has written an order
	all, free []*call
}

func (c *calls) open(b *Backlog) {
	cfg := b.cfg
	c.byLines = b.processes.Witness() == report.Lines
	c.ordered = cmp.Or(b.declared.Guarantee.Order, cfg.Plan.Scenario.Guarantee.Order) != ""

	// The program has its own mailbox and retries, and says itself what goes in one call.
	plain := &scenario.Copy{Index: b.declared.Index, Subscriber: scenario.Subscriber{Batch: &scenario.Batch{Size: 1 << 20}}}
	c.config = member.Config{
		Plan: cfg.Plan, Subscriber: cfg.Subscriber, Declared: plain, Line: cfg.Line, Books: cfg.Books,
		Random: member.NewRandom(cfg.Plan, cfg.Subscriber, 0), Equipment: member.Equipment{Output: cfg.Equipment.Output},
	}
	if !c.byLines {
		plain.Faults, c.config.Resource = b.declared.Faults, cfg.Equipment.Resource
	}
}

// call is the Owner of its handler.
type call struct {
	backlog *Backlog
	handler *member.Member

	inUse   bool
	uses    int
	caller  int
	left    int // leases that have yet to end
	failure *Failure
	answer  func(*Failure)
}

func (b *Backlog) newCall() (c *call) {
	if last := len(b.calls.free) - 1; last >= 0 {
		c, b.calls.free = b.calls.free[last], b.calls.free[:last]
		return c
	}
	c = &call{backlog: b}
	cfg := b.calls.config
	cfg.Owner = c
	var err error
	if c.handler, err = member.New(cfg); err != nil {
		panic("receipts: a member with no policy could not be made: " + err.Error())
	}
	b.calls.all = append(b.calls.all, c)
	return c
}

// Busy returns how many calls are under way.
func (b *Backlog) Busy() int { return len(b.calls.all) - len(b.calls.free) }

// Call begins a handling of some events for one of the program's members. answer is told
// how it ended, unless the run stops first. After hangUp it takes no effect.
func (b *Backlog) Call(caller int, events []schedule.Message, answer func(*Failure)) (hangUp func()) {
	c, settings := b.newCall(), b.roster.Settings()
	if settings.Workers = 1; b.calls.byLines {
		settings.Service, settings.Fail = instant{settings.Service}, 0
	}
	c.inUse, c.uses, c.caller, c.failure, c.answer = true, c.uses+1, caller, nil, answer
	c.count(+1)
	c.handler.Ordinal = caller + 1
	c.handler.Apply(settings)
	for _, m := range events {
		l := lease.Lease{Message: m}
		if !b.cfg.Books.Arrived(&l) {
			continue
		}
		if !b.calls.ordered { // only a first delivery is judged for its order
			l.Kind = lease.Repeat
		}
		c.left++
		c.handler.Offer(&l)
	}
	if c.left == 0 && !b.cfg.Line.Stopped() {
		answer(nil)
	}
	use := c.uses
	c.Wake()
	return func() {
		if c.uses == use && c.left > 0 && !b.cfg.Line.Stopped() {
			c.abandon()
			c.Wake()
		}
	}
}

// count makes a member as busy as it has calls. Whether it is idle between them cannot be seen.
func (c *call) count(change int) {
	m := &c.backlog.members[c.caller]
	m.calls += change
	c.backlog.cfg.Books.Members.Measure(c.caller, m.calls, false)
}

func (c *call) abandon() {
	c.handler.Crash("its caller had gone")
	c.handler.Resume()
}

// Settle leaves an event that was not done with the broker, which alone knows what the program makes of it.
func (c *call) Settle(l *lease.Lease, ending lease.Ending) {
	books := c.backlog.cfg.Books
	if ending.Outcome != ledger.Completed {
		if c.failure = cmp.Or(c.failure, &Failure{Cause: ending.Cause}); books.Poisoned(l.Message, c.caller+1) {
			c.failure.Poison = append(c.failure.Poison, l.Ref())
		}
		ending = lease.Ending{Outcome: ledger.Returned}
	}
	if books.Ended(l, ending) {
		books.Members.Credit(c.caller)
	}
	if c.left--; c.left == 0 {
		c.answer(c.failure)
	}
}

func (*call) Repeats(int) bool { return false }

func (c *call) Wake() {
	if c.handler.Work(); c.inUse && c.left == 0 && c.handler.Idle() {
		c.count(-1)
		c.inUse, c.backlog.calls.free = false, append(c.backlog.calls.free, c)
	}
	c.backlog.cfg.Wake()
}

// instant is a service time of nothing.
type instant struct{ member.ServiceTime }

func (instant) Draw([]schedule.Message, *rand.Rand) time.Duration { return 0 }
