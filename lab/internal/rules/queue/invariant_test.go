package queue

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// audit drives a queue with every operation in any order, and keeps its own
// books. An item's value is its ID, and IDs rise in order of offering.
type audit struct {
	*Queue[int, int]
	config   Config[int, int]
	now      time.Duration
	ids      int
	inside   map[int]bool // waiting or committing; true once accepted
	tickets  []ticket
	lastOut  map[[2]int]int // by class and key
	store    map[int]bool
	inFlight *Write[int, int]
}

func anyClass(t *rapid.T) Class {
	c := Class{Kind: Kind(rapid.IntRange(0, 2).Draw(t, "kind"))}
	uses := slices.DeleteFunc([]Use{Coalesce, Pass, Durable, Sample, Reject}, func(u Use) bool { return !Allowed(c.Kind, u) })
	c.Policy = Policy{
		Use:       rapid.SampledFrom(uses).Draw(t, "use"),
		Always:    rapid.IntRange(0, 3).Draw(t, "always") == 3,
		Limit:     rapid.SampledFrom([]int{0, 0, 3}).Draw(t, "limit"),
		Order:     Order(rapid.IntRange(0, 1).Draw(t, "order")),
		MaxWait:   time.Duration(rapid.IntRange(0, 20).Draw(t, "max wait")),
		KeepOneIn: 2,
	}
	c.Keyed = c.Kind == Command && rapid.Bool().Draw(t, "keyed")
	if c.Kind == Hint {
		c.Policy.TTL = time.Duration(rapid.IntRange(0, 30).Draw(t, "ttl"))
	}
	return c
}

func TestTheRulesHoldWhateverIsDoneInWhateverOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := &audit{inside: map[int]bool{}, lastOut: map[[2]int]int{}, store: map[int]bool{}}
		a.config = Config[int, int]{
			Classes:       rapid.SliceOfN(rapid.Custom(anyClass), 1, 3).Draw(t, "classes"),
			Switched:      true,
			Concurrent:    rapid.Bool().Draw(t, "concurrent"),
			CommandsFirst: rapid.Bool().Draw(t, "commands first"),
			Bound: rapid.SampledFrom([]Bound{
				{}, {}, {Bytes: 40}, {Items: 8, WhenFull: Wait}, {Bytes: 40, WhenFull: Wait}, {Bytes: 40, Items: 8, WhenFull: ShedOldest},
			}).Draw(t, "bound"),
			Pages: new(sync.Pool),
			Shed:  func(it *item, why Reason) { a.checkShed(t, it, why) },
		}
		var err error
		a.Queue, err = New(a.config)
		require.NoError(t, err)

		steps := []func(*rapid.T){a.offer, a.offer, a.offer, a.offer, a.take, a.take, a.done, a.write, a.changeMode, a.sweep, a.drop}
		for range 200 {
			a.now++
			rapid.SampledFrom(steps).Draw(t, "step")(t)
			a.checkBooks(t)
		}
		a.checkItDrains(t)
	})
}

func (a *audit) offer(t *rapid.T) {
	a.ids++
	a.inside[a.ids] = false
	class := rapid.IntRange(0, len(a.config.Classes)-1).Draw(t, "class")
	*a.Draft() = item{
		Value: a.ids, Key: rapid.IntRange(0, 4).Draw(t, "key"), Class: uint16(class), Due: a.now,
		Size: rapid.Int32Range(0, 12).Draw(t, "size"),
	}
	if a.MustWait(a.now) {
		delete(a.inside, a.ids)
		return
	}
	admission := a.Offer(a.now)
	_, inside := a.inside[a.ids]
	require.False(t, inside && admission == Refused)
	if inside {
		a.inside[a.ids] = admission != Committing
	}
}

func (a *audit) mayTake() bool { return len(a.tickets) == 0 || a.config.Concurrent }

func (a *audit) take(t *rapid.T) {
	if got := new(ticket); a.mayTake() && a.Take(a.now, got) {
		a.taken(t, *got)
	}
}

func (a *audit) taken(t *rapid.T, got ticket) {
	it := got.Item()
	require.True(t, a.inside[it.Value], "only what is accepted and waiting is taken")
	delete(a.inside, it.Value)
	line := [2]int{int(it.Class), it.Key}
	switch class := a.config.Classes[it.Class]; {
	case class.Kind == Command && !class.Keyed:
		line[1] = 0
	case class.Kind != Hint:
		for _, held := range a.tickets {
			require.False(t, held.item.Class == it.Class && held.item.Key == it.Key, "a key is in two tickets")
		}
	}
	require.Greater(t, it.Value, a.lastOut[line], "out of order")
	a.lastOut[line] = it.Value
	a.tickets = append(a.tickets, got)
}

func (a *audit) done(t *rapid.T) {
	if len(a.tickets) > 0 {
		i := rapid.IntRange(0, len(a.tickets)-1).Draw(t, "ticket")
		a.Queue.done(a.tickets[i])
		a.tickets = slices.Delete(a.tickets, i, i+1)
	}
}

func (a *audit) write(t *rapid.T) {
	if a.inFlight == nil {
		a.beginWrite()
		return
	}
	all := len(a.inFlight.Put)
	a.endWrite(all-rapid.IntRange(0, all).Draw(t, "unstored"), rapid.Bool().Draw(t, "removed"))
}

func (a *audit) beginWrite() {
	if write, ok := a.NextWrite(); ok {
		a.inFlight = &write
	}
}

func (a *audit) endWrite(synced int, removed bool) {
	for _, it := range a.inFlight.Put[:synced] {
		a.store[it.Value] = true
		if _, ok := a.inside[it.Value]; ok {
			a.inside[it.Value] = true
		}
	}
	for _, it := range a.inFlight.Remove {
		if removed {
			delete(a.store, it.Value)
		}
	}
	a.inFlight = nil
	a.Wrote(a.now, synced, removed)
}

func (a *audit) changeMode(*rapid.T) { a.Switch(!a.Controlled()) }
func (a *audit) sweep(t *rapid.T) {
	a.Sweep(a.now, rapid.SampledFrom([]int{math.MaxInt, 2}).Draw(t, "limit"))
}

func (a *audit) drop(t *rapid.T) {
	if it, ok := a.DropOldest(); ok {
		require.True(t, a.inside[it.Value])
		require.False(t, a.store[it.Value], "a stored item was dropped")
		delete(a.inside, it.Value)
	}
}

func (a *audit) checkShed(t *rapid.T, it *item, why Reason) {
	accepted, inside := a.inside[it.Value]
	require.True(t, inside, "item %d left twice", it.Value)
	require.False(t, why == Full && a.config.Bound.WhenFull == Wait, "item %d was told not to wait, and then refused", it.Value)
	require.False(t, why == Evicted && a.config.Classes[it.Class].Kind != Hint, "only hints are evicted")
	if why.Rejects() {
		require.False(t, accepted, "item %d was accepted, and then %s", it.Value, why)
	} else {
		require.NotEqual(t, Command, a.config.Classes[it.Class].Kind, "a command was %s", why)
	}
	delete(a.inside, it.Value)
}

func (a *audit) checkBooks(t *rapid.T) {
	a.Rest()
	found := map[int]bool{}
	var held room
	for _, ticket := range a.tickets {
		held.add(ticket.item.Size)
	}
	a.Each(func(it *item, stored bool) {
		held.add(it.Size)
		found[it.Value] = a.inside[it.Value]
		require.Equal(t, a.store[it.Value], stored)
	})
	require.True(t, maps.Equal(a.inside, found), "waiting: want %v, got %v", a.inside, found)
	require.Equal(t, len(found), a.Len())
	require.LessOrEqual(t, held.bytes, cmp.Or(a.config.Bound.Bytes, math.MaxInt64))
	require.LessOrEqual(t, held.items, cmp.Or(a.config.Bound.Items, math.MaxInt))
}

func (a *audit) checkItDrains(t *rapid.T) {
	a.Sweep(a.now, math.MaxInt)
	for range a.Len() + 3 {
		for _, held := range a.tickets {
			a.Queue.done(held)
		}
		a.tickets = nil
		if a.RetryRemovals(); a.inFlight == nil {
			a.beginWrite()
		}
		if a.inFlight != nil {
			a.endWrite(len(a.inFlight.Put), true)
		}
		a.take(t)
	}
	require.Empty(t, a.inside, "left waiting")
	require.Empty(t, a.store, "left in the store")
	for i := range a.classes {
		c := &a.classes[i]
		require.Empty(t, c.inFlight.few)
		require.Zero(t, len(c.inFlight.others)+c.latest.keys+len(c.ranking)+len(c.freed), "keys were not forgotten")
	}
}
