package labtest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// busTrial is one bus, what was asked of it and what it did. Its steps do nothing after
// the first fault, so that a check reads as a script.
//
// A check holds the mutex, except while it waits. Whatever the bus calls takes it.
type busTrial struct {
	running  context.Context // ends just before Close, as in a run
	stop     context.CancelFunc
	bus      bus.Bus
	claims   BusClaims
	patience time.Duration
	handle   func()                       // what Deliver does besides keeping the event
	refused  func(bus.Event, error) error // sees the result of each Publish, and may excuse it
	close    func()

	mu          sync.Mutex
	lastID      uint64
	published   []bus.Event
	subscribers []*busSubscriber
	delivering  int
	closed      bool
	fault       error // the first that a step or a callback found
}

type busSubscriber struct {
	name, topic string
	from        int // in the trial's published events, the first that it may get
	got         []bus.Event
	owed        []uint64 // what it has yet to be seen to get
	left        bool     // it may still get events, but is owed no more
}

// tryBus runs check, closes the bus, and judges all that was delivered.
func tryBus(under bus.Bus, claims BusClaims, patience time.Duration, check func(*busTrial)) error {
	b := &busTrial{bus: under, claims: claims, patience: patience, handle: func() {}, refused: func(_ bus.Event, err error) error { return err }}
	b.running, b.stop = context.WithCancel(context.Background())
	b.close = sync.OnceFunc(b.closeBus)
	b.mu.Lock()
	defer b.mu.Unlock()
	check(b)
	b.close()
	for _, s := range b.subscribers {
		if err := s.judge(b.published[s.from:], claims.Guarantee); err != nil && b.fault == nil {
			return fmt.Errorf("%s of topic %q %w", s.name, s.topic, err)
		}
	}
	return b.fault
}

// conclude ends a subtest, which is skipped if err is its excuse.
func conclude(t *testing.T, err, excuse error) {
	t.Helper()
	if errors.Is(err, excuse) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
}

func (b *busTrial) locked(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
}

func (b *busTrial) unlocked(wait func()) {
	b.mu.Unlock()
	defer b.mu.Lock()
	wait()
}

func (b *busTrial) sleep(d time.Duration) { b.unlocked(func() { time.Sleep(d) }) }

// fail keeps the first fault. It ignores nil.
func (b *busTrial) fail(err error) { b.fault = cmp.Or(b.fault, err) }

func (b *busTrial) object(format string, args ...any) { b.fail(fmt.Errorf(format, args...)) }

// step calls one of the bus's methods.
func (b *busTrial) step(method string, f func(context.Context) error) {
	if b.fault == nil {
		b.fail(b.call(method, f))
	}
}

func (b *busTrial) await(what string, met func() bool) {
	for deadline := time.Now().Add(b.patience); b.fault == nil && !met(); b.sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			b.object("waited %v for %s", b.patience, what)
		}
	}
}

// call gives up on a method that hangs. Its goroutine cannot be stopped.
func (b *busTrial) call(method string, f func(context.Context) error) error {
	b.mu.Unlock()
	defer b.mu.Lock()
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

func (b *busTrial) lossy() bool { return b.claims.Guarantee.Delivery == scenario.AtMostOnce }

// subscribe adds a subscriber for each topic.
func (b *busTrial) subscribe(topics ...string) {
	for _, topic := range topics {
		b.subscribeAs(b.running, fmt.Sprintf("subscriber-%d", len(b.subscribers)+1), topic)
	}
}

func (b *busTrial) subscribeAs(ctx context.Context, name, topic string) *busSubscriber {
	s := &busSubscriber{name: name, topic: topic, from: len(b.published)}
	b.subscribers = append(b.subscribers, s)
	b.step("Subscribe", func(context.Context) error {
		return b.bus.Subscribe(ctx, bus.Subscriber{
			Name:    name,
			Topic:   topic,
			Deliver: func(e bus.Event) { b.locked(func() { b.deliver(s, e) }) },
			Declare: func(l bus.Loss) {
				if len(l.IDs)+l.Count > 0 && !b.lossy() {
					b.locked(func() { b.object("%s was declared a loss under light load: %+v", name, l) })
				}
			},
			Foreign:      b.foreign(name),
			Note:         func(string) {},
			Disconnected: func(string) func() { return func() {} },
			Stalled:      func() time.Duration { return 0 },
		})
	})
	return s
}

func (b *busTrial) foreign(name string) func() {
	return func() {
		b.locked(func() { b.object("%s was told of a foreign message, but only events were published", name) })
	}
}

func (s *busSubscriber) has(id uint64) bool { return indexOfEvent(s.got, id) >= 0 }

func (b *busTrial) deliver(s *busSubscriber, e bus.Event) {
	e.Payload = bytes.Clone(e.Payload)
	if s.got = append(s.got, e); b.closed {
		b.object("%s got event %d after Close had returned", s.name, e.ID)
	}
	b.delivering++
	b.unlocked(b.handle)
	b.delivering--
}

// next makes the next event of one key.
func (b *busTrial) next(topic string) bus.Event {
	b.lastID++
	return bus.Event{Topic: topic, ID: b.lastID, Class: "state", Key: "key", Sequence: b.lastID, Payload: fmt.Append(nil, "payload ", b.lastID)}
}

// publish keeps its context alive, as a run does until its end.
func (b *busTrial) publish(e bus.Event) {
	want := e
	want.Payload = bytes.Clone(e.Payload)
	b.lastID, b.published = max(b.lastID, e.ID), append(b.published, want)
	for _, s := range b.subscribers {
		if s.topic == e.Topic && !s.left {
			s.owed = append(s.owed, e.ID)
		}
	}
	b.step("Publish", func(ctx context.Context) error { return b.refused(e, b.bus.Publish(context.WithoutCancel(ctx), e)) })
}

// exchange publishes a few events at a time and waits for them to arrive.
func (b *busTrial) exchange(events ...bus.Event) {
	for few := range slices.Chunk(events, busInFlight) {
		for _, e := range few {
			b.publish(e)
		}
		b.awaitDeliveries()
	}
}

// awaitDeliveries waits for all that is owed. To a bus that may lose events it gives
// new ones in their place, until one gets through.
func (b *busTrial) awaitDeliveries() {
	began := time.Now()
	for tried := began; b.fault == nil; b.sleep(time.Millisecond) {
		s, id := b.firstMissing()
		switch {
		case s == nil:
			return
		case time.Since(began) > b.patience:
			b.object("%s of topic %q did not get event %d within %v", s.name, s.topic, id, b.patience)
		case b.lossy() && time.Since(tried) > busLinger:
			e := b.next(s.topic)
			e.Key, tried = "in place of a lost event", time.Now()
			b.publish(e)
		}
	}
}

func (b *busTrial) firstMissing() (*busSubscriber, uint64) {
	for _, s := range b.subscribers {
		s.owed = slices.DeleteFunc(s.owed, func(id uint64) bool {
			return slices.ContainsFunc(s.got, func(e bus.Event) bool { return e.ID == id || b.lossy() && e.ID > id })
		})
		if len(s.owed) > 0 && !(s.left && b.lossy()) {
			return s, s.owed[0]
		}
	}
	return nil, 0
}

func (b *busTrial) closeBus() {
	b.stop()
	b.fail(b.call("Close", func(context.Context) error { return b.bus.Close() }))
	if b.closed = true; b.delivering > 0 {
		b.object("a delivery was still running when Close returned: wait for the bus's goroutines")
	}
	b.sleep(busLinger)
}

// judge takes the order from first deliveries.
func (s *busSubscriber) judge(published []bus.Event, g scenario.Guarantee) error {
	type lane struct{ class, key string }
	latest := map[lane]uint64{}
	for i, got := range s.got {
		at, repeat := indexOfEvent(published, got.ID), indexOfEvent(s.got, got.ID) < i
		in, kin := lane{got.Class, got.Key}, "key"
		if got.Class == busCommand {
			in.key, kin = "", "class"
		}
		switch {
		case at < 0 || published[at].Topic != s.topic:
			return fmt.Errorf("got event %d of topic %q, which was not published to it", got.ID, got.Topic)
		case repeat && g.Delivery != scenario.AtLeastOnce:
			return fmt.Errorf("got event %d twice", got.ID)
		case !repeat && g.Order != scenario.Unordered && got.ID < latest[in]:
			return fmt.Errorf("got event %d after event %d of the same %s", got.ID, latest[in], kin)
		}
		latest[in] = max(latest[in], got.ID)
		if err := compareEvents(got, published[at]); err != nil {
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
