package lab

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/mailbox"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// MailboxConfig returns the settings that a subscriber has at the start of a scenario,
// so that the mailbox that ships is the one that was tested. Add Handle, or HandleBatch
// if it has a batch, and a Store if a class is durable.
//
// A setting that no mailbox can honour is an error. What describes the handler, the
// bus or the faults is left out.
func MailboxConfig[T any](s Scenario, subscriber string) (mailbox.Config[T], error) {
	s, err := s.Resolve()
	if err != nil {
		return mailbox.Config[T]{}, err
	}
	sub, err := shippable(s, subscriber)
	if err != nil {
		return mailbox.Config[T]{}, err
	}
	config := mailbox.Config[T]{Workers: sub.Workers, Budgets: sub.Budgets, CommandsFirst: sub.CommandsFirst}
	for _, class := range s.Classes {
		if s.Receives(sub, class) {
			config.Classes = append(config.Classes, mailboxClass(class, sub.Policy[class.Name]))
		}
	}
	if b := sub.Batch; b != nil {
		config.BatchSize, config.BatchWait = b.Size, b.Wait
	}
	if r := sub.Retry; r != nil {
		config.Attempts, config.Requeue = r.Attempts, r.Mode != scenario.InPlace
		config.Backoff, config.MaxBackoff, config.Jitter = r.Backoff, r.MaxBackoff, r.Jitter
		if config.Requeue && sub.Consume != nil && sub.Consume.Kind == scenario.Log {
			// A log's member tries again in place whatever its mode, but that does not double its wait.
			config.Requeue, config.MaxBackoff = false, cmp.Or(r.MaxBackoff, r.Backoff)
		}
	}
	if b := sub.Bound; b != nil {
		config.Bound = mailbox.Bound{Bytes: int64(b.Bytes), Messages: b.Events, WhenFull: whenFull[b.WhenFull]}
	}
	if c := sub.Controller; c != nil {
		config.Controller = &mailbox.Controller{
			Window: s.Window, Adaptive: c.Kind == scenario.Adaptive,
			Enter: mailbox.Thresholds(c.Enter), Leave: mailbox.Thresholds(c.Leave),
		}
	}
	return config, nil
}

// shippable finds a subscriber, and refuses one that the library would not be true to.
func shippable(s Scenario, name string) (scenario.Subscriber, error) {
	names := list.Map(s.Subscribers, func(sub scenario.Subscriber) string { return sub.Name })
	i := slices.Index(names, name)
	if i < 0 {
		return scenario.Subscriber{}, fmt.Errorf("there is no subscriber %q; the scenario has %s", name, strings.Join(names, ", "))
	}
	switch sub := s.Subscribers[i]; {
	case sub.Buffer != nil && sub.Consume == nil: // with consume, the buffer is the broker's
		return sub, fmt.Errorf("subscriber %q has a buffer, which is a transport's and not a mailbox's; use bound, or a policy's limit", name)
	case sub.Retry != nil && sub.Retry.AckDeadline != 0:
		return sub, fmt.Errorf("subscriber %q has retry.ack_deadline, but a mailbox never takes a message from a handler; "+
			"remove it, and give the handler a timeout", name)
	case sub.RateLimit != 0:
		return sub, fmt.Errorf("subscriber %q has rate_limit, but a mailbox calls its handler as soon as a worker is free; "+
			"have the handler wait for a limiter, and clear the setting before this call", name)
	case sub.Batch != nil && sub.Batch.Partial && sub.Batch.Size > 1:
		return sub, fmt.Errorf("subscriber %q has batch.partial, but a mailbox's batch succeeds or fails as a whole; "+
			"remove it, and run the scenario again", name)
	default:
		return sub, nil
	}
}

func mailboxClass(c scenario.Class, p scenario.Policy) mailbox.Class {
	return mailbox.Class{
		Name: c.Name, Kind: kinds[c.Kind], Keyed: c.Kind == scenario.Command && (c.Keys > 0 || c.From != ""),
		Use: policies[p.Use], Always: p.Always || p.Admit == scenario.ByPublisher, Limit: p.Limit,
		Order: orders[p.Order], MaxWait: p.MaxWait, KeepOneIn: p.KeepOneIn, TTL: p.TTL,
	}
}

// A word that is not listed is the library's default.
var (
	kinds    = map[scenario.Kind]mailbox.Kind{scenario.State: mailbox.State, scenario.Hint: mailbox.Hint, scenario.Command: mailbox.Command}
	orders   = map[scenario.Order]mailbox.Order{scenario.Busiest: mailbox.Busiest}
	whenFull = map[scenario.WhenFull]mailbox.WhenFull{scenario.Wait: mailbox.Wait, scenario.ShedOldest: mailbox.ShedOldest}
	policies = map[scenario.Use]mailbox.Policy{
		scenario.Sample: mailbox.Sample, scenario.Coalesce: mailbox.Coalesce, scenario.Reject: mailbox.Reject, scenario.Durable: mailbox.Durable,
	}
)
