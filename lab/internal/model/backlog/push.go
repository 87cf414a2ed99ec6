package backlog

import (
	"fmt"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// maxCatchUp is how far back an arrival that was held up may be paced. It covers
// a timer's overshoot.
const maxCatchUp = 5 * time.Millisecond

// Pace says when a Push has room for an event, its buffer apart.
type Pace uint8

const (
	Always     Pace = iota
	Bounded         // when the mailbox's bound allows
	Rendezvous      // when a worker is free
	Callback        // likewise, and the one worker is the sender itself
)

// Push gives each event to one member as it comes, and never takes one back.
type Push struct {
	common
	receiver *member.Member // whose mailbox is the bus's buffer
	pace     Pace
	down     bool
	cutUntil time.Duration
	credit   time.Duration // how late the last sender woke
}

// NewPush returns a backlog for a subscriber without consume.
func NewPush(cfg Config, receiver *member.Member, pace Pace) *Push {
	return &Push{common: common{Config: cfg}, receiver: receiver, pace: pace}
}

func (p *Push) Join(int)  { p.down = false }
func (p *Push) Crash(int) { p.down = true }

func (p *Push) buffered(*lease.Lease) int                    { return p.receiver.Queued() }
func (p *Push) dropOldest(_ *lease.Lease, cause string) bool { return p.receiver.DropOldest(cause) }

func (p *Push) put(l *lease.Lease) (kept bool) {
	if p.absent() {
		p.Books.Ended(l, lease.Ending{Outcome: ledger.Dropped, Cause: p.absence(), MemoryOnly: p.receiver.InMemoryOnly(l)})
		return false
	}
	p.receiver.Offer(l)
	return true
}

// absent reports whether the subscriber receives nothing, and absence says why.
func (p *Push) absent() bool { return p.down || p.Line.At < p.cutUntil }

func (p *Push) absence() string {
	if p.down {
		return "down after a crash"
	}
	return "disconnected"
}

// disconnect cuts off a subscriber whose buffer is full, and empties that.
func (p *Push) disconnect(buffer *scenario.Buffer) {
	var until time.Duration
	if p.cutUntil = timeline.Never; buffer.Reconnect > 0 {
		until = p.Line.At + buffer.Reconnect
		p.cutUntil = until
	}
	p.Books.Incidents.Add(report.Outage, p.Line.At, until, fmt.Sprintf("disconnected: its buffer of %d was full", buffer.Limit))
	for p.dropOldest(nil, p.absence()) {
	}
}

// catchUp paces an event from when it would have been here, had a sender that was kept
// waiting not woken late.
func (p *Push) catchUp(l *lease.Lease) {
	from := p.Line.Now - p.credit
	if l.Due >= from {
		from, p.credit = l.Due, 0
	}
	p.Line.At = min(p.Line.At, max(from, p.receiver.FreedAt()))
}
