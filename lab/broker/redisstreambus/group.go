package redisstreambus

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

const (
	// never stands for no ack_wait. An entry gets that old only by being handed back.
	never = 365 * 24 * time.Hour

	page = 1000 // entries to a request, where there may be any number
)

// backlog is a consumer group of the same name on each of its streams.
type backlog struct {
	*broker
	group   *workqueue.Group
	keys    []string      // of its streams
	minIdle time.Duration // of an entry that may be claimed
	returns atomic.Int64  // how often entries were handed back, which tells members to look
}

func (b *broker) Create(ctx context.Context, g *workqueue.Group, others []*workqueue.Group) (workqueue.Backlog, error) {
	if err := cmp.Or(g.Need(scenario.Queue, g.Overlapping(others)...), refuse(g)); err != nil {
		return nil, err
	}
	limit := 0
	if g.Buffer != nil {
		limit = g.Buffer.Limit
		g.Record("MAXLEN", limit)
		g.Differs("Redis Streams trims events that were delivered too, so one that is refused, or held in a crash, may be dropped and not come again")
	}
	keys := list.Map(g.Sources, b.key)
	for _, stream := range keys {
		b.use(stream, limit)
		if err := b.admin.XGroupCreateMkStream(ctx, stream, g.ID, "$").Err(); err != nil {
			return nil, err
		}
	}
	c := g.Consume
	g.Record("COUNT", c.Prefetch)
	if c.AckWait == 0 {
		g.Record("min-idle-time", "none: what a crashed member held waits until it comes back")
	} else {
		g.Record("min-idle-time", c.AckWait)
	}
	if c.NackDelay > 0 {
		g.Record("a refused entry is claimed after", c.NackDelay)
	}
	if c.Attempts > 0 {
		g.Record("an entry is given up at delivery count", c.Attempts)
	}
	return &backlog{broker: b, group: g, keys: keys, minIdle: cmp.Or(c.AckWait, never)}, nil
}

func refuse(g *workqueue.Group) error {
	switch c := g.Consume; {
	case c.MaxUnacked > 0:
		return adapter.Unsupported("a consumer group has no limit like consume.max_unacked; remove it, or use JetStream")
	case c.AckWait > 0 && c.NackDelay > c.AckWait:
		return adapter.Unsupported("a refused entry stays pending, so consume.nack_delay cannot be longer than ack_wait; shorten it, or use JetStream")
	case g.Buffer != nil && g.Buffer.OnFull != scenario.DropOldest:
		return adapter.Unsupported("a full stream can only drop its oldest; write on_full: drop_oldest, or use JetStream or RabbitMQ")
	case g.Buffer != nil && len(g.Sources) > 1:
		return adapter.Unsupported("a buffer here is the limit of one topic's stream; use one topic, or JetStream or RabbitMQ")
	}
	return nil
}

// Trim only looks: each XADD has trimmed the stream.
func (l *backlog) Trim(ctx context.Context) (map[int]uint64, error) {
	first, err := l.admin.XRangeN(ctx, l.keys[0], "-", "+", 1).Result()
	if len(first) == 0 {
		return nil, err
	}
	return map[int]uint64{0: position(first[0].ID)}, nil
}

// Remaining is the pending entries, and those after the last that was delivered.
func (l *backlog) Remaining(ctx context.Context, yield func([]byte)) error {
	for _, stream := range l.keys {
		groups, err := l.admin.XInfoGroups(ctx, stream).Result()
		if err != nil {
			return err
		}
		group, found := list.Find(groups, func(g redis.XInfoGroup) bool { return g.Name == l.group.ID })
		if !found {
			return fmt.Errorf("the server has lost the group %s", l.group.ID)
		}
		last, err := l.admin.XRevRangeN(ctx, stream, "+", "-", 1).Result()
		if err == nil && len(last) > 0 {
			err = cmp.Or(l.readPending(ctx, stream, yield), l.readBetween(ctx, stream, group.LastDeliveredID, last[0].ID, yield))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pendingIDs lists the entries that one consumer has not acknowledged, or that any has not.
func pendingIDs(ctx context.Context, client *redis.Client, stream, group, consumer string) (ids []string, _ error) {
	for start := "-"; ; start = "(" + ids[len(ids)-1] {
		pending, err := client.XPendingExt(ctx, &redis.XPendingExtArgs{Stream: stream, Group: group, Consumer: consumer, Start: start, End: "+", Count: page}).Result()
		if ids = append(ids, idsOf(pending)...); err != nil || len(pending) < page {
			return ids, err
		}
	}
}

func idsOf(pending []redis.XPendingExt) []string {
	return list.Map(pending, func(p redis.XPendingExt) string { return p.ID })
}

func (l *backlog) readPending(ctx context.Context, stream string, yield func([]byte)) error {
	ids, err := pendingIDs(ctx, l.admin, stream, l.group.ID, "")
	for some := range slices.Chunk(ids, page) {
		pipe := l.admin.Pipeline()
		for _, id := range some {
			pipe.XRange(ctx, stream, id, id)
		}
		replies, failure := pipe.Exec(ctx)
		for _, reply := range replies {
			for _, entry := range reply.(*redis.XMessageSliceCmd).Val() { // none, if it was trimmed
				yield(message(entry))
			}
		}
		err = cmp.Or(err, failure)
	}
	return err
}

func (l *backlog) readBetween(ctx context.Context, stream, after, last string, yield func([]byte)) error {
	for {
		entries, err := l.admin.XRangeN(ctx, stream, "("+after, last, page).Result()
		for _, entry := range entries {
			yield(message(entry))
			after = entry.ID
		}
		if err != nil || len(entries) < page {
			return err
		}
	}
}

func message(entry redis.XMessage) []byte {
	text, _ := entry.Values[field].(string)
	return []byte(text)
}

func (l *backlog) Remove(ctx context.Context) (err error) {
	for _, stream := range l.keys {
		err = cmp.Or(err, l.admin.XGroupDestroy(ctx, stream, l.group.ID).Err())
	}
	return err
}
