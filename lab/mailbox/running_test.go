package mailbox_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

type (
	traceKey   struct{}
	serviceKey struct{}
)

func TestTheHandlerGetsTheValuesOfPutsContextButNotItsEnd(t *testing.T) {
	eitherWay(t, func(t *testing.T, classes classes) {
		var seen []string
		box, err := mailbox.Open(context.WithValue(t.Context(), serviceKey{}, "shop"), config{
			Classes: classes,
			Handle: func(ctx context.Context, _ message) error {
				time.Sleep(time.Second)
				seen = append(seen, fmt.Sprintf("%v %v %v", ctx.Value(serviceKey{}), ctx.Value(traceKey{}), context.Cause(ctx)))
				return nil
			},
		})
		require.NoError(t, err)
		for trace := range 2 {
			ctx, cancel := context.WithCancel(context.WithValue(t.Context(), traceKey{}, trace))
			require.NoError(t, box.Put(ctx, message{}))
			cancel()
		}
		put(t, box, 0)
		drain(t, box)
		assert.Equal(t, []string{"shop 0 <nil>", "shop 1 <nil>", "shop <nil> <nil>"}, seen)
	})
}

func TestABatchHandlerCanAskForTheValuesOfEachPut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		box := open(t, config{BatchWait: time.Second, HandleBatch: func(ctx context.Context, batch []message) error {
			assert.Nil(t, ctx.Value(traceKey{}))
			for i, m := range batch {
				assert.Equal(t, m.Value, mailbox.MessageContext(ctx, i).Value(traceKey{}))
			}
			return nil
		}})
		for trace := range 3 {
			require.NoError(t, box.Put(context.WithValue(t.Context(), traceKey{}, trace), message{Value: trace}))
		}
		drain(t, box)
		assert.EqualValues(t, 3, box.Snapshot().Completed)
	})
}

func TestAHandlerThatKeepsPuttingDoesNotBuildAnEndlessContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var box *mailbox.Mailbox[int]
		hops := 0
		box = open(t, config{Handle: func(ctx context.Context, m message) error {
			if ctx.Value(traceKey{}) == nil || hops == 1000 {
				return nil
			}
			hops++
			return box.Put(ctx, m)
		}})
		require.NoError(t, box.Put(context.WithValue(t.Context(), traceKey{}, 1), message{}))
		synctest.Wait()
		assert.Equal(t, 32, hops)
	})
}

func TestMoreWorkersTakeUpABacklogAtOnceAndFewerLetItFinish(t *testing.T) {
	eitherWay(t, func(t *testing.T, classes classes) {
		h := handler{takes: time.Second}
		box := open(t, config{Classes: classes, Handle: h.handle})
		for value := range 600 {
			put(t, box, value)
		}
		time.Sleep(2500 * time.Millisecond)
		require.NoError(t, box.SetWorkers(8))
		assert.Equal(t, mailbox.Counts{Offered: 600, Completed: 2, Handling: 8, Waiting: 590}, box.Snapshot().Counts)
		require.NoError(t, box.SetWorkers(1))
		time.Sleep(1250 * time.Millisecond)
		assert.Equal(t, mailbox.Counts{Offered: 600, Completed: 10, Handling: 1, Waiting: 589}, box.Snapshot().Counts)
		drain(t, box)
		require.Len(t, h.done, 600)
		assert.IsIncreasing(t, valuesOf(h.done[10:]))
	})
}

// On the real clock, so that the change meets a worker that is in the middle of its run.
func TestAChangeOfSettingsNeitherLosesNorRepeatsAMessage(t *testing.T) {
	for round := range 200 {
		var handled []int
		box := open(t, config{BatchSize: 1 + round%4, HandleBatch: func(_ context.Context, batch []message) error {
			handled = append(handled, valuesOf(batch)...)
			return nil
		}})
		for value := range 600 {
			if put(t, box, value); value == 3*round {
				require.NoError(t, box.SetLimit("", 1000))
			}
		}
		drain(t, box)
		require.Len(t, handled, 600)
		require.IsIncreasing(t, handled)
		require.Equal(t, mailbox.Counts{Offered: 600, Completed: 600}, box.Snapshot().Counts)
	}
}

func TestLimitsCanBeChangedWhileItRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		box := open(t, config{Handle: (&handler{takes: time.Hour}).handle})
		put(t, box, 1, 2, 3)
		require.NoError(t, box.SetLimit("", 2))
		assert.ErrorIs(t, box.Put(t.Context(), message{}), mailbox.ErrRejected)
		require.NoError(t, box.SetLimit("", 0))

		require.NoError(t, box.SetBound(mailbox.Bound{Messages: 3, WhenFull: mailbox.Wait}))
		time.AfterFunc(time.Second, func() { assert.NoError(t, box.SetBound(mailbox.Bound{})) })
		assert.NoError(t, box.Put(within(t, time.Minute), message{}))

		require.NoError(t, box.SetBudgets(map[string]float64{"a": 1}))
		assert.ErrorIs(t, box.Put(t.Context(), message{Tenant: "b"}), mailbox.ErrOverBudget)

		assert.ErrorContains(t, box.SetWorkers(0), "at least one")
		assert.ErrorContains(t, box.SetLimit("none", 1), `no class "none"`)
		assert.ErrorContains(t, box.SetBound(mailbox.Bound{Bytes: -1}), "negative")
		assert.ErrorContains(t, box.SetBudgets(map[string]float64{"a": -1}), "finite rate")
	})
}

func TestOnModeHearsOfEachChangeAtTheEndOfAWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		changes := make(chan string, 10)
		start := time.Now()
		box := open(t, config{
			Controller: &mailbox.Controller{Enter: mailbox.Thresholds{Queue: 1}, Leave: mailbox.Thresholds{Windows: 2}},
			Handle:     (&handler{takes: 400 * time.Millisecond}).handle,
			OnMode:     func(controlled bool) { changes <- fmt.Sprint(controlled, time.Since(start)) },
		})
		for range 2 { // the controller sleeps before each
			time.Sleep(time.Minute + 350*time.Millisecond)
			put(t, box, 1, 2, 3, 4)
		}
		for _, want := range []string{"true 1m1s", "false 1m4s", "true 2m1s", "false 2m5s"} {
			assert.Equal(t, want, <-changes)
		}
	})
}

func TestAHandlerCanShutItsMailboxDownWithoutWaitingForItself(t *testing.T) {
	for workers, abandoned := range map[int][]int{1: {2, 3, 4}, 2: {2}} {
		eitherWay(t, func(t *testing.T, classes classes) {
			var box *mailbox.Mailbox[int]
			start := time.Now()
			leftovers := make(chan mailbox.Leftover[int], 1)
			box = open(t, config{Classes: classes, Workers: workers, Handle: func(_ context.Context, m message) error {
				if time.Sleep(time.Millisecond); m.Value == 2 {
					left, _ := box.Shutdown(context.Background())
					leftovers <- left
				}
				return nil
			}})
			put(t, box, 1, 2, 3, 4)
			assert.Equal(t, abandoned, valuesOf((<-leftovers).Abandoned))
			assert.LessOrEqual(t, time.Since(start), 3*time.Millisecond)
		})
	}
}

func TestAHandlerThatShutsDownAnotherMailboxWaitsForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		other := open(t, config{Handle: (&handler{takes: time.Second}).handle})
		put(t, other, 1, 2)
		box := open(t, config{Handle: func(ctx context.Context, _ message) error {
			_, err := other.Shutdown(ctx)
			return err
		}})
		put(t, box, 1)
		drain(t, box)
		assert.EqualValues(t, 2, other.Snapshot().Completed)
	})
}

func TestWhatIsAbandonedComesInTheOrderItWasAccepted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		box := open(t, config{
			Classes: hintsAndCommands, Workers: 8, Requeue: true, Attempts: 2, Backoff: time.Hour,
			Handle: func(ctx context.Context, m message) error {
				if calls.Add(1)%5 == 0 {
					return errDown
				}
				return sleep(ctx, time.Duration(1+m.Value%7)*time.Second)
			},
		})
		for value := range 100 {
			require.NoError(t, box.Put(t.Context(), message{Value: value, Class: hintsAndCommands[value%2].Name}))
		}
		left, _ := box.Shutdown(within(t, 10500*time.Millisecond))
		assert.Len(t, left.Abandoned, 100-int(box.Snapshot().Completed))
		assert.IsIncreasing(t, valuesOf(left.Abandoned))
	})
}

func TestABatchDoesNotWaitForMoreThanItsClassMayHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		box := open(t, config{
			Classes: classes{{Kind: mailbox.Command, Limit: 5}}, BatchWait: time.Hour,
			HandleBatch: func(context.Context, []message) error { return nil },
		})
		for value := range 20 {
			put(t, box, value)
			synctest.Wait()
		}
		assert.EqualValues(t, 20, box.Snapshot().Completed)
	})
}
