package labtest

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pressurelab/pressurelab/lab/bus"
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

func TestTheBusSuiteCatchesABusThat(t *testing.T) {
	type delivery = func(context.Context, bus.Subscriber, bus.Event)
	only := func(keep func(bus.Subscriber, bus.Event) bool) delivery {
		return func(_ context.Context, s bus.Subscriber, e bus.Event) {
			if keep(s, e) {
				s.Deliver(e)
			}
		}
	}
	altered := func(alter func(*bus.Event)) delivery {
		return func(_ context.Context, s bus.Subscriber, e bus.Event) {
			alter(&e)
			s.Deliver(e)
		}
	}
	var held sync.Map

	for _, c := range []struct {
		fault   string
		deliver delivery
		close   func(*plainBus) error
		want    string
	}{
		{fault: "loses one event", want: "did not get event 333",
			deliver: only(func(_ bus.Subscriber, e bus.Event) bool { return e.ID != 333 })},
		{fault: "serves only its first subscriber", want: `subscriber-2 of topic "events" did not get event 1`,
			deliver: only(func(s bus.Subscriber, _ bus.Event) bool { return s.Name == "subscriber-1" })},
		{fault: "takes a topic for a pattern", want: `of topic "*" got event 1 of topic "a"`,
			deliver: only(func(s bus.Subscriber, e bus.Event) bool {
				matches, _ := path.Match(s.Topic, e.Topic)
				return matches || s.Topic == e.Topic
			})},
		{fault: "cannot take a space in a topic", want: `of topic "Zürich`,
			deliver: only(func(s bus.Subscriber, _ bus.Event) bool { return !strings.Contains(s.Topic, " ") })},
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
			deliver: func(_ context.Context, s bus.Subscriber, e bus.Event) {
				if e.ID == 101 {
					held.Store(s.Name, e)
					return
				}
				s.Deliver(e)
				if earlier, ok := held.LoadAndDelete(s.Name); ok {
					s.Deliver(earlier.(bus.Event))
				}
			}},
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
			synctest.Test(t, func(t *testing.T) {
				var found strings.Builder
				for _, promise := range busPromises {
					fmt.Fprintln(&found, tryBus(&bentBus{deliver: c.deliver, close: c.close}, 10*time.Second, promise.check))
				}
				assert.Contains(t, found.String(), c.want)
				time.Sleep(time.Hour) // for the goroutines that a broken bus left behind
			})
		})
	}
}
