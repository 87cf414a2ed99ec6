package kafkabus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
)

// topic is fixed by whoever first needs it.
type topic struct {
	partitions int
	keep       int // records of each partition, or zero for all
}

// replication is how the cluster keeps the run's topics, as far as it says.
type replication struct{ factor, minInSync string }

// ensure returns one of the run's own topics, which it creates as want if it is new.
func (b *broker) ensure(ctx context.Context, name string, want topic) (*topic, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if t := b.topics[name]; t != nil {
		return t, nil
	}
	if err := b.tryTopic(ctx, name, want); err != nil {
		return nil, err
	}
	created, err := b.createTopic(ctx, name, want.partitions)
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) { // from a request whose answer was lost
		if !refusal(err) {
			b.doubtful[name] = true
		}
		return nil, err
	}
	if created.ReplicationFactor > 0 {
		minInSync := created.Configs["min.insync.replicas"]
		b.replication = replication{strconv.Itoa(int(created.ReplicationFactor)), minInSync.MaybeValue()}
	}
	delete(b.doubtful, name)
	b.topics[name] = &want
	return &want, nil
}

// createTopic keeps the broker's own message, in which a policy says what it wants.
func (b *broker) createTopic(ctx context.Context, name string, partitions int) (kadm.CreateTopicResponse, error) {
	const clusterDefault = -1
	created, err := b.admin.CreateTopic(ctx, int32(partitions), cmp.Or(b.replicas, clusterDefault), nil, name)
	if err != nil {
		err = fmt.Errorf("cannot create a topic: %w", &kadm.ErrAndMessage{Err: err, ErrMessage: created.ErrMessage})
	}
	return created, err
}

// removeTopics also waits, while ctx lasts, for those whose creation was never answered.
func (b *broker) removeTopics(ctx context.Context) error {
	names := slices.AppendSeq(slices.Collect(maps.Keys(b.topics)), maps.Keys(b.doubtful))
	var last error
	for len(names) > 0 {
		deleted, err := b.admin.DeleteTopics(ctx, names...)
		if err == nil {
			names = slices.DeleteFunc(names, func(name string) bool {
				failure := deleted[name].Err
				if errors.Is(failure, kerr.UnknownTopicOrPartition) {
					return !b.doubtful[name]
				}
				err = cmp.Or(err, failure)
				return failure == nil
			})
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if len(names) == 0 || refusal(err) || !adapter.Pause(ctx, adapter.RetryPause) {
			break
		}
	}
	return last
}

// ends returns the offset that comes next in each partition.
func (b *broker) ends(ctx context.Context, topics ...string) (kadm.Offsets, error) {
	return listOffsets(ctx, b.admin.ListEndOffsets, topics)
}

// listOffsets waits for partitions that have no leader, as those of a new topic.
func listOffsets(ctx context.Context, list func(context.Context, ...string) (kadm.ListedOffsets, error), topics []string) (offsets kadm.Offsets, err error) {
	err = persist(ctx, func(ctx context.Context) error {
		listed, err := list(ctx, topics...)
		offsets = listed.Offsets()
		return cmp.Or(err, listed.Error())
	})
	return offsets, err
}

// Trim deletes the oldest records. Kafka's own retention goes by bytes or age, whole
// segments at a time and minutes apart, so it cannot keep a number of events.
func (b *broker) Trim(ctx context.Context) (map[workqueue.Shard]uint64, error) {
	b.mu.Lock()
	topics := maps.Clone(b.topics)
	b.mu.Unlock()
	starts := map[workqueue.Shard]uint64{}
	for name, t := range topics {
		if t.keep == 0 {
			continue
		}
		ends, err := b.ends(ctx, name)
		if err != nil {
			return nil, err
		}
		var before kadm.Offsets
		ends.Each(func(end kadm.Offset) { before.AddOffset(name, end.Partition, max(0, end.At-int64(t.keep)), -1) })
		var deleted kadm.DeleteRecordsResponses
		if err := persist(ctx, func(ctx context.Context) (err error) {
			deleted, err = b.admin.DeleteRecords(ctx, before)
			return cmp.Or(err, deleted.Error())
		}); err != nil {
			return nil, fmt.Errorf("DeleteRecords: %w", err)
		}
		deleted.Each(func(d kadm.DeleteRecordsResponse) {
			starts[workqueue.Shard{Stream: name, Partition: int(d.Partition)}] = uint64(d.LowWatermark)
		})
	}
	b.starts.Store(&starts)
	return starts, nil
}

// start returns the first offset that Trim has left in a partition.
func (b *broker) start(shard workqueue.Shard) int64 {
	if starts := b.starts.Load(); starts != nil {
		return int64((*starts)[shard])
	}
	return 0
}
