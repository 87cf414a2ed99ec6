package backlog

import (
	"fmt"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/report"
)

// rebalance follows Kafka's classic protocol. Any change of members opens one, and it is
// complete when every member has joined again. One that crashed never does, so the others
// wait for its session. One that has partitions to give up first finishes its poll.
type rebalance struct {
	open    bool
	since   time.Duration
	crashed []*consumer    // whose sessions have yet to pass
	slowest int            // the member that was last found not to have joined again
	resume  timeline.Timer // armed while every partition stands still, after an eager one
}

func (g *Log) paused(p *partition) bool { return p.resume.Armed() || g.rebalance.resume.Armed() }

// Join implements Backlog. Partitions move when the instant's changes are all in.
func (g *Log) Join(member int) {
	c := &consumer{member: member}
	c.limit = g.timeout(func() { g.checkLimit(c) })
	g.members[member].present, g.members[member].consumer = true, c
	g.openRebalance()
}

// Withdraw implements Backlog.
func (g *Log) Withdraw(member int) { g.members[member].present = false }

// Leave implements Backlog.
func (g *Log) Leave(member int) {
	if c := g.members[member].consumer; c != nil {
		for _, p := range c.owned {
			p.commit()
		}
		g.dismiss(c)
		g.release(c)
	}
}

// Crash implements Backlog. Nobody knows of it until the session has passed.
func (g *Log) Crash(member int) {
	g.members[member].present = false
	if c := g.members[member].consumer; c != nil {
		g.dismiss(c)
		g.rebalance.crashed, c.expires = append(g.rebalance.crashed, c), g.Line.At+g.Session
		if g.Line.Set(&c.limit, c.expires); g.rebalance.open {
			g.awaitSession(c)
		}
	}
}

func (g *Log) checkLimit(c *consumer) {
	switch due := c.polledAt + g.PollLimit; {
	case c.over:
		g.rebalance.crashed = slices.DeleteFunc(g.rebalance.crashed, func(other *consumer) bool { return other == c })
		g.rebalance.since = g.Line.At // the wait for it is an incident of its own
		g.release(c)
	case len(c.poll) == 0:
	case due > g.Line.At:
		g.Line.Set(&c.limit, due)
	default:
		g.Books.Incidents.Add(report.Rebalance, g.Line.At, 0, fmt.Sprintf("member %d passed the poll limit of %v, and lost its partitions", c.member+1, g.PollLimit))
		g.dismiss(c)
		g.release(c)
	}
}

// dismiss takes a consumer out of the group. What it has not committed will go again.
func (g *Log) dismiss(c *consumer) {
	g.Line.Cancel(&c.limit)
	c.over, g.members[c.member].consumer = true, nil
	for _, p := range c.owned {
		g.seek(p, p.committed)
		p.inPoll = false
	}
}

func (g *Log) release(c *consumer) {
	for _, p := range c.owned {
		p.owner, p.listed = nil, false
	}
	c.owned = nil
	g.openRebalance()
}

func (g *Log) openRebalance() {
	if g.rebalance.open {
		return
	}
	if g.Eager {
		g.commitAll() // as each member does before it joins
	}
	g.rebalance.open, g.rebalance.since = true, g.Line.At
	for _, c := range g.rebalance.crashed {
		g.awaitSession(c)
	}
}

// awaitSession waits for a crashed member, though no longer than a poll may take, which
// is also Kafka's limit on a rebalance.
func (g *Log) awaitSession(c *consumer) {
	c.expires = min(c.expires, g.Line.At+g.PollLimit)
	if g.Line.Set(&c.limit, c.expires); c.expires > g.Line.At {
		g.Books.Incidents.Add(report.Rebalance, g.Line.At, c.expires, fmt.Sprintf("rebalance: the group waits for the session of member %d, which crashed", c.member+1))
	}
}

func (g *Log) allRejoined() bool {
	if len(g.rebalance.crashed) > 0 {
		return false
	}
	// It is asked at every event, so it starts from the member that it last had to wait for.
	for range g.members {
		if c := g.members[g.rebalance.slowest].consumer; c != nil && (c.revoking || g.Eager && len(c.poll) > 0) {
			return false
		}
		g.rebalance.slowest = (g.rebalance.slowest + 1) % len(g.members)
	}
	return true
}

// completeRebalance gives out the partitions that nobody has. Without eager the others
// must first be revoked, which opens a second rebalance.
func (g *Log) completeRebalance() {
	if g.rebalance.open = false; g.commitsWait {
		g.commitAll()
	}
	moved, members := g.assign()
	if g.Line.At > 0 && (moved > 0 || g.Eager) {
		g.Books.Incidents.Add(report.Rebalance, g.rebalance.since, g.Line.At+g.Rebalance,
			fmt.Sprintf("rebalance: %d of %d partitions moved, in a group of %d", moved, len(g.partitions), members))
	}
	losing := map[*consumer]bool{} // and whether any of what it loses is in its poll
	for i := range g.partitions {
		if p := &g.partitions[i]; p.owner == nil || g.Eager && p.owner != p.assignee {
			g.handOver(p)
		} else if p.owner != p.assignee {
			losing[p.owner] = losing[p.owner] || p.inPoll
		}
	}
	if g.Eager {
		g.pause(&g.rebalance.resume)
	}
	for i := range g.members {
		if c := g.members[i].consumer; c != nil {
			inPoll, loses := losing[c]
			if c.committing, c.revoking = false, inPoll; loses && !inPoll {
				g.revoke(c)
			}
			g.wake(c)
		}
	}
}

// revoke commits, gives up what was assigned to others, and joins again.
func (g *Log) revoke(c *consumer) {
	c.committing, c.revoking = false, false
	c.owned = slices.DeleteFunc(c.owned, func(p *partition) bool {
		if p.commit(); p.assignee != c {
			p.owner, p.listed = nil, false
		}
		return p.owner != c
	})
	g.openRebalance()
}

// assign spreads the partitions evenly, and moves as few as it can.
func (g *Log) assign() (moved, members int) {
	var present []*consumer
	for i := range g.members {
		if c := g.members[i].consumer; c != nil {
			c.share, present = 0, append(present, c)
		}
	}
	for i := range g.partitions {
		if c := g.partitions[i].assignee; c != nil {
			c.share++
		}
	}
	slices.SortStableFunc(present, func(a, b *consumer) int { return b.share - a.share })
	for i, c := range present {
		c.share = (len(g.partitions) + len(present) - 1 - i) / len(present)
	}
	var orphans []*partition
	for i := range g.partitions {
		if p := &g.partitions[i]; p.assignee != nil && !p.assignee.over && p.assignee.share > 0 {
			p.assignee.share--
		} else {
			p.assignee, orphans = nil, append(orphans, p)
		}
	}
	for _, c := range present {
		for _, p := range orphans[moved:][:c.share] {
			p.assignee = c
		}
		moved += c.share
	}
	return moved, len(present)
}

func (g *Log) handOver(p *partition) {
	if p.owner != nil {
		p.owner.owned = slices.DeleteFunc(p.owner.owned, func(other *partition) bool { return other == p })
	}
	if p.assignee != nil {
		p.assignee.owned = append(p.assignee.owned, p)
	}
	p.owner, p.listed = p.assignee, false
	g.pause(&p.resume)
	g.list(p)
}

// pause spares the first assignment, which a real run has behind it when it starts.
func (g *Log) pause(resume *timeline.Timer) {
	if g.Rebalance > 0 && g.Line.At > 0 {
		g.Line.Set(resume, g.Line.At+g.Rebalance)
	}
}
