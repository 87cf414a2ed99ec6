// The tests of this package are the lab's findings: go test -v reads as a list of
// them. They use the exported API alone, as yours would.
package pressurelab_test

import (
	"bytes"
	"context"
	"flag"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestMain(m *testing.M) {
	// The properties are seeded, so that they never flake. -rapid.seed=0 explores.
	if err := flag.Set("rapid.seed", "7007"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

func TestSmokeAccountsForAThousandEventsOnTheRealClock(t *testing.T) {
	r := labtest.Run(t, labtest.Profile(t, "smoke"))

	assert.Equal(t, "phase=baseline published=1000 completed=1000 unaccounted=0 PASS\n", text(t, r))
}

func TestTwoStateEventsForOneKeyLeaveOnlyTheNewestPending(t *testing.T) {
	handled, r := handledAfterAStall(t, "dashboard.keys=1")

	require.Len(t, handled, 1)
	assert.EqualValues(t, 2, handled[0].Sequence)
	assert.Equal(t, report.Outcomes{Completed: 1, Replaced: 1}, r.Conservation[0].Outcomes)
}

func TestStateEventsForDifferentKeysStayPendingIndependently(t *testing.T) {
	handled, r := handledAfterAStall(t, "dashboard.keys=2")

	require.Len(t, handled, 2)
	assert.Equal(t, []string{"device-0001", "device-0002"}, []string{handled[0].Key, handled[1].Key})
	assert.EqualValues(t, 2, r.Total.Subscribers["screen"].QueueMax)
}

// handledAfterAStall publishes two state events to a subscriber that is not yet reading.
func handledAfterAStall(t *testing.T, setting string) (handled []lab.Event, r *lab.Report) {
	s := labtest.Parse(t, `
classes: [{name: dashboard, kind: state, key_name: device}]
subscribers:
  - {name: screen, role: slow, policy: {dashboard: {use: coalesce}}, faults: [{at: 0s, stall: 500ms}]}
phases: [{name: pair, duration: 1s, burst: 2}]`, setting)
	r = labtest.RunVirtual(t, s, lab.WithHandler("screen", func(_ context.Context, e lab.Event) error {
		handled = append(handled, e)
		return nil
	}))
	return handled, r
}

func TestSamplingCountsEveryOmittedHint(t *testing.T) {
	r := labtest.Simulate(t, labtest.Parse(t, `
classes: [{name: hint, kind: hint}]
subscribers: [{name: cursor, policy: {hint: {use: sample, keep_one_in: 5}}}]
phases: [{name: steady, duration: 1s, rate: 1000}]`))

	assert.Equal(t, report.Outcomes{Completed: 200, Sampled: 800}, r.Conservation[0].Outcomes)
}

func TestCommandsAreNeverRoutedToALossyPolicy(t *testing.T) {
	for _, lossy := range []scenario.Use{scenario.Sample, scenario.Coalesce} {
		s := labtest.Profile(t, "sustained-60s")
		s.Subscribers[2].Policy["command"] = scenario.Policy{Use: lossy}

		_, err := lab.Simulate(t.Context(), s)

		assert.ErrorContains(t, err, string(lossy))
		assert.ErrorContains(t, err, "command")
	}
	commands := account(t, reference(t), "slow_c", "command")
	assert.Equal(t, report.Outcomes{Completed: commands.Published}, commands.Outcomes, "under five times its capacity")
}

func TestARejectedCommandWasNeverAccepted(t *testing.T) {
	var handled []uint64
	r := labtest.RunVirtual(t, labtest.Load(t, "testdata/cases/full-disk.yaml"),
		lab.WithHandler("writer", func(_ context.Context, e lab.Event) error {
			handled = append(handled, e.ID)
			return nil
		}))

	commands := account(t, r, "writer", "command")
	assert.Equal(t, report.Outcomes{Completed: 100, Rejected: 100}, commands.Outcomes)
	assert.EqualValues(t, 100, commands.DurableAdmitted, "only the accepted were stored")
	assert.Equal(t, []report.Range{{First: 101, Last: 200}}, r.Losses[0].IDs)
	assert.Zero(t, r.Losses[0].Until, "they were refused as they came, not later")
	assert.EqualValues(t, 100, handled[len(handled)-1])
}

func TestArrivalAboveServiceGrowsTheQueueAsPredicted(t *testing.T) {
	overload := stats(t, reference(t), "overload", "slow_c")

	require.NotNil(t, overload.QueuePredicted)
	assert.InDelta(t, (5000-920)*30, *overload.QueuePredicted, 5)
	assert.InDelta(t, *overload.QueuePredicted, overload.QueueEnd, 5)
	assert.InDelta(t, 24_000, float64(overload.AgeEnd.P99), 500)
}

func TestAShortBurstDrainsOnceArrivalFallsBelowService(t *testing.T) {
	r := reference(t)

	assert.InDelta(t, (3000-920)*5, stats(t, r, "burst", "slow_c").QueueEnd, 5)
	drain := stats(t, r, "drain", "slow_c")
	assert.Zero(t, drain.QueueEnd)
	assert.Equal(t, report.Outcomes{Completed: drain.Completed}, drain.Outcomes, "nothing was shed to get there")
}

func TestLastingOverloadEntersControlledModeAfterTheDeclaredWindows(t *testing.T) {
	for _, windows := range []string{"1", "3", "6"} {
		r := simulate(t, labtest.Profile(t, "adaptive", "controlled.rate=1500", "slow.controller.enter.windows="+windows))

		over := 0
		for _, w := range r.Windows {
			if w.End <= r.Transitions[0].At && w.Subscribers["slow"].AgeP99 > 1000 {
				over++
			}
		}
		assert.Equal(t, report.Controlled, r.Transitions[0].Mode)
		assert.Equal(t, r.Scenario.Subscribers[0].Controller.Enter.Windows, over)
	}
}

func TestHysteresisPreventsRapidSwitching(t *testing.T) {
	const wavering = `
classes: [{name: dashboard, kind: state}]
subscribers:
  - {name: slow, role: slow, service: 1ms, policy: {dashboard: {use: coalesce}}, controller: {enter: {queue: 500}}}
phases: [{name: waves, duration: 60s, rate: 1800, oscillate: {low: 100, period: 2s}}]`
	band := simulate(t, labtest.Parse(t, wavering, "slow.controller.leave.queue=100"))
	noBand := simulate(t, labtest.Parse(t, wavering,
		"slow.controller.leave.queue=499", "slow.controller.leave.age_p99=999ms", "slow.controller.leave.windows=1"))

	assert.Len(t, band.Transitions, 1)
	assert.Greater(t, len(noBand.Transitions), 50, "with one threshold it follows every wave")
}

func TestHealthySubscribersKeepTheirSLOBesideOneThatDrowns(t *testing.T) {
	r := reference(t)

	assert.Greater(t, stats(t, r, "overload", "slow_c").AgeEnd.P99, report.Millis(20_000))
	for _, phase := range r.Phases {
		assert.Zero(t, phase.Subscribers["healthy_a"].AgeEnd.P99, phase.Name)
		assert.EqualValues(t, 1, phase.Subscribers["healthy_b"].AgeEnd.P99, phase.Name)
	}
}

func TestRecoveryReturnsQueueAgeAndMemoryToTarget(t *testing.T) {
	r := reference(t)
	baseline, overload := stats(t, r, "baseline", "slow_c"), stats(t, r, "overload", "slow_c")
	recovery := stats(t, r, "recovery", "slow_c")

	assert.Equal(t, []report.Recovery{{Subscriber: "slow_c", Phase: "recovery", Recovered: true, After: 2000}}, r.Recoveries)
	assert.Zero(t, recovery.QueueEnd)
	assert.Greater(t, overload.MailboxBytes, int64(12<<20))
	assert.InDelta(t, baseline.MailboxBytes, recovery.MailboxBytes, 64<<10)
}

func TestEveryProfileEndsAsItSaysWithNothingUnaccounted(t *testing.T) {
	longOnSim(t)
	for _, name := range scenario.Profiles() {
		t.Run(name, func(t *testing.T) {
			r := simulate(t, labtest.Profile(t, name))

			assert.Equal(t, strings.HasSuffix(r.Scenario.Description, "It fails."), r.Verdict != report.Pass, "%v", r.Unmet())
			require.NotEmpty(t, r.Conservation)
			for _, row := range r.Conservation {
				assert.Zero(t, row.Unaccounted)
				assert.Equal(t, row.Published, row.Sum(), "%s/%s", row.Subscriber, row.Class)
			}
		})
	}
}

func TestCoalescingHoldsAgeAndStalenessAtFiveTimesCapacity(t *testing.T) {
	r := reference(t)
	settled := stats(t, r, "controlled", "slow_c").Settled

	assert.EqualValues(t, 345_000, r.Total.Published)
	assert.InDelta(t, 2000, settled.QueueMax, 50, "one value for each key")
	assert.InDelta(t, 440, float64(settled.AgeEnd.P99), 30)
	assert.InDelta(t, 4000, float64(settled.StalenessMax), 100)
}

func TestAPrefetchLetsTheFirstMemberHoardWorkThatIdleOnesCouldDo(t *testing.T) {
	lastDone := func(prefetch string) report.Millis {
		r := simulate(t, labtest.Load(t, "testdata/queues/hoarding.yaml", "worker.consume.prefetch="+prefetch))
		return r.Total.Subscribers["worker"].AgeEnd.Max
	}

	assert.InDelta(t, 4000, float64(lastDone("4")), 50, "four tasks of 1 s, one after another")
	assert.InDelta(t, 1500, float64(lastDone("1")), 50, "the others start when they arrive, at 500 ms")
}

func TestAPrefetchThatOutlastsTheAckWaitHasJobsDoneTwice(t *testing.T) {
	deep, shallow := simulate(t, labtest.Profile(t, "work-queue")), simulate(t, labtest.Profile(t, "work-queue", "worker.consume.prefetch=5"))

	assert.Greater(t, deep.Total.Subscribers["worker"].Deliveries, deep.Total.Published*11/10)
	assert.Equal(t, shallow.Total.Published, shallow.Total.Subscribers["worker"].Deliveries, "each job is handled once")
	assert.Equal(t, []report.Verdict{report.Fail, report.Pass}, []report.Verdict{deep.Verdict, shallow.Verdict})
}

func TestPollsThatOutlastTheirLimitKeepAGroupRebalancing(t *testing.T) {
	rebalances := func(r *lab.Report) (n int) {
		for _, incident := range r.Incidents {
			if incident.Kind == report.Rebalance {
				n++
			}
		}
		return n
	}
	long, short := simulate(t, labtest.Profile(t, "rebalance")), simulate(t, labtest.Profile(t, "rebalance", "consumer.consume.prefetch=100"))

	assert.Greater(t, rebalances(long), 10)
	assert.Greater(t, stats(t, long, "recovery", "consumer").QueueEnd, int64(2000), "a minute on, the burst is still there")
	assert.Zero(t, rebalances(short))
	assert.Less(t, stats(t, short, "recovery", "consumer").QueueEnd, int64(20))
}

func TestAMembersOwnStoreReplaysAnOldValueAfterItsPartitionHasMovedOn(t *testing.T) {
	const cached = `
classes: [{name: price, kind: state, keys: 1}]
subscribers:
  - name: cache
    role: slow
    members: 2
    service: 1ms
    consume: {kind: log, partitions: 1, session: 100ms}
    buffer: {limit: 5, on_full: drop_oldest}
    faults: [{at: 1003ms, crash: 1s, members: [1]}]
phases: [{name: load, duration: 5s, rate: 200}]`
	assert.Empty(t, simulate(t, labtest.Parse(t, cached)).Violations)

	stored := simulate(t, labtest.Parse(t, cached, "cache.policy.price.use=durable"))
	require.Len(t, stored.Violations, 1)
	assert.Equal(t, report.OutOfOrder, stored.Violations[0].Breach)
	assert.EqualValues(t, 2003, stored.Violations[0].From, "when the member comes back, a second behind the other")
}

func TestResendsKeepAnOverloadAliveUnlessTheyHaveABudget(t *testing.T) {
	storm := stats(t, simulate(t, labtest.Profile(t, "retry-storm")), "recovery", "service")
	budgeted := stats(t, simulate(t, labtest.Profile(t, "retry-storm", "request.resend.budget=10%")), "recovery", "service")

	assert.InEpsilon(t, (4*70-100)*60, storm.QueueEnd, 0.1, "four sends of each request, a minute after a stall of 3 s")
	assert.Zero(t, budgeted.QueueEnd)
}

func TestTheReferenceProfileMatchesItsGolden(t *testing.T) {
	const golden = "testdata/golden/sustained-60s.txt"
	got := text(t, reference(t))
	if *update {
		require.NoError(t, os.WriteFile(golden, []byte(got), 0o666))
	}
	want, err := os.ReadFile(golden)
	require.NoError(t, err)

	assert.Equal(t, string(want), got, "if the change is meant, run: go test . -run Golden -update")
}

func TestTheSimClockGivesTheSameBytesForTheSameSeed(t *testing.T) {
	saved := func(seed string) string {
		var b bytes.Buffer
		require.NoError(t, simulate(t, labtest.Load(t, "testdata/everything.yaml", "seed="+seed)).WriteJSON(&b))
		return b.String()
	}
	first := saved("1")

	assert.Equal(t, first, saved("1"))
	assert.NotEqual(t, strings.Replace(first, `"seed": 1`, `"seed": 2`, 1), saved("2"))
}

func TestTheRealDriverInVirtualTimeAgreesWithSim(t *testing.T) {
	t.Run("on the reference profile", func(t *testing.T) {
		assertAgreement(t, reference(t), labtest.RunVirtual(t, labtest.Profile(t, "sustained-60s")))
	})
	t.Run("on buffers, faults, retries and load shapes", func(t *testing.T) {
		s := labtest.Load(t, "testdata/everything.yaml")
		assertAgreement(t, simulate(t, s), labtest.TryVirtual(t, s))
	})
}

// assertAgreement wants counts within 2%, and ages within 10% or 20 ms.
func assertAgreement(t assert.TestingT, sim, real *lab.Report) {
	count := func(want, got int64, what ...any) { assert.InDelta(t, want, got, 0.02*float64(want), what...) }
	age := func(want, got report.Millis, what ...any) {
		assert.InDelta(t, float64(want), float64(got), max(20, 0.1*float64(want)), what...)
	}
	assert.Equal(t, sim.Verdict, real.Verdict)
	assert.Equal(t, sim.Transitions, real.Transitions)
	for i, want := range sim.Conservation {
		got := real.Conservation[i]
		for outcome, n := range want.All() {
			count(n, got.Of(outcome), "%s of %s/%s", outcome, want.Subscriber, want.Class)
		}
	}
	for i, phase := range sim.Phases {
		for name, want := range phase.Subscribers {
			got := real.Phases[i].Subscribers[name]
			count(want.Completed, got.Completed, "completed by %s in %s", name, phase.Name)
			count(want.QueueEnd, got.QueueEnd, "queue of %s after %s", name, phase.Name)
			age(want.AgeEnd.P50, got.AgeEnd.P50, "age p50 of %s in %s", name, phase.Name)
			age(want.AgeEnd.P99, got.AgeEnd.P99, "age p99 of %s in %s", name, phase.Name)
			age(want.StalenessMax, got.StalenessMax, "staleness of %s in %s", name, phase.Name)
		}
	}
}

// The checks that only a faulty bus can break are shown failing in lab/sabotage_test.go.
func TestEachCheckFailsOnARunThatDeservesIt(t *testing.T) {
	for _, c := range []struct {
		check, because string
		scenario       lab.Scenario
	}{
		{"durable_safety", "a disconnect drops commands", labtest.Load(t, "testdata/cases/thrown-off.yaml")},
		{"final_state", "a full buffer drops the last value of a key",
			labtest.Load(t, "testdata/cases/spike.yaml", "hint.kind=state")},
		{"offered_load", "the publisher is blocked", labtest.Load(t, "testdata/cases/frozen-sender.yaml")},
		{"healthy_isolation", "a neighbour blocks the bus", labtest.Load(t, "testdata/cases/frozen-sender.yaml")},
		{"controlled_age", "keys come at random", labtest.Profile(t, "adaptive", "dashboard.keys=2000", "dashboard.key_order=uniform")},
		{"controlled_staleness", "there are too many keys to go round", labtest.Profile(t, "adaptive", "dashboard.keys=8000")},
		{"recovery", "the load stays near capacity", labtest.Profile(t, "burst", "recovery.rate=900")},
		{"memory_return", "the backlog stays", labtest.Profile(t, "burst", "recovery.rate=2000")},
		{"stability", "thresholds alone mistake coalescing for calm", labtest.Profile(t, "adaptive", "slow.controller.kind=hysteresis")},
	} {
		t.Run(c.check+" when "+c.because, func(t *testing.T) {
			r := simulate(t, c.scenario)

			check, judged := r.Check(c.check)
			require.True(t, judged)
			assert.Equal(t, report.Fail, check.Verdict, check.String())
			assert.Equal(t, report.Fail, r.Verdict)
		})
	}
}

var simulateReference = sync.OnceValues(func() (*lab.Report, error) {
	s, err := scenario.Profile("sustained-60s")
	if err != nil {
		return nil, err
	}
	return lab.Simulate(context.Background(), s)
})

// reference is the sim run of sustained-60s, which many findings share.
func reference(t *testing.T) *lab.Report {
	r, err := simulateReference()
	require.NoError(t, err)
	return r
}

func simulate(t require.TestingT, s lab.Scenario) *lab.Report {
	r, err := lab.Simulate(context.Background(), s)
	require.NoError(t, err)
	return r
}

func stats(t *testing.T, r *lab.Report, phase, subscriber string) report.Stats {
	found, ok := r.Stats(phase, subscriber)
	require.True(t, ok, "%s in %s", subscriber, phase)
	return found
}

func account(t *testing.T, r *lab.Report, subscriber, class string) report.Account {
	found, ok := r.Account(subscriber, class)
	require.True(t, ok, "%s/%s", subscriber, class)
	return found
}

func text(t *testing.T, r *lab.Report) string {
	var b strings.Builder
	require.NoError(t, r.WriteText(&b))
	return b.String()
}

// longOnSim leaves a test out of a -short run. The race detector makes sim over ten times
// slower, and shorter tests take it along the same paths.
func longOnSim(t *testing.T) {
	if testing.Short() {
		t.Skip("it simulates for long: run it without -short")
	}
}
