package member

import "github.com/gammazero/deque"

// partitions keep each partition of a log with one worker at a time, so that its events
// are handled in order. A member with one worker needs none of this.
type partitions struct {
	gates  map[uint16]*partitionGate
	open   deque.Deque[*partitionGate] // with tasks parked, and no holder
	parked int
}

type partitionGate struct {
	holder *Batch
	parked deque.Deque[*task]
}

// admit reports whether a task may join a batch. If not, it waits for its partition.
func (p *partitions) admit(b *Batch, t *task) bool {
	g := p.gates[t.lease.Partition]
	if g == nil {
		g = new(partitionGate)
		p.gates[t.lease.Partition] = g
	}
	if g.parked.Len() > 0 || g.holder != nil && g.holder != b {
		g.parked.PushBack(t)
		p.parked++
		return false
	}
	if g.holder == nil {
		g.holder, b.gates = b, append(b.gates, g)
	}
	return true
}

// next returns a parked task whose turn has come, or nil.
func (p *partitions) next(b *Batch) *task {
	if last := len(b.gates) - 1; last < 0 || b.gates[last].parked.Len() == 0 {
		if p.open.Len() == 0 {
			return nil
		}
		b.gates = append(b.gates, p.open.PopFront())
	}
	g := b.gates[len(b.gates)-1]
	g.holder = b
	p.parked--
	return g.parked.PopFront()
}

func (p *partitions) release(b *Batch) {
	for _, g := range b.gates {
		if g.holder = nil; g.parked.Len() > 0 {
			p.open.PushBack(g)
		}
	}
	b.gates = b.gates[:0]
}

func (p *partitions) clear() {
	for _, g := range p.gates {
		g.parked.Clear()
	}
	p.open.Clear()
	p.parked = 0
}
