package lab_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// shapes are the ways in which people build a bus.
var shapes = map[string]func() lab.Bus{
	"inline":           func() lab.Bus { return &directBus{carry: deliver} },
	"a channel each":   func() lab.Bus { return newQueueBus(10_000, nil) },
	"one shared queue": func() lab.Bus { return &sharedBus{queueBus: newQueueBus(10_000, nil)} },
	"a goroutine each": func() lab.Bus { return newSpawningBus() },
}

// sharedBus has one channel, whose reader serves the subscribers in turn.
type sharedBus struct {
	*queueBus
	mu  sync.Mutex
	all []lab.Subscriber
}

func (b *sharedBus) Subscribe(ctx context.Context, s lab.Subscriber) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.all = append(b.all, s); len(b.all) > 1 {
		return nil
	}
	return b.queueBus.Subscribe(ctx, lab.Subscriber{Deliver: func(e lab.Event) {
		b.mu.Lock()
		all := b.all
		b.mu.Unlock()
		for _, s := range all {
			s.Deliver(e)
		}
	}})
}

// tampered puts something between a bus and its first subscriber.
type tampered struct {
	lab.Bus
	carry func(lab.Subscriber, lab.Event)
	done  bool
}

func (b *tampered) Subscribe(ctx context.Context, s lab.Subscriber) error {
	if real := s; !b.done {
		b.done, s.Deliver = true, func(e lab.Event) { b.carry(real, e) }
	}
	return b.Bus.Subscribe(ctx, s)
}

// easyLoad is a scenario that every shape has the capacity for. Commands have one key.
func easyLoad(t *rapid.T) (lab.Scenario, string) {
	shape := rapid.SampledFrom([]string{"inline", "a channel each", "one shared queue", "a goroutine each"}).Draw(t, "shape")
	s, err := scenario.Parse("generated", fmt.Appendf(nil, `
seed: %d
guarantee: {delivery: %s, order: %s}
classes: [{name: job, kind: command, keys: 1}, {name: level, kind: state, keys: 3}, {name: tip, kind: hint}]
subscribers: [{name: s, count: %d, workers: %d, service: %dus}]
phases: [{name: load, duration: 3s, rate: %d}]`,
		rapid.IntRange(0, 99).Draw(t, "seed"),
		rapid.SampledFrom([]string{"exactly_once", "at_least_once", "at_most_once"}).Draw(t, "delivery"),
		rapid.SampledFrom([]string{"class", "key", "none"}).Draw(t, "order"),
		rapid.IntRange(1, 3).Draw(t, "copies"), rapid.IntRange(1, 3).Draw(t, "workers"),
		rapid.IntRange(0, 400).Draw(t, "service"), rapid.IntRange(100, 300).Draw(t, "rate")))
	require.NoError(t, err)
	return s, shape
}

func runTampered(t *rapid.T, s lab.Scenario, shape string, carry func(lab.Subscriber, lab.Event)) (r *lab.Report) {
	rapid.SyncTest(t, func(t *rapid.T) {
		var err error
		r, err = lab.Run(t.Context(), s, lab.InVirtualTime(), lab.WithBus(func() lab.Bus { return &tampered{Bus: shapes[shape](), carry: carry} }))
		require.NoError(t, err)
		require.NoError(t, r.Verify())
	})
	return r
}

// once does something else with the nth event of a class.
func once(class string, nth int, instead func(lab.Subscriber, lab.Event)) func(lab.Subscriber, lab.Event) {
	var mu sync.Mutex
	return func(s lab.Subscriber, e lab.Event) {
		mu.Lock()
		if e.Class == class {
			nth--
		}
		now := e.Class == class && nth == 0
		mu.Unlock()
		if now {
			instead(s, e)
		} else {
			s.Deliver(e)
		}
	}
}

// swapped delivers the nth command after the next.
func swapped(nth int) func(lab.Subscriber, lab.Event) {
	held := make(chan lab.Event, 1)
	hold := once("job", nth, func(_ lab.Subscriber, e lab.Event) { held <- e })
	return func(s lab.Subscriber, e lab.Event) {
		waiting := e.Class == "job" && len(held) > 0
		if hold(s, e); waiting {
			s.Deliver(<-held)
		}
	}
}

func swallow(lab.Subscriber, lab.Event) {}

func TestABusWithOneForbiddenFaultNeverPasses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, shape := easyLoad(t)
		nth, g := rapid.IntRange(1, 40).Draw(t, "nth"), s.Guarantee
		declare := func(outcome bus.Outcome) func(lab.Subscriber, lab.Event) {
			return func(s lab.Subscriber, e lab.Event) { s.Declare(lab.Loss{Outcome: outcome, IDs: []uint64{e.ID}}) }
		}
		faults := []func(lab.Subscriber, lab.Event){
			once("job", nth, swallow),
			once("job", nth, declare(bus.Dropped)),
			once("job", nth, declare(bus.Sampled)),
			once("tip", nth, func(s lab.Subscriber, e lab.Event) { e.Key += "?"; s.Deliver(e) }),
			func(s lab.Subscriber, e lab.Event) { time.Sleep(150 * time.Millisecond); s.Deliver(e) },
			func(s lab.Subscriber, e lab.Event) {
				if e.ID < uint64(nth)+100 {
					s.Deliver(e)
				} else {
					declare(bus.Dropped)(s, e)
				}
			},
		}
		if g.Delivery != scenario.AtLeastOnce {
			faults = append(faults, once("level", nth, twice))
		}
		if g.Delivery != scenario.AtMostOnce {
			faults = append(faults, once("tip", nth, swallow))
		}
		if g.Order != scenario.Unordered {
			faults = append(faults, swapped(nth))
		}
		r := runTampered(t, s, shape, faults[rapid.IntRange(0, len(faults)-1).Draw(t, "fault")])

		require.Equal(t, report.Fail, r.Verdict)
	})
}

func TestABusThatKeepsItsGuaranteePasses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, shape := easyLoad(t)
		nth, g := rapid.IntRange(1, 40).Draw(t, "nth"), s.Guarantee
		liberties := []func(lab.Subscriber, lab.Event){deliver}
		if g.Delivery == scenario.AtLeastOnce {
			liberties = append(liberties, twice, once("job", nth, twice))
		}
		if g.Delivery == scenario.AtMostOnce {
			liberties = append(liberties, once("level", nth, swallow), once("tip", nth, lose))
		}
		if g.Order == scenario.Unordered {
			liberties = append(liberties, swapped(nth))
		}
		r := runTampered(t, s, shape, liberties[rapid.IntRange(0, len(liberties)-1).Draw(t, "liberty")])

		require.Equal(t, report.Pass, r.Verdict, "%v", r.Unmet())
	})
}
