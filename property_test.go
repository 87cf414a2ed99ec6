package pressurelab_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func TestEveryEventOfAnyScenarioEndsExactlyOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := simulate(t, anyScenario(t))

		requireSoundBooks(t, r)
		require.NoError(t, r.Verify())
	})
}

func TestEveryEventOfAnySystemEndsExactlyOnceOnBothClocks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := anySystem(t)
		if _, err := s.Resolve(); err != nil {
			t.Skip(err)
		}
		text, err := json.Marshal(s)
		require.NoError(t, err)
		t.Logf("%s", text)
		sim := simulate(t, s)
		requireSoundBooks(t, sim)
		require.NoError(t, sim.Verify())

		rapid.SyncTest(t, func(t *rapid.T) {
			real, err := lab.Run(t.Context(), s, lab.InVirtualTime())
			require.NoError(t, err)
			requireSoundBooks(t, real)
			require.NoError(t, real.Verify())
			require.NotEqual(t, report.NoProgress, real.Ending.Reason, "%v", real.Stuck)
		})
	})
}

func TestBothDriversEndEveryEventOfAnyScenarioAlike(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := anyScenario(t)
		rapid.SyncTest(t, func(t *rapid.T) {
			real, err := lab.Run(t.Context(), s, lab.InVirtualTime())
			require.NoError(t, err)

			requireSoundBooks(t, real)
			require.Equal(t, simulate(t, s).Conservation, real.Conservation)
		})
	})
}

// With a handler the lab keeps its books apart from the workers, and later.
func TestAHandlerThatTakesItsServiceTimeLeavesSoundBooks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := anyScenario(t)
		options := []lab.Option{lab.InVirtualTime()}
		for _, sub := range s.Subscribers {
			options = append(options, lab.WithHandler(sub.Name, func(context.Context, lab.Event) error {
				time.Sleep(sub.Service)
				return nil
			}))
		}
		rapid.SyncTest(t, func(t *rapid.T) {
			r, err := lab.Run(t.Context(), s, options...)

			require.NoError(t, err)
			requireSoundBooks(t, r)
			require.NoError(t, r.Verify())
		})
	})
}

// The handler keeps its own account, so this does not take the ledger's word.
func TestAHandlerSeesEachKeyInOrderAndEndsOnItsFinalValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := anyScenario(t)
		subject := anySubscriber(t, "subject", s)
		subject.Fail, subject.Retry, subject.Buffer, subject.Budgets, subject.Count = 0, nil, nil, nil, 0
		subject.Faults = slices.DeleteFunc(subject.Faults, func(f scenario.Fault) bool { return f.Crash > 0 })
		subject.Policy["state"] = scenario.Policy{Use: scenario.Coalesce}
		s.Subscribers, s.Drain = []scenario.Subscriber{{Name: "witness"}, subject}, new(time.Hour)
		for i := range s.Phases {
			s.Phases[i].Set = nil
		}

		rapid.SyncTest(t, func(t *rapid.T) {
			var mu sync.Mutex
			view := func(last map[string]lab.Event, service time.Duration) lab.Handler {
				return func(_ context.Context, e lab.Event) error {
					time.Sleep(service)
					mu.Lock()
					defer mu.Unlock()
					if e.Class == "state" && e.Sequence <= last[e.Key].Sequence {
						return errors.New("out of order")
					} else if e.Class == "state" {
						last[e.Key] = e
					}
					return nil
				}
			}
			published, handled := map[string]lab.Event{}, map[string]lab.Event{}
			r, err := lab.Run(t.Context(), s, lab.InVirtualTime(),
				lab.WithHandler("witness", view(published, 0)), lab.WithHandler("subject", view(handled, subject.Service)))

			require.NoError(t, err)
			requireSoundBooks(t, r)
			require.Zero(t, r.Total.Subscribers["subject"].Failed)
			require.Equal(t, published, handled)
		})
	})
}

func requireSoundBooks(t *rapid.T, r *lab.Report) {
	for _, row := range r.Conservation {
		require.Equal(t, row.Published, row.Sum(), "%+v", row)
		require.Zero(t, row.Unaccounted, "%+v", row)
		if row.Class == "command" {
			require.Zero(t, row.Replaced+row.Sampled+row.Stale, "%+v", row)
		}
	}
	for _, v := range r.Violations {
		// Only a loss, a failure, a repeat or a lack of order may cost a key its final value.
		row, _ := r.Account(v.Subscriber, v.Class)
		may := row.Dropped+row.Failed+row.Duplicates > 0 || slices.ContainsFunc(r.Scenario.Copies(), func(c scenario.Copy) bool {
			return c.Name == v.Subscriber && r.Scenario.GuaranteeOf(c.Subscriber).Order == scenario.Unordered
		})
		require.True(t, v.Breach == report.LostFinalValue && may, "%v", v)
	}
}

func anyScenario(t *rapid.T) lab.Scenario {
	s := lab.Scenario{
		Seed: new(rapid.Uint64Range(0, 999).Draw(t, "seed")), Window: 100 * time.Millisecond,
		Drain: new(oneOf(t, "drain", time.Minute, 50*time.Millisecond)),
		Classes: []scenario.Class{
			{
				Name: "state", Share: 6, Keys: oneOf(t, "keys", 1, 3, 40), Deletes: oneOf(t, "deletes", 0, 0.3),
				KeyOrder: oneOf(t, "key order", scenario.Cycle, scenario.Uniform, scenario.Zipf),
			},
			{Name: "hint", Share: 2, Keys: 5},
			{Name: "command", Share: 2},
		},
		Tenants: oneOf(t, "tenants", nil, []scenario.Tenant{{Name: "quiet", Share: 1}, {Name: "loud", Share: 9}}),
	}
	for i := range rapid.IntRange(1, 2).Draw(t, "subscribers") {
		s.Subscribers = append(s.Subscribers, anySubscriber(t, "subscriber"+strconv.Itoa(i), s))
	}
	for i := range rapid.IntRange(1, 3).Draw(t, "phases") {
		s.Phases = append(s.Phases, anyPhase(t, "phase"+strconv.Itoa(i)))
	}
	return s
}

// anySystem adds topics, a stage, resends, a pool, links and members to any scenario.
func anySystem(t *rapid.T) lab.Scenario {
	s := anyScenario(t)
	s.Publishers, s.Resources = oneOf(t, "publishers", 0, 3), []scenario.Resource{{Name: "pool", Slots: oneOf(t, "slots", 1, 4)}}
	command := &s.Classes[2]
	command.Keys, command.Payload = oneOf(t, "command keys", 0, 7), oneOf(t, "payload", nil, new(scenario.Size(2000)))
	command.Resend = oneOf(t, "resend", nil, &scenario.Resend{Timeout: 40 * time.Millisecond},
		&scenario.Resend{Timeout: 15 * time.Millisecond, Attempts: 4, Backoff: 2, Jitter: 0.2, Budget: 0.2})
	s.Topic, s.Classes[1].Topic = "main", oneOf(t, "topic", "", "side")
	for i := range s.Subscribers {
		s.Subscribers[i].Topics = []string{"main"}
	}
	if s.Classes[1].Topic != "" {
		s.Subscribers[0].Topics = []string{"main", "side"}
	}
	if rapid.Bool().Draw(t, "staged") {
		s.Subscribers[0].Count = 0
		s.Classes = append(s.Classes, scenario.Class{Name: "result", Kind: scenario.Command, From: "subscriber0", Topic: "results"})
		s.Subscribers = append(s.Subscribers, scenario.Subscriber{
			Name: "sink", Role: scenario.Slow, Topics: []string{"results"}, Service: millis(t, "sink", 0, 5),
			Buffer: oneOf(t, "sink's buffer", nil, &scenario.Buffer{Limit: 5, OnFull: scenario.Block}),
		})
	}
	for i := range s.Subscribers {
		sub := &s.Subscribers[i]
		if !slices.Contains(sub.Topics, "side") && s.Classes[1].Topic != "" {
			delete(sub.Policy, "hint")
		}
		sub.Uses = oneOf(t, "uses", "", "pool")
		sub.Link = oneOf(t, "link", nil, nil, &scenario.Link{Delay: 3 * time.Millisecond, Bandwidth: 400_000})
		if sub.Name != "sink" {
			sub.ServiceOf = oneOf(t, "service of", nil, map[string]time.Duration{"command": 9 * time.Millisecond})
		}
		at := millis(t, "at", 0, 299)
		sub.Faults = append(sub.Faults, oneOf(t, "more faults", nil, []scenario.Fault{{At: at, Away: 150 * time.Millisecond}}, []scenario.Fault{{At: at, Poison: 2}})...)
		if rapid.Bool().Draw(t, "shared") {
			share(t, sub)
		} else if sub.Retry != nil && sub.Retry.AckDeadline == 0 {
			sub.Retry = &scenario.Retry{Attempts: 3, Backoff: 2 * time.Millisecond, Mode: oneOf(t, "mode", scenario.Requeue, scenario.InPlace), Jitter: 0.5}
		}
	}
	if slices.ContainsFunc(s.Subscribers, func(sub scenario.Subscriber) bool { return sub.Uses != "" }) {
		return s
	}
	s.Resources = nil
	return s
}

func share(t *rapid.T, sub *scenario.Subscriber) {
	const ms = time.Millisecond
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

func anyPhase(t *rapid.T, name string) scenario.Phase {
	p := scenario.Phase{
		Name: name, Duration: millis(t, "duration", 300, 900), Rate: float64(rapid.IntRange(1, 1000).Draw(t, "rate")),
		Burst: oneOf(t, "burst", 0, 0, 200), Arrivals: oneOf(t, "arrivals", scenario.Even, scenario.Poisson),
		Set: oneOf(t, "set", nil, map[string]string{"subscriber0.workers": "3", "subscriber0.service": "3ms", "hint.share": "20"}),
	}
	switch oneOf(t, "shape", "flat", "ramp", "oscillation", "trace") {
	case "ramp":
		p.RampTo = new(oneOf(t, "ramp to", 0.0, 1500))
	case "oscillation":
		p.Oscillate = &scenario.Oscillation{Low: p.Rate / 10, Period: millis(t, "period", 20, 300)}
	case "trace":
		p.Rate, p.Burst, p.Arrivals = 0, 0, ""
		for at := time.Duration(0); at < p.Duration; at += millis(t, "gap", 1, 100) {
			p.Recorded = append(p.Recorded, scenario.Arrival{At: at, Class: "state", Key: oneOf(t, "key", "", "x", "y")})
		}
	}
	return p
}

func anySubscriber(t *rapid.T, name string, s lab.Scenario) scenario.Subscriber {
	type policy = scenario.Policy
	sub := scenario.Subscriber{
		Name: name, Role: scenario.Slow, Count: oneOf(t, "count", 0, 0, 2), Workers: oneOf(t, "workers", 1, 2, 5),
		Service: millis(t, "service", 1, 12), Fail: oneOf(t, "fail", 0, 0, 0.3),
		ServiceDist: oneOf(t, "spread", scenario.Fixed, scenario.Exponential, scenario.Lognormal),
		Batch:       oneOf(t, "batch", nil, nil, &scenario.Batch{Size: 4}, &scenario.Batch{Size: 8, Wait: 7 * time.Millisecond}),
		Retry: oneOf(t, "retry", nil, &scenario.Retry{Attempts: 2, Backoff: 9 * time.Millisecond},
			&scenario.Retry{Attempts: 3, AckDeadline: 5 * time.Millisecond}),
		Policy: map[string]policy{
			"state": oneOf(t, "state", policy{}, policy{Use: scenario.Coalesce}, policy{Use: scenario.Reject, Limit: 9},
				policy{Use: scenario.Coalesce, Order: scenario.Busiest, MaxWait: time.Second}, policy{Use: scenario.Durable}),
			"hint": oneOf(t, "hint", policy{}, policy{Use: scenario.Sample, KeepOneIn: 3, TTL: 30 * time.Millisecond},
				policy{Use: scenario.Coalesce, Always: true}, policy{Use: scenario.Durable, TTL: 30 * time.Millisecond}),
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
		sub.Faults = append(sub.Faults, oneOf(t, "fault", scenario.Fault{At: at, Stall: length}, scenario.Fault{At: at, Crash: length}))
	}
	return sub
}

func oneOf[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

func millis(t *rapid.T, label string, least, most int) time.Duration {
	return time.Duration(rapid.IntRange(least, most).Draw(t, label)) * time.Millisecond
}
