package lab_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/mailbox"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Arrivals are random and service times odd, so that no two things happen at one instant.
func anyMailbox(t *rapid.T) lab.Scenario {
	pick := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, label) }
	fields := []string{
		"workers: " + pick("workers", "1", "3"),
		fmt.Sprintf("policy: {level: %s, tip: %s, job: %s}",
			pick("level", "{}", "{use: coalesce}", "{use: coalesce, order: busiest, max_wait: 1s}"),
			pick("tip", "{}", "{use: sample, keep_one_in: 3}", "{ttl: 80ms}"),
			pick("job", "{}", "{use: reject, limit: 20}")),
		pick("batch", "", "batch: {size: 3}", "batch: {size: 4, wait: 5ms}"),
		pick("controller", "", "controller: {enter: {queue: 100}, leave: {queue: 20, windows: 2}}", "controller: {kind: adaptive, enter: {queue: 100}}"),
		pick("bound", "", "bound: {events: 150}", "bound: {events: 150, when_full: shed_oldest}", "bound: {bytes: 9000, when_full: wait}"),
		pick("budgets", "", "budgets: {quiet: 100, loud: 100}"),
		pick("commands first", "", "commands_first: true"),
		pick("retry", "", "retry: {attempts: 3, backoff: 21ms, mode: in_place}", "retry: {attempts: 3, backoff: 21ms}",
			"retry: {attempts: 4, backoff: 11ms, max_backoff: 31ms}"),
	}
	text := fmt.Sprintf(`
seed: %d
window: 250ms
drain: 10m
payload: 100B
classes: [{name: level, kind: state, keys: 40}, {name: tip, kind: hint}, {name: job, kind: command%s}]
tenants: [{name: quiet, share: 1}, {name: loud, share: 4}]
phases:
  - {name: rush, duration: 2s, rate: %s, arrivals: poisson}
  - {name: calm, duration: 2s, rate: 50, arrivals: poisson}
subscribers:
  - name: s
    service: 4001013ns
    faults: [{at: 0s, poison: %d}]
    %s`, rapid.IntRange(0, 999).Draw(t, "seed"), pick("keys", "", ", keys: 5"), pick("rate", "150", "900"), poisoned, strings.Join(fields, "\n    "))
	t.Log(text)
	s, err := scenario.Parse("generated", []byte(text))
	require.NoError(t, err)
	return s
}

// poisoned is how many events, from the first, fail at every attempt.
const poisoned = 12

// putter is a bus that only feeds a mailbox, which keeps its own counts.
type putter struct {
	directBus
	box   *mailbox.Mailbox[uint64]
	start time.Time
}

func (p *putter) Publish(ctx context.Context, e lab.Event) error {
	_ = p.box.Put(ctx, mailbox.Message[uint64]{ // it counts what it refuses
		Value: e.ID, Class: e.Class, Key: e.Key, Seq: e.Sequence, Tenant: e.Tenant, At: p.start.Add(e.Due), Size: int32(len(e.Payload)),
	})
	return p.directBus.Publish(ctx, e)
}

// throughTheLibrary puts a scenario's load to the mailbox that MailboxConfig gives.
func throughTheLibrary(t *rapid.T, s lab.Scenario) (_ mailbox.Snapshot, meanAge time.Duration) {
	config, err := lab.MailboxConfig[uint64](s, "s")
	require.NoError(t, err)
	service := s.Subscribers[0].Service
	handle := func(_ context.Context, batch []mailbox.Message[uint64]) (err error) {
		time.Sleep(service)
		for _, m := range batch {
			if m.Value <= poisoned {
				err = errors.New("poison")
			}
		}
		return err
	}
	if config.OnFail = func(mailbox.Message[uint64], error) {}; config.BatchSize > 0 {
		config.HandleBatch = handle
	} else {
		config.Handle = func(ctx context.Context, m mailbox.Message[uint64]) error {
			return handle(ctx, []mailbox.Message[uint64]{m})
		}
	}
	box, err := mailbox.Open(t.Context(), config)
	require.NoError(t, err)
	var (
		mu         sync.Mutex
		sum, count time.Duration
	)
	box.WatchAges(func(_ string, age time.Duration) {
		mu.Lock()
		defer mu.Unlock()
		sum, count = sum+age, count+1
	})
	s.Subscribers = []scenario.Subscriber{{Name: "witness"}}
	_, err = lab.Run(t.Context(), s, lab.InVirtualTime(), lab.WithBus(func() lab.Bus { return &putter{directBus{carry: deliver}, box, time.Now()} }))
	require.NoError(t, err)
	for counts := box.Snapshot(); counts.Waiting+counts.Handling > 0; counts = box.Snapshot() {
		time.Sleep(time.Second)
	}
	_, err = box.Shutdown(t.Context())
	require.NoError(t, err)
	return box.Snapshot(), sum / count
}

func TestAScenariosFindingsCarryOverToTheMailbox(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := anyMailbox(t)
		sim, err := lab.Simulate(t.Context(), s)
		require.NoError(t, err)
		rapid.SyncTest(t, func(t *rapid.T) {
			snapshot, meanAge := throughTheLibrary(t, s)

			for _, want := range sim.Conservation {
				c := snapshot.Classes[want.Class]
				got := report.Outcomes{
					Completed: c.Completed, Failed: c.Failed, Replaced: c.Replaced, Sampled: c.Sampled, Stale: c.Stale, Rejected: c.Rejected, Dropped: c.Evicted,
				}
				for outcome, n := range want.All() {
					require.InDelta(t, n, got.Of(outcome), 0.02*float64(want.Published), "%s: %+v in the lab, and %+v in the library", want.Class, want.Outcomes, got)
				}
			}
			want := float64(sim.Total.Subscribers["s"].AgeEnd.Mean)
			require.InDelta(t, want, float64(report.ToMillis(meanAge)), max(20, want/10), "the mean age")
		})
	})
}
