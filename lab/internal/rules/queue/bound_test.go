package queue

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var oneOfEach = []Class{State: {Kind: State, Policy: Policy{Use: Coalesce}}, Hint: {Kind: Hint}, Command: {Kind: Command}}

func sized(value int, kind Kind, size int32) item {
	return item{Value: value, Class: uint16(kind), Size: size}
}

func TestABoundCountsWhatIsInFlightAndNotWhatIsReplaced(t *testing.T) {
	r := newRig(t, Config[int, int]{Bound: Bound{Bytes: 10}}, oneOfEach...)
	r.offer(0, sized(1, Command, 5))
	r.offer(0, sized(2, State, 5))
	held, _ := r.take(0)
	assert.Equal(t, Refused, r.offer(0, sized(3, Command, 1)))
	assert.Equal(t, Absorbed, r.offer(0, sized(4, State, 5)))
	assert.Equal(t, Refused, r.offer(0, sized(5, State, 6)))
	r.done(held)
	assert.Equal(t, Queued, r.offer(0, sized(6, Command, 5)))
	assert.Equal(t, map[Reason][]int{Full: {3, 5}, Replaced: {2}}, r.lost)
}

func TestTheOldestHintsMakeWayOnlyIfThatIsEnough(t *testing.T) {
	r := newRig(t, Config[int, int]{Bound: Bound{Bytes: 10, WhenFull: ShedOldest}}, oneOfEach...)
	for i, kind := range []Kind{State, Hint, Command, Hint, Hint} {
		r.offer(0, sized(i+1, kind, 2))
	}
	assert.Equal(t, Refused, r.offer(0, sized(6, Command, 7)))
	assert.Equal(t, Queued, r.offer(0, sized(7, Command, 3)))
	assert.Equal(t, map[Reason][]int{Full: {6}, Evicted: {2, 4}}, r.lost)
	assert.Equal(t, []int{1, 3, 5, 7}, r.drain(0))
}

func TestOnlyWhatCanFitLaterMustWait(t *testing.T) {
	r := newRig(t, Config[int, int]{Bound: Bound{Bytes: 10, WhenFull: Wait}}, oneOfEach...)
	r.offer(0, sized(1, State, 10))
	for it, want := range map[item]bool{sized(2, Command, 10): true, sized(3, Command, 11): false, sized(4, State, 10): false} {
		*r.Draft() = it
		assert.Equal(t, want, r.MustWait(0), "item %d", it.Value)
	}
}

func TestCommandsCanGoFirstWhileTheRestStayOneLine(t *testing.T) {
	r := newRig(t, Config[int, int]{CommandsFirst: true}, oneOfEach...)
	for i, kind := range []Kind{State, Hint, Command, Hint, Command} {
		r.offer(0, sized(i+1, kind, 0))
	}
	assert.Equal(t, []int{3, 5, 1, 2, 4}, r.drain(0))
}

func TestDroppingTheOldestSparesWhatIsStored(t *testing.T) {
	r := newRig(t, Config[int, int]{}, Class{Kind: Command, Policy: Policy{Use: Durable}}, Class{Kind: Hint})
	r.offer(0, item{Value: 1})
	r.NextWrite()
	r.Wrote(0, 1, true)
	r.offer(0, item{Value: 2, Class: 1})
	dropped, _ := r.DropOldest()
	assert.Equal(t, 2, dropped.Value)
	_, ok := r.DropOldest()
	assert.False(t, ok)
	assert.Equal(t, []int{1}, r.drain(0))
}

func TestPrependedItemsComeBetweenThoseInFlightAndThoseWaiting(t *testing.T) {
	r := newRig(t, Config[int, int]{}, oneOfEach...)
	r.offer(0, sized(1, Command, 0))
	held, _ := r.take(0)
	r.offer(0, sized(4, Command, 0))
	r.offer(0, sized(5, Hint, 0))
	r.Prepend(slices.Values([]*item{new(sized(2, Hint, 0)), new(sized(3, Command, 0))}))
	items := r.InOrder([]*ticket{&held})
	require.Len(t, items, 5)
	for i, it := range items {
		assert.Equal(t, i+1, it.Value)
	}
	assert.Equal(t, []int{2, 3, 4, 5}, r.drain(0))
}
