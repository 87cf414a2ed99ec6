package mailbox_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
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

var (
	errDown       = errors.New("down")
	keyedCommands = classes{{Kind: mailbox.Command, Keyed: true}}
)

func alwaysFail(context.Context, message) error { return errDown }

// waitsOf returns the pauses between the attempts at one message that always fails with err.
func waitsOf(t *testing.T, c config, err error) (waits []time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		var last time.Time
		c.OnFail = func(_ message, cause error) { assert.ErrorIs(t, cause, errDown) }
		c.Handle = func(context.Context, message) error {
			if !last.IsZero() {
				waits = append(waits, time.Since(last))
			}
			last = time.Now()
			return err
		}
		box := open(t, c)
		put(t, box, 1)
		drain(t, box)
		assert.EqualValues(t, 1, box.Snapshot().Failed)
	})
	return waits
}

func TestBackoffDoublesUpToItsCap(t *testing.T) {
	for _, requeue := range []bool{false, true} {
		assert.Equal(t, []time.Duration{10, 20, 25, 25}, waitsOf(t, config{Attempts: 5, Backoff: 10, MaxBackoff: 25, Requeue: requeue}, errDown))
	}
	assert.Equal(t, []time.Duration{10, 10}, waitsOf(t, config{Attempts: 3, Backoff: 10, Requeue: true}, errDown))
}

func TestJitterSpreadsWaitsBelowTheCap(t *testing.T) {
	waits := waitsOf(t, config{Attempts: 100, Backoff: time.Second, MaxBackoff: time.Second, Jitter: 0.5}, errDown)
	for _, wait := range waits {
		assert.InDelta(t, 0.75, wait.Seconds(), 0.25)
	}
	assert.NotEqual(t, waits[:10], waits[10:20])
}

func TestAPermanentErrorIsNotRetried(t *testing.T) {
	for _, requeue := range []bool{false, true} {
		assert.Empty(t, waitsOf(t, config{Attempts: 5, Requeue: requeue}, fmt.Errorf("shipping: %w", mailbox.Permanent(errDown))))
	}
	assert.NoError(t, mailbox.Permanent(nil))
}

func TestARequeuedCommandFreesItsWorkerButNotItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log []string
		start := time.Now()
		box := open(t, config{
			Classes: keyedCommands, Requeue: true, Attempts: 2, Backoff: time.Second,
			Handle: func(_ context.Context, m message) error {
				if log = append(log, fmt.Sprint(m.Value, " at ", time.Since(start))); len(log) == 1 {
					return errDown
				}
				return nil
			},
		})
		for value, key := range []string{"a", "a", "b"} {
			require.NoError(t, box.Put(t.Context(), message{Value: value, Key: key}))
		}
		synctest.Wait()
		assert.Equal(t, mailbox.Counts{Offered: 3, Completed: 1, Waiting: 2}, box.Snapshot().Counts)
		drain(t, box)
		assert.Equal(t, []string{"0 at 0s", "2 at 0s", "0 at 1s", "1 at 1s"}, log)
	})
}

func TestKeyedCommandsEndInOrderThroughFailuresAndChangesOfWorkers(t *testing.T) {
	for _, requeue := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			ended := map[string][]int{}
			end := func(m message) error {
				if rand.N(3) == 0 {
					return errDown
				}
				mu.Lock()
				defer mu.Unlock()
				ended[m.Key] = append(ended[m.Key], m.Value)
				return nil
			}
			box := open(t, config{
				Classes: keyedCommands, Requeue: requeue, Attempts: 2, Backoff: time.Millisecond,
				Handle: func(_ context.Context, m message) error {
					time.Sleep(rand.N(5 * time.Millisecond))
					return end(m)
				},
				DeadLetter: func(_ context.Context, m message, _ error) error { return end(m) },
			})
			for value := range 1000 {
				require.NoError(t, box.Put(t.Context(), message{Value: value, Key: strconv.Itoa(rand.N(20))}))
				if time.Sleep(time.Millisecond); value%100 == 99 {
					require.NoError(t, box.SetWorkers(1+rand.N(8)))
				}
			}
			time.Sleep(24 * time.Hour)
			drain(t, box)
			total := 0
			for _, values := range ended {
				assert.IsIncreasing(t, values)
				total += len(values)
			}
			assert.Equal(t, 1000, total)
		})
	}
}

func TestACommandStaysStoredUntilDeadLetterTakesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			s      store
			h      handler
			sinkUp atomic.Bool
		)
		errSink := errors.New("the sink is down")
		c := config{
			Classes: classes{{Kind: mailbox.Command, Use: mailbox.Durable, Keyed: true}}, Store: &s,
			Handle: func(ctx context.Context, m message) error {
				if m.Value == 0 {
					return errDown
				}
				return h.handle(ctx, m)
			},
			DeadLetter: func(_ context.Context, _ message, cause error) error {
				if assert.ErrorIs(t, cause, errDown); !sinkUp.Load() {
					return errSink
				}
				return nil
			},
		}
		box := open(t, c)
		for value, key := range []string{"a", "a", "b"} {
			require.NoError(t, box.Put(t.Context(), message{Value: value, Key: key}))
		}
		time.Sleep(time.Hour)
		assert.Equal(t, 1, box.Snapshot().DeadLetters)
		left, err := box.Shutdown(t.Context())
		assert.ErrorIs(t, err, errSink)
		assert.Equal(t, mailbox.Leftover[int]{Kept: 2}, left)
		require.Len(t, s.held(), 2)

		box = open(t, c)
		time.Sleep(time.Hour)
		sinkUp.Store(true)
		time.Sleep(time.Minute + time.Second)
		assert.Equal(t, mailbox.Counts{Replayed: 2, Failed: 1, Completed: 1}, box.Snapshot().Counts)
		assert.Equal(t, []int{2, 1}, valuesOf(h.done))
		assert.Empty(t, s.held())
	})
}

func TestAPanicInOnFailLosesNeitherTheProcessNorTheCommand(t *testing.T) {
	eitherWay(t, func(t *testing.T, classes classes) {
		box := open(t, config{
			Classes: classes,
			Handle: func(_ context.Context, m message) error {
				if time.Sleep(time.Second); m.Value == 3 {
					return errDown
				}
				return nil
			},
			OnFail: func(message, error) { panic("boom") },
		})
		put(t, box, 1, 2, 3, 4, 5)
		left, err := box.Shutdown(t.Context())
		assert.ErrorContains(t, err, "OnFail panicked: boom")
		assert.Equal(t, []int{3}, valuesOf(left.Abandoned))
		assert.Equal(t, mailbox.Counts{Offered: 5, Completed: 4, Waiting: 1}, box.Snapshot().Counts)
	})
}

func TestNoOtherCallbackCanEndTheProcessByAPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		box := open(t, config{
			Classes:    classes{{Kind: mailbox.Hint, Use: mailbox.Coalesce}},
			Controller: &mailbox.Controller{Enter: mailbox.Thresholds{Queue: 1}},
			Handle:     (&handler{takes: 2 * time.Second}).handle,
			Rule:       func(message, int) mailbox.Verdict { panic("rule") },
			OnShed:     func(message, mailbox.Reason) { panic("shed") },
			OnMode:     func(bool) { panic("mode") },
		})
		box.WatchAges(func(string, time.Duration) { panic("age") })
		put(t, box, 1, 2, 3)
		drain(t, box)
		assert.Equal(t, mailbox.Counts{Offered: 3, Completed: 2, Replaced: 1}, box.Snapshot().Counts)
	})
}

func TestShutdownOutlastsOneRefusalOfDeadLetter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		offers := 0
		box, err := mailbox.Open(t.Context(), mailbox.Config[int]{
			Classes: []mailbox.Class{{Kind: mailbox.Command, Keyed: true}},
			Handle: func(_ context.Context, m mailbox.Message[int]) error {
				if time.Sleep(time.Millisecond); m.Value == 0 {
					return errors.New("poison")
				}
				return nil
			},
			DeadLetter: func(context.Context, mailbox.Message[int], error) error {
				if offers++; offers == 1 {
					return errors.New("not now")
				}
				return nil
			},
		})
		require.NoError(t, err)
		for i := range 100 {
			require.NoError(t, box.Put(t.Context(), mailbox.Message[int]{Value: i, Key: "one"}))
		}

		_, err = box.Shutdown(t.Context())

		require.NoError(t, err)
		assert.EqualValues(t, 99, box.Snapshot().Completed)
	})
}

func TestTheWaitStartsAfreshOnceDeadLetterTakesACommand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			box    *mailbox.Mailbox[int]
			offers [2][]time.Time // by value
		)
		box = open(t, config{Classes: keyedCommands, Handle: alwaysFail, DeadLetter: func(_ context.Context, m message, _ error) error {
			offers[m.Value] = append(offers[m.Value], time.Now())
			switch n := len(offers[m.Value]); {
			case m.Value == 0 && n == 10: // after minutes, and while a worker is refused another
				assert.NoError(t, box.Put(t.Context(), message{Value: 1, Key: "second"}))
				synctest.Wait()
			case m.Value == 0 || n < 3:
				return errDown
			}
			return nil
		}})
		putKeys(t, box, "first")
		time.Sleep(time.Hour)
		drain(t, box)

		require.Len(t, offers[1], 3)
		assert.Equal(t, time.Second, offers[1][2].Sub(offers[1][1]))
	})
}
