package kafkabus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// joinLimit leaves time for a cluster to create its offsets topic, and for the 3 s
// that it waits before a group's first rebalance.
const joinLimit = 30 * time.Second

// consumer polls, waits until its member has handled all of the poll, and commits.
type consumer struct {
	connection
	stay    context.Context // ends when this client is to give up its partitions without waiting
	endStay context.CancelFunc
	refused chan error // the broker's reason for keeping it out of the group

	state   sync.Mutex
	owned   map[workqueue.Shard]*partition
	evicted bool
}

// partition is one stretch of ownership.
type partition struct {
	open []*offered  // in order, from the first that is not settled
	done *kgo.Record // the last before those, until it is marked for commit
	next int64       // the offset after the last that was offered
}

type offered struct {
	record  *kgo.Record
	settled bool
}

func (l *backlog) Consumer(m *workqueue.Member) workqueue.Consumer {
	if l.group.Plain {
		return &reader{connection{backlog: l, member: m}}
	}
	return &consumer{connection: connection{backlog: l, member: m}, refused: make(chan error, 1)}
}

func (c *consumer) Connect() error {
	settings := c.group.Consume
	c.stay, c.endStay = context.WithCancel(c.member.Transport.Context())
	c.owned, c.evicted = map[workqueue.Shard]*partition{}, false
	c.publishShare()
	return c.open(
		kgo.ConsumerGroup(c.group.ID), kgo.ConsumeTopics(c.group.Sources...), kgo.Balancers(balancer(settings)),
		kgo.SessionTimeout(settings.Session), kgo.RebalanceTimeout(settings.PollLimit), kgo.HeartbeatInterval(heartbeat),
		kgo.AutoCommitMarks(), kgo.AutoCommitInterval(cmp.Or(settings.CommitEvery, time.Hour)),
		kgo.OnPartitionsAssigned(c.onAssigned), kgo.OnPartitionsRevoked(c.onRevoked), kgo.OnPartitionsLost(c.onLost),
		kgo.WithHooks(c),
	)
}

// OnGroupManageError keeps an error that trying again will not cure.
func (c *consumer) OnGroupManageError(err error) {
	if errors.Is(err, kerr.GroupAuthorizationFailed) || errors.Is(err, kerr.InvalidSessionTimeout) {
		select {
		case c.refused <- err:
		default:
		}
	}
}

// AwaitShare returns once the partitions are spread over the members, so that a run
// does not begin in a rebalance.
func (c *consumer) AwaitShare(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, joinLimit)
	defer cancel()
	for !c.balanced() {
		select {
		case err := <-c.refused:
			return err
		case <-time.After(5 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("the partitions were not spread within %v", joinLimit)
		}
	}
	return nil
}

func (l *backlog) balanced() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	shares, sum := slices.Collect(maps.Values(l.shares)), 0
	for _, n := range shares {
		sum += n
	}
	return sum == l.group.Consume.Partitions*len(l.group.Sources) && slices.Max(shares)-slices.Min(shares) <= 1
}

// publishShare is called with the state locked, or before there is a client.
func (c *consumer) publishShare() {
	var partitions []int
	for lane := range c.owned {
		partitions = append(partitions, lane.Partition)
	}
	slices.Sort(partitions)
	c.member.Assigned(slices.Compact(partitions))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shares[c] = len(c.owned)
}

func lanes(partitions map[string][]int32) (all []workqueue.Shard) {
	for topic, numbers := range partitions {
		for _, p := range numbers {
			all = append(all, workqueue.Shard{Stream: topic, Partition: int(p)})
		}
	}
	return all
}

// onAssigned holds up only the partitions that are new to the member.
func (c *consumer) onAssigned(_ context.Context, _ *kgo.Client, gained map[string][]int32) {
	if len(lanes(gained)) == 0 {
		return
	}
	if c.member.Begun() {
		adapter.Pause(c.stay, c.group.Consume.Rebalance)
	}
	c.state.Lock()
	defer c.state.Unlock()
	for _, lane := range lanes(gained) {
		c.owned[lane] = new(partition)
	}
	c.publishShare()
}

// onRevoked lets the member finish what it holds of those partitions, and commits.
func (c *consumer) onRevoked(_ context.Context, client *kgo.Client, revoked map[string][]int32) {
	given := c.disown(revoked)
	if len(given) == 0 {
		return
	}
	c.commitOnceSettled(c.stay, client, given)
	c.announce()
}

// commitOnceSettled commits what it can if waiting ends first.
func (c *consumer) commitOnceSettled(waiting context.Context, client *kgo.Client, partitions []*partition) {
	for c.anyOpen(partitions) && adapter.Pause(waiting, time.Millisecond) {
	}
	c.state.Lock()
	for _, p := range partitions {
		p.mark(client)
	}
	c.state.Unlock()
	c.commit(c.member.Transport.Context(), client)
}

func (c *consumer) onLost(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
	c.disown(lost)
	c.announce()
}

func (c *consumer) disown(partitions map[string][]int32) (given []*partition) {
	c.state.Lock()
	defer c.state.Unlock()
	for _, lane := range lanes(partitions) {
		if p := c.owned[lane]; p != nil {
			given = append(given, p)
			delete(c.owned, lane)
		}
	}
	return given
}

func (c *consumer) announce() {
	c.state.Lock()
	defer c.state.Unlock()
	c.publishShare()
}

func (c *consumer) anyOpen(partitions []*partition) bool {
	c.state.Lock()
	defer c.state.Unlock()
	return slices.ContainsFunc(partitions, func(p *partition) bool { return len(p.open) > 0 })
}

// commit may be refused, in a rebalance or an outage. A later one then covers it, or
// the events go again.
func (c *consumer) commit(ctx context.Context, client *kgo.Client) {
	c.state.Lock()
	evicted := c.evicted
	c.state.Unlock()
	if !evicted {
		_ = client.CommitMarkedOffsets(ctx)
	}
}

func (c *consumer) Receive(ctx context.Context) error {
	settings := c.group.Consume
	for ctx.Err() == nil {
		if c.offerAll(ctx, c.poll(ctx)) == 0 {
			continue
		}
		if settings.Ack == scenario.AckBefore && settings.CommitEvery == 0 {
			c.state.Lock()
			owned := slices.Collect(maps.Values(c.owned))
			c.state.Unlock()
			c.commitOnceSettled(ctx, c.client, owned)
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
		case settings.CommitEvery == 0:
			// Cancelling a commit would close the connection that Leave needs.
			c.commit(c.member.Transport.Context(), c.client)
		}
	}
	return ctx.Err()
}

// sitOut does as Java's client does at max.poll.interval.ms, and franz-go does not: it
// leaves the group without a commit, and joins again when the poll has been handled.
func (c *consumer) sitOut(ctx context.Context) error {
	c.state.Lock()
	c.evicted = true
	c.state.Unlock()
	c.group.Note("a member passed poll_limit, and lost its partitions")
	c.Close()
	if c.member.Room(ctx, c.group.Consume.Prefetch) == 0 {
		return ctx.Err()
	}
	return c.Connect()
}

// offerAll skips records of a partition that has gone since they were fetched.
func (c *consumer) offerAll(ctx context.Context, fetches kgo.Fetches) (count int) {
	client := c.client
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		p, fresh := c.take(fetched)
		for i := range fresh {
			if o := &fresh[i]; c.member.Offer(ctx, o.record.Value, int(fetched.Partition), func(bus.Settlement) { c.settle(client, p, o) }) {
				count++
			}
		}
	})
	return count
}

// take opens the records that have not been offered yet.
func (c *consumer) take(fetched kgo.FetchTopicPartition) (p *partition, fresh []offered) {
	c.state.Lock()
	defer c.state.Unlock()
	if p = c.owned[workqueue.Shard{Stream: fetched.Topic, Partition: int(fetched.Partition)}]; p == nil {
		return nil, nil
	}
	fresh = make([]offered, 0, len(fetched.Records))
	for _, r := range fetched.Records {
		if r.Offset >= p.next {
			fresh = append(fresh, offered{record: r})
			p.open, p.next = append(p.open, &fresh[len(fresh)-1]), r.Offset+1
		}
	}
	return p, fresh
}

// settle moves a partition on only up to the first record that is still in hand.
func (c *consumer) settle(client *kgo.Client, p *partition, o *offered) {
	c.state.Lock()
	defer c.state.Unlock()
	o.settled = true
	for len(p.open) > 0 && p.open[0].settled {
		p.done, p.open = p.open[0].record, p.open[1:]
	}
	if len(p.open) == 0 || c.group.Consume.CommitEvery > 0 { // or else no commit comes before the poll's end
		p.mark(client)
	}
}

func (p *partition) mark(client *kgo.Client) {
	if p.done != nil {
		client.MarkCommitRecords(p.done)
		p.done = nil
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
