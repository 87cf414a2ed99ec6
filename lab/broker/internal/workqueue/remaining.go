package workqueue

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/pressurelab/pressurelab/lab/bus"
)

func (q *queue) Remaining(ctx context.Context, group string) (ids []uint64, err error) {
	g, err := q.groups.named(group)
	if err != nil {
		return nil, err
	}
	q.Flush() // an answer that came after the backlog was read would leave its event in neither account
	if err := q.readBacklog(ctx, g, func(id uint64, _ []byte) { ids = append(ids, id) }); err != nil {
		return nil, fmt.Errorf("cannot read what %v still holds for %s: %w", q, group, err)
	}
	return ids, nil
}

// readBacklog yields what the broker holds for a group whose members have been told to
// leave, and declares the events that it has trimmed or never had. The message is nil
// for an event that only a member still had, which is never so for a plain subscriber.
func (q *queue) readBacklog(ctx context.Context, g *Group, yield func(id uint64, message []byte)) (err error) {
	ctx, cancel := context.WithTimeout(ctx, remainingLimit)
	defer cancel()
	defer func() { err = q.groups.explain(g.explain(err)) }()
	if err := g.awaitMembers(ctx); err != nil {
		return err
	}
	inHand, err := q.lastTrim(ctx, g)
	if err != nil {
		return err
	}
	held := idSet{}
	for _, id := range inHand {
		held.add(id)
		yield(id, nil)
	}
	err = g.backlog.Remaining(ctx, func(message []byte) {
		if id, ok := g.identify(message); ok {
			held.add(id)
			yield(id, message)
		}
	})
	if err == nil {
		g.declareUnconfirmed(held)
	}
	return err
}

// declareUnconfirmed counts as rejected the events that the broker never confirmed, and
// neither delivered nor holds: their publisher had no reason to think them safe.
func (g *Group) declareUnconfirmed(held idSet) {
	var losses []bus.Loss
	g.mu.Lock()
	for _, reason := range slices.Sorted(maps.Keys(g.unconfirmed)) {
		ids := slices.DeleteFunc(g.unconfirmed[reason], func(id uint64) bool { return held.has(id) || g.finished.has(id) })
		if len(ids) > 0 {
			losses = append(losses, bus.Loss{Outcome: bus.Rejected, Cause: "never confirmed: " + reason, IDs: ids})
		}
	}
	clear(g.unconfirmed)
	g.mu.Unlock()
	for _, loss := range losses {
		g.Declare(loss)
	}
}

// idSet has a bit for each event, 64 to a word.
type idSet map[uint64]uint64

func (s idSet) add(id uint64)      { s[id/64] |= 1 << (id % 64) }
func (s idSet) has(id uint64) bool { return s[id/64]&(1<<(id%64)) != 0 }
