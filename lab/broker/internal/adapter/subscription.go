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

// subscription is one call of Subscribe.
type subscription struct {
	in        *Inbox
	transport *Transport
	ctx       context.Context
	ended     chan struct{} // closed after its last delivery
}

// Subscribe gives s a connection for its topic, until ctx ends or the bus closes.
func (b *driven) Subscribe(ctx context.Context, s bus.Subscriber) error {
	sub := &subscription{
		in:        &Inbox{Topic: b.topic(s.Topic), Subscriber: s, decoder: b.Decoder(), outage: new(outage)},
		transport: NewTransport(s.Options.SocketBuffer, s.Link), ctx: ctx, ended: make(chan struct{}),
	}
	predecessor, sibling := b.subscriptions.related(s)
	relative := cmp.Or(predecessor, sibling)
	if relative != nil {
		sub.transport.pacer, sub.in.outage = relative.transport.pacer, relative.in.outage
	}
	if predecessor != nil {
		sub.in.before = &handover{done: predecessor.ended, delivered: map[uint64]bool{}}
		predecessor.in.after.Store(sub.in.before)
	}

	var stop func()
	err := sub.transport.Connect(ctx, func() (err error) {
		stop, err = b.driver.Subscribe(sub.transport, sub.in)
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot subscribe %q to %v: %w", s.Name, b.driver, err)
	}
	sub.transport.Impose(s.Stalled)
	if predecessor != nil {
		sub.in.Resumed() // it may have left during an outage
	}
	if names := optionNames(b.driver.Unapplied(s.Options)); len(names) > 0 && relative == nil {
		s.Note(fmt.Sprintf("bus_options not applied on %v: %s", b.driver, strings.Join(names, ", ")))
	}

	if !b.subscriptions.admit(sub, predecessor) {
		sub.transport.Finish(stop)
		return errClosed
	}
	go func() {
		defer close(sub.ended)
		defer sub.transport.Cut()
		b.awaitLeaving(ctx)
		stop()
		sub.in.awaitTurn()
	}()
	return nil
}

// awaitLeaving returns when a subscriber is to go, and the broker has all that was
// published while it was there. It may get a few later events, but misses none.
func (b *driven) awaitLeaving(ctx context.Context) {
	select {
	case <-b.closing.Done():
		return
	case <-ctx.Done():
	}
	b.publishing.Lock()
	published := b.published.Load()
	b.publishing.Unlock()
	if published {
		b.publisher.Flush()
	} else {
		Pause(b.closing, farPublisherWait)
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
