package labtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
)

// TestBus checks an adapter against the contract of package bus. Each subtest
// calls open for a fresh bus, and closes it.
//
// The load is light, with never more than eight events on their way: what a bus
// does when it is full is for a scenario to find out. A bus may ignore topics,
// since a run has only one; the subtest that keeps them apart is then skipped.
func TestBus(t *testing.T, open func(t *testing.T) bus.Bus) {
	t.Helper()
	for _, promise := range busPromises {
		t.Run(promise.name, func(t *testing.T) {
			err := tryBus(open(t), 10*time.Second, promise.check)
			if errors.Is(err, errOneTopic) {
				t.Skip(err)
			}
			if err != nil {
				t.Fatal(err)
			}
		})
	}
}

var busPromises = []struct {
	name  string
	check func(*busTrial) error
}{
	{"an event arrives with its whole envelope", checkEnvelope},
	{"every subscriber gets every event once and a key in order", checkFanOut},
	{"a subscription holds from the moment that Subscribe returns", checkLateSubscribers},
	{"any text can name a topic", checkTopicNames},
	{"a subscriber gets only its own topic", checkTopicsApart},
	{"Close waits for a delivery that was blocked", checkCloseWaits},
	{"a bus that was never used closes", func(*busTrial) error { return nil }},
}

const (
	busTopic    = "events"
	busInFlight = 8

	// busLinger is how long a wrong delivery is given to show itself.
	busLinger = 50 * time.Millisecond
)

var errOneTopic = errors.New("the bus ignores topics, which is enough for a run: route by Event.Topic to have this checked")

func checkEnvelope(b *busTrial) error {
	everyByte := make([]byte, 32<<10)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	if err := b.subscribe(busTopic); err != nil {
		return err
	}
	return b.exchange(
		bus.Event{Scenario: "a run", Topic: busTopic, ID: 1, Class: "état", Tenant: "租户", Key: `a "b".*/#`, Sequence: 1, Payload: everyByte},
		bus.Event{Scenario: "a run", Topic: busTopic, ID: 2, Class: "état", Key: "gone", Sequence: 1, Due: time.Nanosecond, Delete: true},
		bus.Event{Topic: busTopic, ID: math.MaxUint32 + 1, Class: "command", Sequence: math.MaxUint32 + 2, Due: 100*time.Hour + 1, Payload: []byte{0}},
	)
}

func checkFanOut(b *busTrial) error {
	if err := b.subscribe(busTopic, busTopic, busTopic); err != nil {
		return err
	}
	events := make([]bus.Event, 50*busInFlight)
	for i := range events {
		events[i] = b.next(busTopic)
	}
	return b.exchange(events...)
}

func checkLateSubscribers(b *busTrial) error {
	for range 5 {
		if err := b.subscribe(busTopic); err != nil {
			return err
		}
		if err := b.exchange(b.next(busTopic)); err != nil {
			return err
		}
	}
	return nil
}

func checkTopicNames(b *busTrial) error {
	topic := "Zürich 東京 *.> +/# [a]?$%\\\"" + strings.Repeat("long", 50)
	if err := b.subscribe(topic); err != nil {
		return err
	}
	return b.exchange(b.next(topic))
}

func checkTopicsApart(b *busTrial) error {
	topics := []string{"a", "b", "A", "a.b", "a/b", "a b", "a_b", "*", ">", "a.*", "#", "a/+"}
	if err := b.subscribe(topics...); err != nil {
		return err
	}
	for _, topic := range topics {
		if err := b.exchange(b.next(topic)); err != nil {
			return err
		}
	}
	if err := b.close(); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if plain := b.subscribers[0]; slices.ContainsFunc(plain.got, func(e bus.Event) bool { return e.Topic == "b" }) {
		return errOneTopic
	}
	return nil
}

func checkCloseWaits(b *busTrial) error {
	entered, release := make(chan struct{}), make(chan struct{})
	enter := sync.OnceFunc(func() { close(entered) })
	b.handle = func() {
		enter()
		<-release
		time.Sleep(busLinger)
	}
	if err := b.subscribe(busTopic); err != nil {
		return err
	}
	// Publish may be the one that delivers, so it gets a goroutine of its own.
	published := make(chan error, 1)
	go func() { published <- b.publish(b.next(busTopic)) }()
	var err error
	select {
	case <-entered:
	case <-time.After(b.patience):
		err = fmt.Errorf("event 1 was not delivered within %v", b.patience)
	}
	close(release)
	return errors.Join(<-published, err)
}

// busTrial is one bus, what was asked of it and what it did.
type busTrial struct {
	running  context.Context // ends just before Close, as in a run
	stop     context.CancelFunc
	bus      bus.Bus
	patience time.Duration
	handle   func() // what Deliver does besides keeping the event
	lastID   uint64
	close    func() error

	mu          sync.Mutex
	subscribers []*busSubscriber
	delivering  int
	closed      bool
	fault       error // the first thing that a callback objected to
}

type busSubscriber struct {
	name, topic string
	want, got   []bus.Event
}

// tryBus runs check, closes the bus, and judges all that was delivered.
func tryBus(under bus.Bus, patience time.Duration, check func(*busTrial) error) error {
	b := &busTrial{bus: under, patience: patience, handle: func() {}}
	b.running, b.stop = context.WithCancel(context.Background())
	b.close = sync.OnceValue(b.closeBus)
	err, closeErr := check(b), b.close()

	b.mu.Lock()
	defer b.mu.Unlock()
	for _, err := range []error{b.fault, err, closeErr} {
		if err != nil {
			return err
		}
	}
	for _, s := range b.subscribers {
		if err := s.judge(); err != nil {
			return fmt.Errorf("%s of topic %q %w", s.name, s.topic, err)
		}
	}
	return nil
}

// call gives up on a method that hangs. Its goroutine cannot be stopped.
func (b *busTrial) call(method string, f func(context.Context) error) error {
	done := make(chan error, 1)
	go func() { done <- f(b.running) }()
	select {
	case err := <-done:
		if err != nil {
			return fmt.Errorf("%s: %w", method, err)
		}
		return nil
	case <-time.After(b.patience):
		return fmt.Errorf("%s did not return within %v", method, b.patience)
	}
}

func (b *busTrial) subscribe(topics ...string) error {
	for _, topic := range topics {
		b.mu.Lock()
		s := &busSubscriber{name: fmt.Sprintf("subscriber-%d", len(b.subscribers)+1), topic: topic}
		b.subscribers = append(b.subscribers, s)
		b.mu.Unlock()
		err := b.call("Subscribe", func(ctx context.Context) error {
			return b.bus.Subscribe(ctx, bus.Subscriber{
				Name:    s.name,
				Topic:   topic,
				Deliver: func(e bus.Event) { b.deliver(s, e) },
				Declare: func(l bus.Loss) {
					if len(l.IDs)+l.Count > 0 {
						b.object("%s was declared a loss under light load: %+v", s.name, l)
					}
				},
				Foreign: func() { b.object("%s was told of a foreign message, but only events were published", s.name) },
				Note:    func(string) {},
				Stalled: func() time.Duration { return 0 },
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *busTrial) deliver(s *busSubscriber, e bus.Event) {
	e.Payload = bytes.Clone(e.Payload)
	b.mu.Lock()
	s.got = append(s.got, e)
	b.delivering++
	late := b.closed
	b.mu.Unlock()
	if late {
		b.object("%s got event %d after Close had returned", s.name, e.ID)
	}

	b.handle()

	b.mu.Lock()
	defer b.mu.Unlock()
	b.delivering--
}

func (b *busTrial) object(format string, args ...any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.fault == nil {
		b.fault = fmt.Errorf(format, args...)
	}
}

// next makes the next event of one key.
func (b *busTrial) next(topic string) bus.Event {
	b.lastID++
	return bus.Event{Topic: topic, ID: b.lastID, Class: "state", Key: "key", Sequence: b.lastID, Payload: fmt.Append(nil, "payload ", b.lastID)}
}

// publish keeps its context alive, as a run does until its end.
func (b *busTrial) publish(e bus.Event) error {
	want := e
	want.Payload = bytes.Clone(e.Payload)
	b.mu.Lock()
	for _, s := range b.subscribers {
		if s.topic == e.Topic {
			s.want = append(s.want, want)
		}
	}
	b.mu.Unlock()
	return b.call("Publish", func(ctx context.Context) error { return b.bus.Publish(context.WithoutCancel(ctx), e) })
}

// exchange publishes a few events at a time and waits for them to arrive.
func (b *busTrial) exchange(events ...bus.Event) error {
	for few := range slices.Chunk(events, busInFlight) {
		for _, e := range few {
			if err := b.publish(e); err != nil {
				return err
			}
		}
		if err := b.awaitDeliveries(); err != nil {
			return err
		}
	}
	return nil
}

func (b *busTrial) awaitDeliveries() error {
	deadline := time.Now().Add(b.patience)
	for {
		err := b.firstMissing()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}

func (b *busTrial) firstMissing() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range b.subscribers {
		for _, e := range s.want[max(0, len(s.want)-busInFlight):] {
			if indexOfEvent(s.got, e.ID) < 0 {
				return fmt.Errorf("%s of topic %q did not get event %d within %v", s.name, s.topic, e.ID, b.patience)
			}
		}
	}
	return nil
}

func (b *busTrial) closeBus() error {
	b.stop()
	err := b.call("Close", func(context.Context) error { return b.bus.Close() })
	b.mu.Lock()
	b.closed = true
	delivering := b.delivering
	b.mu.Unlock()
	if err == nil && delivering > 0 {
		err = errors.New("a delivery was still running when Close returned: wait for the bus's goroutines")
	}
	time.Sleep(busLinger)
	return err
}

func (s *busSubscriber) judge() error {
	type line struct{ class, key string }
	latest := map[line]uint64{}
	for i, got := range s.got {
		at, key := indexOfEvent(s.want, got.ID), line{got.Class, got.Key}
		switch {
		case at < 0:
			return fmt.Errorf("got event %d of topic %q, which was not published to it", got.ID, got.Topic)
		case indexOfEvent(s.got, got.ID) < i:
			return fmt.Errorf("got event %d twice", got.ID)
		case got.ID < latest[key]:
			return fmt.Errorf("got event %d after event %d of the same key", got.ID, latest[key])
		}
		latest[key] = got.ID
		if err := compareEvents(got, s.want[at]); err != nil {
			return err
		}
	}
	return nil
}

func compareEvents(got, want bus.Event) error {
	if !bytes.Equal(got.Payload, want.Payload) {
		return fmt.Errorf("got event %d with another Payload: %d bytes %.24q, want %d bytes %.24q",
			got.ID, len(got.Payload), got.Payload, len(want.Payload), want.Payload)
	}
	got.Payload, want.Payload = nil, nil
	for field, value := range reflect.ValueOf(got).Fields() {
		if wanted := reflect.ValueOf(want).FieldByIndex(field.Index); !reflect.DeepEqual(value.Interface(), wanted.Interface()) {
			return fmt.Errorf("got event %d with %s %v, want %v", got.ID, field.Name, value, wanted)
		}
	}
	return nil
}

func indexOfEvent(events []bus.Event, id uint64) int {
	return slices.IndexFunc(events, func(e bus.Event) bool { return e.ID == id })
}
