package generate

import (
	"time"

	"pgregory.net/rapid"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Subscriber draws one more subscriber for a scenario that [Scenario] drew.
func Subscriber(t *rapid.T, name string, s lab.Scenario) scenario.Subscriber {
	type policy = scenario.Policy
	sub := scenario.Subscriber{
		Name: name, Role: scenario.Slow, Count: oneOf(t, "count", 0, 0, 2), Workers: oneOf(t, "workers", 1, 2, 5),
		Service: millis(t, "service", 1, 12), Fail: oneOf(t, "fail", 0, 0, 0.3),
		ServiceDist: oneOf(t, "spread", scenario.Fixed, scenario.Exponential, scenario.Lognormal),
		Batch:       oneOf(t, "batch", nil, nil, &scenario.Batch{Size: 4}, &scenario.Batch{Size: 8, Wait: 7 * ms}),
		Retry: oneOf(t, "retry", nil, &scenario.Retry{Attempts: 2, Backoff: 9 * ms},
			&scenario.Retry{Attempts: 3, AckDeadline: 5 * ms}),
		Policy: map[string]policy{
			"state": oneOf(t, "state", policy{}, policy{Use: scenario.Coalesce}, policy{Use: scenario.Reject, Limit: 9},
				policy{Use: scenario.Coalesce, Order: scenario.Busiest, MaxWait: time.Second}, policy{Use: scenario.Durable}),
			"hint": oneOf(t, "hint", policy{}, policy{Use: scenario.Sample, KeepOneIn: 3, TTL: 30 * ms},
				policy{Use: scenario.Coalesce, Always: true}, policy{Use: scenario.Durable, TTL: 30 * ms}),
			"command": oneOf(t, "command", policy{Use: scenario.Durable}, policy{}, policy{Use: scenario.Reject},
				policy{Use: scenario.Durable, Always: true, Limit: 20}, policy{Use: scenario.Durable, Admit: scenario.ByPublisher}),
		},
	}
	if kind := oneOf(t, "controller", "", scenario.Hysteresis, scenario.Adaptive); kind != "" {
		sub.Controller = &scenario.Controller{
			Kind: kind, Enter: scenario.Thresholds{Queue: 30, Windows: 1}, Leave: scenario.Thresholds{Queue: 25, Windows: 1},
		}
	}
	if rapid.Bool().Draw(t, "buffered") {
		sub.Buffer = &scenario.Buffer{Limit: oneOf(t, "limit", 1, 50), OnFull: oneOf(t, "on full",
			scenario.DropNewest, scenario.DropOldest, scenario.RejectNewest, scenario.Block, scenario.Disconnect)}
		if sub.Buffer.OnFull != scenario.Block {
			sub.Buffer.Wait = millis(t, "wait", 0, 3)
		}
		if sub.Buffer.OnFull == scenario.Disconnect {
			sub.Buffer.Reconnect = millis(t, "reconnect", 0, 200)
		}
	}
	if s.Tenants != nil && rapid.Bool().Draw(t, "budgeted") {
		sub.Budgets = map[string]float64{"quiet": 50, "loud": 50}
	}
	for range rapid.IntRange(0, 3).Draw(t, "faults") {
		at, length := millis(t, "at", 0, 299), millis(t, "length", 1, 200)
		sub.Faults = append(sub.Faults, oneOf(t, "fault", scenario.Fault{At: at, Stall: length}, scenario.Fault{At: at, Crash: length, Aim: oneOf(t, "aim", 0, length)}))
	}
	return sub
}

func share(t *rapid.T, sub *scenario.Subscriber) {
	sub.Count, sub.Members = 0, oneOf(t, "members", 1, 3)
	sub.Consume = &scenario.Consume{Prefetch: oneOf(t, "prefetch", 8, 30), Ack: oneOf(t, "ack", scenario.AckAfter, scenario.AckBefore), Attempts: oneOf(t, "attempts", 0, 2, 5)}
	if c := sub.Consume; rapid.Bool().Draw(t, "log") {
		c.Kind, c.Partitions, c.Eager = scenario.Log, oneOf(t, "partitions", 1, 5), rapid.Bool().Draw(t, "eager")
		c.CommitEvery, c.Rebalance = oneOf(t, "commits", 0, 70*ms), oneOf(t, "rebalance", 0, 30*ms)
		c.PollLimit, c.Session = oneOf(t, "poll limit", 0, 150*ms), oneOf(t, "session", 50*ms, 400*ms)
		sub.Buffer = oneOf(t, "retention", nil, &scenario.Buffer{Limit: 100, OnFull: scenario.DropOldest})
	} else if c.Ack == scenario.AckAfter {
		c.AckWait, c.NackDelay, c.MaxUnacked = oneOf(t, "ack wait", 0, 120*ms), oneOf(t, "nack delay", 0, 20*ms), oneOf(t, "max unacked", 0, 10)
	}
	if sub.Buffer != nil && sub.Buffer.OnFull == scenario.Disconnect {
		sub.Buffer = nil
	}
	if sub.Retry != nil && sub.Retry.AckDeadline > 0 {
		sub.Retry = nil
	}
	if p := sub.Policy["command"]; p.Admit == scenario.ByPublisher || rapid.Bool().Draw(t, "plain") {
		sub.Policy, sub.Controller = nil, nil
	}
	// Or a member that has lost its partitions handles what its successor has passed, which is truly out of order.
	if sub.Policy != nil || sub.Buffer != nil || sub.Consume.Ack == scenario.AckBefore {
		sub.Consume.PollLimit = 0
	}
	for i := range sub.Faults {
		sub.Faults[i].Members = oneOf(t, "befalls", nil, &scenario.Ordinals{1})
	}
}

func vary(t *rapid.T, sub *scenario.Subscriber, phases []scenario.Phase) {
	if rarely(t, "takes no time") {
		sub.Role, sub.Service, sub.ServiceDist, sub.ServiceOf, sub.Fail = scenario.Healthy, 0, "", nil, 0
	}
	sub.CommandsFirst, sub.Guarantee = rarely(t, "commands first"), anyGuarantee(t)
	if sub.Retry != nil && sub.Retry.Backoff > 0 {
		sub.Retry.MaxBackoff = oneOf(t, "max backoff", 0, 20*ms)
	}
	if c := sub.Controller; c != nil && rapid.Bool().Draw(t, "by age") {
		c.Enter.AgeP99, c.Leave.AgeP99 = 80*ms, 20*ms
	}
	for i, f := range sub.Faults {
		if f.Stall > 0 {
			sub.Faults[i].Layer = oneOf(t, "layer", "", scenario.Connection)
		}
	}
	if sub.Consume == nil {
		sub.Bound = oneOf(t, "bound", nil, nil, &scenario.Bound{Bytes: 30_000},
			&scenario.Bound{Events: 20, WhenFull: scenario.Wait}, &scenario.Bound{Events: 20, WhenFull: scenario.ShedOldest})
		return
	}
	for i := range phases {
		if members := oneOf(t, "members", "", "1", "5"); members != "" {
			phases[i].Set = map[string]string{sub.Name + ".members": members}
		}
	}
}
