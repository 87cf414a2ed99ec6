package kafkabus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
	"github.com/pressurelab/pressurelab/lab/bus"
)

// topic is fixed by whoever first needs it.
type topic struct {
	partitions int
	keep       int // records of each partition, or zero for all
}

// ensure returns a topic, which it creates as want if it is new.
func (b *broker) ensure(ctx context.Context, name string, want topic) (*topic, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if t := b.topics[name]; t != nil {
		return t, nil
	}
	const clusterDefault = -1
	if _, err := b.admin.CreateTopic(ctx, int32(want.partitions), clusterDefault, nil, name); err != nil {
		return nil, fmt.Errorf("cannot create a topic: %w", err)
	}
	b.topics[name] = &want
	return &want, nil
}

// ends returns the offset that comes next in each partition. It waits for those of a
// new topic to get their leaders.
func (b *broker) ends(ctx context.Context, topics ...string) (kadm.Offsets, error) {
	for {
		listed, err := b.admin.ListEndOffsets(ctx, topics...)
		if err = cmp.Or(err, listed.Error()); !kerr.IsRetriable(err) || !adapter.Pause(ctx, adapter.RetryPause) {
			return listed.Offsets(), err
		}
	}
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
		deleted, err := b.admin.DeleteRecords(ctx, before)
		if err = cmp.Or(err, deleted.Error()); err != nil {
			return nil, err
		}
		deleted.Each(func(d kadm.DeleteRecordsResponse) {
			starts[workqueue.Shard{Stream: name, Partition: int(d.Partition)}] = uint64(d.LowWatermark)
		})
	}
	return starts, nil
}

// sender is an idempotent producer. Through an outage it keeps its batch and tries
// again, so the publisher waits and loses nothing.
type sender struct {
	*broker
	producer *kgo.Client
	line     *adapter.Transport
	groups   *workqueue.Groups
	release  func() bool
	slots    []*slot
	answered sync.WaitGroup
}

func (b *broker) Sender(line *adapter.Transport, to *workqueue.Groups) (adapter.Sender, error) {
	options := []kgo.Opt{
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0),
		kgo.ProducerBatchCompression(kgo.NoCompression()), // the lab's payloads would shrink to nothing
	}
	if limit, known := b.limits[maxMessage]; known {
		options = append(options, kgo.ProducerBatchMaxBytes(int32(min(limit, 64<<20))))
	}
	producer, err := b.client(line, options...)
	if err != nil {
		return nil, err
	}
	// Only closing the client fails a batch that it may have sent.
	return &sender{broker: b, producer: producer, line: line, groups: to, release: context.AfterFunc(line.Context(), producer.Close)}, nil
}

func (s *sender) Send(batch []adapter.Message, answers []error) {
	var t *topic
	for i, m := range batch {
		if t == nil || m.Topic != batch[i-1].Topic {
			var err error
			if t, err = s.ensure(s.line.Context(), m.Topic, topic{partitions: 1}); err != nil {
				answers[i] = adapter.Refused(err)
				continue
			}
		}
		out := s.slot(i)
		out.message, out.answer, out.trimmed = m, &answers[i], t.keep > 0
		out.record = kgo.Record{Topic: m.Topic, Value: m.Data, Partition: int32(bus.Partition(bus.Event{ID: m.ID, Key: m.Key}, t.partitions))}
		s.answered.Add(1)
		s.producer.Produce(context.Background(), &out.record, out.promise)
	}
	s.answered.Wait()
}

// slot is a place in a batch. Making its record and promise anew for each event
// would cost more than sending it.
type slot struct {
	record  kgo.Record
	promise func(*kgo.Record, error)
	message adapter.Message
	answer  *error
	trimmed bool // its topic drops the oldest
}

func (s *sender) slot(i int) *slot {
	for len(s.slots) <= i {
		out := new(slot)
		out.promise = func(r *kgo.Record, err error) {
			defer s.answered.Done()
			if _, replied := errors.AsType[*kerr.Error](err); replied && !kerr.IsRetriable(err) {
				err = adapter.Refused(err)
			}
			if *out.answer = err; err == nil && out.trimmed {
				s.groups.Stored(out.message, workqueue.Shard{Stream: r.Topic, Partition: int(r.Partition)}, uint64(r.Offset))
			}
		}
		s.slots = append(s.slots, out)
	}
	return s.slots[i]
}

func (s *sender) Over() context.Context { return s.line.Context() }

func (s *sender) Close() {
	if s.release() {
		s.producer.Close()
	}
}
