package kafkabus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
)

// joinLimit leaves time for a cluster to create its offsets topic, and for the 3 s
// that it waits before a group's first rebalance. It ends before the lab's own limit,
// which would hide the broker's reason.
const joinLimit = 20 * time.Second

// OnGroupManageError hears why the member is out of the group. The client tries again.
func (c *consumer) OnGroupManageError(err error) {
	c.group.Trouble(fmt.Errorf("a member is out of its group: %s", adapter.Why(err)))
	if errors.Is(err, kerr.GroupAuthorizationFailed) || errors.Is(err, kerr.InvalidSessionTimeout) {
		adapter.TrySend(c.refused, err)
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

// noteFirstDelay is for a member that is about to join.
func (c *consumer) noteFirstDelay() {
	c.mu.Lock()
	alone := len(c.shares) == 0
	c.mu.Unlock()
	if delay := c.limits[firstDelay]; delay > 0 && alone && c.group.Begun() {
		c.group.Differs(fmt.Sprintf("a group that has become empty waits %d ms (%s) for its partitions, and sim gives them at once", delay, firstDelay))
	}
}

// announce tells the report, and AwaitShare, which partitions the member has now.
func (c *consumer) announce() {
	c.state.Lock()
	defer c.state.Unlock()
	var partitions []int
	for shard := range c.owned {
		partitions = append(partitions, int(shard.partition))
	}
	slices.Sort(partitions)
	c.member.Assigned(slices.Compact(partitions))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shares[c] = len(c.owned)
}

func shards(partitions map[string][]int32) (all []shard) {
	for topic, numbers := range partitions {
		for _, p := range numbers {
			all = append(all, shard{topic, p})
		}
	}
	return all
}

// onAssigned holds up only the partitions that are new to the member, and leaves it
// free to take part in the next rebalance.
func (c *consumer) onAssigned(_ context.Context, client *kgo.Client, gained map[string][]int32) {
	if len(shards(gained)) == 0 {
		return
	}
	c.group.Recovered()
	c.state.Lock()
	for _, shard := range shards(gained) {
		p, one := new(partition), map[string][]int32{shard.topic: {shard.partition}}
		if pause := c.group.Consume.Rebalance; pause > 0 && c.group.Begun() {
			client.PauseFetchPartitions(one)
			p.resume = time.AfterFunc(pause, func() { client.ResumeFetchPartitions(one) })
		}
		c.owned[shard] = p
	}
	c.state.Unlock()
	c.announce()
}

// onRevoked lets the member finish a poll that holds any of those partitions, and commits.
func (c *consumer) onRevoked(_ context.Context, client *kgo.Client, revoked map[string][]int32) {
	given := c.disown(revoked, false)
	if len(given) == 0 {
		return
	}
	c.await(c.stay, given, func(p *partition) bool { return p.inPoll })
	c.mark(client, given)
	c.commit(client)
	c.announce()
}

func (c *consumer) onLost(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
	if len(c.disown(lost, true)) > 0 {
		c.announce()
	}
}

func (c *consumer) disown(partitions map[string][]int32, lost bool) (given []*partition) {
	c.state.Lock()
	defer c.state.Unlock()
	for _, shard := range shards(partitions) {
		if p := c.owned[shard]; p != nil {
			if p.lost = lost; p.resume != nil {
				p.resume.Stop()
			}
			given = append(given, p)
			delete(c.owned, shard)
		}
	}
	return given
}
