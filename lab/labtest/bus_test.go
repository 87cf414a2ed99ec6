package labtest

import (
	"context"
	"errors"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// plainBus is the bus that anyone would write first. It ignores topics.
type plainBus struct {
	queues  []chan bus.Event
	readers sync.WaitGroup
}

func (b *plainBus) Subscribe(_ context.Context, s bus.Subscriber) error {
	queue := make(chan bus.Event, 16)
	b.queues = append(b.queues, queue)
	b.readers.Go(func() {
		for e := range queue {
			s.Deliver(e)
		}
	})
	return nil
}

func (b *plainBus) Publish(_ context.Context, e bus.Event) error {
	for _, queue := range b.queues {
		queue <- e
	}
	return nil
}

func (b *plainBus) Close() error {
	for _, queue := range b.queues {
		close(queue)
	}
	b.readers.Wait()
	return nil
}

// directBus delivers inside Publish, to the event's topic only.
type directBus []bus.Subscriber

func (b *directBus) Subscribe(_ context.Context, s bus.Subscriber) error {
	*b = append(*b, s)
	return nil
}

func (b *directBus) Publish(_ context.Context, e bus.Event) error {
	for _, s := range *b {
		if s.Topic == e.Topic {
			s.Deliver(e)
		}
	}
	return nil
}

func (*directBus) Close() error { return nil }

func TestAChannelBusThatIgnoresTopicsConforms(t *testing.T) {
	t.Parallel()
	TestBus(t, func(*testing.T) bus.Bus { return new(plainBus) })
}

func TestABusThatDeliversInsidePublishConforms(t *testing.T) {
	t.Parallel()
	TestBus(t, func(*testing.T) bus.Bus { return new(directBus) })
}

// bentBus is a plainBus with one thing wrong.
type bentBus struct {
	plainBus
	deliver func(ctx context.Context, s bus.Subscriber, e bus.Event) // ctx is Subscribe's
	close   func(*plainBus) error
}

func (b *bentBus) Subscribe(ctx context.Context, s bus.Subscriber) error {
	bent := s
	if b.deliver != nil {
		bent.Deliver = func(e bus.Event) { b.deliver(ctx, s, e) }
	}
	return b.plainBus.Subscribe(ctx, bent)
}

func (b *bentBus) Close() error {
	if b.close != nil {
		return b.close(&b.plainBus)
	}
	return b.plainBus.Close()
}

type busDelivery = func(context.Context, bus.Subscriber, bus.Event)

func only(keep func(bus.Subscriber, bus.Event) bool) busDelivery {
	return func(_ context.Context, s bus.Subscriber, e bus.Event) {
		if keep(s, e) {
			s.Deliver(e)
		}
	}
}

func altered(alter func(*bus.Event)) busDelivery {
	return func(_ context.Context, s bus.Subscriber, e bus.Event) {
		alter(&e)
		s.Deliver(e)
	}
}

func twice(_ context.Context, s bus.Subscriber, e bus.Event) {
	s.Deliver(e)
	s.Deliver(e)
}

// swapping delivers event 101 after the next, if it is of that class.
func swapping(class string) busDelivery {
	var held sync.Map
	return func(_ context.Context, s bus.Subscriber, e bus.Event) {
		if e.ID == 101 && e.Class == class {
			held.Store(s.Name, e)
			return
		}
		s.Deliver(e)
		if earlier, ok := held.LoadAndDelete(s.Name); ok {
			s.Deliver(earlier.(bus.Event))
		}
	}
}

func guaranteeing(d scenario.Delivery, o scenario.Ordering) BusClaims {
	return BusClaims{Guarantee: scenario.Guarantee{Delivery: d, Order: o}}
}

// objections is what the suite finds wrong with a bus, in virtual time.
func objections(t *testing.T, claims BusClaims, open func() bus.Bus) (found string) {
	synctest.Test(t, func(*testing.T) {
		for _, promise := range claims.promises() {
			if err := tryBus(open(), claims, 10*time.Second, promise.check); err != nil && !errors.Is(err, errOneTopic) {
				found += err.Error() + "\n"
			}
		}
		time.Sleep(time.Hour) // for the goroutines that a broken bus left behind
	})
	return found
}

func TestTheBusSuiteAsksOnlyWhatIsClaimedOfABusThat(t *testing.T) {
	for name, c := range map[string]struct {
		claims  BusClaims
		deliver busDelivery
	}{
		"repeats every event":   {guaranteeing(scenario.AtLeastOnce, scenario.ByClass), twice},
		"loses every other one": {guaranteeing(scenario.AtMostOnce, ""), only(func(_ bus.Subscriber, e bus.Event) bool { return e.ID%2 == 0 })},
		"keeps no order":        {guaranteeing("", scenario.Unordered), swapping("state")},
		"orders only keys":      {BusClaims{}, swapping(busCommand)},
		"has wildcards": {BusClaims{Topics: true}, only(func(s bus.Subscriber, e bus.Event) bool {
			matches, _ := path.Match(s.Topic, e.Topic)
			return matches
		})},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Empty(t, objections(t, c.claims, func() bus.Bus { return &bentBus{deliver: c.deliver} }))
		})
	}
}

// sharedBufferBus copies each payload through one buffer, which only one publisher can use.
type sharedBufferBus struct {
	plainBus
	buffer atomic.Pointer[[]byte]
}

func (b *sharedBufferBus) Publish(ctx context.Context, e bus.Event) error {
	b.buffer.Store(new(e.Payload))
	time.Sleep(time.Microsecond)
	e.Payload = *b.buffer.Load()
	return b.plainBus.Publish(ctx, e)
}

func TestABusForOnePublisherFailsOnlyIfItClaimsSeveral(t *testing.T) {
	open := func() bus.Bus { return new(sharedBufferBus) }
	assert.Empty(t, objections(t, BusClaims{}, open))
	assert.Contains(t, objections(t, BusClaims{Publishers: true}, open), "with another Payload")
}

func TestAGuaranteeThatDoesNotExistIsRefused(t *testing.T) {
	assert.ErrorContains(t, guaranteeing("at-least-once", "").check(), `"at_least_once"`)
	assert.ErrorContains(t, guaranteeing("", "keys").check(), `"key"`)
}

func TestTheBusSuiteCatchesABusThat(t *testing.T) {
	for _, c := range []struct {
		fault   string
		claims  BusClaims
		deliver busDelivery
		close   func(*plainBus) error
		want    string
	}{
		{fault: "loses one event", want: "did not get event 333",
			deliver: only(func(_ bus.Subscriber, e bus.Event) bool { return e.ID != 333 })},
		{fault: "serves only its first subscriber", want: `subscriber-2 of topic "events" did not get event 1`,
			deliver: only(func(s bus.Subscriber, _ bus.Event) bool { return s.Name == "subscriber-1" })},
		{fault: "takes a topic for a pattern", claims: BusClaims{LiteralTopics: true}, want: `of topic "*" got event 1 of topic "a"`,
			deliver: only(func(s bus.Subscriber, e bus.Event) bool {
				matches, _ := path.Match(s.Topic, e.Topic)
				return matches || s.Topic == e.Topic
			})},
		{fault: "cannot take a space in a topic", claims: BusClaims{LiteralTopics: true}, want: `of topic "Zürich`,
			deliver: only(func(s bus.Subscriber, _ bus.Event) bool { return !strings.Contains(s.Topic, " ") })},
		{fault: "claims topics and ignores them", claims: BusClaims{Topics: true}, want: `of topic "a" got event 2 of topic "b"`},
		{fault: "keeps one topic for each name", claims: BusClaims{Topics: true}, want: `subscriber of topic "a" did not get event 1`,
			deliver: only(func(s bus.Subscriber, e bus.Event) bool {
				return s.Topic == e.Topic && (s.Name != "subscriber" || s.Topic == "b")
			})},
		{fault: "never lets a subscriber leave", claims: BusClaims{Leaving: true}, want: "the leaver still got events"},
		{fault: "discards what a leaver was owed", claims: BusClaims{Leaving: true}, want: `the leaver of topic "events" did not get event`,
			deliver: func(ctx context.Context, s bus.Subscriber, e bus.Event) {
				if ctx.Err() == nil {
					s.Deliver(e)
				}
			}},
		{fault: "may lose events and loses all", claims: guaranteeing(scenario.AtMostOnce, ""), want: "did not get event 1",
			deliver: only(func(bus.Subscriber, bus.Event) bool { return false })},
		{fault: "may lose events and repeats them", claims: guaranteeing(scenario.AtMostOnce, ""), want: "got event 1 twice", deliver: twice},
		{fault: "may repeat events and loses one", claims: guaranteeing(scenario.AtLeastOnce, ""), want: "did not get event 333",
			deliver: only(func(_ bus.Subscriber, e bus.Event) bool { return e.ID != 333 })},
		{fault: "swaps two commands", claims: guaranteeing("", scenario.ByClass), want: "got event 101 after event 102 of the same class", deliver: swapping(busCommand)},
		{fault: "forgets deletions", want: "with Delete false, want true",
			deliver: altered(func(e *bus.Event) { e.Delete = false })},
		{fault: "rounds times", want: "with Due 0s, want 1ns",
			deliver: altered(func(e *bus.Event) { e.Due = e.Due.Round(time.Microsecond) })},
		{fault: "takes a payload for text", want: "with another Payload",
			deliver: altered(func(e *bus.Event) { e.Payload = []byte(strings.ToValidUTF8(string(e.Payload), "?")) })},
		{fault: "repeats an event", want: "got event 400 twice",
			deliver: func(_ context.Context, s bus.Subscriber, e bus.Event) {
				if s.Deliver(e); e.ID == 400 {
					s.Deliver(e)
				}
			}},
		{fault: "swaps two events of a key", want: "got event 101 after event 102",
			deliver: swapping("state")},
		{fault: "declares what it delivers", want: "declared a loss under light load",
			deliver: func(_ context.Context, s bus.Subscriber, e bus.Event) {
				s.Deliver(e)
				s.Declare(bus.Loss{Count: 1})
			}},
		{fault: "cannot decode its own events", want: "foreign message",
			deliver: func(_ context.Context, s bus.Subscriber, _ bus.Event) { s.Foreign() }},
		{fault: "delivers after Close", want: "after Close had returned",
			deliver: func(_ context.Context, s bus.Subscriber, e bus.Event) {
				s.Deliver(e)
				time.AfterFunc(busLinger/2, func() { s.Deliver(e) })
			}},
		{fault: "does not wait for its goroutines", want: "still running when Close returned",
			close: func(b *plainBus) error {
				go b.Close()
				return nil
			}},
		{fault: "hangs in Close", want: "Close did not return within 10s",
			close: func(b *plainBus) error {
				time.Sleep(time.Minute)
				return b.Close()
			}},
		{fault: "fails in Close", want: "Close: no luck",
			close: func(b *plainBus) error { return errors.Join(b.Close(), errors.New("no luck")) }},
	} {
		t.Run(c.fault, func(t *testing.T) {
			assert.Contains(t, objections(t, c.claims, func() bus.Bus { return &bentBus{deliver: c.deliver, close: c.close} }), c.want)
		})
	}
}
