package backlog

import (
	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/internal/model/waits"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Explain implements Backlog.
func (q *Queue) Explain(look *waits.Look) {
	look.Hold(waits.RetryDelay, q.count[delayed])
	look.Hold(waits.Crash, q.count[orphaned])
	if look.Idleness = waits.Prefetch; q.windowFull() {
		look.Idleness = waits.Window
	} else if q.keys.behind > 0 {
		look.Idleness = waits.Keys
	}
}

// Explain implements Backlog.
func (g *Log) Explain(look *waits.Look) {
	look.Idleness = waits.Partitions
	for i := range g.partitions {
		switch p := &g.partitions[i]; {
		case p.owner == nil && !g.rebalance.open:
		case p.owner == nil || p.owner.over || p.owner.committing || g.Eager && g.rebalance.open && !p.inPoll:
			why := waits.Rebalance
			if len(g.rebalance.crashed) > 0 { // the group waits for its session
				why = waits.Crash
			}
			look.Hold(why, p.unread())
		case g.paused(p):
			look.Hold(waits.Rebalance, p.unread())
		default:
			look.Bind(p.owner.member, p.unread())
		}
	}
}

// Explain implements Backlog. A broker does not say why it keeps events back, so this
// goes by what the group's settings let it do.
func (b *Broker) Explain(look *waits.Look) {
	switch held := list.Sum(b.members, func(m brokerMember) int { return m.held }); {
	case b.Line.Now < b.takeoverUntil:
		look.Idleness = waits.Crash
	case b.MaxUnacked > 0 && held >= b.MaxUnacked:
		look.Idleness = waits.Window
	case b.Line.Now < b.delayUntil:
		look.Idleness = waits.RetryDelay
	case held == 0:
	case b.Kind == scenario.Log:
		look.Idleness = waits.Partitions
	default:
		look.Idleness = waits.Prefetch
	}
}
