package mailbox_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

func eitherWay(t *testing.T, test func(*testing.T, classes)) {
	for name, classes := range bothWays {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, classes) }) })
	}
}

func TestAConfigurationThatCannotWorkSaysWhy(t *testing.T) {
	for want, c := range map[string]config{
		"one of Handle and HandleBatch":     {HandleBatch: func(context.Context, []message) error { return nil }},
		"need HandleBatch":                  {BatchSize: 5},
		"cannot be negative":                {Workers: -1},
		"both Encode and Decode":            {Encode: func(int) ([]byte, error) { return nil, nil }},
		`class "a": set Kind`:               {Classes: classes{{Name: "a"}}},
		"two classes have this name":        {Classes: classes{{Kind: mailbox.Hint}, {Kind: mailbox.State}}},
		"needs a Store":                     {Classes: durableCommands},
		"command class cannot use coalesce": {Classes: classes{{Kind: mailbox.Command, Use: mailbox.Coalesce}}},
		"KeepOneIn go together":             {Classes: classes{{Kind: mailbox.Hint, Use: mailbox.Sample}}},
		"has an Order":                      {Classes: classes{{Kind: mailbox.State, Order: mailbox.Busiest}}},
		"has a MaxWait":                     {Classes: classes{{Kind: mailbox.State, MaxWait: 1}}},
		"hints cannot be Keyed":             {Classes: classes{{Kind: mailbox.Hint, Keyed: true}}},
		"from 0 to 1":                       {Jitter: 1.5},
		"needs a bound":                     {Bound: mailbox.Bound{WhenFull: mailbox.Wait}},
		"one of DeadLetter and OnFail":      {OnFail: func(message, error) {}, DeadLetter: func(context.Context, message, error) error { return nil }},
		"finite rate":                       {Budgets: map[string]float64{"a": -1}},
		"cannot be above":                   {Controller: &mailbox.Controller{Leave: mailbox.Thresholds{Queue: 20_000}}},
	} {
		c.Handle = new(handler).handle
		_, err := mailbox.Open(t.Context(), c)
		assert.ErrorContains(t, err, want)
	}
}

func TestAMessageArrivesAsItWasPut(t *testing.T) {
	eitherWay(t, func(t *testing.T, classes classes) {
		var h handler
		box := open(t, config{Classes: classes, Handle: h.handle})
		sent := message{Value: 1, Key: "k", Seq: 2, Tenant: "t", ID: "id", At: time.Now().Add(-time.Hour), Size: 3}
		require.NoError(t, box.Put(t.Context(), sent))
		assert.ErrorIs(t, box.Put(t.Context(), message{Class: "unknown"}), mailbox.ErrRejected)
		drain(t, box)
		assert.Equal(t, []message{sent}, h.done)
		assert.ErrorIs(t, box.Put(t.Context(), sent), mailbox.ErrClosed)
	})
}

func TestClassesThatGoDifferentWaysAreStillOneLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := handler{takes: time.Second}
		box := open(t, config{Handle: h.handle, Classes: classes{
			{Name: "e", Kind: mailbox.Command},
			{Name: "q", Kind: mailbox.Command, Limit: 100},
		}})
		for value, class := range "eeqeeqqeeeeeeeeeqe" {
			require.NoError(t, box.Put(t.Context(), message{Value: value, Class: string(class)}))
			time.Sleep(time.Duration(value) * 150 * time.Millisecond)
		}
		drain(t, box)
		assert.Len(t, h.done, 18)
		assert.IsIncreasing(t, valuesOf(h.done))
	})
}

func TestClassesThatPassTogetherAreCountedApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		box := open(t, config{Handle: (&handler{takes: time.Second}).handle, Classes: classes{{Name: "a", Kind: mailbox.Hint}, {Name: "b", Kind: mailbox.State}}})
		for _, class := range "aabab" {
			require.NoError(t, box.Put(t.Context(), message{Class: string(class)}))
		}
		time.Sleep(3500 * time.Millisecond)
		assert.Equal(t, map[string]mailbox.Counts{
			"a": {Offered: 3, Completed: 2, Handling: 1},
			"b": {Offered: 2, Completed: 1, Waiting: 1},
		}, box.Snapshot().Classes)
	})
}

func TestASnapshotSaysWhereEveryMessageIs(t *testing.T) {
	eitherWay(t, func(t *testing.T, classes classes) {
		box := open(t, config{Classes: classes, Handle: (&handler{takes: time.Second}).handle})
		for range 1000 {
			require.NoError(t, box.Put(t.Context(), message{Size: 1000}))
		}
		time.Sleep(300*time.Second + time.Millisecond)
		got := box.Snapshot()
		assert.Equal(t, mailbox.Counts{Offered: 1000, Completed: 300, Handling: 1, Waiting: 699}, got.Counts)
		assert.Equal(t, 300*time.Second+time.Millisecond, got.Oldest)
		assert.Greater(t, got.Bytes, int64(699_000))
		drain(t, box)
		assert.Less(t, box.Snapshot().Bytes, int64(5000))
	})
}

func TestAFailingMessageIsRetriedInPlaceAndThenHandedToOnFail(t *testing.T) {
	eitherWay(t, func(t *testing.T, classes classes) {
		var log []string
		start := time.Now()
		box := open(t, config{
			Classes: classes, Attempts: 3, Backoff: time.Second,
			Handle: func(_ context.Context, m message) error {
				log = append(log, fmt.Sprint(m.Value, " at ", time.Since(start)))
				if m.Value == 2 {
					panic("boom")
				}
				return nil
			},
			OnFail: func(m message, err error) {
				assert.ErrorContains(t, err, "panicked: boom")
				log = append(log, fmt.Sprint(m.Value, " failed"))
			},
		})
		put(t, box, 1, 2, 3)
		drain(t, box)
		assert.Equal(t, []string{"1 at 0s", "2 at 0s", "2 at 1s", "2 at 3s", "2 failed", "3 at 3s"}, log)
		assert.Equal(t, mailbox.Counts{Offered: 3, Completed: 2, Failed: 1}, box.Snapshot().Counts)
	})
}

func TestShutdownReturnsWhatItsDeadlineLeftUnhandled(t *testing.T) {
	eitherWay(t, func(t *testing.T, classes classes) {
		box := open(t, config{Classes: classes, Handle: (&handler{takes: time.Second}).handle})
		put(t, box, 1, 2, 3)
		time.Sleep(time.Millisecond)
		put(t, box, 4)
		start := time.Now()
		left, err := box.Shutdown(within(t, 1500*time.Millisecond))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, []int{2, 3, 4}, valuesOf(left.Abandoned))
		assert.Equal(t, 1500*time.Millisecond, time.Since(start))
		assert.Zero(t, box.Snapshot().Failed)
	})
}

func TestShutdownDoesNotWaitForEverForAHandlerThatIgnoresItsContext(t *testing.T) {
	eitherWay(t, func(t *testing.T, classes classes) {
		release := make(chan struct{})
		defer close(release)
		box := open(t, config{Classes: classes, Handle: func(context.Context, message) error { <-release; return nil }})
		put(t, box, 1, 2)
		start := time.Now()
		left, err := box.Shutdown(within(t, time.Second))
		assert.Error(t, err)
		assert.Equal(t, []int{1, 2}, valuesOf(left.Abandoned))
		assert.LessOrEqual(t, time.Since(start), 3*time.Second)
	})
}

func TestABatchGoesWhenItIsFullOrHasWaitedLongEnough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		batches := make(chan string, 10)
		start := time.Now()
		box := open(t, config{Workers: 4, BatchSize: 3, BatchWait: time.Second, HandleBatch: func(_ context.Context, batch []message) error {
			batches <- fmt.Sprint(valuesOf(batch), time.Since(start))
			return nil
		}})
		for value := range 5 {
			put(t, box, value)
			time.Sleep(100 * time.Millisecond)
		}
		assert.Equal(t, "[0 1 2] 200ms", <-batches)
		assert.Equal(t, "[3 4] 1.3s", <-batches)
	})
}

func TestWorkersShareTheKeysButNeverOneKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := handler{takes: time.Second}
		box := open(t, config{Classes: classes{{Kind: mailbox.State}}, Workers: 4, Handle: h.handle})
		for value, key := range []string{"a", "a", "a", "b", "c", "b"} {
			require.NoError(t, box.Put(t.Context(), message{Value: value, Key: key}))
		}
		time.Sleep(2500 * time.Millisecond)
		h.mu.Lock()
		defer h.mu.Unlock()
		assert.ElementsMatch(t, []int{0, 3, 4}, valuesOf(h.done[:3]))
		assert.ElementsMatch(t, []int{1, 5}, valuesOf(h.done[3:]))
	})
}

func TestOnShedHearsOfEveryLossAndMayCallTheMailbox(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var box *mailbox.Mailbox[int]
		var shed []string
		box = open(t, config{
			Classes: coalescedState, Handle: (&handler{takes: time.Second}).handle,
			Rule: func(m message, _ int) mailbox.Verdict {
				if m.Value < 0 {
					return mailbox.Discard
				}
				return mailbox.Keep
			},
			OnShed: func(m message, why mailbox.Reason) {
				shed = append(shed, fmt.Sprintf("%d %s of %d", m.Value, why, box.Snapshot().Offered))
			},
		})
		put(t, box, 1)
		synctest.Wait()
		put(t, box, 2, 3)
		assert.ErrorIs(t, box.Put(t.Context(), message{Value: -4}), mailbox.ErrRejected, "state cannot be discarded, only refused")
		assert.Equal(t, []string{"2 replaced of 3", "-4 refused by policy of 4"}, shed)
	})
}

func TestATenantOverItsBudgetIsToldSoAndTheOthersAreNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		box := open(t, config{Budgets: map[string]float64{"loud": 50, "quiet": 50}, Handle: (&handler{takes: 9 * time.Millisecond}).handle})
		for range 100 {
			for range 20 {
				if err := box.Put(t.Context(), message{Tenant: "loud"}); err != nil {
					require.ErrorIs(t, err, mailbox.ErrOverBudget)
				}
			}
			require.NoError(t, box.Put(t.Context(), message{Tenant: "quiet"}))
			time.Sleep(40 * time.Millisecond)
		}
		assert.Greater(t, box.Snapshot().Rejected, int64(1600))
	})
}

func TestTheControllerCompressesABacklogAndLetsGoAfterwards(t *testing.T) {
	for adaptive, switchesUnderLoad := range map[bool]int{true: 1, false: 3} {
		synctest.Test(t, func(t *testing.T) {
			box := open(t, config{
				Classes: coalescedState, Handle: (&handler{takes: 10 * time.Millisecond}).handle,
				Controller: &mailbox.Controller{Adaptive: adaptive, Enter: mailbox.Thresholds{Queue: 1500}},
			})
			for i := range 12_500 {
				require.NoError(t, box.Put(t.Context(), message{Key: strconv.Itoa(i % 10)}))
				time.Sleep(time.Millisecond)
			}
			got := box.Snapshot()
			assert.Equal(t, switchesUnderLoad, got.Switches)
			assert.LessOrEqual(t, got.Waiting, int64(10))
			time.Sleep(10 * time.Second)
			assert.False(t, box.Snapshot().Controlled)
		})
	}
}

func TestAStalledHandlerDoesNotLookHealthy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		box := open(t, config{Controller: &mailbox.Controller{}, Handle: (&handler{takes: time.Hour}).handle})
		put(t, box, 1)
		time.Sleep(4500 * time.Millisecond)
		assert.True(t, box.Snapshot().Controlled)
	})
}

// On the real clock, so that the race detector sees real contention.
func TestTheBooksBalanceWithManyPublishersAndAShutdownInTheMiddle(t *testing.T) {
	for name, c := range map[string]config{
		"one worker": {},
		"a crowd":    {Workers: 4, BatchWait: time.Millisecond, Controller: &mailbox.Controller{Window: time.Millisecond, Enter: mailbox.Thresholds{Queue: 20}}},
	} {
		t.Run(name, func(t *testing.T) {
			var offered, ended atomic.Int64
			c.Classes = classes{
				{Name: "0", Kind: mailbox.Command},
				{Name: "1", Kind: mailbox.State, Use: mailbox.Coalesce, Order: mailbox.Busiest},
				{Name: "2", Kind: mailbox.Hint, Use: mailbox.Sample, KeepOneIn: 3, TTL: time.Millisecond},
			}
			c.HandleBatch = func(_ context.Context, batch []message) error {
				if batch[0].Value%7 == 0 {
					return errors.New("unlucky")
				}
				ended.Add(int64(len(batch)))
				return nil
			}
			c.OnFail = func(message, error) { ended.Add(1) }
			c.OnShed = func(message, mailbox.Reason) { ended.Add(1) }
			box := open(t, c)

			var publishers sync.WaitGroup
			for range 4 {
				publishers.Go(func() {
					for i := 0; box.Put(t.Context(), message{Value: i, Class: strconv.Itoa(i / 50 % 3), Key: strconv.Itoa(i % 40)}) == nil; i++ {
						offered.Add(1)
					}
				})
			}
			for offered.Load() < 30_000 {
				s := box.Snapshot()
				require.Equal(t, s.Offered, s.Completed+s.Failed+s.Replaced+s.Sampled+s.Stale+s.Waiting+s.Handling)
			}
			drain(t, box)
			publishers.Wait()
			assert.Equal(t, offered.Load()+4, ended.Load(), "with the last Put of each publisher, which was rejected")
		})
	}
}
