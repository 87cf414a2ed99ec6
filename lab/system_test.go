package lab_test

// Faults of work queues and whole systems, with answers that come from arithmetic.

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/durable"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// jobs is one class of commands for one slow subscriber, w, with time to finish.
func jobs(t *testing.T, subscriber, phase string, settings ...string) lab.Scenario {
	return labtest.Parse(t, fmt.Sprintf(`
drain: 10m
classes: [{name: job, kind: command}]
subscribers: [{name: w, role: slow, %s}]
phases: [{name: load, role: overload, %s}]`, subscriber, phase), settings...)
}

func TestFourMembersWaitAsErlangSays(t *testing.T) {
	longOnSim(t)
	s := jobs(t, "members: 4, service: 10ms, service_dist: exponential, consume: {prefetch: 1}", "duration: 30m, rate: 320, arrivals: poisson")
	r := labtest.Simulate(t, s)

	assert.InEpsilon(t, 7.46, float64(r.Total.Subscribers["w"].AgeStart.Mean), 0.05)
	require.NoError(t, s.Set("load.duration", "20s"))
	assert.Equal(t, simulate(t, s).Total.Subscribers["w"].AgeStart, labtest.RunVirtual(t, s).Total.Subscribers["w"].AgeStart)
}

func TestOneMemberHoardsLongTasks(t *testing.T) {
	hoarding := func(prefetch string) lab.Scenario {
		return jobs(t, "members: 4, service: 60s, faults: [{at: 0s, away: 1s, members: [2, 3, 4]}]", "duration: 1s, burst: 4",
			"w.consume.prefetch="+prefetch, "expect={w: {age_max: 62s}}")
	}
	onBothClocks(t, hoarding("4"), func(t *testing.T, r *lab.Report) {
		assert.EqualValues(t, 240_000, r.Total.Subscribers["w"].AgeEnd.Max)
		assert.Equal(t, report.Member{Idle: 179_000}, r.Total.Subscribers["w"].Members["w-2"])
		assert.Contains(t, check(t, r, "expect:w:age_max").Cause, "waited at w-1")
	})
	onBothClocks(t, hoarding("1"), func(t *testing.T, r *lab.Report) {
		assertFails(t, r)
		assert.EqualValues(t, 61_000, r.Total.Subscribers["w"].AgeEnd.Max)
	})
}

func TestAnEarlyAcknowledgementLosesWhatACrashedMemberHeld(t *testing.T) {
	crashing := func(ack string) lab.Scenario {
		return jobs(t, "service: 500ms, faults: [{at: 2.2s, crash: 2s}]", "duration: 10s, rate: 1", "w.consume.ack="+ack)
	}
	onBothClocks(t, crashing("before"), func(t *testing.T, r *lab.Report) {
		assertFails(t, r, "durable_safety")
		assert.Equal(t, report.Outcomes{Completed: 9, Dropped: 1}, r.Conservation[0].Outcomes)
		assert.Equal(t, ids(3, 3), r.Losses[0].IDs)
		assert.Contains(t, check(t, r, "durable_safety").Advice(), "ack: after")
	})
	onBothClocks(t, crashing("after"), func(t *testing.T, r *lab.Report) {
		assert.Equal(t, report.Pass, r.Verdict)
		assert.EqualValues(t, 11, r.Conservation[0].Deliveries)
	})
}

func TestAPoisonMessageComesStraightBack(t *testing.T) {
	const poisoned, load = "service: 1ms, consume: {}, faults: [{at: 1s, poison: 1}]", "duration: 20s, rate: 100"
	onBothClocks(t, jobs(t, poisoned, load, "drain=30s"), func(t *testing.T, r *lab.Report) {
		assertFails(t, r, "backlog")
		assert.Regexp(t, `ID 101 was delivered to w [\d,]{6} times`, check(t, r, "backlog").Cause)
	})
	onBothClocks(t, jobs(t, poisoned, load, "w.consume.attempts=5"), func(t *testing.T, r *lab.Report) {
		assert.Equal(t, report.Pass, r.Verdict)
		assert.Equal(t, report.Outcomes{Completed: 1999, Failed: 1}, r.Conservation[0].Outcomes)
		assert.Equal(t, "dead-lettered", r.Losses[0].Cause)
	})
	t.Run("and cannot spin the clock by taking no time", func(t *testing.T) {
		assertFails(t, simulate(t, jobs(t, poisoned, load, "drain=30s", "w.service=0s")), "backlog")
	})
}

func TestAStagePublishesNothingForAFailureThatItsStoreReplays(t *testing.T) {
	r := simulate(t, labtest.Parse(t, `
classes: [{name: job, kind: command, topic: jobs}, {name: result, kind: command, topic: results, from: w}]
subscribers:
  - name: w
    topics: [jobs]
    service: 1ms
    workers: 4
    fail: 0.5
    policy: {job: {use: durable}}
    consume: {prefetch: 20, nack_delay: 200ms}
    faults: [{at: 100ms, crash: 10ms}, {at: 300ms, crash: 10ms}]
  - {name: sink, topics: [results], guarantee: {delivery: at_least_once}}
phases: [{name: load, duration: 500ms, rate: 3000}]`))

	assert.Empty(t, r.Violations)
	assert.EqualValues(t, 1500, r.Total.Subscribers["sink"].Completed)
}

func TestARepeatThatIsRefusedAtOnceCannotSpinTheClock(t *testing.T) {
	for _, kind := range []string{"queue", "log"} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		// The second copy comes to w after it has done the first, and finds the other subscriber in the only slot.
		r, err := lab.Simulate(ctx, labtest.Parse(t, `
classes: [{name: job, kind: command, resend: {timeout: 50ms, attempts: 2}}]
resources: [{name: pool, slots: 1, when_full: fail}]
subscribers:
  - {name: w, role: slow, service: 1ms, uses: pool, consume: {kind: `+kind+`}}
  - {name: other, role: slow, service: 100ms, uses: pool, link: {delay: 5ms}}
phases: [{name: load, duration: 1s, rate: 1}]`))
		require.NoError(t, err)
		assert.Equal(t, report.Finished, r.Ending.Reason, kind)
		assert.Greater(t, r.Total.Subscribers["w"].CallsRefused, int64(10), kind)
	}
}

const betweenCommits = "service: 1ms, consume: {kind: log, commit_every: 5s}, faults: [{at: 6s, crash: 1s}]"

func TestACrashBetweenCommitsRepeatsWhatWasDoneSince(t *testing.T) {
	onBothClocks(t, jobs(t, betweenCommits, "duration: 10s, rate: 100"), func(t *testing.T, r *lab.Report) {
		assert.Equal(t, report.Pass, r.Verdict)
		require.Len(t, r.Repeats, 1)
		assert.Equal(t, ids(501, 600), r.Repeats[0].IDs)
	})
	onBothClocks(t, jobs(t, betweenCommits, "duration: 10s, rate: 100", "guarantee.delivery=exactly_once"), func(t *testing.T, r *lab.Report) {
		assertFails(t, r, "no_duplicates")
	})
}

func TestAHandlerProvesThatItIsIdempotent(t *testing.T) {
	s := jobs(t, betweenCommits, "duration: 10s, rate: 100")
	r := labtest.TryVirtual(t, s, lab.WithHandler("w", func(ctx context.Context, _ lab.Event) error {
		lab.Effect(ctx)
		return nil
	}))
	assertFails(t, r, "effects_once")
	assert.Contains(t, check(t, r, "effects_once").Detail, "IDs 501 to 600")

	synctest.Test(t, func(t *testing.T) {
		db, err := durable.Open(filepath.Join(t.TempDir(), "effects.db"))
		require.NoError(t, err)
		defer db.Close()
		r, err = lab.Run(t.Context(), s, lab.InVirtualTime(), lab.WithHandler("w", func(ctx context.Context, e lab.Event) error {
			applied, err := db.Once(ctx, fmt.Sprint(e.ID), func(*durable.State) error { return nil })
			if applied {
				lab.Effect(ctx)
			}
			return err
		}))
		require.NoError(t, err)
	})
	assert.Equal(t, report.Pass, check(t, r, "effects_once").Verdict)
	assert.Len(t, r.Repeats, 1)
}

func TestAHotPartitionHasOneMember(t *testing.T) {
	s := jobs(t, "members: 4, service: 10ms, consume: {kind: log}", "duration: 20s, rate: 200", "job.keys=1", "expect={w: {age_p99: 1s}}")
	onBothClocks(t, s, func(t *testing.T, r *lab.Report) {
		load := r.Phases[0].Subscribers["w"]
		assert.InDelta(t, 100, r.Phases[0].Rate(load.Completed), 1)
		assert.InDelta(t, 2000, *load.QueuePredicted, 1)
		assert.Regexp(t, `^the key key-0001 had about 100% of the events of w`, check(t, r, "expect:w:age_p99").Cause)
	})
}

func TestResendsKeepAnOverloadAlive(t *testing.T) {
	storm := func(settings ...string) lab.Scenario {
		return jobs(t, "service: 10ms, faults: [{at: 10s, stall: 3s}]", "duration: 120s, rate: 70",
			append([]string{"job.resend={timeout: 1s, attempts: 4}"}, settings...)...)
	}
	lastTenSeconds := func(r *lab.Report) (perSecond float64) {
		for _, w := range r.Windows {
			if w.Start >= 110_000 && w.End <= 120_000 {
				perSecond += float64(w.Subscribers["w"].Completed) / 10
			}
		}
		return perSecond
	}
	onBothClocks(t, storm(), func(t *testing.T, r *lab.Report) {
		assert.InDelta(t, 25, lastTenSeconds(r), 1)
		assert.InEpsilon(t, 19_560, r.Phases[0].Subscribers["w"].QueueEnd, 0.01)
	})
	onBothClocks(t, storm("job.resend.budget=10%"), func(t *testing.T, r *lab.Report) {
		assert.InDelta(t, 70, lastTenSeconds(r), 1)
		assert.Zero(t, r.Phases[0].Subscribers["w"].QueueEnd)
	})
}

func TestADeadSinkStopsAPipeline(t *testing.T) {
	onBothClocks(t, labtest.Profile(t, "pipeline"), func(t *testing.T, r *lab.Report) {
		assert.InDelta(t, 15_000, float64(r.Total.Subscribers["dashboard"].AgeEnd.Max), 50)
		for _, name := range []string{"healthy_isolation", "offered_load"} {
			assert.Equal(t, "archive", check(t, r, name).Culprit)
			assert.NotContains(t, check(t, r, name).Cause, "parser", "the stage only handed the wait on")
		}
		assert.Len(t, r.Stages, 3)
		var text strings.Builder
		assert.NoError(t, r.WriteText(&text))
		assert.Regexp(t, `Stages\n.*\n  \(publisher\) +- +[1-9]`, text.String())
		wait := r.Total.PublisherLag.Mean - r.Total.PublisherBlocked/report.Millis(r.Total.Published)
		assert.InDelta(t, float64(r.Total.Subscribers["parser"].AgeEnd.Mean-wait), float64(r.Stages[0].Adds), 1, "the publisher's wait is not the first stage's")
		assert.NoError(t, r.Verify())
	})
}

func TestTwoHandlersShareAPool(t *testing.T) {
	onBothClocks(t, labtest.Profile(t, "shared-pool", "drain=10m"), func(t *testing.T, r *lab.Report) {
		load := r.Phases[0]
		assert.InDelta(t, 60, load.Rate(load.Subscribers["checkout"].Completed), 5)
		assert.InDelta(t, 194, load.Rate(load.Subscribers["reports"].Completed), 2)
		assertFails(t, r, "healthy_isolation")
		assert.Equal(t, "reports", check(t, r, "healthy_isolation").Culprit)
	})
}

func TestSmallEventsWaitBehindALargeOneOnASlowLink(t *testing.T) {
	s := jobs(t, "link: {bandwidth: 125kB/s}", "duration: 100s, rate: 10",
		"classes=[{name: job, kind: command, share: 999, payload: 100B}, {name: upload, kind: command, share: 1, payload: 2MB}]",
		"expect={w/job: {age_max: 1s}}", "seed=2")
	onBothClocks(t, s, func(t *testing.T, r *lab.Report) {
		c := check(t, r, "expect:w/job:age_max")
		require.EqualValues(t, 1, r.Conservation[1].Published)
		assert.InDelta(t, 16_000, c.Observed, 150)
		assert.Contains(t, c.Cause, "the class upload")
	})
}

// leavingBus has a channel for each subscriber. A careless one closes that when the subscriber leaves.
type leavingBus struct {
	careless bool
	mu       sync.Mutex
	readers  []reader
	running  sync.WaitGroup
}

type reader struct {
	events chan lab.Event
	left   <-chan struct{}
}

func (b *leavingBus) Subscribe(ctx context.Context, s lab.Subscriber) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := reader{make(chan lab.Event, 64), ctx.Done()}
	b.readers = append(b.readers, r)
	b.running.Go(func() {
		for {
			select {
			case e := <-r.events:
				s.Deliver(e)
			case <-r.left:
				b.mu.Lock()
				defer b.mu.Unlock()
				if b.careless {
					close(r.events)
				}
				return
			}
		}
	})
	return nil
}

func (b *leavingBus) Publish(_ context.Context, e lab.Event) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, r := range b.readers {
		select {
		case r.events <- e:
		case <-r.left:
		}
	}
	return nil
}

func (b *leavingBus) Close() error { b.running.Wait(); return nil }

func TestSubscribersLeaveDuringASend(t *testing.T) {
	s := labtest.Parse(t, `
classes: [{name: hint, kind: hint}]
subscribers: [{name: s, count: 20, faults: [{at: 2s, away: 1s}]}]
phases: [{name: load, duration: 5s, rate: 1000}]`)
	r := labtest.RunVirtual(t, s, lab.WithBus(func() lab.Bus { return &leavingBus{} }))
	for _, row := range append(r.Conservation, labtest.Simulate(t, s).Conservation...) {
		assert.EqualValues(t, 4000, row.Published)
		assert.EqualValues(t, 4000, row.Completed)
	}

	r = labtest.TryVirtual(t, s, lab.WithBus(func() lab.Bus { return &leavingBus{careless: true} }))
	assert.Equal(t, report.Fail, r.Verdict)
	assert.Contains(t, r.Unmet()[0].Detail, "send on closed channel")
}

func TestAHundredMembersShareAThousandPartitions(t *testing.T) {
	r := labtest.Simulate(t, jobs(t, "members: 100, service: 10ms, consume: {kind: log, partitions: 1000}", "duration: 10s, rate: 5000"))

	for name, member := range r.Total.Subscribers["w"].Members {
		assert.InDelta(t, 500, member.Completed, 100, name)
	}
	assert.Len(t, r.Total.Subscribers["w"].Partitions, 1000)
}

func TestAPlainBusCannotShareEvents(t *testing.T) {
	_, err := lab.Run(t.Context(), jobs(t, "members: 2", "duration: 1s, rate: 1"), withDirectBus(deliver))

	assert.ErrorContains(t, err, "bus.Queue")
}

func TestEachProfileThatFailsHasItsCureOneSettingAway(t *testing.T) {
	longOnSim(t)
	causes := map[string]string{
		"work-queue": "repeats", "rebalance": "ran up against the poll limit", "retry-storm": "request was sent again",
		"pipeline": "archive held", "shared-pool": "reports held the slots of db",
	}
	for name, cause := range causes {
		t.Run(name, func(t *testing.T) {
			source, err := scenario.ProfileSource(name)
			require.NoError(t, err)
			cure := regexp.MustCompile(`The cure: --set (\S+)`).FindSubmatch(source)
			onBothClocks(t, labtest.Profile(t, name), func(t *testing.T, r *lab.Report) {
				require.Equal(t, report.Fail, r.Verdict)
				assert.Contains(t, r.Unmet()[0].Cause, cause)
			})
			onBothClocks(t, labtest.Profile(t, name, string(cure[1])), func(t *testing.T, r *lab.Report) {
				assert.Equal(t, report.Pass, r.Verdict, "%v", r.Unmet())
			})
		})
	}
}

func TestACommandThatIsRejectedAfterAStageIsLost(t *testing.T) {
	onBothClocks(t, labtest.Profile(t, "pipeline", "archive.buffer.on_full=reject"), func(t *testing.T, r *lab.Report) {
		assertFails(t, r, "durable_safety", "work_done")
		assert.Equal(t, "archive", check(t, r, "durable_safety").Culprit)
	})
}

func TestTheDefaultPrefetchFeedsTheWorkersOfEveryPhase(t *testing.T) {
	labtest.Simulate(t, jobs(t, "members: 1, service: 50ms", "duration: 20s, rate: 100, set: {w.workers: 8}", "expect={w: {age_max: 50ms}}"))
}

func TestACauseIsWhatMadeTheEventsLate(t *testing.T) {
	for subscriber, cause := range map[string]string{
		"members: 2, service: 15ms, consume: {max_unacked: 1}":                                        "had nothing to do",
		"members: 1, service: 1ms, link: {delay: 40ms}":                                               "waited on its link",
		"members: 4, service: 5ms, consume: {kind: log}, faults: [{at: 5s, crash: 1h, members: [1]}]": "a crash stopped the partitions of w-1 from 5 s to 50 s",
		"members: 2, service: 25ms, consume: {prefetch: 500, ack_wait: 4s}":                           "was busy",
	} {
		r := simulate(t, jobs(t, subscriber, "duration: 20s, rate: 100", "expect={w: {age_p99: 1s}}"))
		assert.Contains(t, check(t, r, "expect:w:age_p99").Cause, cause, subscriber)
	}
}

func TestEachEventOfABatchHasItsOwnEffect(t *testing.T) {
	s := jobs(t, "batch: {size: 4, wait: 50ms}", "duration: 1s, rate: 100")
	for _, handler := range []lab.Option{
		lab.WithHandler("w", func(ctx context.Context, _ lab.Event) error { lab.Effect(ctx); return nil }),
		lab.WithBatchHandler("w", func(ctx context.Context, _ []lab.Event) error { lab.Effect(ctx); return nil }),
		lab.WithBatchHandler("w", func(ctx context.Context, batch []lab.Event) error { lab.Effect(ctx, batch...); return nil }),
	} {
		assert.EqualValues(t, 100, labtest.RunVirtual(t, s, handler).Conservation[0].Effects)
	}
}
