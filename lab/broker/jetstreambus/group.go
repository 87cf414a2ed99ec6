package jetstreambus

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/natsconn"
	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

const (
	// plainAckWait is longer than any stall, so that a plain subscriber gets no repeats.
	plainAckWait = 24 * time.Hour

	// maxPulls is how many requests may wait at once: one for each member, and those of the crashed.
	maxPulls = 100_000
)

// backlog is a durable pull consumer.
type backlog struct {
	*broker
	group      *workqueue.Group
	made       *jetstream.ConsumerInfo // as the server created it, with its own defaults and limits
	advisories *nats.Subscription      // of events that have had their attempts
}

func (b *broker) Create(ctx context.Context, g *workqueue.Group, others []*workqueue.Group) (workqueue.Backlog, error) {
	err := g.Need(scenario.Queue, others...)
	for _, other := range others {
		if err == nil && other.Buffer != nil && !g.Reads(other.Sources...) {
			err = adapter.Unsupported("the buffer of %s is the limit of the run's one stream, so it cannot go with other topics; use RabbitMQ or Redis Streams", other.Name)
		}
	}
	if err == nil {
		err = b.preflight(ctx, groupNeeds(g))
	}
	if err == nil {
		err = b.bound(ctx, g)
	}
	if err != nil {
		return nil, err
	}

	c := g.Consume
	config := jetstream.ConsumerConfig{
		Durable: plainName(g.ID), FilterSubjects: g.Sources, DeliverPolicy: jetstream.DeliverNewPolicy,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: c.AckWait, MaxWaiting: maxPulls,
		MaxDeliver: c.Attempts, MaxAckPending: c.MaxUnacked,
	}
	if g.Plain {
		config.AckWait = plainAckWait
	}
	made, err := b.js.CreateConsumer(ctx, b.config.Name, config)
	if err != nil {
		return nil, err
	}
	l := &backlog{broker: b, group: g, made: made.CachedInfo()}
	l.record()
	if c.Attempts > 0 {
		subject := givenUpSubject + b.config.Name + "." + l.made.Name
		if l.advisories, err = b.conn.Subscribe(subject, onGivenUp(l.deadLetter)); err == nil {
			err = cmp.Or(b.conn.FlushWithContext(ctx), forbidden(b.conn))
		}
	}
	return l, err
}

// forbidden is the server's refusal of something that was sent before the last flush.
func forbidden(conn natsconn.Conn) error {
	if err := conn.LastError(); errors.Is(err, nats.ErrPermissionViolation) {
		return err
	}
	return nil
}

func (b *broker) bound(ctx context.Context, g *workqueue.Group) error {
	if g.Buffer == nil {
		return nil
	}
	config := b.config
	config.MaxMsgs, config.Discard = int64(g.Buffer.Limit), jetstream.DiscardNew
	if g.Buffer.OnFull == scenario.DropOldest {
		config.Discard = jetstream.DiscardOld
	}
	g.Differs("JetStream counts against the buffer the events that members hold, and dead letters, which stay in the stream")
	g.Record("max_msgs", config.MaxMsgs)
	g.Record("discard", config.Discard)
	_, err := b.js.UpdateStream(ctx, config)
	return err
}

// Trim only looks: the server keeps the limit.
func (l *backlog) Trim(ctx context.Context) (map[int]uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, adapter.ConnectLimit)
	defer cancel()
	stream, err := l.js.Stream(ctx, l.config.Name)
	if err != nil {
		return nil, err
	}
	return map[int]uint64{0: stream.CachedInfo().State.FirstSeq}, nil
}

func (l *backlog) record() {
	g, config := l.group, l.made.Config
	if g.Consume.AckWait == 0 {
		g.Record("ack_wait", fmt.Sprint(config.AckWait, ", the server's default: JetStream cannot do without"))
	} else {
		g.Record("ack_wait", config.AckWait)
	}
	g.Record("max_deliver", config.MaxDeliver)
	g.Record("max_ack_pending", config.MaxAckPending)
	g.Record("batch", l.batch(g.Consume.Prefetch))
	g.Record("num_replicas", l.replicas)
	if l.config.MaxBytes > 0 {
		g.Record("max_bytes", scenario.Size(l.config.MaxBytes))
	}
	if g.Consume.NackDelay > 0 {
		g.Record("nak delay", g.Consume.NackDelay)
	}
}

// batch is how many messages one pull may ask for, given the room for them.
func (l *backlog) batch(room int) int { return min(room, cmp.Or(l.made.Config.MaxRequestBatch, room)) }

// givenUpSubject, a stream and a consumer are where the server names an event that has had its attempts.
const givenUpSubject = "$JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES."

func onGivenUp(hear func(settlement)) nats.MsgHandler {
	return func(m *nats.Msg) {
		if s := (settlement{}); json.Unmarshal(m.Data, &s) == nil {
			hear(s)
		}
	}
}

// deadLetter looks up the event of an advisory. It stays in the stream.
func (l *backlog) deadLetter(s settlement) {
	stored, err := l.stream.GetMsg(context.Background(), s.Sequence)
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound): // it was acknowledged late, or the retention accounts for it
	case err != nil:
		l.group.Trouble(fmt.Errorf("cannot read a dead letter: %w", err))
	case !l.group.Finished(stored.Data):
		l.group.GiveUp(stored.Data, bus.DeadLettered, workqueue.DeadLettered)
	}
}

// Remaining reads the stream from the consumer's ack floor. That takes in what was
// acknowledged and is kept for another consumer, which only the group can tell apart.
func (l *backlog) Remaining(ctx context.Context, yield func([]byte)) error {
	asking, cancel := context.WithTimeout(ctx, adapter.ConnectLimit)
	defer cancel()
	own, err := l.js.Consumer(asking, l.config.Name, l.made.Name)
	if err != nil {
		return err
	}
	if err := l.awaitAdvisories(asking); err != nil {
		return err
	}
	info := own.CachedInfo()
	if info.NumPending == 0 && info.NumAckPending == 0 {
		return nil
	}
	config := jetstream.ConsumerConfig{
		FilterSubjects: l.group.Sources, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: max(info.AckFloor.Stream, l.made.Delivered.Stream) + 1,
	}
	return natsconn.Read(ctx, l.stream, config, l.MessageSize(), func(_ uint64, message []byte) {
		if !l.group.Finished(message) {
			yield(message)
		}
	})
}

// awaitAdvisories returns once those that have arrived are declared.
func (l *backlog) awaitAdvisories(ctx context.Context) error {
	if l.advisories == nil {
		return nil
	}
	declaring, declared := context.WithCancel(ctx)
	defer declared()
	if err := l.conn.Barrier(declared); err != nil {
		return err
	}
	<-declaring.Done()
	return ctx.Err()
}

func (l *backlog) Remove(ctx context.Context) error {
	_ = l.advisories.Unsubscribe() // it fails only if there is nothing to undo
	return l.js.DeleteConsumer(ctx, l.config.Name, l.made.Name)
}
