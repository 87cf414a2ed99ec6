package lab_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/mailbox"
	"github.com/pressurelab/pressurelab/lab/report"
)

func TestEachOverflowBehaviourLosesWhatItSays(t *testing.T) {
	for onFull, want := range map[string]struct {
		outcomes report.Outcomes
		ids      []report.Range
	}{
		"drop_newest": {report.Outcomes{Completed: 256, Dropped: 744}, ids(257, 1000)},
		"drop_oldest": {report.Outcomes{Completed: 256, Dropped: 744}, ids(1, 744)},
		"reject":      {report.Outcomes{Completed: 256, Rejected: 744}, ids(257, 1000)},
		"disconnect":  {report.Outcomes{Dropped: 1000}, ids(1, 1000)},
		"block":       {report.Outcomes{Completed: 1000}, nil},
	} {
		t.Run(onFull, func(t *testing.T) {
			onBothClocks(t, fieldCase(t, "spike", "reader.buffer.on_full="+onFull), func(t *testing.T, r *lab.Report) {
				var lost []report.Range
				for _, loss := range r.Losses {
					lost = append(lost, loss.IDs...)
				}
				assert.Equal(t, want.outcomes, r.Conservation[0].Outcomes)
				assert.Equal(t, want.ids, lost)
			})
		})
	}
}

func TestABufferBlocksForItsWaitBeforeItDrops(t *testing.T) {
	onBothClocks(t, fieldCase(t, "spike", "reader.buffer.wait=300ms"), func(t *testing.T, r *lab.Report) {
		assert.Equal(t, ids(257, 259), r.Losses[0].IDs, "three waits run out during a stall of a second")
		assert.EqualValues(t, 1000, r.Total.PublisherBlocked)
	})
}

func TestADisconnectedSubscriberComesBack(t *testing.T) {
	onBothClocks(t, fieldCase(t, "spike", "spike.rate=100", "reader.buffer.on_full=disconnect", "reader.buffer.reconnect=1.5s"),
		func(t *testing.T, r *lab.Report) {
			assert.Equal(t, report.Outcomes{Completed: 50, Dropped: 1150}, r.Conservation[0].Outcomes)
		})
}

func TestAStallFreezesTheWorkInHand(t *testing.T) {
	onBothClocks(t, labtest.Parse(t, `
subscribers: [{name: reader, role: slow, service: 1s, faults: [{at: 500ms, stall: 20s}, {at: 10s, stall: 20s}]}]
phases: [{name: one, duration: 1s, burst: 1}]
drain: 1m`), func(t *testing.T, r *lab.Report) {
		assertFails(t, r)
		assert.EqualValues(t, 30_500, r.Total.Subscribers["reader"].AgeEnd.Max, "stalls that overlap count once")
		assert.EqualValues(t, 5000, r.Windows[4].Subscribers["reader"].AgeP99, "a stalled handler does not look healthy")
	})
}

// crashing has 500 commands waiting when it crashes, and is down for 1,000 more.
const crashing = `
classes: [{name: command, kind: command}]
subscribers:
  - {name: reader, role: slow, service: 2ms, faults: [{at: 1s, crash: 1s}]}
phases: [{name: overload, duration: 3s, rate: 1000}]`

func TestACrashLosesWhatIsInMemoryAndWhatComesMeanwhile(t *testing.T) {
	onBothClocks(t, labtest.Parse(t, crashing), func(t *testing.T, r *lab.Report) {
		assertFails(t, r, "durable_safety")
		assert.Equal(t, []any{"lost in a crash", ids(500, 1000)}, []any{r.Losses[0].Cause, r.Losses[0].IDs})
		assert.Equal(t, []any{"down after a crash", ids(1001, 2000)}, []any{r.Losses[1].Cause, r.Losses[1].IDs})
	})
}

func TestAStoreSavesTheBacklogFromACrashButNotWhatComesMeanwhile(t *testing.T) {
	onBothClocks(t, labtest.Parse(t, crashing, "reader.policy.command.use=durable"), func(t *testing.T, r *lab.Report) {
		assertFails(t, r, "durable_safety")
		assert.InDelta(t, 1000, r.Conservation[0].Dropped, 2, "and the last one or two, which were not yet stored")
	})
}

func TestCommandsAdmittedByThePublisherSurviveACrashAndTakeEffectOnce(t *testing.T) {
	s := labtest.Parse(t, crashing, "reader.policy.command.use=durable", "reader.policy.command.admit=publisher")
	examine := func(t *testing.T, r *lab.Report) {
		assertFails(t, r)
		assert.Equal(t, report.Outcomes{Completed: 3000}, r.Conservation[0].Outcomes)
		assert.EqualValues(t, 3000, r.Conservation[0].DurableAdmitted)
		assert.Positive(t, r.Conservation[0].Redeliveries)
	}
	onBothClocks(t, s, examine)
	t.Run("past a bus that loses everything", func(t *testing.T) { examine(t, labtest.TryVirtual(t, s, withDirectBus(lose))) })
}

func TestRetriesTurnFailuresIntoCompletions(t *testing.T) {
	failed := func(attempts string) int64 {
		r := simulate(t, labtest.Parse(t, oneReader, "steady.rate=10000", "reader.fail=50%", "reader.retry.attempts="+attempts, "reader.retry.backoff=5ms",
			"classes=[{name: command}]", "expect.reader.failed=60%"))
		assertFails(t, r)
		return r.Total.Subscribers["reader"].Failed
	}

	assert.InDelta(t, 5000, failed("1"), 4*50)
	assert.InDelta(t, 1250, failed("3"), 4*33)
}

func TestWhatIsLeftWhenTheDrainRunsOutIsPending(t *testing.T) {
	onBothClocks(t, fieldCase(t, "uncapped", "drain=5005ms"), func(t *testing.T, r *lab.Report) {
		assert.Equal(t, report.DrainExpired, r.Ending.Reason)
		assert.Equal(t, report.Outcomes{Completed: 1500, Pending: 8500}, r.Conservation[0].Outcomes)
		assert.Equal(t, []any{"in a handler", ids(1501, 1501)}, []any{r.Losses[0].Cause, r.Losses[0].IDs})
	})
}

func TestAPendingCommandIsSafeOnlyInAStore(t *testing.T) {
	const unfinished = `
classes: [{name: command, kind: command}]
subscribers: [{name: reader, role: slow, service: 1m}]
phases: [{name: few, duration: 1s, burst: 5}]
drain: 1s
expect: {reader: {pending: 5}}`
	onBothClocks(t, labtest.Parse(t, unfinished), func(t *testing.T, r *lab.Report) { assertFails(t, r, "durable_safety") })
	onBothClocks(t, labtest.Parse(t, unfinished, "reader.policy.command.use=durable"), func(t *testing.T, r *lab.Report) {
		assertFails(t, r)
		assert.EqualValues(t, 5, r.Conservation[0].PendingStored)
	})
}

func TestCommandsLeftInAStoreAreReportedAndKeptOutOfTheNextRun(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	run := func(settings ...string) *lab.Report {
		return labtest.Run(t, labtest.Parse(t, `
report: brief
classes: [{name: command, kind: command}]
subscribers: [{name: reader, policy: {command: {use: durable}}}]
phases: [{name: few, duration: 100ms, burst: 5}]
expect: {reader: {pending: 5}}`, settings...), lab.WithStoreDir(dir))
	}
	require.EqualValues(t, 5, run("reader.service=1m", "drain=0s").Conservation[0].PendingStored)

	for range 2 {
		r := run()
		assert.Equal(t, report.Outcomes{Completed: 5}, r.Conservation[0].Outcomes)
		require.Len(t, r.Notes, 1)
		assert.Contains(t, r.Notes[0], "an earlier run left 5 commands")
	}
}

func TestADamagedStoreStopsTheRunBeforeItStarts(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "commands.db"), []byte(strings.Repeat("not a store", 2000)), 0o600))

	_, err := lab.Run(t.Context(), fieldCase(t, "full-disk"), lab.WithStoreDir(dir))

	assert.ErrorContains(t, err, "damaged")
}

// brokenStore answers every Put with put's error.
type brokenStore struct {
	forgetfulStore
	put func(context.Context) error
}

func (s brokenStore) Put(ctx context.Context, _ []mailbox.Record) (int, error) { return 0, s.put(ctx) }

func withBrokenStore(put func(context.Context) error) lab.Option {
	return lab.WithStore(func(context.Context, string) (mailbox.Store, error) { return brokenStore{put: put}, nil })
}

func TestAFailingStoreRejects(t *testing.T) {
	r := labtest.TryVirtual(t, fieldCase(t, "full-disk", "writer.policy.command.limit=1000"),
		withBrokenStore(func(context.Context) error { return errors.New("disk on fire") }))

	assertFails(t, r, "work_done")
	assert.Equal(t, report.Outcomes{Rejected: 200}, r.Conservation[0].Outcomes)
	assert.Equal(t, "store: disk on fire", r.Incidents[1].What)
}

func TestACommandThatMayBeStoredIsNeverCalledRejected(t *testing.T) {
	r := labtest.TryVirtual(t, fieldCase(t, "full-disk", "writer.policy.command.limit=1000"),
		withBrokenStore(func(context.Context) error { return mailbox.ErrUncertain }))

	assert.Equal(t, report.Outcomes{Pending: 200}, r.Conservation[0].Outcomes)
	assert.Zero(t, r.Conservation[0].MemoryOnly, "none was accepted")
	assert.Equal(t, "waiting for its store", r.Stuck[0].Doing)
}

func TestAnInterruptedRunReportsWhatItHadDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 32_500*time.Millisecond+time.Microsecond)
		defer cancel()
		r, err := lab.Run(ctx, labtest.Profile(t, "sustained-60s"), lab.InVirtualTime())

		require.NoError(t, err)
		assertFails(t, r)
		assert.Equal(t, report.Inconclusive, r.Verdict)
		assert.Equal(t, report.Interrupted, r.Ending.Reason)
		assert.Len(t, r.Phases, 3)
		assert.EqualValues(t, 27_501, r.Total.Published)
		assert.InDelta(t, 5200, r.Total.Subscribers["slow_c"].Pending, 5)
	})
}

func TestABacklogThatWouldExhaustMemoryStopsTheRun(t *testing.T) {
	s := labtest.Parse(t, oneReader, "reader.service=1s", "steady.rate=1000000", "steady.duration=10m")
	r := simulate(t, s, lab.WithMaxMemory(64<<20))

	assert.Equal(t, report.MemoryLimit, r.Ending.Reason)
	assert.Less(t, r.Total.Published, int64(2_000_000))
	assert.Zero(t, r.Total.Subscribers["reader"].Unaccounted)
	limit, _ := r.Check("memory_limit")
	assert.Equal(t, report.Fail, limit.Verdict)
}

func TestTheBusyTimeOfManyWorkersDoesNotOverflow(t *testing.T) {
	r := simulate(t, labtest.Parse(t, oneReader, "reader.service=700h", "reader.workers=10000", "steady.rate=10000",
		"dashboard.share=0", "window=720h", "drain=720h"))

	assert.InEpsilon(t, 10_000*700*3600e3, float64(r.Total.Subscribers["reader"].Busy), 1e-9)
}
