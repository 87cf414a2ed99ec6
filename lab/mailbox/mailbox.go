package mailbox

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/rules/batch"
	"github.com/pressurelab/pressurelab/lab/internal/rules/queue"
)

// Message is a payload with what the mailbox needs to know about it.
type Message[T any] struct {
	Value  T
	Class  string
	Key    string    // what it is about; keys of different classes are unrelated
	Seq    uint64    // if set, a coalesced key's value is never replaced by one with a lower Seq
	Tenant string    // whose budget it spends
	ID     string    // the same at every delivery; a Durable class makes one up if need be
	At     time.Time // when it was published, which its age counts from; the default is now
	Size   int32     // the payload's bytes, for Bound.Bytes and Snapshot.Bytes
}

// parcel is the part of a Message that the queue does not look at.
type parcel[T any] struct {
	value      T
	id, tenant string
	ctx        context.Context // of its Put
	commit     *commit         // only if it is, or is to be, in the store
}

type (
	item[T any]   = queue.Item[string, parcel[T]]
	ticket[T any] = queue.Ticket[string, parcel[T]]
)

// Mailbox queues messages for a handler. It is safe for concurrent use.
type Mailbox[T any] struct {
	config Config[T] // its Workers is guarded by the lock
	epoch  time.Time // the queue's times count from here
	spares *spares[T]
	meter  *meter     // only with a controller; its contents are guarded by the lock
	writer *writer[T] // only with a store; likewise

	handling     context.Context
	stopHandling context.CancelFunc
	watchAge     atomic.Pointer[func(string, time.Duration)]
	stopped      atomic.Bool  // no more is handled
	timed        atomic.Bool  // some rule depends on the present time
	maxBytes     atomic.Int64 // Bound.Bytes, as it is now

	// Workers read the fields above without the lock, so they must not share a
	// cache line with those that every Put writes.
	_ [56]byte

	mu       sync.Mutex
	closed   bool   // no more is accepted
	offering bool   // some goroutine is offering the dead letters again
	refusal  Reason // of the last message shed
	queue    *queue.Queue[string, parcel[T]]
	counts   []Counts      // by class; Waiting counts only the express
	latest   time.Duration // stands in for the clock if no rule needs one
	losses   *[]loss[T]    // shed, and not yet given to OnShed
	workers  []*worker[T]  // those that hold messages
	express  express[T]
	blocked  []*blockedPut[T]
	tenants  map[string]uint16

	gate        batch.Gate
	alarm       alarm
	retries     retries[T]
	deadLetters refused[T]
	goroutines  goroutines
	refusing    goroutines // marks those that tell OnShed of what no policy saw
	unwritten   int        // failures that the store has yet to answer for
	unclassed   int64      // messages rejected for their class
}

// Open starts a mailbox. What its store holds is queued first; ctx bounds only
// that, and its values reach the handler. The caller must call [Mailbox.Shutdown].
//
// So that a handler can use the variable that is given Open's result, stored messages
// wait for the first Put or Shutdown, or else for a tenth of a second.
func Open[T any](ctx context.Context, config Config[T]) (*Mailbox[T], error) {
	m := &Mailbox[T]{config: config, epoch: time.Now(), spares: sparesFor[T]()}
	if err := m.build(ctx); err != nil {
		return nil, fmt.Errorf("mailbox: %w", err)
	}
	m.handling, m.stopHandling = context.WithCancel(context.WithoutCancel(ctx))

	m.mu.Lock()
	defer m.unlock()
	if m.queue.Len() > 0 {
		m.after(replayDelay, func() {
			m.watch(m.now())
			m.dispatch()
		})
	}
	return m, nil
}

func (m *Mailbox[T]) build(ctx context.Context) (err error) {
	c := &m.config
	if err := c.complete(); err != nil {
		return err
	}
	if c.Controller != nil {
		if m.meter, err = newMeter(*c.Controller); err != nil {
			return err
		}
	}
	core := queue.Config[string, parcel[T]]{
		Switched:      c.Controller != nil,
		Concurrent:    true, // even one worker may be joined by more, or leave a message to wait for a retry
		CommandsFirst: c.CommandsFirst,
		StoreAlways:   true,
		Bound:         c.Bound.core(),
		MaxCommitting: c.MaxWriters,
		Pages:         &m.spares.pages,
		Hash:          queue.HashString,
		Shed:          m.shed,
	}
	for _, class := range c.Classes {
		core.Classes = append(core.Classes, class.core())
	}
	if c.Rule != nil {
		core.Rule = m.rule
	}
	if m.queue, err = queue.New(core); err != nil {
		return err
	}
	if err := m.setBudgets(c.Budgets); err != nil {
		return err
	}
	m.express.init(c)
	m.gate = batch.Gate{Size: c.BatchSize, Wait: c.BatchWait}
	m.counts = make([]Counts, len(c.Classes))
	m.timed.Store(c.needsClock())
	m.maxBytes.Store(c.Bound.Bytes)
	if c.Store == nil {
		return nil
	}
	m.writer = newWriter[T](ctx)
	if err = m.replay(ctx); err != nil {
		m.writer.claim.Release()
	}
	return err
}

// dispatch starts whatever can start. It ends every change that might let
// something move, since nothing stands by to notice. The lock is held.
func (m *Mailbox[T]) dispatch() {
	for m.startWorker() || m.admitBlocked() {
	}
	if m.writer != nil {
		m.startWriter()
	}
}

func (m *Mailbox[T]) classNamed(name string) int {
	for i := range m.config.Classes {
		if m.config.Classes[i].Name == name {
			return i
		}
	}
	return -1
}

// sinceEpoch keeps a wild time from overflowing the ages computed from it.
func (m *Mailbox[T]) sinceEpoch(t time.Time) time.Duration {
	return min(max(t.Sub(m.epoch), math.MinInt64/2), math.MaxInt64/2)
}

// now is the time for the queue. The lock is held.
func (m *Mailbox[T]) now() time.Duration {
	if m.timed.Load() {
		return time.Since(m.epoch)
	}
	return m.latest
}

func (m *Mailbox[T]) pack(ctx context.Context, to *item[T], class int, due time.Duration, from *Message[T], commit *commit) {
	p := &to.Value
	p.value, p.id, p.tenant, p.ctx, p.commit = from.Value, from.ID, from.Tenant, ctx, commit
	to.Key, to.Seq, to.Due, to.Size, to.Class = from.Key, from.Seq, due, from.Size, uint16(class)
}

func (m *Mailbox[T]) unpack(from *item[T], to *Message[T]) {
	to.Value, to.ID, to.Tenant = from.Value.value, from.Value.id, from.Value.tenant
	to.Class, to.Key, to.Seq = m.config.Classes[from.Class].Name, from.Key, from.Seq
	to.At, to.Size = m.epoch.Add(from.Due), from.Size
}

func (m *Mailbox[T]) message(from *item[T]) (message Message[T]) {
	m.unpack(from, &message)
	return message
}

func (m *Mailbox[T]) rule(it *item[T], waiting int) queue.Verdict {
	defer logPanic("Rule") // the verdict is then Keep
	return queue.Verdict(m.config.Rule(m.message(it), waiting))
}
