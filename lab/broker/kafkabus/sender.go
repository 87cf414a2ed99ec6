package kafkabus

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
	"github.com/pressurelab/pressurelab/lab/bus"
)

const (
	// overdue is how long a batch waits before the reason is looked for.
	overdue = 200 * time.Millisecond

	// deliveryLimit is Java's delivery.timeout.ms.
	deliveryLimit = 2 * time.Minute
)

// sender is an idempotent producer. Through an outage it keeps its batch and tries
// again for deliveryLimit, so the publisher waits and loses nothing.
type sender struct {
	*broker
	producer  *kgo.Client
	transport *adapter.Transport
	groups    *workqueue.Groups
	release   func() bool
	retries   *retryLog
	slots     []*slot
	answered  sync.WaitGroup
}

func (b *broker) Sender(transport *adapter.Transport, to *workqueue.Groups) (adapter.Sender, error) {
	retries := &retryLog{trouble: to.Trouble}
	options := []kgo.Opt{
		kgo.WithLogger(retries),
		kgo.RecordDeliveryTimeout(deliveryLimit),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0),
		kgo.ProducerBatchCompression(kgo.NoCompression()), // the lab's payloads would shrink to nothing
	}
	if limit, known := b.limits[maxMessage]; known {
		options = append(options, kgo.ProducerBatchMaxBytes(int32(min(limit, 64<<20))))
	}
	producer, err := b.client(transport, options...)
	if err != nil {
		return nil, err
	}
	prepare(transport.Context(), producer)
	s := &sender{broker: b, producer: producer, transport: transport, groups: to, retries: retries}
	s.release = context.AfterFunc(transport.Context(), producer.Close) // only that fails a batch that it may have sent
	return s, nil
}

// prepare gets the producer its ID, which a new cluster takes a moment to give, so that
// the first event does not wait for that. If it fails, that event is told why.
func prepare(ctx context.Context, producer *kgo.Client) {
	ctx, cancel := context.WithTimeout(ctx, adapter.ConnectLimit/2)
	defer cancel()
	_, _ = persist(ctx, func(ctx context.Context) (int64, error) {
		id, _, err := producer.ProducerID(ctx)
		return id, err
	})
}

func (s *sender) Send(batch []adapter.Message, answers []error) {
	watch := time.AfterFunc(overdue, func() { s.retries.overdue.Store(true) })
	var t *topic
	for i, m := range batch {
		if t == nil || m.Topic != batch[i-1].Topic {
			var err error
			if t, err = s.ensure(s.transport.Context(), m.Topic, topic{partitions: 1}); err != nil {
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
	watch.Stop()
	s.retries.overdue.Store(false)
	if cmp.Or(answers...) == nil {
		s.groups.Recovered()
	}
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
			if err != nil && (refusal(err) || errors.Is(err, kgo.ErrRecordTimeout)) { // the client times out only what it knows was not stored
				err = adapter.Refused(err)
			}
			if *out.answer = err; err == nil && out.trimmed {
				s.groups.Stored(out.message, int(r.Partition), uint64(r.Offset))
			}
		}
		s.slots = append(s.slots, out)
	}
	return s.slots[i]
}

func (s *sender) Over() context.Context { return s.transport.Context() }

func (s *sender) Close() {
	if s.release() {
		s.producer.Close()
	}
}
