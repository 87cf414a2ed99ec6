package lab_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/report"
)

// oneWorker is 20 s of commands at 200 a second, for one subscriber with the given fields.
func oneWorker(t *testing.T, fields string, settings ...string) lab.Scenario {
	return labtest.Parse(t, `
classes: [{name: job, kind: command}]
subscribers: [{name: w, `+fields+`}]
phases: [{name: load, duration: 20s, rate: 200}]`, settings...)
}

type verdictCase struct {
	fields   string
	settings []string
	fails    string // the checks, in the report's order; none for a pass
}

func with(settings ...string) []string { return settings }

// judgeAll judges each case on both clocks. The checks that a brief report has must fail there too.
func judgeAll(t *testing.T, cases map[string]verdictCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var want []string
			if c.fails != "" {
				want = strings.Fields(c.fails)
			}
			s := oneWorker(t, c.fields, c.settings...)
			onBothClocks(t, s, func(t *testing.T, r *lab.Report) {
				assertFails(t, r, want...)
				assert.Equal(t, want == nil, r.Verdict == report.Pass, "%v", r.Unmet())
			})
			if strings.Contains(c.fails, "work_done") || strings.Contains(c.fails, "keeps_up") || strings.Contains(c.fails, "backlog") {
				require.NoError(t, s.Set("report", "brief"))
				require.NoError(t, s.Set("slo", "null"))
				assert.Equal(t, report.Fail, simulate(t, s).Verdict, "in brief")
			}
		})
	}
}

func textOf(t *testing.T, r *lab.Report) string {
	var text strings.Builder
	require.NoError(t, r.WriteText(&text))
	return text.String()
}

func TestAPassMeansThatTheWorkWasDone(t *testing.T) {
	const (
		stages   = "classes=[{name: job, kind: command, topic: in}, {name: next, kind: command, from: w, topic: out}]"
		twoKinds = "classes=[{name: job, kind: command}, {name: other, kind: command}]"
		twoParts = "phases=[{name: bad, duration: 5s, rate: 200, set: {w.fail: 50%}}, {name: good, duration: 5s, rate: 200}]"
	)
	judgeAll(t, map[string]verdictCase{
		"every command fails":                 {"fail: 100%", nil, "work_done"},
		"every command is dead-lettered":      {"fail: 100%, consume: {attempts: 3}", nil, "work_done"},
		"one in a thousand fails":             {"fail: 0.1%", nil, "work_done"},
		"under a limit on failed":             {"fail: 100%", with("expect.w.failed=100%"), ""},
		"a limit on another class is none":    {"fail: 10%", with(twoKinds, "expect={w/other: {failed: 100%}}"), "work_done"},
		"a limit on the phase that fails":     {"service: 1ms", with(twoParts, "bad.expect={w: {failed: 60%}}"), ""},
		"a limit on another phase is none":    {"service: 1ms", with(twoParts, "good.expect={w: {failed: 60%}}"), "work_done"},
		"a limit on each tenant":              {"fail: 10%", with("tenants=[{name: x}, {name: y}]", "expect={w/x: {failed: 20%}, w/y: {failed: 20%}}"), ""},
		"a limit on one tenant of two":        {"fail: 10%", with("tenants=[{name: x}, {name: y}]", "expect={w/x: {failed: 20%}}"), "work_done"},
		"poison may fail":                     {"consume: {attempts: 3}, faults: [{at: 1s, poison: 2}]", nil, ""},
		"what shares its batch may not":       {"service: 1ms, batch: {size: 10, wait: 100ms}, faults: [{at: 1s, poison: 1}]", nil, "work_done"},
		"a buffer rejects":                    {"service: 20ms, buffer: {limit: 1, on_full: reject}", with("load.rate=2000"), "work_done"},
		"or rejects state":                    {"service: 20ms, buffer: {limit: 1, on_full: reject}", with("job.kind=state"), "work_done"},
		"under a limit on rejected":           {"service: 20ms, buffer: {limit: 1, on_full: reject}", with("load.rate=2000", "expect.w.rejected=98%"), ""},
		"a policy refuses what it is told to": {"service: 20ms, policy: {job: {use: reject, limit: 1}}", nil, ""},
		"so does a bound":                     {"service: 20ms, bound: {events: 2}", nil, ""},
		"but something must be done":          {"role: slow, policy: {job: {use: reject}}", nil, "work_done"},
		"every hint fails":                    {"fail: 100%", with("job.kind=hint"), "work_done"},
		"nearly every hint is dropped":        {"service: 20ms, buffer: {limit: 1, on_full: drop_oldest}", with("job.kind=hint", "load.rate=2000"), ""},
		"it is away throughout":               {"faults: [{at: 0s, away: 1h}]", nil, "work_done"},
		"a share of nothing": {"", with(stages, "subscribers=[{name: w, topics: [in], fail: 100%}, {name: sink, topics: [out]}]",
			"expect={w: {failed: 100%}, sink: {completed: 100%}}"), "expect:sink:completed"},
	})
}

func TestAHandlerThatDoesNotDoTheWorkFails(t *testing.T) {
	erring := lab.WithHandler("w", func(context.Context, lab.Event) error { return errors.New("no database") })
	r := labtest.TryVirtual(t, oneWorker(t, ""), erring)
	assertFails(t, r, "work_done")
	assert.Contains(t, r.Unmet()[0].Detail, "write expect: {w: {failed: 4000}}")

	r = labtest.RunVirtual(t, oneWorker(t, "", "expect={w: {failed: 4000}}"), erring)
	assert.True(t, strings.HasSuffix(textOf(t, r), "\nTolerated: 4,000 failed\nPASS\n"))

	skipping := lab.WithHandler("w", func(ctx context.Context, e lab.Event) error {
		if e.ID%100 != 0 {
			lab.Effect(ctx)
		}
		return nil
	})
	assertFails(t, labtest.TryVirtual(t, oneWorker(t, ""), skipping), "work_done")
	labtest.RunVirtual(t, oneWorker(t, "", "expect.w.failed=40"), skipping)
}

func TestAPassSaysWhatItTolerated(t *testing.T) {
	s := oneWorker(t, "consume: {attempts: 3}, faults: [{at: 1s, poison: 2}]", "report=brief")
	assert.Equal(t, "Tolerated: 2 dead-lettered\nphase=load published=4000 completed=3998 failed=2 unaccounted=0 PASS\n", textOf(t, simulate(t, s)))
	assert.NotContains(t, textOf(t, simulate(t, oneWorker(t, ""))), "Tolerated")
	assert.Equal(t, "1,000 missed while away", simulate(t, oneWorker(t, "faults: [{at: 1s, away: 5s}]")).Tolerated())

	late := oneWorker(t, "role: slow, members: 2, service: 2s, consume: {prefetch: 1, ack_wait: 1500ms}", "load.duration=10s", "load.rate=0.1")
	assert.Equal(t, "1 done twice", simulate(t, late).Tolerated())
}

func TestAFailureRouteAnswersOnlyForWhatItWasOwed(t *testing.T) {
	route := func(delay, w, again string) []string {
		return with("classes=[{name: job, kind: command, topic: in}, {name: late, kind: command, from: w, on: failure, topic: out, delay: "+delay+"}]",
			"subscribers=[{name: w, topics: [in], "+w+"}, {name: again, topics: [out], "+again+"}]")
	}
	judgeAll(t, map[string]verdictCase{
		"its subscriber is away":       {"", route("0s", "fail: 10%", "role: slow, faults: [{at: 5s, away: 5s}]"), "work_done"},
		"its delay outlasts the phase": {"", route("30s", "fail: 10%", "service: 1ms"), ""},
		"it takes two dead letters":    {"", route("0s", "consume: {attempts: 2}, faults: [{at: 1s, poison: 2}]", "service: 1ms"), ""},
	})
}

func TestAnEditedVerdictIsRefused(t *testing.T) {
	r := simulate(t, oneWorker(t, "role: slow, service: 1s, fail: 10%, consume: {attempts: 1}"))
	assertFails(t, r, "work_done", "backlog", "keeps_up")
	r.Checks, r.Verdict = slices.DeleteFunc(r.Checks, func(c report.Check) bool { return c.Verdict == report.Fail }), report.Pass
	assert.ErrorContains(t, r.Verify(), "taken out or altered")
}

func TestAPassMeansThatEveryKeyEndedOnItsLastValue(t *testing.T) {
	const state, retried = "classes=[{name: price, kind: state, keys: 100}]", "members: 2, service: 1ms, fail: 0.5%, consume: {nack_delay: 5s}"
	judgeAll(t, map[string]verdictCase{
		"every value fails":              {"fail: 100%", with(state), "final_state work_done"},
		"a limit on failed is no excuse": {"fail: 50%", with(state, "expect.w.failed=100%"), "final_state"},
		"at most once is":                {"fail: 50%", with(state, "guarantee.delivery=at_most_once"), ""},
		"a retry overwrites a newer one": {retried, with(state), "final_state"},
		"unless order does not matter":   {retried, with(state, "guarantee.order=none"), ""},
		"a log replays in order":         {"role: slow, service: 1ms, consume: {kind: log, commit_every: 5s, session: 1s}, faults: [{at: 7s, crash: 1s}]", with(state), ""},
	})
	t.Run("so does a late repeat", func(t *testing.T) {
		var first lab.Event
		assertFails(t, labtest.TryVirtual(t, oneWorker(t, "", state, "guarantee.delivery=at_least_once"), withDirectBus(func(s lab.Subscriber, e lab.Event) {
			if s.Deliver(e); e.ID == 3799 {
				first = e
			} else if e.ID == 3999 {
				s.Deliver(first)
			}
		})), "final_state")
	})
}

func TestAPassMeansThatEverySubscriberKeptUp(t *testing.T) {
	const slow, swings = "role: slow, service: 10ms", "load.oscillate={low: 20, period: 8s}"
	judgeAll(t, map[string]verdictCase{
		"twice its capacity":                {slow, nil, "keeps_up"},
		"a hundredth over it":               {slow, with("load.rate=101"), "keeps_up"},
		"at it":                             {slow, with("load.rate=100"), ""},
		"in a phase named overload":         {slow, with("load.name=overload"), ""},
		"under a limit on its queue":        {slow, with("expect.w.queue_max=2000"), ""},
		"under a limit on its one class":    {slow, with("expect={w/job: {age_max: 30s}}"), ""},
		"in a baseline, though it recovers": {slow, with("phases=[{name: baseline, duration: 10s, rate: 120}, {name: quiet, duration: 10s, rate: 10}]"), "keeps_up"},
		"past a phase's limit, in the drain": {
			"role: slow, members: 2, service: 1ms, consume: {kind: log}, faults: [{at: 6s, crash: 1s, members: [1]}]",
			with("drain=2m", "load.expect={w: {age_p99: 1m}}", "w.consume.session=90s"), "keeps_up",
		},
		"a batch that is filling":         {"batch: {size: 5000, wait: 25s}", with("load.rate=100", "load.duration=45s"), ""},
		"batches that cannot keep up":     {"role: slow, service: 1300ms, batch: {size: 100}", with("load.rate=100"), "keeps_up"},
		"though they look unfilled":       {"role: slow, members: 4, service: 40s, batch: {size: 1000, wait: 1s}", with("drain=10m"), "keeps_up"},
		"a phase's own burst":             {slow, with("load.duration=1s", "load.rate=10", "load.burst=500"), ""},
		"swings that it makes up for":     {slow, with("load.rate=150", swings), ""},
		"swings that it does not":         {slow, with("load.rate=220", "load.duration=24s", swings), "keeps_up"},
		"it blocks the publisher instead": {slow + ", buffer: {limit: 10, on_full: block}", with("report=brief"), "keeps_up"},
	})
}

func TestIdleWorkersDoNotHideAQueue(t *testing.T) {
	const many = "role: slow, workers: 1000, service: 100ms"
	judgeAll(t, map[string]verdictCase{
		"they wait for a rate limit":       {many + ", rate_limit: 180/s", nil, "keeps_up"},
		"under a limit on age":             {many + ", rate_limit: 180/s", with("expect.w.age_max=3s"), ""},
		"they wait for a slot":             {many, with("resources=[{name: db, slots: 18}]", "w.uses=db"), "keeps_up"},
		"they slow one another":            {many, with("resources=[{name: db, slots: 1000, slowdown: {16: 1, 1000: 62.5}}]", "w.uses=db"), "keeps_up"},
		"they have slots enough":           {many, with("resources=[{name: db, slots: 21}]", "w.uses=db"), ""},
		"a rising load needs more of them": {"workers: 1000, service: 1s", with("load.ramp_to=400"), ""},
		"their work outlasts the phase":    {"role: slow, workers: 1000, service: 30s", with("load.rate=20"), ""},
	})
}

func TestChanceSeldomHidesASmallOverload(t *testing.T) {
	longOnSim(t)
	const seeds = 25
	for rate, fails := range map[int]struct{ least, most int }{90: {0, 0}, 105: {seeds - 1, seeds}, 110: {seeds, seeds}} {
		failed := 0
		for seed := range seeds {
			s := oneWorker(t, "role: slow, service: 10ms, service_dist: exponential", "load.arrivals=poisson", fmt.Sprint("load.rate=", rate), fmt.Sprint("seed=", seed))
			if c, _ := simulate(t, s).Check("keeps_up"); c.Verdict == report.Fail {
				failed++
			}
		}
		assert.True(t, fails.least <= failed && failed <= fails.most, "%d of %d fail at %d%% of capacity", failed, seeds, rate)
	}
}

func TestOnlyALimitOnPendingExcusesABacklog(t *testing.T) {
	const stalled = "role: slow, members: 4, service: 1s, faults: [{at: 2s, stall: 1h, members: [1]}]"
	judgeAll(t, map[string]verdictCase{
		"a short drain":                 {"role: slow, service: 1s, consume: {}", with("drain=29s"), "backlog keeps_up"},
		"a fault that outlasts the run": {stalled, nil, "backlog keeps_up"},
		"one event held to the end":     {stalled, with("load.rate=2"), "backlog"},
		"under that limit":              {stalled, with("expect.w.pending=100%"), ""},
		"a member that holds 90 for good": {
			"role: slow, members: 2, service: 1ms, consume: {prefetch: 90}, faults: [{at: 5s, stall: 1h, members: [1]}]",
			with("phases=[{name: load, duration: 10s, rate: 200}, {name: recovery, duration: 20s, rate: 200}]"), "backlog recovery",
		},
		"handlings that are under way": {"members: 20, service: 60s", with("load.rate=6/min", "load.duration=1h", "slo.healthy_age_p99=5m", "window=1m"), ""},
	})
}

func TestAWarmUpExcusesItsOwnEventsAndNoOthers(t *testing.T) {
	const crash = "members: 2, service: 1ms, consume: {kind: log}, faults: [{at: 6s, crash: 1s, members: [1]}]"
	phases := func(burst string) []string {
		return with("drain=1m", "phases=[{name: warmup, duration: 5s, rate: 100, burst: "+burst+"}, {name: load, duration: 20s, rate: 200}]")
	}
	judgeAll(t, map[string]verdictCase{
		"an outage after a quiet one":   {crash, phases("0"), "keeps_up healthy_isolation"},
		"an outage after a slow one":    {crash, phases("300"), "keeps_up healthy_isolation"},
		"and in a phase that may queue": {crash, append(phases("300"), "load.role=overload"), "healthy_isolation"},
		"its own, however late they end": {"service: 1ms", with(
			"phases=[{name: warmup, duration: 100ms, burst: 3000}, {name: pause, duration: 4s, rate: 0}, {name: load, duration: 5s, rate: 200}]"), ""},
	})
}

func TestStalenessCountsAsAgeWhereUpdatesAreReplaced(t *testing.T) {
	const state, coalesces = "classes=[{name: price, kind: state, keys: 10}]", "w.policy.price.use=coalesce"
	const stalls = "service: 1ms, faults: [{at: 2s, stall: 15s}]"
	judgeAll(t, map[string]verdictCase{
		"no stall":              {"service: 1ms", with(state, coalesces), ""},
		"a stall":               {stalls, with(state, coalesces), "healthy_isolation"},
		"against its own limit": {stalls, with(state, coalesces, "expect.w.age_p99=1s"), "expect:w:age_p99"},
		"that it allows":        {stalls, with(state, coalesces, "expect.w.staleness=20s"), ""},
	})
}

func TestADefaultNeverOverrulesTheAuthor(t *testing.T) {
	const (
		recovers = "phases=[{name: baseline, duration: 10s, rate: 100}, {name: recovery, duration: 22s, rate: 100}]"
		twoKinds = "classes=[{name: job, kind: command}, {name: bulk, kind: command}]"
		pause    = "service: 1ms, faults: [{at: 2s, stall: 2s}]"
	)
	judgeAll(t, map[string]verdictCase{
		"a slow handler with no queue":     {"members: 20, service: 200ms", with("load.rate=10"), ""},
		"but not one with a queue":         {"members: 20, service: 200ms", with("load.rate=10", "load.burst=100"), "healthy_isolation"},
		"nor past a limit that is written": {"members: 20, service: 200ms", with("load.rate=10", "slo.healthy_age_p99=100ms"), "healthy_isolation"},
		"its own limit":                    {"members: 12, service: 250ms, consume: {kind: log}", with("load.rate=12", "expect.w.age_p99=30s"), ""},
		"its own, over a stall":            {pause, with("expect.w.age_max=3s"), ""},
		"a phase's own":                    {pause, with("phases=[{name: hiccup, duration: 4s, rate: 200}, {name: load, duration: 9s, rate: 1}]", "load.rate=0", "hiccup.expect={w: {age_max: 3s}}"), ""},
		"one class's leaves the other's":   {pause, with(twoKinds, "expect={w/bulk: {age_max: 3s}}"), "healthy_isolation"},
		"and is not held to it":            {"service: 1ms, commands_first: true, faults: [{at: 2s, stall: 50ms}]", with(twoKinds, "expect={w/bulk: {age_max: 3s}}"), ""},
		"after slow stages": {"", with("classes=[{name: job, kind: command, topic: in}, {name: next, kind: command, from: w, topic: out}]",
			"subscribers=[{name: w, topics: [in], workers: 100, service: 300ms}, {name: sink, topics: [out]}]"), ""},
		"the recovery of a slow handler":    {"role: slow, workers: 50, service: 200ms", with(recovers), ""},
		"memory in a batch that is filling": {"service: 5ms, batch: {size: 500, wait: 3s}", with(recovers, "payload=20kB", "slo.healthy_age_p99=5s"), ""},
	})
}

func TestADeadLetterIsNotLost(t *testing.T) {
	s := oneWorker(t, "role: slow, service: 8s, consume: {prefetch: 10, ack_wait: 30s, attempts: 1}", "load.rate=0", "load.burst=10")
	onBothClocks(t, s, func(t *testing.T, r *lab.Report) {
		assert.Equal(t, report.Outcomes{Completed: 6, Failed: 4}, r.Conservation[0].Outcomes)
		assertFails(t, r, "work_done", "backlog")
	})
}

func TestWhatAMemberGivesBackUnhandledIsNoDuplicate(t *testing.T) {
	s := oneWorker(t, "role: slow, members: 2, service: 25ms, consume: {kind: log}, faults: [{at: 10s, away: 45s, members: [1]}]",
		"load.role=overload", "drain=5m", "expect.w.duplicates=0")
	onBothClocks(t, s, func(t *testing.T, r *lab.Report) {
		assertFails(t, r)
		assert.EqualValues(t, 4000, r.Conservation[0].Deliveries)
	})
}

// Left to finish what is due, either clock would take minutes over these retries.
func TestAnInterruptEndsARunThatHasFallenBehindItsClock(t *testing.T) {
	s := oneWorker(t, "members: 2, workers: 1000, service: 100us, fail: 100%", "load.burst=2000")
	for clock, run := range map[string]func(context.Context, lab.Scenario, ...lab.Option) (*lab.Report, error){"sim": lab.Simulate, "real": lab.Run} {
		t.Run(clock, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
			defer cancel()
			r, err := run(ctx, s)

			require.NoError(t, err)
			assert.Equal(t, report.Interrupted, r.Ending.Reason)
			assert.NotEqual(t, report.Pass, r.Verdict)
			assert.Less(t, r.Conservation[0].Deliveries, int64(100_000_000))
			assert.NoError(t, r.Verify())
		})
	}
}

// deafBus never returns from Close.
type deafBus struct {
	directBus
	released chan struct{}
}

func (b *deafBus) Close() error { <-b.released; return nil }

func TestAnInterruptedRunWaitsForNoBusLongerThanTwoSeconds(t *testing.T) {
	s := oneWorker(t, "")
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		b, began := &deafBus{directBus{carry: deliver}, make(chan struct{})}, time.Now()
		defer close(b.released)
		r, err := lab.Run(ctx, s, lab.InVirtualTime(), lab.WithBus(func() *deafBus { return b }))

		require.NoError(t, err)
		assert.Less(t, time.Since(began), 3*time.Second)
		assert.Equal(t, report.Inconclusive, r.Verdict)
	})
}

// silentQueue takes every event, gives none out, and cannot say what it holds.
type silentQueue struct{ directBus }

func (*silentQueue) CreateGroup(context.Context, bus.Group) error { return nil }
func (*silentQueue) Join(context.Context, bus.Member) error       { return nil }
func (*silentQueue) Remaining(context.Context, string) ([]uint64, error) {
	return nil, errors.New("connection refused")
}

func TestABrokerThatCouldNotBeAskedHasLostNothing(t *testing.T) {
	s := oneWorker(t, "role: slow, consume: {}, faults: [{at: 0s, away: 1h}]", "load.role=overload")
	r := labtest.TryVirtual(t, s, lab.WithBus(func() *silentQueue { return new(silentQueue) }))

	assert.Equal(t, report.Inconclusive, r.Verdict, "%v", r.Unmet())
}

func TestAHandlingThatOutlastsItsDeadlineCanOverwriteTheLastValue(t *testing.T) {
	const last = 200
	for name, c := range map[string]struct {
		slow  uint64 // the value whose first handling is late
		ends  error
		fails []string
	}{
		"the value before the last": {last - 1, nil, []string{"final_state"}},
		"which then fails":          {last - 1, errors.New("too late"), nil},
		"the last value":            {last, nil, nil},
		"an early value":            {last / 2, nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := labtest.Parse(t, `
classes: [{name: price, kind: state, keys: 1}]
subscribers: [{name: w, workers: 2, retry: {ack_deadline: 5ms}}]
phases: [{name: load, duration: 2s, rate: 100}]`)
			var tried atomic.Bool
			r := labtest.TryVirtual(t, s, lab.WithHandler("w", func(_ context.Context, e lab.Event) error {
				if e.Sequence != c.slow || tried.Swap(true) {
					return nil
				}
				time.Sleep(50 * time.Millisecond)
				return c.ends
			}))
			assertFails(t, r, c.fails...)
		})
	}
}

func TestWorkDoneTwiceAfterAnAckDeadlineIsToleratedUnlessOnceIsWritten(t *testing.T) {
	const overrunning = `
classes: [{name: charge, kind: command}]
subscribers: [{name: w, role: slow, service: 30ms, workers: 2, retry: {ack_deadline: 20ms}}]
phases: [{name: load, duration: 20s, rate: 10}]`

	tolerated := labtest.Simulate(t, labtest.Parse(t, overrunning))
	require.Len(t, tolerated.Repeats, 1)
	assert.Equal(t, report.RepeatedEffect, tolerated.Repeats[0].Breach)
	assert.EqualValues(t, 200, tolerated.Repeats[0].Count)

	for _, written := range []string{"guarantee.delivery=exactly_once", "w.guarantee.delivery=exactly_once"} {
		assertFails(t, labtest.TryVirtual(t, labtest.Parse(t, overrunning, written)), "no_duplicates")
	}
}
