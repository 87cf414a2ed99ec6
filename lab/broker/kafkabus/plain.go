package kafkabus

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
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
		kgo.WithHooks(&outages{member: c.member}), kgo.FetchMaxWait(fetchWait), kgo.KeepRetryableFetchErrors(),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.RequestTimeoutOverhead(15*time.Minute), // the most: a stall or a slow link is no failure
	)...)
	return err
}

// poll returns up to a prefetch of records, and reports the errors that came in their place.
func (c *connection) poll(ctx context.Context) kgo.Fetches {
	fetches := c.client.PollRecords(ctx, c.group.Consume.Prefetch)
	fetches.EachError(func(_ string, _ int32, err error) {
		_, ofGroup := errors.AsType[*kgo.ErrGroupSession](err)
		heard := ofGroup || unreachable(err)                                                          // by a hook
		tooNew := errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.UnknownTopicID) // not every node knows of the topic yet
		if ctx.Err() == nil && !heard && !tooNew {
			c.group.Trouble(err)
		}
	})
	return fetches
}

func (c *connection) Close() { c.client.Close() }

// outages reports what the client would mend in silence.
type outages struct {
	member   *workqueue.Member
	failedAt atomic.Pointer[time.Time]
}

// settledAfter is how long an outage must have been without a failure. In a cluster the
// other nodes go on answering, while the client tries the dead one again and again.
const settledAfter = 5 * adapter.RetryPause

func (o *outages) OnBrokerConnect(b kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if seed := b.NodeID < 0; err != nil && !seed {
		o.fail(err)
	}
}

func (o *outages) OnBrokerRead(_ kgo.BrokerMetadata, _ int16, _ int, _, _ time.Duration, err error) {
	if errors.Is(err, io.EOF) {
		o.fail(err)
	} else if at := o.failedAt.Load(); err == nil && (at == nil || time.Since(*at) > settledAfter) {
		o.member.Resumed()
	}
}

func (o *outages) fail(cause error) {
	o.failedAt.Store(new(time.Now()))
	o.member.Lost(cause)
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
			r.group.Recovered()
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
