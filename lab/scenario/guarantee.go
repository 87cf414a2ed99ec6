package scenario

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

// Guarantee is what a bus promises, and so what it is judged by.
type Guarantee struct {
	Delivery Delivery `yaml:"delivery,omitempty"`
	Order    Ordering `yaml:"order,omitempty"`
}

// Delivery is how many times a subscriber may get an event.
type Delivery string

const (
	ExactlyOnce Delivery = "exactly_once"
	AtLeastOnce Delivery = "at_least_once"
	AtMostOnce  Delivery = "at_most_once" // state and hints may be lost, but never a command
)

// Ordering is which events must arrive in the order that they were published.
type Ordering string

const (
	ByClass   Ordering = "class" // those of one key, and the commands of a class that has no keys
	ByKey     Ordering = "key"   // those of one key
	Unordered Ordering = "none"
)

// GuaranteeOf returns the guarantee that a subscriber is judged by, with both
// fields set. Each is the subscriber's own, or else the scenario's, or else the
// strongest that its events can keep on their way to it.
func (s Scenario) GuaranteeOf(sub Subscriber) Guarantee {
	return s.guaranteeOf(sub, map[string]Guarantee{})
}

// ToleratesDisorder reports whether order: none is written for a subscriber, and does not
// merely follow from how its events reach it.
func (s Scenario) ToleratesDisorder(sub Subscriber) bool {
	return cmp.Or(sub.Guarantee.Order, s.Guarantee.Order) == Unordered
}

// guaranteeOf keeps in outputs what it has found of each stage's events.
func (s Scenario) guaranteeOf(sub Subscriber, outputs map[string]Guarantee) Guarantee {
	kept := Guarantee{ExactlyOnce, ByClass}
	if s.Publishers > 1 {
		kept.Order = ByKey
	}
	switch {
	case sub.Consume != nil && (sub.Consume.Kind == Log || sub.Consume.FIFO):
		kept = Guarantee{AtLeastOnce, ByKey}
	case sub.Consume != nil || sub.Members > 0 || sub.Autoscale != nil:
		kept = Guarantee{AtLeastOnce, Unordered}
	}
	for _, class := range s.Classes {
		switch {
		case class.Resend != nil && s.Receives(sub, class):
			kept.Delivery = AtLeastOnce
		case class.From != "" && s.Receives(sub, class):
			kept = kept.and(s.output(class.From, outputs))
		}
	}
	return Guarantee{
		Delivery: cmp.Or(sub.Guarantee.Delivery, s.Guarantee.Delivery, kept.Delivery),
		Order:    cmp.Or(sub.Guarantee.Order, s.Guarantee.Order, kept.Order),
	}
}

// and is what is left of a guarantee for events that were first held to another.
// A stage publishes nothing for an event that it lost, so loss is not handed on.
func (g Guarantee) and(before Guarantee) Guarantee {
	if before.Delivery == AtLeastOnce {
		g.Delivery = AtLeastOnce
	}
	if before.Order == Unordered || g.Order == ByClass && before.Order == ByKey {
		g.Order = before.Order
	}
	return g
}

// output is the guarantee that a subscriber keeps in what it publishes.
func (s Scenario) output(producer string, outputs map[string]Guarantee) Guarantee {
	g, known := outputs[producer]
	i := s.subscriberNamed(producer)
	if known || i < 0 {
		return g
	}
	outputs[producer] = g // so that a cycle, which Resolve refuses, ends here
	sub := s.Subscribers[i]
	g = s.guaranteeOf(sub, outputs)
	if sub.Consume != nil || sub.Members > 0 || sub.replays() {
		g.Delivery = AtLeastOnce
	}
	if sub.Consume != nil || sub.Members > 0 || sub.Retry != nil || s.mostWorkers(i) > 1 {
		g.Order = Unordered
	}
	outputs[producer] = g
	return g
}

// replays reports whether a subscriber may handle again what it was given once.
func (s Subscriber) replays() bool {
	if s.Retry != nil && s.Retry.AckDeadline != 0 {
		return true
	}
	crashes := slices.ContainsFunc(s.Faults, func(f Fault) bool { return f.Crash != 0 })
	for _, p := range s.Policy {
		if crashes && p.Use == Durable {
			return true
		}
	}
	return false
}

// mostWorkers is how many workers a subscriber has in the phase that gives it most.
func (s Scenario) mostWorkers(subscriber int) int {
	sub := s.Subscribers[subscriber]
	f := finder{items: map[string][]target{sub.Name: {{at: item("subscribers", subscriber), typ: s.list("subscribers").Type().Elem()}}}}
	workers := place{"subscribers", strconv.Itoa(subscriber + 1), "workers"}
	most := sub.Workers
	for _, p := range s.Phases {
		for path, value := range p.Set {
			if to, err := f.find(path); err == nil && slices.Equal(to.at, workers) {
				n, _ := input.ParseCount(value) // zero if Resolve would refuse it
				most = max(most, int(n))
			}
		}
	}
	return most
}

// AllowsRepeats reports whether a subscriber may get an event of a class twice: its
// guarantee says so, or an expectation of the whole run allows some duplicates.
func (s Scenario) AllowsRepeats(m Copy, class string) bool {
	limits := s.Expect.For(m)
	limit := cmp.Or(limits[class].Duplicates, limits[""].Duplicates)
	return s.GuaranteeOf(m.Subscriber).Delivery == AtLeastOnce || limit != nil && *limit != Amount{}
}
