package kafkabus

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// consumer polls, waits until its member has handled all of the poll, and commits.
type consumer struct {
	connection
	stay    context.Context // ends when this client is to give up its partitions without waiting
	endStay context.CancelFunc
	refused chan error  // the broker's reason for keeping it out of the group
	evicted atomic.Bool // it has passed poll_limit, so it commits nothing

	state  sync.Mutex
	owned  map[shard]*partition
	polled []*partition // those of the poll in hand
}

// partition is one stretch of ownership.
type partition struct {
	open []*offered  // in order, from the first that is not settled
	done *kgo.Record // the last before those, until it is marked for commit
	next int64       // the offset after the last that was offered

	inPoll bool
	lost   bool        // another member may have it, so it is not to be committed
	resume *time.Timer // ends the pause of consume.rebalance
}

type offered struct {
	record  *kgo.Record
	settled bool
}

func (l *backlog) Consumer(m *workqueue.Member) adapter.Consumer {
	if l.group.Plain {
		return &reader{connection{backlog: l, member: m}}
	}
	return &consumer{connection: connection{backlog: l, member: m}, refused: make(chan error, 1)}
}

func (c *consumer) Connect() error {
	settings := c.group.Consume
	c.stay, c.endStay = context.WithCancel(c.member.Transport.Context())
	c.owned, c.polled = map[shard]*partition{}, nil
	c.evicted.Store(false)
	c.noteFirstDelay()
	c.announce()
	return c.open(
		kgo.ConsumerGroup(c.group.ID), kgo.ConsumeTopics(c.group.Sources...), kgo.Balancers(balancer(settings)),
		kgo.SessionTimeout(settings.Session), kgo.RebalanceTimeout(settings.PollLimit), kgo.HeartbeatInterval(heartbeat),
		kgo.AutoCommitMarks(), kgo.AutoCommitInterval(cmp.Or(settings.CommitEvery, time.Hour)), kgo.AutoCommitCallback(c.onCommit),
		kgo.OnPartitionsAssigned(c.onAssigned), kgo.OnPartitionsRevoked(c.onRevoked), kgo.OnPartitionsLost(c.onLost),
		kgo.WithHooks(c),
	)
}

// await returns once none of the partitions is busy, or ctx ends.
func (c *consumer) await(ctx context.Context, partitions []*partition, busy func(*partition) bool) {
	anyBusy := func() bool {
		c.state.Lock()
		defer c.state.Unlock()
		return slices.ContainsFunc(partitions, busy)
	}
	for anyBusy() && adapter.Pause(ctx, time.Millisecond) {
	}
}

func (c *consumer) Receive(ctx context.Context) error {
	settings := c.group.Consume
	early := settings.Ack == scenario.AckBefore
	for ctx.Err() == nil {
		if c.offerAll(ctx, c.poll(ctx)); len(c.polled) == 0 {
			continue
		}
		if early {
			c.await(ctx, c.polled, func(p *partition) bool { return len(p.open) > 0 })
			if c.mark(c.client, c.polled); settings.CommitEvery == 0 {
				c.commit(c.client)
			}
		}
		handling, cancel := context.WithTimeout(ctx, settings.PollLimit)
		inTime := c.member.Room(handling, settings.Prefetch) > 0
		cancel()
		switch {
		case ctx.Err() != nil:
		case !inTime:
			if err := c.sitOut(ctx); err != nil {
				return err
			}
		default:
			if c.endPoll(); settings.CommitEvery == 0 && !early {
				c.commit(c.client)
			}
		}
	}
	return ctx.Err()
}

func (c *consumer) endPoll() {
	c.mark(c.client, c.polled)
	c.state.Lock()
	defer c.state.Unlock()
	for _, p := range c.polled {
		p.inPoll = false
	}
	c.polled = c.polled[:0]
}

// sitOut does as Java's client does at max.poll.interval.ms, and franz-go does not: it
// leaves the group without a commit, and joins again when the poll has been handled.
func (c *consumer) sitOut(ctx context.Context) error {
	c.evicted.Store(true)
	c.group.Note("a member passed poll_limit, and lost its partitions")
	c.Close()
	if c.member.Room(ctx, c.group.Consume.Prefetch) == 0 {
		return ctx.Err()
	}
	return c.Connect()
}

func (c *consumer) offerAll(ctx context.Context, fetches kgo.Fetches) {
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		p, fresh := c.take(fetched)
		for i := range fresh {
			o := &fresh[i]
			c.member.Offer(ctx, o.record.Value, int(fetched.Partition), func(bus.Settlement) { c.settle(p, o) })
		}
	})
}

// take opens the records that have not been offered yet. The client fetches far ahead of
// its polls, so the partition may have gone since, or Trim may have passed the records.
func (c *consumer) take(fetched kgo.FetchTopicPartition) (p *partition, fresh []offered) {
	from := shard{fetched.Topic, fetched.Partition}
	c.state.Lock()
	defer c.state.Unlock()
	if p = c.owned[from]; p == nil {
		return nil, nil
	}
	if start, trimmed := c.starts.Load(from); trimmed {
		p.next = max(p.next, start.(int64))
	}
	fresh = make([]offered, 0, len(fetched.Records))
	for _, r := range fetched.Records {
		if r.Offset >= p.next {
			fresh = append(fresh, offered{record: r})
			p.open, p.next = append(p.open, &fresh[len(fresh)-1]), r.Offset+1
		}
	}
	if len(fresh) > 0 && !p.inPoll {
		p.inPoll, c.polled = true, append(c.polled, p)
	}
	return p, fresh
}

// settle moves a partition on only up to the first record that is still in hand.
func (c *consumer) settle(p *partition, o *offered) {
	c.state.Lock()
	defer c.state.Unlock()
	o.settled = true
	for len(p.open) > 0 && p.open[0].settled {
		p.done, p.open = p.open[0].record, p.open[1:]
	}
}

// Leave has nothing to do: closing revokes the partitions, which commits.
func (*consumer) Leave() {}

func (c *consumer) Close() {
	c.endStay()
	c.client.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.shares, c)
}
