package adapter

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// farPublisherWait is how long a subscriber that leaves waits for the last events
// of a publisher in another process, which it cannot flush.
const farPublisherWait = 500 * time.Millisecond

// Subscribe gives s a connection for its topic, until ctx ends or the bus closes.
func (b *Bus) Subscribe(ctx context.Context, s bus.Subscriber) error {
	in := &Inbox{Topic: b.topic(s.Topic), Subscriber: s, decoder: b.Decoder(), present: ctx, ended: make(chan struct{})}
	transport, outage := NewTransport(s.Options.SocketBuffer, s.Link), &Outage{Begin: s.Disconnected}
	predecessor, sibling := b.subscriptions.related(s)
	related := cmp.Or(predecessor, sibling)
	if related != nil {
		transport.pacer, outage = related.Transport.pacer, related.outage
	}
	if predecessor != nil {
		in.before = &handover{done: predecessor.ended, delivered: map[uint64]bool{}}
		predecessor.after.Store(in.before)
	}
	subscribed, leave := context.WithCancel(transport.ctx)
	in.Session = NewSession(subscribed, in.Topic, transport, outage)

	var consumer Consumer
	err := transport.Connect(ctx, func() (err error) {
		consumer, err = b.driver.Subscribe(in)
		return err
	})
	if err != nil {
		leave()
		return fmt.Errorf("cannot subscribe %q to %v: %w", s.Name, b, err)
	}
	transport.Impose(s.Stalled)
	if predecessor != nil {
		in.Resumed() // it may have left during an outage
	}
	s.Options.SocketBuffer = 0 // the transport has it
	if names := optionNames(b.driver.Unapplied(s.Options)); len(names) > 0 && related == nil {
		s.Note(fmt.Sprintf("bus_options not applied on %v: %s", b, strings.Join(names, ", ")))
	}

	if !b.subscriptions.admit(in, predecessor) {
		leave()
		transport.Finish(func() { in.run(consumer) })
		return errClosed
	}
	go in.run(consumer)
	go func() {
		defer leave()
		b.awaitLeaving(ctx)
	}()
	return nil
}

// awaitLeaving returns when a subscriber is to go, and the broker has all that was
// published while it was there. It may get a few later events, but misses none.
func (b *Bus) awaitLeaving(ctx context.Context) {
	select {
	case <-b.Closing.Done():
		return
	case <-ctx.Done():
	}
	b.publishing.Lock()
	published := b.published.Load()
	b.publishing.Unlock()
	if published {
		_ = b.publisher.Flush() // the publisher reports what never got through
	} else {
		Pause(b.Closing, farPublisherWait)
	}
}

// optionNames lists the options that are set, as a scenario file spells them.
func optionNames(o scenario.BusOptions) (names []string) {
	for field, value := range reflect.ValueOf(o).Fields() {
		if !value.IsZero() {
			name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
			names = append(names, name)
		}
	}
	return names
}
