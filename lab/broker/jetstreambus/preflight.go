package jetstreambus

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
)

// absent ends the name of a stream that no run creates.
const absent = "_absent"

// request is the subject of one: its prefix, a stream's name, and any suffix.
type request struct{ prefix, suffix string }

// runNeeds are the requests that every run makes once it has its stream.
var runNeeds = []request{
	{"$JS.API.STREAM.DELETE.", ""},
	{"$JS.API.CONSUMER.CREATE.", ".consumer.pressurelab.run.topic"},
	{"$JS.API.CONSUMER.INFO.", ".consumer"},
	{"$JS.API.CONSUMER.MSG.NEXT.", ".consumer"},
	{"$JS.API.CONSUMER.DELETE.", ".consumer"},
	{"$JS.ACK.", ".consumer.1.1.1.0.0"},
}

var errPermission = errors.New("permissions violation")

func (b *broker) groupNeeds(g *workqueue.Group) (needs []workqueue.Need) {
	for _, topic := range g.Sources {
		needs = append(needs, b.mayPublish("pressurelab.>", topic))
	}
	if g.Buffer != nil {
		needs = append(needs, b.apiNeeds(request{prefix: "$JS.API.STREAM.UPDATE."}, request{prefix: "$JS.API.STREAM.INFO."})...)
	}
	if g.Consume.Attempts > 0 {
		needs = append(needs, b.apiNeeds(request{prefix: "$JS.API.STREAM.MSG.GET."})...)
	}
	return needs
}

// apiNeeds tries requests on a stream that does not exist.
func (b *broker) apiNeeds(requests ...request) (needs []workqueue.Need) {
	for _, r := range requests {
		needs = append(needs, b.mayPublish(r.prefix+">", r.prefix+b.config.Name+absent+r.suffix))
	}
	return needs
}

// mayPublish sends a message that no stream would store, and listens for a complaint.
func (b *broker) mayPublish(permission, subject string) workqueue.Need {
	return workqueue.Need{Name: "to publish on " + permission, Try: func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, adapter.ConnectLimit)
		defer cancel()
		conn := b.js.Conn()
		before := forbidden(conn)
		err := conn.PublishMsg(&nats.Msg{Subject: subject, Header: nats.Header{jetstream.ExpectedStreamHeader: {absent}}})
		if err == nil {
			err = conn.FlushWithContext(ctx)
		}
		if after := forbidden(conn); after != nil && after != before {
			return errPermission
		}
		return err
	}}
}
