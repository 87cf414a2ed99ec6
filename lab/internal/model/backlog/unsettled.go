package backlog

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Unsettled implements Backlog: what waits, and what members have yet to acknowledge.
func (q *Queue) Unsettled() int64 { return int64(q.Waiting() + q.count[lent]) }

// Unsettled implements Backlog: the lag of the committed offsets.
func (g *Log) Unsettled() int64 {
	return list.Sum(g.partitions, func(p partition) int64 { return int64(p.records.Len()) })
}

// Unsettled implements Backlog. It goes by the books, and by when the members would
// commit, since asking the broker would hold up the decision.
func (b *Broker) Unsettled() int64 {
	events := b.Books.Unfinished()
	for i := range b.members {
		switch s := &b.members[i]; {
		case b.Ack == scenario.AckBefore:
			events -= int64(s.held)
		case b.Kind == scenario.Log:
			events += int64(s.doneInPoll)
		}
	}
	return max(0, events+b.uncommitted.at(b.Line.At))
}

// uncommitted counts the events of finished polls that wait for a periodic commit.
type uncommitted struct {
	events int64
	until  time.Duration
}

func (u uncommitted) at(now time.Duration) int64 {
	if now >= u.until {
		return 0
	}
	return u.events
}

// countForCommit follows the end of one of a member's leases.
func (b *Broker) countForCommit(s *brokerMember, done bool) {
	if done {
		s.doneInPoll++
	}
	if s.held > 0 {
		return
	}
	if now := b.Line.At; b.CommitEvery > 0 {
		b.uncommitted = uncommitted{b.uncommitted.at(now) + int64(s.doneInPoll), now.Truncate(b.CommitEvery) + b.CommitEvery}
	}
	s.doneInPoll = 0
}
