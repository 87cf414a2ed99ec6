package kafkabus

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/relay"
	"github.com/pressurelab/pressurelab/lab/internal/feed"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// describeEvery spares a caller that watches the offsets closely a second request each time.
const describeEvery = 200 * time.Millisecond

// topicFeed is a topic that a user's program reads.
type topicFeed struct {
	*broker
	relay.Target
	layout                 feed.Layout
	topicFound, groupFound bool // before the run
	transport              *adapter.Transport
	producer               *kgo.Client
	firsts                 []int64 // the run's, by partition

	mu          sync.Mutex
	nexts       []int64
	described   groupState
	describedAt time.Time
}

func (b *broker) Feed(ctx context.Context, spec feed.Spec, own feed.Layout) (_ feed.Feed, err error) {
	f := &topicFeed{
		broker: b, transport: adapter.NewTransport(0, scenario.Link{}),
		layout: feed.Layout{Broker: report.Kafka, Topic: cmp.Or(spec.Topic, own.Topic), Group: cmp.Or(spec.Group, own.Group)},
	}
	f.Target = b.target(f.layout.Topic)
	if f.producer, err = b.client(f.transport, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.ProducerBatchCompression(kgo.NoCompression())); err != nil { // not every client has every codec
		return nil, err
	}
	if err := f.claim(ctx, spec); err != nil {
		f.producer.Close()
		return nil, err
	}
	ends, err := b.ends(ctx, f.layout.Topic)
	if err != nil {
		return nil, errors.Join(err, f.Close(context.WithoutCancel(ctx)))
	}
	f.layout.Partitions = len(ends[f.layout.Topic])
	for partition := range int32(f.layout.Partitions) {
		f.firsts = append(f.firsts, ends[f.layout.Topic][partition].At)
	}
	f.nexts = slices.Clone(f.firsts)
	return f, nil
}

func (f *topicFeed) claim(ctx context.Context, spec feed.Spec) error {
	if spec.Group != "" {
		group, err := f.describe(ctx, f.layout.Group)
		f.groupFound = group.exists
		if err := cmp.Or(err, spec.Allow(f.groupFound, "group", f.layout.Group)); err != nil {
			return err
		}
	}
	if spec.Topic == "" {
		_, err := f.ensure(ctx, f.layout.Topic, topic{partitions: spec.Partitions})
		return err
	}
	_, err := f.createTopic(ctx, f.layout.Topic, spec.Partitions)
	if errors.Is(err, kerr.TopicAuthorizationFailed) && spec.UseExisting || errors.Is(err, kerr.TopicAlreadyExists) {
		f.topicFound = true
		return spec.Allow(true, "topic", f.layout.Topic)
	}
	return err
}

func (f *topicFeed) Layout() feed.Layout         { return f.layout }
func (*topicFeed) Provide(context.Context) error { return nil }

func (f *topicFeed) Publish(ctx context.Context, messages []feed.Message) (positions []feed.Position, err error) {
	defer context.AfterFunc(ctx, f.producer.Close)() // only that fails a batch that it may have sent
	records := make([]*kgo.Record, len(messages))
	for i, m := range messages {
		records[i] = &kgo.Record{
			Topic: f.layout.Topic, Partition: int32(m.Partition), Key: []byte(m.Key), Value: m.Body,
			Headers: []kgo.RecordHeader{{Key: feed.IDHeader, Value: []byte(m.ID)}},
		}
	}
	if err := f.producer.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range records {
		positions = append(positions, feed.Position{Partition: int(r.Partition), Offset: uint64(r.Offset)})
		f.nexts[r.Partition] = max(f.nexts[r.Partition], r.Offset+1)
	}
	return positions, nil
}

func (f *topicFeed) Look(ctx context.Context) (_ feed.Account, err error) {
	f.mu.Lock()
	group, stale, nexts := f.described, time.Since(f.describedAt) > describeEvery, slices.Clone(f.nexts)
	f.mu.Unlock()
	if stale {
		if group, err = f.describe(ctx, f.layout.Group); err != nil {
			return feed.Account{}, err
		}
		f.mu.Lock()
		f.described, f.describedAt = group, time.Now()
		f.mu.Unlock()
	}
	offsets, err := f.commits(ctx, f.layout.Group)
	if err != nil {
		return feed.Account{}, err
	}
	committed := map[int32]int64{}
	for partition, offset := range offsets[f.layout.Topic] {
		committed[partition] = offset.At
	}
	account := feed.Account{Joined: group.exists, Rebalancing: group.rebalancing, Timeout: group.session, Standings: below(committed)}
	for partition, next := range nexts {
		account.Backlog += max(0, next-max(f.firsts[partition], committed[int32(partition)]))
	}
	return account, nil
}

// below settles all that lies before each partition's committed offset.
func below(committed map[int32]int64) func(feed.Position) feed.Standing {
	return func(p feed.Position) feed.Standing {
		if int64(p.Offset) < committed[int32(p.Partition)] {
			return feed.Settled
		}
		return feed.Waiting
	}
}

func (f *topicFeed) Close(ctx context.Context) (err error) {
	defer f.transport.Cut()
	defer f.producer.Close()
	if !f.groupFound {
		err = f.removeGroup(ctx, f.layout.Group)
	}
	if !f.topicFound {
		_, failure := f.admin.DeleteTopic(ctx, f.layout.Topic)
		err = cmp.Or(err, failure)
	}
	return err
}
