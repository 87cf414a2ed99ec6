package mailbox_test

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

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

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
	inFlight   *mailbox.Message[int]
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
	case i >= 0, m.inFlight != nil && sameKey(*m.inFlight) && w.Seq < m.inFlight.Seq:
		m.ends[w.Value] = mailbox.Stale.String()
	default:
		return false
	}
	return true
}

// serve gives the worker its next message, if it is free.
func (m *mailboxModel) serve() {
	live := slices.DeleteFunc(slices.Clone(m.waiting), m.expired)
	if m.inFlight != nil || len(live) == 0 {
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
	m.inFlight = &next.Message
	m.waiting = slices.DeleteFunc(m.waiting, func(w waitingMessage) bool { return w.Value == next.Value })
}

func (m *mailboxModel) finish() {
	m.ends[m.inFlight.Value], m.inFlight = "completed", nil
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
	rapid.Check(t, func(t *rapid.T) {
		classes := rapid.SliceOfN(rapid.Custom(anyMailboxClass), 1, 4).Draw(t, "classes")
		controller := &mailbox.Controller{
			Enter: mailbox.Thresholds{Queue: modelEnterOver, AgeP99: 20 * time.Hour},
			Leave: mailbox.Thresholds{Queue: modelLeaveUnder, Windows: 1},
		}
		rapid.SyncTest(t, func(t *rapid.T) { checkAgainstModel(t, classes, controller) })
	})
}

// With no controller, a class that simply passes goes express whenever the queue is empty.
func TestTheMailboxAgreesWithASimpleModelOnTheExpressPath(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		passing := rapid.SampledFrom(classes{{Kind: mailbox.Command}, {Kind: mailbox.Hint}, {Kind: mailbox.State}})
		classes := slices.Concat(
			rapid.SliceOfN(passing, 1, 2).Draw(t, "express classes"),
			rapid.SliceOfN(rapid.Custom(anyMailboxClass), 0, 2).Draw(t, "other classes"))
		for i := range classes {
			classes[i].Always = true // as they are anyway, without a controller
		}
		rapid.SyncTest(t, func(t *rapid.T) { checkAgainstModel(t, classes, nil) })
	})
}

func checkAgainstModel(t *rapid.T, classes classes, controller *mailbox.Controller) {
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
		Classes:    classes,
		Store:      storeFor(classes, forgetfulStore{}),
		Controller: controller,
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
		case operation == "finish" && model.inFlight != nil:
			finish <- struct{}{}
			model.finish()
		case operation == "tick":
			time.Sleep(time.Until(nextTick))
			nextTick = nextTick.Add(time.Second)
			if controller != nil {
				model.tick(len(model.waiting))
			}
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
