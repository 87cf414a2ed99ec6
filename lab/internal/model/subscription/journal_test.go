package subscription

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
)

// Without a clerk there is no journal, and none of the short cuts that need one.
func TestTheJournalChangesNothingInTheBooks(t *testing.T) {
	const shedding = "policy: {price: {use: coalesce}, cursor: {use: sample, keep_one_in: 2, ttl: 5ms}},"
	const crashes = "faults: [{at: 200ms, crash: 1us}, {at: 220ms, crash: 1us}, {at: 240ms, crash: 1us}, {at: 260ms, crash: 1us}, {at: 280ms, crash: 9ms}]"
	var carriedOn int
	rapid.Check(t, func(rt *rapid.T) {
		oneOf := func(name string, values ...string) string {
			return rapid.SampledFrom(values).Draw(rt, name)
		}
		others := ", {name: cursor, kind: hint, share: 1}, {name: order, kind: command, share: 1}"
		policy := oneOf("policy", "", shedding, shedding+"controller: {enter: {windows: 1, queue: 50}, leave: {windows: 1, queue: 5}},", "policy: {order: {use: durable}},")
		if policy == "" && rapid.Bool().Draw(rt, "one class") { // or a buffer would shut the journal
			others = ""
		}
		text := fmt.Sprintf(`
window: 50ms
classes: [{name: price, kind: state, keys: %s, share: 2}%s]
subscribers: [{name: s, workers: %s, %s %s %s %s}]
phases: [{name: load, duration: 300ms, rate: 2000, arrivals: poisson}, {name: next, duration: 200ms, rate: 500, set: {%s}}]`,
			oneOf("keys", "50", "2"), others, oneOf("workers", "1", "3"), policy,
			oneOf("limit", "", "buffer: {limit: 20, on_full: drop_oldest},", "bound: {events: 20, when_full: wait},", "batch: {size: 3},"),
			oneOf("retry", "", "retry: {backoff: 1ms},", "retry: {backoff: 1ms, mode: in_place},", "retry: {ack_deadline: 2ms},"),
			oneOf("fault", "", "faults: [{at: 100ms, stall: 30ms}]", crashes),
			oneOf("set", "", "s.workers: 2", "s.fail: 0.2"))
		h := handler{seed: rapid.Uint64().Draw(rt, "seed"), longest: rapid.SampledFrom([]time.Duration{3 * time.Millisecond, 500 * time.Microsecond}).Draw(rt, "longest")}

		want, again := h.run(t, text, nil)
		require.Zero(rt, again)
		got, again := h.run(t, text, new(tardyClerk))
		carriedOn += again

		require.Equal(rt, want, got)
	})
	require.Positive(t, carriedOn, "no worker took the short cut")
}

// tardyClerk does a job at the last moment, so that books read too early are wrong.
type tardyClerk struct{ job func() }

func (c *tardyClerk) Start(job func()) { c.job = job }

func (c *tardyClerk) Wait() {
	if job := c.job; job != nil {
		c.job = nil
		job()
	}
}

// handler stands for a user's, which takes a random time and now and then fails.
type handler struct {
	seed    uint64
	longest time.Duration
}

type patientSender struct{}

func (patientSender) Release() {}

type books struct {
	Result
	moved []time.Duration // what the watchdog would have read at each step
}

// run returns the books after 600 ms, and how often a worker went straight on to its next event.
func (h handler) run(t *testing.T, text string, clerk Clerk) (kept books, carriedOn int) {
	const end = 600 * time.Millisecond
	calls, random := new(member.Calls), rand.New(rand.NewPCG(h.seed, 0))
	s, load := open(t, text, Config{Calls: calls, Clerk: clerk})

	var call func(*member.Batch)
	call = func(b *member.Batch) {
		var err error
		if random.IntN(20) == 0 {
			err = errors.New("refused")
		}
		s.line.Set(&timeline.Timer{Ring: func() {
			if b.Finish(err) {
				carriedOn++
				call(b)
			}
		}}, s.line.Now+1+time.Duration(random.Int64N(int64(h.longest))))
	}
	for i, m := range load {
		s.line.Set(&timeline.Timer{Ring: func() {
			if !s.Queue(load[i : i+1]) {
				s.Arrive(m, patientSender{})
			}
		}}, m.Due)
	}
	for s.line.Next() < end {
		s.line.CatchUp(s.line.Next())
		for calls.Len() > 0 {
			call(calls.Begin())
		}
		kept.moved = append(kept.moved, s.LastMoved())
	}
	s.line.CatchUp(end)
	s.line.Stop()
	s.Stop()
	kept.Result = s.Close(Closing{At: end, Publication: ledger.Publication{Published: uint32(len(load))}})
	return kept, carriedOn
}
