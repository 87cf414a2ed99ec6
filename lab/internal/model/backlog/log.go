package backlog

import (
	"sort"
	"time"

	"github.com/gammazero/deque"

	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Log gives each partition to one member, which polls it and commits how far it has got.
type Log struct {
	common
	partitions  []partition
	members     []logMember
	polling     []*consumer // those that may have something to poll
	uncommitted []*partition
	commitDue   timeline.Timer
	waiting     int
	commitsWait bool // for the end of a rebalance
	rebalance   rebalance
}

// partition counts offsets from 0. Its records start at the committed one.
type partition struct {
	records                        deque.Deque[lease.Lease]
	committed, processed, position int64
	lent                           int64 // the offsets before it have been fetched at some time

	owner, assignee *consumer
	inPoll          bool
	listed          bool           // in its owner's ready
	resume          timeline.Timer // armed while it stands still, having moved
}

func (p *partition) unread() int { return p.records.Len() - int(p.position-p.committed) }

// consumer is one stay of a member in the group.
type consumer struct {
	member   int
	ready    deque.Deque[*partition]
	poll     []fetch
	owned    []*partition
	polledAt time.Duration
	expires  time.Duration  // its session, once it has crashed
	limit    timeline.Timer // of its poll, or of its session once it has crashed
	listed   bool           // in Log.polling
	over     bool           // it has left, crashed or been evicted

	committing bool // it polls no more until its commit is through
	revoking   bool // at the end of its poll it gives up what was assigned away

	share int // scratch for assign: the partitions that it has, and then the room for more
}

type logMember struct {
	present  bool
	consumer *consumer // nil while it is away or evicted
	polled   *consumer // whose poll its leases are of
	held     int
	tokens   uint32 // given out so far
}

// fetch is what one poll took from one partition: consecutive offsets, under consecutive tokens.
type fetch struct {
	partition *partition
	offset    int64
	token     uint32
}

// origin returns where a lease of the poll came from.
func (c *consumer) origin(token uint32) (p *partition, offset int64) {
	f := c.poll[sort.Search(len(c.poll), func(i int) bool { return int32(c.poll[i].token-token) > 0 })-1]
	return f.partition, f.offset + int64(token-f.token)
}

// NewLog returns an empty log with no member present.
func NewLog(cfg Config) *Log {
	g := &Log{common: common{Config: cfg}, partitions: make([]partition, cfg.Partitions), members: make([]logMember, cfg.MostMembers)}
	g.commitDue = timeline.Timer{Rank: timeline.Commit, Ring: g.commitAll}
	g.rebalance.resume = g.timeout(func() {
		for i := range g.partitions {
			g.list(&g.partitions[i])
		}
	})
	for i := range g.partitions {
		p := &g.partitions[i]
		p.resume = g.timeout(func() { g.list(p) })
	}
	return g
}

func (g *Log) put(l *lease.Lease) bool {
	g.Books.Census().Join(l.Scope)
	p := &g.partitions[l.Partition]
	g.waiting++
	p.records.PushBack(*l)
	g.list(p)
	return true
}

// buffered counts one partition, since each has the whole limit, as with Kafka's retention.
func (g *Log) buffered(l *lease.Lease) int {
	return g.partitions[l.Partition].unread()
}

// list tells a partition's owner that there is something to read.
func (g *Log) list(p *partition) {
	if c := p.owner; c != nil && !p.listed && p.unread() > 0 {
		p.listed = true
		c.ready.PushBack(p)
		g.wake(c)
	}
}

func (g *Log) wake(c *consumer) {
	if !c.listed && c.ready.Len() > 0 && g.members[c.member].held == 0 {
		c.listed = true
		g.polling = append(g.polling, c)
	}
}

// Lend implements Backlog.
func (g *Log) Lend() bool {
	for g.rebalance.open && g.allRejoined() {
		g.completeRebalance()
	}
	if len(g.polling) == 0 {
		return false
	}
	for _, c := range g.polling {
		if c.listed = false; g.mayPoll(c) {
			g.poll(c)
		}
	}
	g.polling = g.polling[:0]
	return g.deliver()
}

func (g *Log) mayPoll(c *consumer) bool {
	return !c.over && g.members[c.member].held == 0 && !c.committing && !(g.Eager && g.rebalance.open)
}

func (g *Log) poll(c *consumer) {
	member := &g.members[c.member]
	for range c.ready.Len() {
		if member.held == g.Prefetch {
			break
		}
		p := c.ready.PopFront()
		if p.owner != c {
			continue
		}
		if p.listed = false; g.paused(p) || p.inPoll || p.unread() == 0 {
			continue
		}
		g.fetch(c, p)
		if g.Ack == scenario.AckBefore {
			g.markProcessed(p)
		}
	}
	if c.polledAt = g.Line.At; member.held > 0 && !c.limit.Armed() {
		g.Line.Set(&c.limit, c.polledAt+g.PollLimit)
	}
}

func (g *Log) fetch(c *consumer, p *partition) {
	member := &g.members[c.member]
	member.polled, p.inPoll, c.poll = c, true, append(c.poll, fetch{p, p.position, member.tokens + 1})
	for range min(p.unread(), g.Prefetch-member.held) {
		again := p.position < p.lent
		l := g.offer(c.member, p.records.At(int(p.position-p.committed)), again)
		member.tokens, member.held = member.tokens+1, member.held+1
		l.Token = member.tokens
		p.position++
		p.lent = max(p.lent, p.position)
		g.waiting--
	}
}

// Held implements Backlog.
func (g *Log) Held(member int) int { return g.members[member].held }

// Settle implements Backlog.
func (g *Log) Settle(member int, l *lease.Lease, outcome ledger.Outcome) (stands bool) {
	s := &g.members[member]
	switch s.held--; outcome {
	case ledger.Returned:
		if p, offset := s.polled.origin(l.Token); !s.polled.over {
			g.seek(p, max(p.committed, min(p.position, offset)))
		}
	case ledger.Failed: // which Repeats allows only after the last delivery
		g.DeadLetter(l.Message)
	case ledger.Dropped:
		p, offset := s.polled.origin(l.Token)
		stands = offset < p.committed
	default:
		stands = true
	}
	switch {
	case s.held > 0:
	case s.consumer != nil:
		g.endPoll(s.consumer)
	case s.present: // it was evicted, and has now finished its poll
		g.Join(member)
	}
	return stands
}

func (g *Log) seek(p *partition, offset int64) {
	g.waiting += int(p.position - offset)
	p.position, p.processed = offset, min(p.processed, offset)
}

func (g *Log) endPoll(c *consumer) {
	for _, f := range c.poll {
		f.partition.inPoll = false
		g.markProcessed(f.partition)
		g.list(f.partition)
	}
	if c.poll = c.poll[:0]; c.revoking || g.Eager && g.rebalance.open {
		g.revoke(c)
	}
	g.wake(c)
}

// markProcessed lets the next commit cover all that was polled. A member that has joined
// a rebalance can make none until that is complete.
func (g *Log) markProcessed(p *partition) {
	wasClean := p.processed == p.committed
	if p.processed = p.position; g.CommitEvery == 0 && !g.rebalance.open {
		p.commit()
		return
	}
	if wasClean {
		g.uncommitted = append(g.uncommitted, p)
	}
	if g.CommitEvery == 0 {
		g.commitsWait, p.owner.committing = true, true
	} else if !g.commitDue.Armed() {
		g.Line.Set(&g.commitDue, g.Line.At.Truncate(g.CommitEvery)+g.CommitEvery)
	}
}

func (g *Log) commitAll() {
	if g.commitsWait = g.rebalance.open; g.commitsWait {
		return
	}
	for _, p := range g.uncommitted {
		p.commit()
	}
	g.uncommitted = g.uncommitted[:0]
}

func (p *partition) commit() {
	for ; p.committed < p.processed; p.committed++ {
		p.records.PopFront()
	}
}

// Waiting implements Backlog.
func (g *Log) Waiting() int { return g.waiting }

func (g *Log) dropOldest(l *lease.Lease, cause string) bool {
	p := &g.partitions[l.Partition]
	oldest, again := p.records.Remove(int(p.position-p.committed)), p.position < p.lent
	if g.waiting--; again {
		p.lent--
	}
	g.drop(oldest, again, cause)
	return true
}

// Each implements Backlog.
func (g *Log) Each(visit func(schedule.Message)) {
	for i := range g.partitions {
		for r := range g.partitions[i].records.Iter() {
			visit(r.Message)
		}
	}
}
