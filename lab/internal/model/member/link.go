package member

import (
	"time"

	"github.com/gammazero/deque"

	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// link is a member's connection. An event waits for its turn, takes its size over the
// bandwidth to be sent, and comes out after the delay.
type link struct {
	scenario.Link
	member   *Member
	waiting  deque.Deque[lease.Lease] // the first is being sent
	crossing deque.Deque[crossing]
	sent     timeline.Timer
	arrival  timeline.Timer
}

type crossing struct {
	lease lease.Lease
	until time.Duration
}

func newLink(m *Member) *link {
	if m.declared.Link == nil || m.Linked {
		return nil
	}
	k := &link{Link: *m.declared.Link, member: m}
	k.sent, k.arrival = m.timer(timeline.Commit, k.depart), m.timer(timeline.Commit, k.arrive)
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
		if k.Bandwidth > 0 {
			sending = time.Duration(m.Plan.Size(new(k.waiting.Front().Message))) * time.Second / time.Duration(k.Bandwidth)
		}
		m.Line.Set(&k.sent, m.Line.At+sending)
	}
}

func (k *link) depart() {
	m := k.member
	if k.crossing.PushBack(crossing{k.waiting.PopFront(), m.Line.At + k.Delay}); !k.arrival.Armed() {
		m.Line.Set(&k.arrival, m.Line.At+k.Delay)
	}
	k.sendNext()
}

func (k *link) arrive() {
	m, l := k.member, k.crossing.PopFront().lease
	if k.crossing.Len() > 0 {
		m.Line.Set(&k.arrival, k.crossing.Front().until)
	}
	m.Census.Leave(l.Scope)
	m.receive(&l)
}

func (k *link) each(visit func(lease.Lease)) {
	if k == nil {
		return
	}
	for c := range k.crossing.Iter() {
		visit(c.lease)
	}
	for l := range k.waiting.Iter() {
		visit(l)
	}
}

func (k *link) cut() {
	if k != nil {
		k.member.Line.Cancel(&k.sent)
		k.member.Line.Cancel(&k.arrival)
		k.waiting.Clear()
		k.crossing.Clear()
	}
}
