package jetstreambus

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pressurelab/pressurelab/lab/broker/internal/address"
	"github.com/pressurelab/pressurelab/lab/broker/internal/natsconn"
	"github.com/pressurelab/pressurelab/lab/broker/internal/relay"
	"github.com/pressurelab/pressurelab/lab/internal/feed"
	"github.com/pressurelab/pressurelab/lab/report"
)

// subjectFeed is a subject that a user's program reads. Its stream is whichever takes that
// subject, since a program with fixed names may make its own.
type subjectFeed struct {
	*broker
	relay.Target
	layout                     feed.Layout
	streamFound, consumerFound bool // before the run
	acks                       ackWatch
}

func (b *broker) Feed(ctx context.Context, spec feed.Spec, own feed.Layout) (feed.Feed, error) {
	f := &subjectFeed{broker: b, Target: b.target(), layout: feed.Layout{Broker: report.JetStream, Topic: cmp.Or(spec.Topic, own.Topic), Group: cmp.Or(spec.Group, own.Group), Stream: own.Topic}}
	if spec.Topic == "" {
		return f, f.Provide(ctx)
	}
	stream, consumer, err := f.find(ctx)
	f.streamFound, f.layout.Stream = stream != "", cmp.Or(stream, f.layout.Stream)
	f.consumerFound = consumer != nil && consumer.Name == f.layout.Group
	return f, cmp.Or(err, spec.Allow(f.streamFound, "stream", stream))
}

func (f *subjectFeed) Layout() feed.Layout { return f.layout }

// Provide leaves every setting at its default, so that a program may ask for the same stream again.
func (f *subjectFeed) Provide(ctx context.Context) error {
	_, err := f.js.StreamNameBySubject(ctx, f.layout.Topic)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		_, err = f.createStream(ctx, &jetstream.StreamConfig{Name: f.layout.Stream, Subjects: []string{f.layout.Topic}, Replicas: f.replicas})
	}
	return err
}

func (b *broker) target() relay.Target {
	urls, _ := address.Parse(b.url) // it has been dialled
	for _, u := range urls {
		u.RawQuery = "" // the options are the lab's own
	}
	_, plain := b.conn.TLSConnectionState()
	return relay.Target{URLs: urls, Port: "4222", Secure: plain == nil}
}

func (f *subjectFeed) Publish(ctx context.Context, messages []feed.Message) (positions []feed.Position, err error) {
	futures := make([]jetstream.PubAckFuture, len(messages))
	for i, m := range messages {
		message := &nats.Msg{Subject: f.layout.Topic, Data: m.Body, Header: nats.Header{feed.IDHeader: {m.ID}}}
		if futures[i], err = f.js.PublishMsgAsync(message); err != nil {
			return nil, err
		}
	}
	for _, future := range futures {
		ack, err := natsconn.Await(ctx, future)
		if err != nil {
			return nil, err
		}
		positions = append(positions, feed.Position{Offset: ack.Sequence})
	}
	return positions, nil
}

// find returns the stream's name and the program's consumer, if they are there. On a stream
// that is new, a lone durable consumer is the program's by any name.
func (f *subjectFeed) find(ctx context.Context) (string, *jetstream.ConsumerInfo, error) {
	name, err := f.js.StreamNameBySubject(ctx, f.layout.Topic)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return "", nil, nil
	} else if err != nil {
		return "", nil, err
	}
	stream, err := f.js.Stream(ctx, name)
	if err != nil {
		return "", nil, err
	}
	var all []*jetstream.ConsumerInfo
	listing := stream.ListConsumers(ctx)
	for consumer := range listing.Info() {
		all = append(all, consumer)
	}
	for _, consumer := range all {
		if consumer.Name == f.layout.Group || len(all) == 1 && consumer.Config.Durable != "" && !f.streamFound {
			return name, consumer, nil
		}
	}
	return name, nil, listing.Err()
}

func (f *subjectFeed) Look(ctx context.Context) (feed.Account, error) {
	stream, c, err := f.find(ctx)
	if stream != "" {
		f.acks.start(f.js.Conn(), stream)
	}
	if c == nil {
		return feed.Account{TopicMissing: stream == "" && err == nil}, err
	}
	floor, delivered := c.AckFloor.Stream, c.Delivered.Stream
	acked, heard := f.acks.above(c)
	return feed.Account{
		Joined: true, Backlog: int64(c.NumPending) + int64(c.NumAckPending),
		Timeout: slices.Max(append(c.Config.BackOff, c.Config.AckWait)),
		Standings: func(p feed.Position) feed.Standing {
			switch {
			case p.Offset > delivered:
				return feed.Waiting
			case p.Offset <= floor, c.NumAckPending == 0, acked[settlement{c.Name, p.Offset}]:
				return feed.Settled
			case heard, delivered-floor <= uint64(c.NumAckPending):
				return feed.Delivered
			}
			return feed.Unknown
		},
	}, nil
}

func (f *subjectFeed) Close(ctx context.Context) error {
	stream, consumer, err := f.find(ctx)
	switch {
	case stream != "" && !f.streamFound:
		return f.js.DeleteStream(ctx, stream)
	case consumer != nil && !f.consumerFound:
		return f.js.DeleteConsumer(ctx, stream, consumer.Name)
	}
	return err
}
