package mailbox_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

var hintsAndCommands = classes{{Name: "hint", Kind: mailbox.Hint}, {Kind: mailbox.Command}}

func TestAFullMailboxRefusesUntilAMessageHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		box := open(t, config{Bound: mailbox.Bound{Bytes: 100}, Handle: (&handler{takes: time.Second}).handle})
		require.NoError(t, box.Put(t.Context(), message{Size: 60}))
		assert.ErrorIs(t, box.Put(t.Context(), message{Size: 60}), mailbox.ErrFull)
		assert.ErrorIs(t, box.Put(t.Context(), message{Size: 101}), mailbox.ErrTooLarge)
		time.Sleep(time.Second + 1)
		assert.NoError(t, box.Put(t.Context(), message{Size: 60}))
		assert.Equal(t, mailbox.Counts{Offered: 4, Rejected: 2, Completed: 1, Handling: 1}, box.Snapshot().Counts)
	})
}

func TestAMessageWithNoSizeIsWeighed(t *testing.T) {
	box, err := mailbox.Open(t.Context(), mailbox.Config[any]{
		Bound:  mailbox.Bound{Bytes: 100},
		Handle: func(context.Context, mailbox.Message[any]) error { return nil },
	})
	require.NoError(t, err)
	put := func(value any) error { return box.Put(t.Context(), mailbox.Message[any]{Value: value}) }
	assert.ErrorContains(t, put(make([]byte, 101)), "101 bytes")
	assert.ErrorContains(t, put(strings.Repeat("x", 101)), "101 bytes")
	assert.ErrorContains(t, put(make([]int, 100)), "201 bytes")
	assert.ErrorContains(t, put(make(chan int)), "needs Message.Size")
	_, err = box.Shutdown(within(t, time.Minute))
	assert.NoError(t, err)
}

func TestPublishersWaitForRoomInOrderAndNoLongerThanTheirContexts(t *testing.T) {
	for name, classes := range map[string]classes{"in memory": nil, "durable": durableCommands} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := handler{takes: time.Second}
				box := open(t, config{Classes: classes, Store: storeFor(classes, new(store)), Bound: mailbox.Bound{Messages: 1, WhenFull: mailbox.Wait}, Handle: h.handle})
				var answers [5]chan error
				for value, patience := range []time.Duration{time.Hour, time.Hour, time.Second / 2, time.Hour, time.Hour} {
					answers[value] = make(chan error, 1)
					go func() { answers[value] <- box.Put(within(t, patience), message{Value: value}) }()
					synctest.Wait()
				}
				assert.Equal(t, 4, box.Snapshot().Blocked)
				time.Sleep(2500 * time.Millisecond)
				drain(t, box)

				assert.Equal(t, []int{0, 1, 3}, valuesOf(h.done))
				assert.NoError(t, <-answers[3])
				gaveUp := <-answers[2]
				assert.ErrorIs(t, gaveUp, mailbox.ErrFull)
				assert.ErrorIs(t, gaveUp, context.DeadlineExceeded)
				assert.ErrorIs(t, <-answers[4], mailbox.ErrClosed)
			})
		})
	}
}

func TestHintsMakeWayForCommandsAndCommandsForNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shed := map[int]mailbox.Reason{}
		box := open(t, config{
			Classes: hintsAndCommands, Bound: mailbox.Bound{Messages: 3, WhenFull: mailbox.ShedOldest},
			Handle: (&handler{takes: time.Second}).handle,
			OnShed: func(m message, why mailbox.Reason) { shed[m.Value] = why },
		})
		for value, class := range []string{"", "hint", "hint", "hint", "", ""} {
			require.NoError(t, box.Put(t.Context(), message{Value: value, Class: class}))
		}
		assert.ErrorIs(t, box.Put(t.Context(), message{Value: 6}), mailbox.ErrFull)
		assert.Equal(t, map[int]mailbox.Reason{1: mailbox.Evicted, 2: mailbox.Evicted, 3: mailbox.Evicted, 6: mailbox.Full}, shed)
		assert.Equal(t, mailbox.Counts{Offered: 3, Evicted: 3}, box.Snapshot().Classes["hint"])
	})
}

func TestMessagesThatAwaitARetryCountAgainstTheBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		box := open(t, config{Bound: mailbox.Bound{Messages: 2}, Requeue: true, Attempts: 2, Backoff: time.Hour, Handle: alwaysFail})
		put(t, box, 1, 2)
		synctest.Wait()
		assert.ErrorIs(t, box.Put(t.Context(), message{}), mailbox.ErrFull)
	})
}

func TestCommandsCanGoFirstWithoutAController(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := handler{takes: time.Second}
		box := open(t, config{Classes: hintsAndCommands, CommandsFirst: true, Handle: h.handle})
		for value, class := range []string{"hint", "hint", "", "hint", ""} {
			require.NoError(t, box.Put(t.Context(), message{Value: value, Class: class}))
		}
		drain(t, box)
		assert.Equal(t, []int{0, 2, 4, 1, 3}, valuesOf(h.done))
	})
}
