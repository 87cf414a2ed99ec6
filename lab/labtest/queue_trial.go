package labtest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// queueTrial is one queue and what was asked of it.
type queueTrial struct {
	*busTrial
	queue  bus.Queue
	kind   scenario.ConsumeKind
	groups int
}

type queueGroup struct {
	bus.Group
	trial   *queueTrial
	members []*queueMember
	mayLose []bus.Outcome

	offers  []*queueOffer // that no step has taken yet
	lost    []uint64
	unnamed int // losses that were declared by count
}

type queueMember struct {
	name  string
	group *queueGroup
	ctx   context.Context
	stop  context.CancelCauseFunc

	held       int
	partitions []int
	latest     map[string]uint64 // the last ID of each key since its partitions changed
}

type queueOffer struct {
	bus.Delivery
	member *queueMember
	at     time.Time
}

func tryQueue(under bus.Queue, kind scenario.ConsumeKind, patience time.Duration, check func(*queueTrial)) error {
	return tryBus(under, BusClaims{}, patience, func(b *busTrial) {
		check(&queueTrial{busTrial: b, queue: under, kind: kind})
	})
}

func (q *queueTrial) group(c scenario.Consume, topics ...string) *queueGroup {
	g, err := q.createGroup(c, nil, topics...)
	q.fail(err)
	return g
}

// optionalGroup is nil on a queue that cannot have it.
func (q *queueTrial) optionalGroup(c scenario.Consume) *queueGroup {
	g, err := q.createGroup(c, nil)
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	q.fail(err)
	return g
}

// groupThatNoticesCrashes has the shortest timeout that the queue takes. Kafka's
// least session is 6 s, and a queue without ack_wait needs none.
func (q *queueTrial) groupThatNoticesCrashes(c scenario.Consume) *queueGroup {
	quick, slow := c, c
	if q.kind == scenario.Log {
		quick.Session, slow.Session = time.Second, 6*time.Second
	} else {
		quick.AckWait = 2 * time.Second
	}
	if g := q.optionalGroup(quick); g != nil {
		return g
	}
	return q.group(slow)
}

func (q *queueTrial) createGroup(c scenario.Consume, buffer *scenario.Buffer, topics ...string) (*queueGroup, error) {
	if len(topics) == 0 {
		topics = []string{busTopic}
	}
	c.Kind, c.Ack, c.Prefetch = q.kind, cmp.Or(c.Ack, scenario.AckAfter), cmp.Or(c.Prefetch, 1)
	if q.kind == scenario.Log {
		c.Partitions, c.PollLimit, c.Session = cmp.Or(c.Partitions, 1), cmp.Or(c.PollLimit, 5*time.Minute), cmp.Or(c.Session, 45*time.Second)
	} else {
		c.Partitions = 0
	}
	q.groups++
	g, name := &queueGroup{trial: q}, fmt.Sprintf("group %d", q.groups)
	g.Group = bus.Group{
		Name: name, Topics: topics, Consume: c, Buffer: buffer,
		Declare: g.declare,
		Foreign: q.foreign(name),
		Note:    func(string) {},
		Setting: func(_, _ string) {},
		Differs: func(string) {},
		Disconnected: func(why string) func() {
			q.locked(func() { q.object("%s was told of a disconnect: %s", name, why) })
			return func() {}
		},
	}
	return g, q.call("CreateGroup", func(ctx context.Context) error { return q.queue.CreateGroup(ctx, g.Group) })
}

// send publishes n events, over many keys.
func (q *queueTrial) send(n int) (ids []uint64) {
	for range n {
		e := q.next(busTopic)
		e.Key = fmt.Sprint("key-", e.ID%40)
		q.publish(e)
		ids = append(ids, e.ID)
	}
	return ids
}

// takeRefusal counts an error from Publish as the event's rejection.
func (g *queueGroup) takeRefusal(e bus.Event, err error) error {
	if err != nil {
		g.declare(bus.Loss{Outcome: bus.Rejected, IDs: []uint64{e.ID}})
	}
	return nil
}

func (g *queueGroup) declare(l bus.Loss) {
	q := g.trial
	q.mu.Lock()
	defer q.mu.Unlock()
	g.lost, g.unnamed = append(g.lost, l.IDs...), g.unnamed+l.Count
	if !slices.Contains(g.mayLose, l.Outcome) && len(l.IDs)+l.Count > 0 {
		q.object("%s was declared a loss that it had no reason for: %+v", g.Name, l)
	}
}

func (g *queueGroup) join() *queueMember {
	return g.joinAs(fmt.Sprintf("member-%d", len(g.members)+1))
}

func (m *queueMember) rejoin() { m.group.joinAs(m.name) }

func (g *queueGroup) joinAs(name string) *queueMember {
	q := g.trial
	m := &queueMember{name: name, group: g, latest: map[string]uint64{}}
	m.ctx, m.stop = context.WithCancelCause(q.running)
	g.members = append(g.members, m)
	q.step("Join", func(context.Context) error {
		return q.queue.Join(m.ctx, bus.Member{
			Name: name, Group: g.Name,
			Offer: func(d bus.Delivery) {
				q.mu.Lock()
				defer q.mu.Unlock()
				if err := m.receive(d); err != nil {
					q.object("%s of %s %w", name, g.Name, err)
				}
			},
			Assigned: m.assign,
			Stalled:  func() time.Duration { return 0 },
		})
	})
	return m
}

func (m *queueMember) assign(partitions []int) {
	m.group.trial.mu.Lock()
	defer m.group.trial.mu.Unlock()
	m.partitions = slices.Clone(partitions)
	clear(m.latest)
}

// receive keeps an offer for the steps to take, and checks what holds for every one.
func (m *queueMember) receive(d bus.Delivery) error {
	g, q := m.group, m.group.trial
	d.Payload = bytes.Clone(d.Payload)
	at := indexOfEvent(q.published, d.ID)
	switch {
	case q.closed:
		return fmt.Errorf("got event %d after Close had returned", d.ID)
	case m.ctx.Err() != nil:
		return nil // the bus may not have noticed yet
	case at < 0 || !slices.Contains(g.Topics, q.published[at].Topic):
		return fmt.Errorf("got event %d of topic %q, which was not published to it", d.ID, d.Topic)
	case m.held >= g.Consume.Prefetch && g.Consume.Ack == scenario.AckAfter:
		return fmt.Errorf("got event %d while it held its prefetch of %d", d.ID, m.held)
	}
	m.held++
	g.offers = append(g.offers, &queueOffer{d, m, time.Now()})
	if q.kind == scenario.Log {
		if !slices.Contains(m.partitions, d.Partition) {
			return fmt.Errorf("got event %d of partition %d, but was assigned %v", d.ID, d.Partition, m.partitions)
		}
		if last := m.latest[d.Key]; d.Key != "" && d.ID < last {
			return fmt.Errorf("got event %d after event %d of the same key", d.ID, last)
		}
		m.latest[d.Key] = d.ID
	}
	return compareEvents(d.Event, q.published[at])
}

// end makes the member leave or crash, with all that it was offered.
func (m *queueMember) end(cause error) {
	m.stop(cause)
	m.group.offers = slices.DeleteFunc(m.group.offers, func(o *queueOffer) bool { return o.member == m })
}

func (g *queueGroup) awaitAssignment() {
	g.trial.await("each partition to have one member, and each member a partition", func() bool {
		var all []int
		for _, m := range g.members {
			if all = append(all, m.partitions...); len(m.partitions) == 0 {
				return g.Consume.Kind != scenario.Log
			}
		}
		slices.Sort(all)
		return len(all) == g.Consume.Partitions && len(slices.Compact(all)) == len(all)
	})
}

// next takes the oldest offer. After a failure it is one that nothing can be done to.
func (g *queueGroup) next() *queueOffer { return g.nextOf("an event") }

func (g *queueGroup) nextOf(what string) *queueOffer {
	if !g.awaitOffer(g.Name + " to be offered " + what) {
		return &queueOffer{member: &queueMember{group: g}}
	}
	offer := g.offers[0]
	g.offers = g.offers[1:]
	return offer
}

func (g *queueGroup) awaitOffer(what string) (came bool) {
	g.trial.await(what, func() bool { return len(g.offers) > 0 })
	return g.trial.fault == nil
}

// awaitAgain waits for an offer, which must not come sooner than a setting allows.
func (g *queueGroup) awaitAgain(since time.Time, wait time.Duration, setting string) {
	if g.awaitOffer("the event to come again") && g.offers[0].at.Sub(since) < wait*9/10 { // a broker's clock is coarser than ours
		g.trial.object("the event came again after %v, and %s is %v", g.offers[0].at.Sub(since), setting, wait)
	}
}

// ack acknowledges these events as they come, each once, and no other.
func (g *queueGroup) ack(ids ...uint64) {
	for len(ids) > 0 && g.trial.fault == nil {
		offer := g.nextOf("events " + brief(ids))
		if !slices.Contains(ids, offer.ID) {
			g.trial.object("%s got event %d again, when it was owed only %s", g.Name, offer.ID, brief(ids))
		}
		offer.settle(bus.Ack)
		ids = without(ids, offer.ID)
	}
}

func (o *queueOffer) settle(s bus.Settlement) {
	o.member.held--
	o.member.group.trial.step("Settle", func(context.Context) error {
		if o.Release != nil {
			defer o.Release()
		}
		return o.Settle(s)
	})
}

// acknowledgeOnReceipt settles an event that the member goes on holding.
func (o *queueOffer) acknowledgeOnReceipt() {
	o.Release = nil
	o.settle(bus.Ack)
}

func (g *queueGroup) expectNothing(because string) {
	if g.trial.sleep(queueLinger); len(g.offers) > 0 {
		g.trial.object("%s got event %d, though %s", g.Name, g.offers[0].ID, because)
	}
}

// awaitLosses waits until as many events were declared lost, and no others.
func (g *queueGroup) awaitLosses(ids ...uint64) {
	g.trial.await("events "+brief(ids)+" to be declared lost", func() bool { return len(g.lost)+g.unnamed >= len(ids) })
	named, count := slices.Sorted(slices.Values(g.lost)), len(g.lost)+g.unnamed
	if count > len(ids) || len(without(named, ids...)) > 0 || len(slices.Compact(slices.Clone(named))) < len(named) {
		g.trial.object("%d events were declared lost, with IDs %s: want %s", count, brief(named), brief(ids))
	}
}

// expectRemaining ends the members, as a run does, and asks what is left.
func (g *queueGroup) expectRemaining(want ...uint64) {
	q := g.trial
	for _, m := range g.members {
		m.end(context.Canceled)
	}
	q.step("Remaining", func(ctx context.Context) error {
		got, err := q.queue.Remaining(ctx, g.Name)
		if missing := without(want, got...); err == nil && len(missing) > 0 {
			err = fmt.Errorf("left out %s, which no member of %s had acknowledged", brief(missing), g.Name)
		}
		if extra := without(got, want...); err == nil && len(extra) > 0 {
			err = fmt.Errorf("named %s, which %s was no longer owed", brief(extra), g.Name)
		}
		return err
	})
}
