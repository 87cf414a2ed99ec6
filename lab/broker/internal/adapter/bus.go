// Package adapter is what the broker adapters have in common.
//
// A Driver knows how to publish and subscribe with one client library. Bus
// does the rest: it encodes events, names topics, gives the publisher and each
// subscriber a Line of its own, and bounds connecting and closing by cutting
// that line, which works whatever timeouts the client has.
package adapter

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pressurelab/pressurelab/lab/broker/wire"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

const (
	// ConnectLimit is how long a broker may take to accept a connection.
	ConnectLimit = 4 * time.Second

	// CloseLimit is how long a connection may take to finish its work.
	CloseLimit = 3 * time.Second

	// RetryPause lies between a lost connection and each attempt at a new one.
	RetryPause = 100 * time.Millisecond
)

var errClosed = errors.New("the bus is closed")

// Driver is one broker's client.
type Driver interface {
	// String names the broker and its address, without credentials.
	fmt.Stringer

	// Separator stands between the levels of a topic.
	Separator() string

	// Unapplied returns those of a subscriber's options that have no effect.
	Unapplied(scenario.BusOptions) scenario.BusOptions

	// Publisher connects over line, and tells note of any trouble later on.
	Publisher(line *Line, note func(string)) (Publisher, error)

	// Subscribe connects over line and returns once the broker has confirmed.
	// stop hands the inbox all that is on its way, then disconnects.
	Subscribe(line *Line, in *Inbox) (stop func(), err error)
}

// Publisher is a connection that sends.
type Publisher interface {
	// Publish keeps nothing of m.Data once it has returned.
	Publish(ctx context.Context, m Message) error

	// Close waits until the broker has all that was published, and disconnects.
	Close()
}

// Message is an encoded event.
type Message struct {
	ID    uint64
	Topic string
	Data  []byte
}

// driven is the Bus over a Driver.
type driven struct {
	driver Driver
	run    string
	meter  wire.Meter

	line      *Line
	publisher Publisher
	encoder   *wire.Encoder
	topics    map[string]string // the broker's name for each topic published to

	mu            sync.Mutex
	closed        bool
	subscriptions []subscription
	unheard       []string // the publisher's notes while no subscriber could take them
}

type subscription struct {
	line *Line
	note func(string)
	stop func()
}

// Bus is what every broker's bus can do.
type Bus interface {
	bus.Bus
	bus.Wired
	fmt.Stringer
}

// Open connects the publisher.
func Open(ctx context.Context, d Driver, run string) (Bus, error) {
	b := &driven{driver: d, run: run, line: newLine(0), topics: map[string]string{}}
	b.encoder = b.meter.Encoder()
	err := b.line.connect(ctx, func() (err error) {
		b.publisher, err = d.Publisher(b.line, b.notePublisher)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot connect to %v: %w", d, err)
	}
	return b, nil
}

// Subscribe gives s a connection of its own.
func (b *driven) Subscribe(ctx context.Context, s bus.Subscriber) error {
	sub := subscription{line: newLine(int(s.Options.SocketBuffer)), note: s.Note}
	in := &Inbox{Topic: b.topic(s.Topic), Subscriber: s, decoder: b.meter.Decoder()}
	err := sub.line.connect(ctx, func() (err error) {
		sub.stop, err = b.driver.Subscribe(sub.line, in)
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot subscribe %q to %v: %w", s.Name, b.driver, err)
	}
	// Only now, or a fault at the run's first instant would stall the handshake.
	sub.line.stalled.Store(&s.Stalled)

	if names := optionNames(b.driver.Unapplied(s.Options)); len(names) > 0 {
		s.Note(fmt.Sprintf("bus_options not applied on %v: %s", b.driver, strings.Join(names, ", ")))
	}

	b.mu.Lock()
	closed := b.closed
	if !closed {
		b.subscriptions = append(b.subscriptions, sub)
	}
	b.mu.Unlock()
	if closed {
		sub.line.finish(sub.stop)
		return errClosed
	}
	return nil
}

// Publish is for one goroutine at a time.
func (b *driven) Publish(ctx context.Context, e bus.Event) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if b.line.ctx.Err() != nil {
		return errClosed
	}
	topic, known := b.topics[e.Topic]
	if !known {
		topic = b.topic(e.Topic)
		b.topics[e.Topic] = topic
	}
	if err := b.publisher.Publish(ctx, Message{e.ID, topic, b.encoder.Encode(e)}); err != nil {
		return fmt.Errorf("publishing to %v: %w", b.driver, err)
	}
	return nil
}

// Close lets the publisher finish, then delivers what the broker and the
// clients still hold. Its error is the publisher's trouble, if this process had
// no subscriber whose notes could take it.
func (b *driven) Close() error {
	b.mu.Lock()
	again := b.closed
	b.closed = true
	subscriptions := b.subscriptions
	b.mu.Unlock()
	if again {
		return nil
	}

	b.line.finish(b.publisher.Close)
	var stopping sync.WaitGroup
	for _, sub := range subscriptions {
		stopping.Go(func() { sub.line.finish(sub.stop) })
	}
	stopping.Wait()

	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.unheard) > 0 {
		return fmt.Errorf("%v: %s", b.driver, strings.Join(b.unheard, "; "))
	}
	return nil
}

// Traffic counts the messages of the publisher and of every subscriber.
func (b *driven) Traffic() bus.Traffic { return b.meter.Traffic() }

// String names the broker and its address, without credentials.
func (b *driven) String() string { return b.driver.String() }

func (b *driven) topic(name string) string { return wire.Topic(b.run, name, b.driver.Separator()) }

// notePublisher tells every subscriber, since each may miss events for it.
func (b *driven) notePublisher(what string) {
	what = "publisher: " + what
	b.mu.Lock()
	subscriptions := b.subscriptions
	if len(subscriptions) == 0 && !slices.Contains(b.unheard, what) {
		b.unheard = append(b.unheard, what)
	}
	b.mu.Unlock()
	for _, sub := range subscriptions {
		sub.note(what)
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
