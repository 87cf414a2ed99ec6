package mailbox

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/rules/batch"
	"github.com/pressurelab/pressurelab/lab/internal/rules/queue"
	"github.com/pressurelab/pressurelab/lab/internal/rules/retry"
)

var (
	// ErrRejected is wrapped by every error of [Mailbox.Put] that means that the
	// message was not accepted and will never be handled.
	ErrRejected = errors.New("message rejected")

	// ErrOverBudget is the rejection of a tenant that has no budget left.
	ErrOverBudget = fmt.Errorf("%w: its tenant is over budget", ErrRejected)

	// ErrClosed is the rejection of a message put after Shutdown began.
	ErrClosed = fmt.Errorf("%w: the mailbox is shut down", ErrRejected)

	errByPolicy    = fmt.Errorf("%w by its class's policy", ErrRejected)
	errStoreBehind = fmt.Errorf("%w: too many messages are waiting for the store", ErrRejected)
)

// Message is a payload with what the mailbox needs to know about it.
type Message[T any] struct {
	Value  T
	Class  string
	Key    string    // what a state or hint is about; keys of different classes are unrelated
	Seq    uint64    // if set, a coalesced key's value is never replaced by one with a lower Seq
	Tenant string    // whose budget it spends
	ID     string    // names one message in the store; a Durable class makes one up if need be
	At     time.Time // when it was published, which its age counts from; the default is now
	Size   int32     // the payload's bytes, for Snapshot.Bytes
}

// parcel is the part of a Message that the queue does not look at.
type parcel[T any] struct {
	value      T
	id, tenant string
	commit     *commit // only if it may be in the store
}

// Mailbox queues messages for a handler. It is safe for concurrent use.
type Mailbox[T any] struct {
	config  Config[T]
	tenants map[string]uint16
	epoch   time.Time // the queue's times count from here
	timed   bool
	retry   retry.Policy
	meter   *meter // only with a controller; its contents are guarded by the lock

	handling, storing         context.Context
	stopHandling, stopStoring context.CancelFunc
	done                      chan struct{} // closed when every goroutine has ended
	stopped                   atomic.Bool   // no more is handled

	// Workers read the fields above without the lock, so they must not share a
	// cache line with those that every Put writes.
	_ [64]byte

	mu         sync.Mutex
	queue      *queue.Queue[string, parcel[T]]
	express    express[T]
	gate       batch.Gate
	counts     []Counts      // by class; Waiting counts only the express
	latest     time.Duration // stands in for the clock if no rule needs one
	refusal    Reason        // of the last message shed
	losses     *[]loss[T]    // shed, and not yet given to OnShed
	closed     bool          // no more is accepted
	gathering  bool          // a worker is waiting for its batch to fill
	working    int           // workers that have not ended
	goroutines int
	workers    []worker[T]
	claims     map[string]int // stored messages, by ID
	storeErr   error          // of the store's last Put
	removeErr  error          // of its last Remove
	switches   int

	idle, gatherer, writer sync.Cond
	spareLosses            sync.Pool
}

// Open starts a mailbox. What its store holds is queued first; ctx bounds only
// that. The caller must call [Mailbox.Shutdown].
func Open[T any](ctx context.Context, config Config[T]) (*Mailbox[T], error) {
	m := &Mailbox[T]{config: config, epoch: time.Now(), done: make(chan struct{})}
	if err := m.build(ctx); err != nil {
		return nil, fmt.Errorf("mailbox: %w", err)
	}
	m.handling, m.stopHandling = context.WithCancel(context.WithoutCancel(ctx))
	m.storing, m.stopStoring = context.WithCancel(context.WithoutCancel(ctx))
	m.idle.L, m.gatherer.L, m.writer.L = &m.mu, &m.mu, &m.mu

	m.mu.Lock()
	defer m.mu.Unlock()
	m.working, m.workers = m.config.Workers, make([]worker[T], m.config.Workers)
	for i := range m.workers {
		m.start(func() { m.work(&m.workers[i]) })
	}
	if config.Store != nil {
		m.start(m.write)
	}
	if config.Controller != nil {
		m.start(m.control)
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
		Concurrent:    c.Workers > 1 || c.BatchSize > 1,
		MaxCommitting: c.MaxWriters,
		Hash:          queue.HashString,
		Shed:          m.shed,
		Stored:        m.stored,
	}
	for _, class := range c.Classes {
		core.Classes = append(core.Classes, class.core())
		if c.Rule != nil {
			core.Rules = append(core.Rules, m.rule)
		}
	}
	m.tenants = make(map[string]uint16, len(c.Budgets))
	for tenant, rate := range c.Budgets {
		m.tenants[tenant] = uint16(len(core.Budgets))
		core.Budgets = append(core.Budgets, rate)
	}
	if m.queue, err = queue.New(core); err != nil {
		return err
	}
	m.express.init(c)
	m.retry = retry.Policy{Attempts: c.Attempts, Backoff: c.Backoff, Doubling: true}
	m.gate = batch.Gate{Size: c.BatchSize, Wait: c.BatchWait}
	m.timed, m.counts = c.needsClock(), make([]Counts, len(c.Classes))
	if c.Store == nil {
		return nil
	}
	return m.replay(ctx)
}

// start runs one of the mailbox's goroutines. The lock is held.
func (m *Mailbox[T]) start(run func()) {
	m.goroutines++
	go func() {
		run()
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.goroutines--; m.goroutines == 0 {
			close(m.done)
		}
	}()
}

// Put offers a message. It never waits for the handler. It waits for the store
// if a Durable policy is in force, and uses ctx for nothing else.
//
// There are three answers:
//
//   - nil: it was accepted. A state or hint may still be shed.
//   - An error that wraps [ErrRejected]: it was not, and will never be handled.
//   - An error that wraps [ErrUncertain]: ctx ended, or the store gave up, before
//     the outcome was known. It may be handled, now or after a restart. Put it
//     again under the same ID, and have the handler ignore an ID that it has done.
func (m *Mailbox[T]) Put(ctx context.Context, message Message[T]) error {
	class := m.classNamed(message.Class)
	if class < 0 {
		return fmt.Errorf("%w: there is no class %q", ErrRejected, message.Class)
	}
	if m.express.open[class] && m.putExpress(class, &message) {
		return nil
	}
	if m.config.Classes[class].Use == Durable {
		return m.putDurable(ctx, class, &message)
	}
	_, err := m.offer(class, &message, nil)
	return err
}

// offer returns the channel on which the store will answer, or else the answer.
func (m *Mailbox[T]) offer(class int, message *Message[T], commit *commit) (answer <-chan error, err error) {
	var now, due time.Duration
	if m.timed || message.At.IsZero() {
		now = time.Since(m.epoch)
		due = now
	}
	if !message.At.IsZero() {
		due = m.sinceEpoch(message.At)
	}

	m.mu.Lock()
	defer m.unlock()
	if m.closed {
		return nil, ErrClosed
	}
	m.latest = max(m.latest, due)
	m.counts[class].Offered++
	m.pack(m.queue.Draft(), class, due, message, commit)
	switch m.queue.Offer(now) {
	case queue.Queued:
		m.wake()
	case queue.Committing:
		commit.answer = make(chan error, 1)
		m.writer.Signal()
		return commit.answer, nil
	case queue.Refused:
		return nil, m.refusal.err()
	}
	return nil, nil
}

func (r Reason) err() error {
	switch r {
	case OverBudget:
		return ErrOverBudget
	case StoreRefused:
		return errStoreBehind
	}
	return errByPolicy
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
	if m.timed {
		return time.Since(m.epoch)
	}
	return m.latest
}

func (m *Mailbox[T]) pack(item *queue.Item[string, parcel[T]], class int, due time.Duration, from *Message[T], commit *commit) {
	item.Value.value, item.Value.id, item.Value.tenant, item.Value.commit = from.Value, from.ID, from.Tenant, commit
	item.Key, item.Seq, item.Due, item.Size, item.Class = from.Key, from.Seq, due, from.Size, uint16(class)
	if len(m.tenants) > 0 {
		var listed bool
		if item.Tenant, listed = m.tenants[from.Tenant]; !listed {
			item.Tenant = math.MaxUint16
		}
	}
}

func (m *Mailbox[T]) unpack(item *queue.Item[string, parcel[T]], to *Message[T]) {
	to.Value, to.ID, to.Tenant = item.Value.value, item.Value.id, item.Value.tenant
	to.Class, to.Key, to.Seq = m.config.Classes[item.Class].Name, item.Key, item.Seq
	to.At, to.Size = m.epoch.Add(item.Due), item.Size
}

func (m *Mailbox[T]) message(item *queue.Item[string, parcel[T]]) (message Message[T]) {
	m.unpack(item, &message)
	return message
}

func (m *Mailbox[T]) rule(_ time.Duration, item *queue.Item[string, parcel[T]], waiting int) queue.Verdict {
	return queue.Verdict(m.config.Rule(m.message(item), waiting))
}
