package backlog

import (
	"fmt"
	"slices"

	"github.com/pressurelab/pressurelab/lab/report"
)

// Join implements Backlog. Partitions move when the instant's changes are all in.
func (g *Log) Join(member int) {
	c := &consumer{member: member}
	c.limit = g.timer(func() { g.checkPollLimit(c) })
	g.members[member].present, g.members[member].consumer, g.unbalanced = true, c, true
}

// Withdraw implements Backlog.
func (g *Log) Withdraw(member int) { g.members[member].present = false }

// Leave implements Backlog.
func (g *Log) Leave(member int) {
	if c := g.members[member].consumer; c != nil {
		g.eachOf(c, (*partition).commit)
		g.dismiss(c)
		g.release(c)
	}
}

// Crash implements Backlog. Nobody knows of it until the session has passed.
func (g *Log) Crash(member int) {
	g.members[member].present = false
	if c := g.members[member].consumer; c != nil {
		g.dismiss(c)
		g.Line.Set(new(g.timer(func() { g.release(c) })), g.Line.At+g.Session)
	}
}

func (g *Log) checkPollLimit(c *consumer) {
	switch due := c.polledAt + g.PollLimit; {
	case len(c.poll) == 0:
	case due > g.Line.At:
		g.Line.Set(&c.limit, due)
	default:
		g.Books.Incidents.Add(report.Rebalance, g.Line.At, 0, fmt.Sprintf("member %d passed the poll limit of %v, and lost its partitions", c.member+1, g.PollLimit))
		g.dismiss(c)
		g.release(c)
	}
}

func (g *Log) eachOf(c *consumer, do func(*partition)) {
	for i := range g.partitions {
		if p := &g.partitions[i]; p.owner == c {
			do(p)
		}
	}
}

// dismiss takes a consumer out of the group. What it has not committed will go again.
func (g *Log) dismiss(c *consumer) {
	g.Line.Cancel(&c.limit)
	c.over, c.poll, g.members[c.member].consumer = true, nil, nil
	g.eachOf(c, func(p *partition) {
		g.seek(p, p.committed)
		p.inPoll = false
	})
}

func (g *Log) release(c *consumer) {
	g.eachOf(c, func(p *partition) { p.owner, p.listed = nil, false })
	g.unbalanced = true
}

// rebalance spreads the partitions evenly, and moves as few as it can. Those of a
// crashed member wait for its session.
func (g *Log) rebalance() {
	g.unbalanced = false
	var movable []*partition
	for i := range g.partitions {
		if p := &g.partitions[i]; p.owner == nil || !p.owner.over {
			movable = append(movable, p)
		}
	}
	moved, members := g.assign(movable)
	for _, p := range movable {
		if p.assignee != p.owner && !p.inPoll {
			g.handOver(p)
		} else if g.Eager {
			g.pause(p)
		}
	}
	if g.Line.At > 0 && (moved > 0 || g.Eager) {
		g.Books.Incidents.Add(report.Rebalance, g.Line.At, g.Line.At+g.Rebalance, fmt.Sprintf("rebalance: %d of %d partitions moved, in a group of %d", moved, len(g.partitions), members))
	}
}

// assign gives each partition its assignee.
func (g *Log) assign(partitions []*partition) (moved, members int) {
	has := map[*consumer]int{}
	for _, p := range partitions {
		has[p.assignee]++
	}
	var present []*consumer
	for i := range g.members {
		if c := g.members[i].consumer; c != nil {
			present = append(present, c)
		}
	}
	slices.SortStableFunc(present, func(a, b *consumer) int { return has[b] - has[a] })
	room := map[*consumer]int{}
	for i, c := range present {
		room[c] = (len(partitions) + len(present) - 1 - i) / len(present)
	}
	var orphans []*partition
	for _, p := range partitions {
		if room[p.assignee] > 0 {
			room[p.assignee]--
		} else {
			p.assignee, orphans = nil, append(orphans, p)
		}
	}
	for _, c := range present {
		for _, p := range orphans[moved:][:room[c]] {
			p.assignee = c
		}
		moved += room[c]
	}
	return moved, len(present)
}

// handOver commits first.
func (g *Log) handOver(p *partition) {
	p.commit()
	if p.owner, p.listed = p.assignee, false; p.owner != nil && p.owner.over {
		p.owner = nil // it crashed before it could take it
		g.unbalanced = true
	}
	g.pause(p)
	g.list(p)
}

// pause spares the first assignment, which a real run has behind it when it starts.
func (g *Log) pause(p *partition) {
	if g.Rebalance > 0 && g.Line.At > 0 {
		g.Line.Set(&p.resume, g.Line.At+g.Rebalance)
	}
}
