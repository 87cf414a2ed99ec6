package redisstreambus

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/redisurl"
	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
	"github.com/pressurelab/pressurelab/lab/bus"
)

// claimEvery is how often a member with room looks for entries to claim, and so how
// long it blocks in a read. An idle server rounds that up to its hz, 100 ms by default.
const claimEvery = 25 * time.Millisecond

// watchFor is how long each of the watch's reads blocks, which keeps a proxy from taking it for idle.
const watchFor = time.Second

// consumer reads on one connection, acknowledges in batches on another, and watches a third.
type consumer struct {
	*backlog
	member *workqueue.Member
	client atomic.Pointer[redis.Client] // an answer goes through the latest
	over   context.Context              // ends when the watched connection is lost, and says why

	claimed time.Time // when it last found nothing more to claim
	seen    int64     // the backlog's returns at that time

	mu      sync.Mutex
	acks    map[string][]string // the IDs still to send, by stream
	pending chan struct{}       // holds a token while there are some
}

func (l *backlog) Consumer(m *workqueue.Member) adapter.Consumer {
	return &consumer{backlog: l, member: m, acks: map[string][]string{}, pending: make(chan struct{}, 1)}
}

func (c *consumer) Connect() error {
	ctx, client := c.member.Transport.Context(), redisurl.Client(c.options, c.member.Transport)
	c.client.Store(client)
	err := c.watch(client.Conn())
	for _, stream := range c.keys {
		if err == nil {
			err = c.ensureGroup(ctx, client, stream)
		}
	}
	if err == nil {
		err = c.sendAcks()
	}
	if err == nil && c.minIdle == never {
		err = c.handBackAll() // nothing else would free what it held before a crash
	}
	if err != nil {
		c.Close()
	}
	return err
}

// watch keeps a connection in a read that nothing answers. The client's pool replaces one
// that was lost between two commands and tells nobody, and a member that has no room
// sends none, so only this is sure to see an outage, and to see it when it begins.
func (c *consumer) watch(conn *redis.Conn) error {
	ctx := c.member.Transport.Context()
	over, end := context.WithCancelCause(context.Background())
	c.over = over
	connected := ping(ctx, conn)
	go func() {
		err := connected
		for err == nil || errors.Is(err, redis.Nil) {
			err = conn.XRead(ctx, &redis.XReadArgs{Streams: []string{c.absentKey(), "$"}, Block: watchFor}).Err()
		}
		conn.Close()
		end(err)
	}()
	return connected
}

// ensureGroup makes the group again if a restart has lost it, as a service would.
func (c *consumer) ensureGroup(ctx context.Context, client *redis.Client, stream string) error {
	err := client.XGroupCreateMkStream(ctx, stream, c.group.ID, "0").Err()
	if redis.HasErrorPrefix(err, "BUSYGROUP") {
		return nil
	}
	if err == nil {
		c.group.Note("the server had lost the consumer group, and what it held")
	}
	return err
}

func (c *consumer) Receive(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	var acking sync.WaitGroup
	defer acking.Wait()
	defer fail(nil)
	over := c.over
	defer context.AfterFunc(over, func() { fail(context.Cause(over)) })()
	acking.Go(func() {
		for {
			select {
			case <-c.pending:
			case <-ctx.Done():
				return
			}
			if err := c.sendAcks(); err != nil {
				fail(err)
			}
		}
	})
	for room := c.member.Room(ctx, 1); room > 0; room = c.member.Room(ctx, 1) {
		found, err := c.claim(ctx, room)
		if err == nil && !found {
			err = c.read(ctx, room)
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func (c *consumer) read(ctx context.Context, room int) error {
	sources := c.keys
	streams, err := c.client.Load().XReadGroup(c.member.Transport.Context(), &redis.XReadGroupArgs{
		Group: c.group.ID, Consumer: c.member.Name, Block: claimEvery,
		Streams: slices.Concat(sources, slices.Repeat([]string{">"}, len(sources))),
		Count:   int64(max(1, room/len(sources))), // for each stream
	}).Result()
	if errors.Is(err, redis.Nil) {
		return nil
	}
	for _, s := range streams {
		c.offer(ctx, s.Stream, s.Messages)
	}
	return err
}

// claim takes over entries whose time is up, and reports whether there were any.
func (c *consumer) claim(ctx context.Context, room int) (found bool, err error) {
	returns := c.returns.Load()
	if returns == c.seen && (time.Since(c.claimed) < claimEvery || returns == 0 && c.minIdle == never) {
		return false, nil
	}
	client, transport := c.client.Load(), c.member.Transport.Context()
	for _, stream := range c.keys {
		due, err := client.XPendingExt(transport, &redis.XPendingExtArgs{Stream: stream, Group: c.group.ID, Idle: c.minIdle, Start: "-", End: "+", Count: int64(room)}).Result()
		if err != nil {
			return false, err
		}
		if len(due) == 0 {
			continue
		}
		// Of members that ask at once, one gets each entry: a claim makes it young again.
		entries, err := client.XClaim(transport, &redis.XClaimArgs{Stream: stream, Group: c.group.ID, Consumer: c.member.Name, MinIdle: c.minIdle, Messages: idsOf(due)}).Result()
		c.offer(ctx, stream, c.deadLetter(stream, entries, due))
		return true, err
	}
	c.claimed, c.seen = time.Now(), returns
	return false, nil
}

// deadLetter gives up the entries that have had their attempts, and returns the others.
func (c *consumer) deadLetter(stream string, entries []redis.XMessage, due []redis.XPendingExt) []redis.XMessage {
	spent := map[string]bool{}
	for _, p := range due {
		spent[p.ID] = c.group.Consume.Attempts > 0 && p.RetryCount >= int64(c.group.Consume.Attempts)
	}
	return slices.DeleteFunc(entries, func(entry redis.XMessage) bool {
		if spent[entry.ID] {
			c.ack(stream, entry.ID)
			if data := message(entry); !c.group.Finished(data) {
				c.group.GiveUp(data, bus.DeadLettered, workqueue.DeadLettered)
			}
		}
		return spent[entry.ID]
	})
}

func (c *consumer) offer(ctx context.Context, stream string, entries []redis.XMessage) {
	for _, entry := range entries {
		id := entry.ID
		c.member.Offer(ctx, message(entry), 0, func(s bus.Settlement) {
			if s == bus.Ack {
				c.ack(stream, id)
			} else {
				_ = c.handBack(stream, c.group.Consume.NackDelay, id) // if it fails, Receive does
			}
		})
	}
}

func (c *consumer) ack(stream, id string) {
	c.mu.Lock()
	c.acks[stream] = append(c.acks[stream], id)
	c.mu.Unlock()
	adapter.TrySend(c.pending, struct{}{})
}

func (c *consumer) sendAcks() error {
	for _, stream := range c.keys {
		c.mu.Lock()
		ids := c.acks[stream]
		c.acks[stream] = nil
		c.mu.Unlock()
		if len(ids) == 0 {
			continue
		}
		if err := c.client.Load().XAck(c.member.Transport.Context(), stream, c.group.ID, ids...).Err(); err != nil {
			return err
		}
	}
	return nil
}

// handBack ages entries so that they can be claimed after a delay. JUSTID keeps that
// from counting as a delivery.
func (c *consumer) handBack(stream string, delay time.Duration, ids ...string) error {
	command := []any{"XCLAIM", stream, c.group.ID, c.member.Name, 0}
	for _, id := range ids {
		command = append(command, id)
	}
	defer c.returns.Add(1)
	return c.client.Load().Do(c.member.Transport.Context(), append(command, "IDLE", (c.minIdle-delay).Milliseconds(), "JUSTID")...).Err()
}

func (c *consumer) handBackAll() error {
	for _, stream := range c.keys {
		ids, err := pendingIDs(c.member.Transport.Context(), c.client.Load(), stream, c.group.ID, c.member.Name)
		if err == nil && len(ids) > 0 {
			err = c.handBack(stream, 0, ids...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *consumer) Leave() {
	if err := errors.Join(c.sendAcks(), c.handBackAll()); err != nil && redisurl.IsReply(err) {
		c.group.Note("a member could not hand back what it held: " + adapter.Why(err))
	}
}

func (c *consumer) Close() {
	if c.member.Crashed() && c.minIdle == never {
		c.group.Differs("Redis Streams does not notice a crash, so what the member held waits until it comes back; with consume.ack_wait the two agree")
	}
	c.client.Load().Close()
	<-c.over.Done()
}
