package member

import (
	"time"

	"github.com/gammazero/deque"

	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
)

// link is a member's connection. An event waits for its turn, takes its size over the
// bandwidth to be sent, and comes out after the delay.
type link struct {
	member   *Member
	waiting  deque.Deque[lease.Lease] // the first is being sent
	sent     timeline.Timer
	crossing timeline.Delay[lease.Lease]
}

func newLink(m *Member) *link {
	if m.declared.Link == nil || m.Linked {
		return nil
	}
	k := &link{member: m}
	k.sent, k.crossing.Length = m.timer(timeline.Commit, k.depart), m.declared.Link.Delay
	k.crossing.Timer = timeline.Timer{Rank: timeline.Commit, Ring: func() { k.crossing.Release(m.Line, k.arrive) }}
	return k
}

func (k *link) len() int {
	if k == nil {
		return 0
	}
	return k.waiting.Len() + k.crossing.Len()
}

func (k *link) send(l *lease.Lease) {
	k.member.Census.Join(l.Scope)
	k.waiting.PushBack(*l)
	k.sendNext()
}

func (k *link) sendNext() {
	if m := k.member; k.waiting.Len() > 0 && !k.sent.Armed() {
		var sending time.Duration
		if bandwidth := m.declared.Link.Bandwidth; bandwidth > 0 {
			sending = time.Duration(m.Plan.Size(new(k.waiting.Front().Message))) * time.Second / time.Duration(bandwidth)
		}
		m.Line.Set(&k.sent, m.Line.At+sending)
	}
}

func (k *link) depart() {
	k.crossing.Add(k.member.Line, k.waiting.PopFront())
	k.sendNext()
}

func (k *link) arrive(l lease.Lease) {
	k.member.Census.Leave(l.Scope)
	k.member.receive(&l)
	k.member.Owner.Wake()
}

func (k *link) each(visit func(lease.Lease)) {
	if k == nil {
		return
	}
	for l := range k.crossing.All {
		visit(l)
	}
	for l := range k.waiting.Iter() {
		visit(l)
	}
}

func (k *link) cut() {
	if k != nil {
		k.member.Line.Cancel(&k.sent)
		k.member.Line.Cancel(&k.crossing.Timer)
		k.waiting.Clear()
		k.crossing.DropWhile(func(lease.Lease) bool { return true })
	}
}
