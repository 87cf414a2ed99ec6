package labtest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// TestBus checks an adapter against the contract of package bus. Each subtest
// calls open for a fresh bus, and closes it.
//
// It asks what a scenario with one topic and one publisher does: that each event
// arrives once and whole, and those of a key in order. [TestBusWith] asks less, or more.
//
// The load is light, with never more than eight events on their way: what a bus
// does when it is full is for a scenario to find out.
func TestBus(t *testing.T, open func(t *testing.T) bus.Bus) {
	t.Helper()
	TestBusWith(t, BusClaims{}, open)
}

// BusClaims are what an adapter says of itself. The zero value is what [TestBus] asks.
type BusClaims struct {
	// Guarantee is as in a scenario, except that the default order is by key. At most
	// once, any event may be lost, but a later one must get through.
	Guarantee scenario.Guarantee

	// Topics: it routes by topic, and one subscriber may have several. Otherwise it may
	// ignore them, and the subtest that keeps two apart is then skipped.
	Topics bool

	// LiteralTopics: any text can name a topic, and none acts as a wildcard.
	LiteralTopics bool

	// Leaving: a subscription ends with its context, as the fault away needs.
	Leaving bool

	// Publishers: several goroutines may publish at once, as with publishers or stages.
	Publishers bool
}

// TestBusWith is [TestBus] for an adapter that makes other claims.
func TestBusWith(t *testing.T, claims BusClaims, open func(t *testing.T) bus.Bus) {
	t.Helper()
	if err := claims.check(); err != nil {
		t.Fatal(err)
	}
	for _, promise := range claims.promises() {
		t.Run(promise.name, func(t *testing.T) {
			conclude(t, tryBus(open(t), claims, 10*time.Second, promise.check), errOneTopic)
		})
	}
}

func (c BusClaims) check() error {
	deliveries := []scenario.Delivery{scenario.ExactlyOnce, scenario.AtLeastOnce, scenario.AtMostOnce}
	if d := c.Guarantee.Delivery; d != "" && !slices.Contains(deliveries, d) {
		return fmt.Errorf("the guarantee's delivery is %q: choose from %q", d, deliveries)
	}
	orders := []scenario.Ordering{scenario.ByClass, scenario.ByKey, scenario.Unordered}
	if o := c.Guarantee.Order; o != "" && !slices.Contains(orders, o) {
		return fmt.Errorf("the guarantee's order is %q: choose from %q", o, orders)
	}
	return nil
}

type busPromise struct {
	name    string
	claimed bool
	check   func(*busTrial)
}

func (c BusClaims) promises() []busPromise {
	return slices.DeleteFunc([]busPromise{
		{"an event arrives with its whole envelope", true, checkEnvelope},
		{"every subscriber gets the events as often and in the order guaranteed", true, checkFanOut},
		{"the commands of a class keep their order", c.Guarantee.Order == scenario.ByClass, checkCommands},
		{"a subscription holds from the moment that Subscribe returns", true, checkLateSubscribers},
		{"a subscriber gets only its own topic", true, checkTopicsApart("a", "b")},
		{"a subscriber can have several topics", c.Topics, checkSeveralTopics},
		{"any text can name a topic", c.LiteralTopics, checkTopicNames},
		{"no topic is taken for another or for a pattern", c.LiteralTopics,
			checkTopicsApart("a", "b", "A", "a.b", "a/b", "a b", "a_b", "*", ">", "a.*", "#", "a/+")},
		{"a subscriber can leave and come back", c.Leaving, checkAway},
		{"several goroutines can publish at once", c.Publishers, checkPublishers},
		{"Close waits for a delivery that was blocked", true, checkCloseWaits},
		{"a bus that was never used closes", true, func(*busTrial) {}},
	}, func(p busPromise) bool { return !p.claimed })
}

const (
	busTopic    = "events"
	busCommand  = "command"
	busInFlight = 8

	// busLinger is how long a wrong delivery is given to show itself.
	busLinger = 50 * time.Millisecond
)

var errOneTopic = errors.New("the bus ignores topics, which is enough for a run that has one: route by Event.Topic to have this checked")

func checkEnvelope(b *busTrial) {
	everyByte := make([]byte, 32<<10)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	b.subscribe(busTopic)
	b.exchange(
		bus.Event{Scenario: "a run", Topic: busTopic, ID: 1, Class: "état", Tenant: "租户", Key: `a "b".*/#`, Sequence: 1, Payload: everyByte},
		bus.Event{Scenario: "a run", Topic: busTopic, ID: 2, Class: "état", Key: "gone", Sequence: 1, Due: time.Nanosecond, Delete: true},
		bus.Event{Topic: busTopic, ID: math.MaxUint32 + 1, Class: busCommand, Sequence: math.MaxUint32 + 2, Due: 100*time.Hour + 1, Payload: []byte{0}},
	)
}

func checkFanOut(b *busTrial) {
	b.subscribe(busTopic, busTopic, busTopic)
	events := make([]bus.Event, 50*busInFlight)
	for i := range events {
		events[i] = b.next(busTopic)
	}
	b.exchange(events...)
}

func checkCommands(b *busTrial) {
	b.subscribe(busTopic)
	events := make([]bus.Event, 20*busInFlight)
	for i := range events {
		events[i] = b.next(busTopic)
		events[i].Class, events[i].Key = busCommand, fmt.Sprint("command-", i)
	}
	b.exchange(events...)
}

func checkLateSubscribers(b *busTrial) {
	for range 5 {
		b.subscribe(busTopic)
		b.exchange(b.next(busTopic))
	}
}

func checkTopicNames(b *busTrial) {
	topic := "Zürich 東京 *.> +/# [a]?$%\\\"" + strings.Repeat("long", 50)
	b.subscribe(topic)
	b.exchange(b.next(topic))
}

// checkTopicsApart finds a bus that ignores topics by the first two.
func checkTopicsApart(topics ...string) func(*busTrial) {
	return func(b *busTrial) {
		b.subscribe(topics...)
		for _, topic := range topics {
			b.exchange(b.next(topic))
		}
		b.close()
		if !b.claims.Topics && b.subscribers[0].has(2) { // the second topic's
			b.fail(errOneTopic)
		}
	}
}

func checkSeveralTopics(b *busTrial) {
	for _, topic := range []string{"a", "b"} {
		b.subscribeAs(b.running, "subscriber", topic)
	}
	b.exchange(b.next("a"), b.next("b"), b.next("c"), b.next("a"), b.next("b"))
}

func checkAway(b *busTrial) {
	b.handle = func() { time.Sleep(busLinger / 10) } // so that events wait when it leaves
	present, leave := context.WithCancel(b.running)
	leaver := b.subscribeAs(present, "the leaver", busTopic)
	b.subscribe(busTopic)
	for range busInFlight {
		b.publish(b.next(busTopic))
	}
	leave()
	leaver.left = true
	b.awaitDeliveries()

	for deadline, gone := time.Now().Add(b.patience), false; !gone; {
		if time.Now().After(deadline) {
			b.object("the leaver still got events %v after the context of its Subscribe had ended", b.patience)
			return
		}
		few := []bus.Event{b.next(busTopic), b.next(busTopic), b.next(busTopic)}
		b.exchange(few...)
		b.sleep(busLinger)
		gone = !slices.ContainsFunc(few, func(e bus.Event) bool { return leaver.has(e.ID) })
	}
	b.subscribeAs(b.running, leaver.name, busTopic)
	b.exchange(b.next(busTopic), b.next(busTopic))
}

func checkPublishers(b *busTrial) {
	b.subscribe(busTopic, busTopic)
	for range 50 {
		var publishing sync.WaitGroup
		for i := range busInFlight {
			e := b.next(busTopic)
			e.Key = fmt.Sprint("key-", i)
			publishing.Go(func() { b.locked(func() { b.publish(e) }) })
		}
		b.unlocked(publishing.Wait)
		b.awaitDeliveries()
	}
}

func checkCloseWaits(b *busTrial) {
	release := make(chan struct{})
	b.handle = func() {
		<-release
		time.Sleep(busLinger)
	}
	b.subscribe(busTopic)
	// Publish may be the one that delivers, so it gets a goroutine of its own.
	var publishing sync.WaitGroup
	publishing.Go(func() { b.locked(func() { b.exchange(b.next(busTopic)) }) })
	b.await("event 1 to be delivered", func() bool { return b.delivering > 0 })
	close(release)
	b.unlocked(publishing.Wait)
}
