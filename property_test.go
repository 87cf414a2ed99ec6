package pressurelab_test

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/mailbox"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func TestEveryEventOfAnyScenarioEndsExactlyOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := simulate(t, anyScenario(t))

		requireSoundBooks(t, r)
		require.NoError(t, r.Verify())
	})
}

func TestBothDriversEndEveryEventOfAnyScenarioAlike(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := anyScenario(t)
		rapid.SyncTest(t, func(t *rapid.T) {
			real, err := lab.Run(t.Context(), s, lab.InVirtualTime())
			require.NoError(t, err)

			requireSoundBooks(t, real)
			require.Equal(t, simulate(t, s).Conservation, real.Conservation)
		})
	})
}

// The handler keeps its own account, so this does not take the ledger's word.
func TestAHandlerSeesEachKeyInOrderAndEndsOnItsFinalValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := anyScenario(t)
		subject := anySubscriber(t, "subject", s)
		subject.Fail, subject.Retry, subject.Buffer, subject.Budgets, subject.Count = 0, nil, nil, nil, 0
		subject.Faults = slices.DeleteFunc(subject.Faults, func(f scenario.Fault) bool { return f.Crash > 0 })
		subject.Policy["state"] = scenario.Policy{Use: scenario.Coalesce}
		s.Subscribers, s.Drain = []scenario.Subscriber{{Name: "witness"}, subject}, new(time.Hour)
		for i := range s.Phases {
			s.Phases[i].Set = nil
		}

		rapid.SyncTest(t, func(t *rapid.T) {
			var mu sync.Mutex
			view := func(last map[string]lab.Event, service time.Duration) lab.Handler {
				return func(_ context.Context, e lab.Event) error {
					time.Sleep(service)
					mu.Lock()
					defer mu.Unlock()
					if e.Class == "state" && e.Sequence <= last[e.Key].Sequence {
						return errors.New("out of order")
					} else if e.Class == "state" {
						last[e.Key] = e
					}
					return nil
				}
			}
			published, handled := map[string]lab.Event{}, map[string]lab.Event{}
			r, err := lab.Run(t.Context(), s, lab.InVirtualTime(),
				lab.WithHandler("witness", view(published, 0)), lab.WithHandler("subject", view(handled, subject.Service)))

			require.NoError(t, err)
			requireSoundBooks(t, r)
			require.Zero(t, r.Total.Subscribers["subject"].Failed)
			require.Equal(t, published, handled)
		})
	})
}

func requireSoundBooks(t *rapid.T, r *lab.Report) {
	for _, row := range r.Conservation {
		require.Equal(t, row.Published, row.Sum(), "%+v", row)
		require.Zero(t, row.Unaccounted, "%+v", row)
		if row.Class == "command" {
			require.Zero(t, row.Replaced+row.Sampled+row.Stale, "%+v", row)
		}
	}
	for _, v := range r.Violations {
		// Only a buffer or a crash may cost a key its final value, and must own up to it.
		row, _ := r.Account(v.Subscriber, v.Class)
		require.True(t, v.Breach == report.LostFinalValue && row.Dropped > 0, "%v", v)
	}
}

func anyScenario(t *rapid.T) lab.Scenario {
	s := lab.Scenario{
		Seed: new(rapid.Uint64Range(0, 999).Draw(t, "seed")), Window: 100 * time.Millisecond,
		Drain: new(oneOf(t, "drain", time.Minute, 50*time.Millisecond)),
		Classes: []scenario.Class{
			{
				Name: "state", Share: 6, Keys: oneOf(t, "keys", 1, 3, 40), Deletes: oneOf(t, "deletes", 0, 0.3),
				KeyOrder: oneOf(t, "key order", scenario.Cycle, scenario.Uniform, scenario.Zipf),
			},
			{Name: "hint", Share: 2, Keys: 5},
			{Name: "command", Share: 2},
		},
		Tenants: oneOf(t, "tenants", nil, []scenario.Tenant{{Name: "quiet", Share: 1}, {Name: "loud", Share: 9}}),
	}
	for i := range rapid.IntRange(1, 2).Draw(t, "subscribers") {
		s.Subscribers = append(s.Subscribers, anySubscriber(t, "subscriber"+strconv.Itoa(i), s))
	}
	for i := range rapid.IntRange(1, 3).Draw(t, "phases") {
		s.Phases = append(s.Phases, anyPhase(t, "phase"+strconv.Itoa(i)))
	}
	return s
}

func anyPhase(t *rapid.T, name string) scenario.Phase {
	p := scenario.Phase{
		Name: name, Duration: millis(t, "duration", 300, 900), Rate: float64(rapid.IntRange(1, 1000).Draw(t, "rate")),
		Burst: oneOf(t, "burst", 0, 0, 200), Arrivals: oneOf(t, "arrivals", scenario.Even, scenario.Poisson),
		Set: oneOf(t, "set", nil, map[string]string{"subscriber0.workers": "3", "subscriber0.service": "3ms", "hint.share": "20"}),
	}
	switch oneOf(t, "shape", "flat", "ramp", "oscillation", "trace") {
	case "ramp":
		p.RampTo = new(oneOf(t, "ramp to", 0.0, 1500))
	case "oscillation":
		p.Oscillate = &scenario.Oscillation{Low: p.Rate / 10, Period: millis(t, "period", 20, 300)}
	case "trace":
		p.Rate, p.Burst, p.Arrivals = 0, 0, ""
		for at := time.Duration(0); at < p.Duration; at += millis(t, "gap", 1, 100) {
			p.Recorded = append(p.Recorded, scenario.Arrival{At: at, Class: "state", Key: oneOf(t, "key", "", "x", "y")})
		}
	}
	return p
}

func anySubscriber(t *rapid.T, name string, s lab.Scenario) scenario.Subscriber {
	type policy = scenario.Policy
	sub := scenario.Subscriber{
		Name: name, Role: scenario.Slow, Count: oneOf(t, "count", 0, 0, 2), Workers: oneOf(t, "workers", 1, 2, 5),
		Service: millis(t, "service", 1, 12), Fail: oneOf(t, "fail", 0, 0, 0.3),
		ServiceDist: oneOf(t, "spread", scenario.Fixed, scenario.Exponential, scenario.Lognormal),
		Batch:       oneOf(t, "batch", nil, nil, &scenario.Batch{Size: 4}, &scenario.Batch{Size: 8, Wait: 7 * time.Millisecond}),
		Retry: oneOf(t, "retry", nil, &scenario.Retry{Attempts: 2, Backoff: 9 * time.Millisecond},
			&scenario.Retry{Attempts: 3, AckDeadline: 5 * time.Millisecond}),
		Policy: map[string]policy{
			"state": oneOf(t, "state", policy{}, policy{Use: scenario.Coalesce}, policy{Use: scenario.Reject, Limit: 9},
				policy{Use: scenario.Coalesce, Order: scenario.Busiest, MaxWait: time.Second}, policy{Use: scenario.Durable}),
			"hint": oneOf(t, "hint", policy{}, policy{Use: scenario.Sample, KeepOneIn: 3, TTL: 30 * time.Millisecond},
				policy{Use: scenario.Coalesce, Always: true}, policy{Use: scenario.Durable, TTL: 30 * time.Millisecond}),
			"command": oneOf(t, "command", policy{Use: scenario.Durable}, policy{}, policy{Use: scenario.Reject},
				policy{Use: scenario.Durable, Always: true, Limit: 20}, policy{Use: scenario.Durable, Admit: scenario.ByPublisher}),
		},
	}
	if kind := oneOf(t, "controller", "", scenario.Hysteresis, scenario.Adaptive); kind != "" {
		sub.Controller = &scenario.Controller{
			Kind: kind, Enter: scenario.Thresholds{Queue: 30, Windows: 1}, Leave: scenario.Thresholds{Queue: 25, Windows: 1},
		}
	}
	if rapid.Bool().Draw(t, "buffered") {
		sub.Buffer = &scenario.Buffer{Limit: oneOf(t, "limit", 1, 50), OnFull: oneOf(t, "on full",
			scenario.DropNewest, scenario.DropOldest, scenario.RejectNewest, scenario.Block, scenario.Disconnect)}
		if sub.Buffer.OnFull != scenario.Block {
			sub.Buffer.Wait = millis(t, "wait", 0, 3)
		}
		if sub.Buffer.OnFull == scenario.Disconnect {
			sub.Buffer.Reconnect = millis(t, "reconnect", 0, 200)
		}
	}
	if s.Tenants != nil && rapid.Bool().Draw(t, "budgeted") {
		sub.Budgets = map[string]float64{"quiet": 50, "loud": 50}
	}
	for range rapid.IntRange(0, 3).Draw(t, "faults") {
		at, length := millis(t, "at", 0, 299), millis(t, "length", 1, 200)
		sub.Faults = append(sub.Faults, oneOf(t, "fault", scenario.Fault{At: at, Stall: length}, scenario.Fault{At: at, Crash: length}))
	}
	return sub
}

func oneOf[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

func millis(t *rapid.T, label string, least, most int) time.Duration {
	return time.Duration(rapid.IntRange(least, most).Draw(t, label)) * time.Millisecond
}

// The model's controller looks at the queue alone, once a second. Ages stay far
// below its thresholds, and operations fall between its ticks.
const (
	modelEnterOver  = 6
	modelLeaveUnder = 4
	modelTTL        = 1500 * time.Millisecond
)

// mailboxModel is a mailbox with one worker, written as slowly and plainly as
// can be. A message's value is its ID.
type mailboxModel struct {
	classes    map[string]mailbox.Class
	waiting    []waitingMessage
	inHand     *mailbox.Message[int]
	controlled bool
	seen       map[string]int // by each sampler
	ends       map[int]string
}

type waitingMessage struct {
	mailbox.Message[int]
	updates int
	sampled bool
}

func (m *mailboxModel) inForce(class string) bool { return m.controlled || m.classes[class].Always }

func (m *mailboxModel) expired(w waitingMessage) bool {
	ttl := m.classes[w.Class].TTL
	return m.inForce(w.Class) && ttl > 0 && time.Since(w.At) > ttl
}

func (m *mailboxModel) put(message mailbox.Message[int]) (accepted bool) {
	class := m.classes[message.Class]
	m.admit(waitingMessage{Message: message, updates: 1}, func() bool {
		waiting := 0
		for _, w := range m.waiting {
			if w.Class == class.Name && !m.expired(w) {
				waiting++
			}
		}
		return m.inForce(class.Name) && waiting >= class.Limit && (class.Limit > 0 || class.Use == mailbox.Reject)
	})
	m.serve()
	return m.ends[message.Value] != mailbox.Refused.String()
}

// admit applies the policy in force to a message, new or from the backlog.
func (m *mailboxModel) admit(w waitingMessage, full func() bool) {
	class := m.classes[w.Class]
	use := class.Use
	if !m.inForce(w.Class) {
		use = mailbox.Pass
	}
	if m.expired(w) {
		m.ends[w.Value] = mailbox.Stale.String()
		return
	}
	if use == mailbox.Sample && !w.sampled {
		w.sampled = true
		if m.seen[w.Class]++; m.seen[w.Class]%class.KeepOneIn != 1 {
			m.ends[w.Value] = mailbox.Sampled.String()
			return
		}
	}
	if use == mailbox.Coalesce && m.coalesce(w) {
		return
	}
	if full() {
		m.ends[w.Value] = mailbox.Refused.String()
		return
	}
	m.waiting = append(m.waiting, w)
}

func (m *mailboxModel) coalesce(w waitingMessage) (absorbed bool) {
	sameKey := func(other mailbox.Message[int]) bool { return other.Class == w.Class && other.Key == w.Key }
	i := slices.IndexFunc(m.waiting, func(other waitingMessage) bool { return sameKey(other.Message) })
	switch {
	case i >= 0 && w.Seq >= m.waiting[i].Seq:
		m.ends[m.waiting[i].Value] = mailbox.Replaced.String()
		m.waiting[i].Message = w.Message
		m.waiting[i].updates += w.updates
	case i >= 0, m.inHand != nil && sameKey(*m.inHand) && w.Seq < m.inHand.Seq:
		m.ends[w.Value] = mailbox.Stale.String()
	default:
		return false
	}
	return true
}

// serve gives the worker its next message, if its hand is empty.
func (m *mailboxModel) serve() {
	live := slices.DeleteFunc(slices.Clone(m.waiting), m.expired)
	if m.inHand != nil || len(live) == 0 {
		return
	}
	// Each class puts forward one message, and they compete in order of arrival.
	var offers []waitingMessage
	for _, w := range live {
		rivals := slices.DeleteFunc(slices.Clone(live), func(other waitingMessage) bool { return other.Class != w.Class })
		best := rivals[0]
		if m.inForce(w.Class) && m.classes[w.Class].Order == mailbox.Busiest {
			best = slices.MaxFunc(rivals, func(a, b waitingMessage) int { return cmp.Or(a.updates-b.updates, a.Value-b.Value) })
		}
		if best.Value == w.Value {
			offers = append(offers, w)
		}
	}
	next := offers[0]
	if m.controlled {
		next = slices.MaxFunc(offers, func(a, b waitingMessage) int { return cmp.Compare(m.classes[a.Class].Kind, m.classes[b.Class].Kind) })
	}
	m.inHand = &next.Message
	m.waiting = slices.DeleteFunc(m.waiting, func(w waitingMessage) bool { return w.Value == next.Value })
}

func (m *mailboxModel) finish() {
	m.ends[m.inHand.Value], m.inHand = "completed", nil
	m.serve()
}

// tick ends a window in which the mailbox was this long.
func (m *mailboxModel) tick(length int) {
	if m.controlled {
		m.controlled = length >= modelLeaveUnder
		return
	}
	if m.controlled = length > modelEnterOver; m.controlled {
		backlog := m.waiting
		m.waiting = nil
		for _, w := range backlog {
			if m.classes[w.Class].Always {
				m.waiting = append(m.waiting, w)
			} else {
				m.admit(w, func() bool { return false })
			}
		}
	}
}

// settle takes the mailbox's word on when an expired hint goes, which is not
// promised, and on nothing else.
func (m *mailboxModel) settle(ends map[int]string) {
	m.waiting = slices.DeleteFunc(m.waiting, func(w waitingMessage) bool {
		gone := m.expired(w) && ends[w.Value] == mailbox.Stale.String()
		if gone {
			m.ends[w.Value] = mailbox.Stale.String()
		}
		return gone
	})
}

func anyMailboxClass(t *rapid.T) mailbox.Class {
	class := rapid.SampledFrom([]mailbox.Class{
		{Kind: mailbox.State, Use: mailbox.Coalesce},
		{Kind: mailbox.State, Use: mailbox.Coalesce, Order: mailbox.Busiest},
		{Kind: mailbox.Hint, Use: mailbox.Sample, KeepOneIn: 3, TTL: modelTTL},
		{Kind: mailbox.Command, Use: mailbox.Durable},
		{Kind: mailbox.Command, Use: mailbox.Reject},
		{Kind: mailbox.Hint},
		{Kind: mailbox.State},
	}).Draw(t, "class")
	class.Always = rapid.IntRange(0, 3).Draw(t, "always") == 3
	class.Limit = rapid.SampledFrom([]int{0, 0, 2}).Draw(t, "limit")
	return class
}

// forgetfulStore accepts everything. The model has no restarts to need more.
type forgetfulStore struct{}

func (forgetfulStore) Put(_ context.Context, r []mailbox.Record) (int, error) { return len(r), nil }
func (forgetfulStore) Remove(context.Context, []string) error                 { return nil }
func (forgetfulStore) Load(context.Context) ([]mailbox.Record, error)         { return nil, nil }

func TestTheMailboxAgreesWithASimpleModelThroughModeChanges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { rapid.SyncTest(t, checkMailboxAgainstModel) })
}

func checkMailboxAgainstModel(t *rapid.T) {
	classes := rapid.SliceOfN(rapid.Custom(anyMailboxClass), 1, 4).Draw(t, "classes")
	model := mailboxModel{classes: map[string]mailbox.Class{}, seen: map[string]int{}, ends: map[int]string{}}
	for i := range classes {
		classes[i].Name = strconv.Itoa(i)
		model.classes[classes[i].Name] = classes[i]
	}

	var mu sync.Mutex
	ends, finish := map[int]string{}, make(chan struct{})
	end := func(id int, how string) {
		mu.Lock()
		defer mu.Unlock()
		ends[id] += how // an ID that ends twice matches nothing
	}
	ctx, cancel := context.WithCancel(context.Background())
	box, err := mailbox.Open(ctx, mailbox.Config[int]{
		Classes: classes,
		Store:   forgetfulStore{},
		Controller: &mailbox.Controller{
			Enter: mailbox.Thresholds{Queue: modelEnterOver, AgeP99: 20 * time.Hour},
			Leave: mailbox.Thresholds{Queue: modelLeaveUnder, Windows: 1},
		},
		Handle: func(ctx context.Context, m mailbox.Message[int]) error {
			select {
			case <-finish:
				end(m.Value, "completed")
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		},
		OnShed: func(m mailbox.Message[int], why mailbox.Reason) { end(m.Value, why.String()) },
	})
	require.NoError(t, err)
	defer func() { cancel(); _, _ = box.Shutdown(ctx) }()

	nextTick := time.Now().Add(time.Second)
	for id := range 120 {
		time.Sleep(time.Millisecond)
		switch operation := rapid.SampledFrom([]string{"put", "finish", "put", "tick", "put", "finish"}).Draw(t, "operation"); {
		case operation == "put":
			message := mailbox.Message[int]{
				Value: id, At: time.Now(),
				Class: rapid.SampledFrom(classes).Draw(t, "of").Name,
				Key:   rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "key"),
				Seq:   uint64(100 + id - rapid.SampledFrom([]int{0, 0, 0, 9}).Draw(t, "lateness")),
			}
			rejected := errors.Is(box.Put(ctx, message), mailbox.ErrRejected)
			require.Equal(t, model.put(message), !rejected, "whether message %d is accepted", id)
		case operation == "finish" && model.inHand != nil:
			finish <- struct{}{}
			model.finish()
		case operation == "tick":
			time.Sleep(time.Until(nextTick))
			nextTick = nextTick.Add(time.Second)
			model.tick(len(model.waiting))
		}
		synctest.Wait()
		snapshot := box.Snapshot()
		mu.Lock()
		got := maps.Clone(ends)
		mu.Unlock()
		model.settle(got)
		require.Equal(t, model.ends, got, "how each message ended")
		require.Equal(t, model.controlled, snapshot.Controlled)
		require.EqualValues(t, len(model.waiting), snapshot.Waiting)
	}
}
