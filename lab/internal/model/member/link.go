package member

import (
	"time"

	"github.com/gammazero/deque"

	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// link is a member's connection. An event waits for its turn, takes its size over the
// bandwidth to be sent, and comes out after the delay.
type link struct {
	scenario.Link
	waiting  deque.Deque[Lease] // the first is being sent
	crossing deque.Deque[crossing]
	sent     timeline.Timer
	arrival  timeline.Timer
}

type crossing struct {
	lease Lease
	until time.Duration
}

func (m *Member) openLink() {
	if m.declared.Link != nil && !m.Linked {
		m.link = &link{Link: *m.declared.Link, sent: m.timer(timeline.Commit, m.sent), arrival: m.timer(timeline.Commit, m.crossed)}
	}
}

func (k *link) len() int {
	if k == nil {
		return 0
	}
	return k.waiting.Len() + k.crossing.Len()
}

func (m *Member) sendNext() {
	if k := m.link; k.waiting.Len() > 0 && !k.sent.Armed() {
		var sending time.Duration
		if k.Bandwidth > 0 {
			sending = time.Duration(m.Plan.Size(new(k.waiting.Front().Message))) * time.Second / time.Duration(k.Bandwidth)
		}
		m.Line.Set(&k.sent, m.Line.At+sending)
	}
}

func (m *Member) sent() {
	k := m.link
	if k.crossing.PushBack(crossing{k.waiting.PopFront(), m.Line.At + k.Delay}); !k.arrival.Armed() {
		m.Line.Set(&k.arrival, m.Line.At+k.Delay)
	}
	m.sendNext()
}

func (m *Member) crossed() {
	k := m.link
	l := k.crossing.PopFront().lease
	if k.crossing.Len() > 0 {
		m.Line.Set(&k.arrival, k.crossing.Front().until)
	}
	m.Census.Leave(l.Scope)
	m.receive(&l)
}

func (k *link) each(visit func(Lease)) {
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

func (m *Member) cutLink() {
	if k := m.link; k != nil {
		m.Line.Cancel(&k.sent)
		m.Line.Cancel(&k.arrival)
		k.waiting.Clear()
		k.crossing.Clear()
	}
}
