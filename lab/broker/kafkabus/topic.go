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
			b.topics[name] = nil
		}
		return nil, err
	}
	if created.ReplicationFactor > 0 {
		minInSync := created.Configs["min.insync.replicas"]
		b.replication = replication{strconv.Itoa(int(created.ReplicationFactor)), minInSync.MaybeValue()}
	}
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
	names := slices.Collect(maps.Keys(b.topics))
	var last error
	for len(names) > 0 {
		deleted, err := b.admin.DeleteTopics(ctx, names...)
		if err == nil {
			names = slices.DeleteFunc(names, func(name string) bool {
				failure := deleted[name].Err
				if errors.Is(failure, kerr.UnknownTopicOrPartition) {
					return b.topics[name] != nil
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
func listOffsets(ctx context.Context, list func(context.Context, ...string) (kadm.ListedOffsets, error), topics []string) (kadm.Offsets, error) {
	return persist(ctx, func(ctx context.Context) (kadm.Offsets, error) {
		listed, err := list(ctx, topics...)
		return listed.Offsets(), cmp.Or(err, listed.Error())
	})
}

// shard is one partition of one topic.
type shard struct {
	topic     string
	partition int32
}

// Trim deletes the oldest records. Kafka's own retention goes by bytes or age, whole
// segments at a time and minutes apart, so it cannot keep a number of events.
func (l *backlog) Trim(ctx context.Context) (map[int]uint64, error) {
	ends, err := l.ends(ctx, l.group.Sources...)
	if err != nil {
		return nil, err
	}
	var before kadm.Offsets
	ends.Each(func(end kadm.Offset) {
		before.AddOffset(end.Topic, end.Partition, max(0, end.At-int64(l.group.Buffer.Limit)), -1)
	})
	deleted, err := persist(ctx, func(ctx context.Context) (kadm.DeleteRecordsResponses, error) {
		deleted, err := l.admin.DeleteRecords(ctx, before)
		return deleted, cmp.Or(err, deleted.Error())
	})
	if err != nil {
		return nil, fmt.Errorf("DeleteRecords: %w", err)
	}
	starts := map[int]uint64{}
	deleted.Each(func(d kadm.DeleteRecordsResponse) {
		starts[int(d.Partition)] = uint64(d.LowWatermark)
		l.starts.Store(shard{d.Topic, d.Partition}, d.LowWatermark)
	})
	return starts, nil
}
