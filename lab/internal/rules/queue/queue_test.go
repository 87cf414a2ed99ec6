package queue

import (
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

type (
	item   = Item[int, int]
	ticket = Ticket[int, int]
)

// rig is a queue that records what it sheds, by value.
type rig struct {
	*Queue[int, int]
	lost map[Reason][]int
}

func newRig(t *testing.T, config Config[int, int], classes ...Class) *rig {
	t.Helper()
	r := &rig{lost: map[Reason][]int{}}
	config.Classes = classes
	config.Shed = func(it *item, why Reason) { r.lost[why] = append(r.lost[why], it.Value) }
	var err error
	r.Queue, err = New(config)
	require.NoError(t, err)
	return r
}

func (r *rig) drain(now time.Duration) (values []int) {
	for ticket, ok := r.take(now); ok; ticket, ok = r.take(now) {
		values = append(values, ticket.Item().Value)
		r.done(ticket)
	}
	return values
}

// offerKeys offers one item for each key, with values that count from 1.
func (r *rig) offerKeys(keys ...int) {
	for i, key := range keys {
		r.offer(0, item{Value: i + 1, Key: key, Due: time.Duration(i)})
	}
}

var (
	always   = Config[int, int]{}
	switched = Config[int, int]{Switched: true}

	coalesced = Class{Kind: State, Policy: Policy{Use: Coalesce}}
	sampled   = Class{Kind: Hint, Policy: Policy{Use: Sample, KeepOneIn: 2}}
	durable   = Class{Kind: Command, Policy: Policy{Use: Durable}}
)

func TestAPolicyThatBreaksItsKindsPromiseIsRefused(t *testing.T) {
	for want, class := range map[string]Class{
		"command class cannot use sample":   {Kind: Command, Policy: Policy{Use: Sample}},
		"command class cannot use coalesce": {Kind: Command, Policy: Policy{Use: Coalesce}},
		"state class cannot use sample":     {Kind: State, Policy: Policy{Use: Sample}},
		"only hints may expire":             {Kind: Command, Policy: Policy{TTL: 1}},
		"cannot be negative":                {Policy: Policy{Limit: -1}},
		"no order 2":                        {Policy: Policy{Order: 2}},
	} {
		_, err := New(Config[int, int]{Classes: []Class{class}})
		assert.ErrorContains(t, err, want)
	}
	for _, rate := range []float64{-1, math.NaN(), math.Inf(1)} {
		_, err := New(Config[int, int]{Classes: []Class{durable}, Budgets: []float64{rate}})
		assert.ErrorContains(t, err, "finite rate")
	}
}

func TestTheModeDecidesBetweenOneLineAndPriorities(t *testing.T) {
	for controlled, want := range map[bool][]int{false: {0, 1, 2, 3, 4, 5}, true: {2, 5, 1, 3}} {
		r := newRig(t, switched, coalesced, sampled, durable)
		for i := range 6 {
			require.Equal(t, Queued, r.offer(0, item{Value: i, Class: uint16(i % 3)}))
		}
		r.setControlled(0, controlled)
		assert.Equal(t, want, r.drain(0))
	}
}

func TestBusiestServesTheKeyWithMostUpdatesUnlessOneIsOverdue(t *testing.T) {
	busiest := Class{Policy: Policy{Use: Coalesce, Order: Busiest, MaxWait: time.Second}}
	for now, want := range map[time.Duration][]int{10: {3, 5, 4, 1}, time.Second + 1: {1, 3, 5, 4}} {
		r := newRig(t, always, busiest)
		r.offerKeys(7, 8, 8, 9, 10)
		assert.Equal(t, want, r.drain(now))
	}
}

func TestBusiestIsTheOrderThatSortingWouldGive(t *testing.T) {
	type waiter struct{ key, updates, due, arrival int }
	rapid.Check(t, func(t *rapid.T) {
		q, err := New(Config[int, int]{Classes: []Class{{Policy: Policy{Use: Coalesce, Order: Busiest}}}})
		require.NoError(t, err)
		waiting := map[int]waiter{}
		for step := range 400 {
			if len(waiting) == 0 || rapid.IntRange(0, 3).Draw(t, "take") < 3 {
				key, due := rapid.IntRange(0, 99).Draw(t, "key"), rapid.IntRange(0, 5).Draw(t, "due")
				q.offer(0, item{Key: key, Due: time.Duration(due)})
				waiting[key] = waiter{key, waiting[key].updates + 1, due, cmp.Or(waiting[key].arrival, step+1)}
				continue
			}
			want := slices.MaxFunc(slices.Collect(maps.Values(waiting)), func(a, b waiter) int {
				return cmp.Or(a.updates-b.updates, a.due-b.due, a.arrival-b.arrival)
			})
			got, _ := q.take(0)
			require.Equal(t, want.key, got.item.Key)
			q.done(got)
			delete(waiting, want.key)
		}
	})
}

func TestEveryKeyIsFoundAgainHoweverManyThereAre(t *testing.T) {
	const keys = 5000
	r := newRig(t, always, coalesced)
	for i := range 2 * keys {
		r.offer(0, item{Value: i, Key: i % keys})
	}
	values := r.drain(0)
	assert.Len(t, values, keys)
	assert.Equal(t, keys, values[0])
	assert.IsIncreasing(t, values)
}

func TestALateSequenceIsStaleUntilItsKeyIsForgotten(t *testing.T) {
	r := newRig(t, always, coalesced)
	r.offer(0, item{Value: 5, Seq: 5})
	assert.Equal(t, Absorbed, r.offer(0, item{Value: 4, Seq: 4}))
	held, _ := r.take(0)
	assert.Equal(t, Absorbed, r.offer(0, item{Value: 3, Seq: 3}))
	r.done(held)
	assert.Equal(t, Queued, r.offer(0, item{Value: 2, Seq: 2}))
	assert.Equal(t, map[Reason][]int{Stale: {4, 3}}, r.lost)
}

func TestCoalescingDoesNotHideHowLongAKeyHasWaited(t *testing.T) {
	r := newRig(t, always, coalesced)
	r.offer(1, item{Due: 1})
	r.offer(9, item{Due: 9})
	due, _ := r.OldestDue()
	assert.Equal(t, time.Duration(1), due)
}

func TestHintsExpireEvenWhenNothingIsTaken(t *testing.T) {
	r := newRig(t, always, Class{Kind: Hint, Policy: Policy{TTL: 10}})
	for now := range time.Duration(100) {
		r.offer(now, item{Value: int(now), Due: now})
	}
	assert.Equal(t, 11, r.Len())
	assert.Equal(t, []int{98, 99}, r.drain(108))
}

func TestHintsThatSurvivedSamplingAreNotSampledAgain(t *testing.T) {
	r := newRig(t, switched, sampled)
	r.offerKeys(0, 0, 0, 0, 0, 0)
	for _, controlled := range []bool{true, false, true} {
		r.setControlled(0, controlled)
	}
	assert.Equal(t, []int{1, 3, 5}, r.drain(0))
}

func TestALimitRefusesGrowthButNeitherUpdatesNorTheBacklog(t *testing.T) {
	r := newRig(t, always, Class{Policy: Policy{Use: Coalesce, Limit: 2}})
	r.offerKeys(1, 2, 3, 1)
	assert.Equal(t, map[Reason][]int{RefusedByPolicy: {3}, Replaced: {1}}, r.lost)

	r = newRig(t, switched, Class{Kind: Command, Policy: Policy{Use: Reject}})
	r.offerKeys(0, 0)
	r.setControlled(0, true)
	assert.Equal(t, []int{1, 2}, r.drain(0))
	assert.Equal(t, Refused, r.offer(0, item{}))
}

func TestARuleCanDiscardOnlyHints(t *testing.T) {
	discard := func(*item, int) Verdict { return Discard }
	r := newRig(t, Config[int, int]{Switched: true, Rule: discard}, Class{Kind: Hint}, Class{Kind: Command})
	r.offer(0, item{Value: 1})
	r.offer(0, item{Value: 2, Class: 1})
	r.setControlled(0, true)
	r.offer(0, item{Value: 3})
	r.offer(0, item{Value: 4, Class: 1})
	assert.Equal(t, []int{2}, r.drain(0))
	assert.Equal(t, map[Reason][]int{Sampled: {1, 3}, RefusedByPolicy: {4}}, r.lost)
}

func TestOtherKeysPassOneThatIsInFlight(t *testing.T) {
	r := newRig(t, Config[int, int]{Concurrent: true}, Class{Kind: State})
	r.offerKeys(1, 1, 1, 2, 1, 3)
	held, _ := r.take(0)
	assert.Equal(t, []int{4, 6}, r.drain(0))
	r.done(held)
	assert.Equal(t, []int{2, 3, 5}, r.drain(0))
}

func TestAFullStoreRefusesNewCommandsAndKeepsTheBacklogInMemory(t *testing.T) {
	r := newRig(t, switched, durable)
	r.offerKeys(0, 0)
	r.setControlled(0, true)
	require.Equal(t, Committing, r.offer(0, item{Value: 3}))
	write, _ := r.NextWrite()
	require.Len(t, write.Put, 3)
	r.Wrote(0, 1, true)
	assert.Equal(t, map[Reason][]int{StoreRefused: {3}}, r.lost)
	assert.Equal(t, []int{1, 2}, r.drain(0))
}

func TestACommandInMemoryDoesNotOvertakeOneThatIsCommitting(t *testing.T) {
	r := newRig(t, switched, durable)
	r.setControlled(0, true)
	r.offer(0, item{Value: 1})
	r.setControlled(0, false)
	r.offer(0, item{Value: 2})
	assert.Empty(t, r.drain(0))
	r.NextWrite()
	r.Wrote(0, 1, true)
	assert.Equal(t, []int{1, 2}, r.drain(0))
}

func TestAFailedRemovalWaitsForALaterWrite(t *testing.T) {
	r := newRig(t, always, durable)
	r.Restore(item{Value: 1})
	r.drain(0)
	r.NextWrite()
	r.Wrote(0, 0, false)
	_, spins := r.NextWrite()
	require.False(t, spins)
	r.offer(0, item{Value: 2})
	write, _ := r.NextWrite()
	assert.Equal(t, Write[int, int]{Put: []item{{Value: 2}}, Remove: []item{{Value: 1}}}, write)
}

func TestAnEmptiedQueueGivesItsMemoryBack(t *testing.T) {
	r := newRig(t, always, Class{Policy: Policy{Use: Coalesce, Order: Busiest}})
	fill := func(now time.Duration, keys int) int64 {
		for key := range keys {
			r.offer(now, item{Key: key, Size: 100})
		}
		r.drain(now)
		return r.Bytes()
	}
	idle := fill(0, 1)
	assert.LessOrEqual(t, fill(0, 1000), idle, "after one backlog")
	assert.Greater(t, fill(0, 1000), idle, "one that recurs may come again")
	assert.LessOrEqual(t, fill(linger, 1), idle, "but it did not")
	fill(linger, 20_000)
	assert.LessOrEqual(t, fill(linger, 20_000), idle, "a large one is never kept")
}

func TestASteadyQueueAllocatesNothing(t *testing.T) {
	for _, class := range []Class{{}, coalesced, sampled, {Policy: Policy{Use: Coalesce, Order: Busiest}}} {
		q, err := New(Config[int, int]{Classes: []Class{class}, Concurrent: true, Shed: func(*item, Reason) {}})
		require.NoError(t, err)
		burst := func() {
			for i := range 500 {
				q.offer(0, item{Key: i % 200})
			}
			for ticket, ok := q.take(0); ok; ticket, ok = q.take(0) {
				q.done(ticket)
			}
		}
		burst() // the first is taken for a one-off, and its memory given back
		assert.Zero(t, testing.AllocsPerRun(20, burst), class.Policy.Use)
	}
}

// Four tenants have a quarter each of 900/s, before a handler that takes 920/s.
func TestATenantWithinItsBudgetIsUntouchedByAFlood(t *testing.T) {
	const service, length = 1087 * time.Microsecond, 30 * time.Second
	rates := []float64{2250, 180, 180, 20}
	r := newRig(t, Config[int, int]{Budgets: []float64{225, 225, 225, 225}}, Class{Kind: Command})
	random := rand.New(rand.NewPCG(1, 2))
	var admitted, refused [4]int
	var next [4]time.Duration
	var worst time.Duration
	for now := time.Duration(0); now < length; now += service {
		for tenant, rate := range rates {
			for ; next[tenant] <= now; next[tenant] += time.Duration(random.ExpFloat64() / rate * float64(time.Second)) {
				if r.offer(now, item{Tenant: uint16(tenant), Due: next[tenant]}) == Queued {
					admitted[tenant]++
				} else {
					refused[tenant]++
				}
			}
		}
		if ticket, ok := r.take(now); ok {
			worst = max(worst, now-ticket.Item().Due)
			r.done(ticket)
		}
	}
	assert.Equal(t, []int{0, 0, 0}, refused[1:])
	assert.Less(t, worst, 100*time.Millisecond)
	assert.InEpsilon(t, 900-180-180-20, float64(admitted[0])/length.Seconds(), 0.08, "the flood is lent what the others leave")
}

func TestAnyNumberOfKeysCanBeInFlight(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, model := inFlightKeys[int]{}, map[int]keyState{}
		for seq := range uint64(200) {
			key := rapid.IntRange(0, 3*fewKeys).Draw(t, "key")
			if model[key] = (keyState{}); rapid.IntRange(0, 2).Draw(t, "hold") > 0 {
				model[key] = keyState{held: true, seq: seq}
			}
			h.set(key, model[key])
			for key, want := range model {
				if got := h.get(key); got != want {
					t.Fatalf("key %d has %+v, not %+v", key, got, want)
				}
			}
		}
	})
}
