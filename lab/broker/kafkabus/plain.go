package kafkabus

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
	"github.com/pressurelab/pressurelab/lab/bus"
)

// fetchWait is how long the broker holds an empty fetch. A partition that a member
// gains waits for the fetch in progress.
const fetchWait = 100 * time.Millisecond

// connection is a member's client, which reconnects by itself.
type connection struct {
	*backlog
	member *workqueue.Member
	client *kgo.Client
}

func (c *connection) open(options ...kgo.Opt) (err error) {
	c.client, err = c.broker.client(c.member.Transport, append(options,
		kgo.WithHooks(outages{c.member}), kgo.FetchMaxWait(fetchWait),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.RequestTimeoutOverhead(15*time.Minute), // the most: a stall or a slow link is no failure
	)...)
	return err
}

// poll returns up to a prefetch of records, and notes what the client could not mend.
func (c *connection) poll(ctx context.Context) kgo.Fetches {
	fetches := c.client.PollRecords(ctx, c.group.Consume.Prefetch)
	fetches.EachError(func(_ string, _ int32, err error) {
		if ctx.Err() == nil {
			c.group.Note(adapter.Why(err))
		}
	})
	return fetches
}

func (c *connection) Close() { c.client.Close() }

// outages reports what the client would mend in silence.
type outages struct{ member *workqueue.Member }

func (o outages) OnBrokerConnect(b kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if seed := b.NodeID < 0; err != nil && !seed {
		o.member.Lost(err)
	}
}

func (o outages) OnBrokerRead(_ kgo.BrokerMetadata, _ int16, _ int, _, _ time.Duration, err error) {
	if err == nil {
		o.member.Resumed()
	} else if errors.Is(err, io.EOF) {
		o.member.Lost(err)
	}
}

// reader is a plain subscriber.
type reader struct{ connection }

func (r *reader) Connect() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.open(kgo.ConsumePartitions(r.next.KOffsets()))
}

func (r *reader) Receive(ctx context.Context) error {
	for ctx.Err() == nil {
		for record := range r.poll(ctx).RecordsAll() {
			if r.member.Offer(ctx, record.Value, int(record.Partition), func(bus.Settlement) {}) {
				r.mu.Lock()
				r.next.Add(kadm.Offset{Topic: record.Topic, Partition: record.Partition, At: record.Offset + 1, LeaderEpoch: -1})
				r.mu.Unlock()
			}
		}
	}
	return ctx.Err()
}

func (*reader) Leave() {}
