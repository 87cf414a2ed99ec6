package jetstreambus

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
)

// absent ends the name of a stream that no run creates.
const absent = "_absent"

// runNeeds are the requests that every run makes once it has its stream, with * for the stream's name.
var runNeeds = []string{
	"$JS.API.STREAM.DELETE.*",
	"$JS.API.CONSUMER.CREATE.*.consumer.pressurelab.run.topic",
	"$JS.API.CONSUMER.INFO.*.consumer",
	"$JS.API.CONSUMER.MSG.NEXT.*.consumer",
	"$JS.API.CONSUMER.DELETE.*.consumer",
	"$JS.ACK.*.consumer.1.1.1.0.0",
}

func groupNeeds(g *workqueue.Group) []string {
	needs := slices.Clone(g.Sources)
	if g.Buffer != nil {
		needs = append(needs, "$JS.API.STREAM.UPDATE.*", "$JS.API.STREAM.INFO.*")
	}
	if g.Consume.Attempts > 0 {
		needs = append(needs, "$JS.API.STREAM.MSG.GET.*")
	}
	return needs
}

// preflight tries topics, and requests on a stream that does not exist. It sends each a
// message that no stream would store, and listens for a complaint.
func (b *broker) preflight(ctx context.Context, subjects []string) error {
	return workqueue.Preflight(ctx, subjects, func(subject string) error {
		ctx, cancel := context.WithTimeout(ctx, adapter.ConnectLimit)
		defer cancel()
		prefix, suffix, isRequest := strings.Cut(subject, "*")
		if isRequest {
			subject = prefix + b.config.Name + absent + suffix
		} else {
			prefix = "pressurelab."
		}
		before := forbidden(b.conn)
		err := cmp.Or(b.conn.PublishMsg(&nats.Msg{Subject: subject, Header: nats.Header{jetstream.ExpectedStreamHeader: {absent}}}), b.conn.FlushWithContext(ctx))
		if after := forbidden(b.conn); after != nil && after != before {
			err = errors.New("permissions violation")
		}
		return workqueue.Need("to publish on "+prefix+">", err)
	})
}
