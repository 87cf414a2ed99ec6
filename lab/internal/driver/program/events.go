package program

import (
	"context"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/driver/interrupt"
	"github.com/pressurelab/pressurelab/lab/internal/feed"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
)

const (
	// maxBatch is how many events go to the broker together, and how many more may wait for that.
	maxBatch = 512

	// askLimit bounds every request to the broker.
	askLimit = 15 * time.Second

	lookEvery = 250 * time.Millisecond
)

// events is what the broker must be asked about: the events that have no receipt yet.
type events struct {
	open    map[schedule.Ref]*event
	scopes  [][]scope   // by stream and ID, which is all that the books need of a repeat
	readers []*instance // by partition: who gave its latest receipt

	publishedAt, progressAt, receiptAt time.Time // the latest of each; progress is a first receipt
}

type scope struct {
	lane          uint32
	published     bool
	class, tenant uint8
}

type event struct {
	schedule.Message
	outgoing    feed.Message
	position    feed.Position
	stored      bool // by the broker, so it has its position
	publishedAt time.Time

	member  string // that is known to have had it last
	failure string // of its last call
	poison  bool
	late    bool // its receipt came after the run had stopped
	atLine  bool // a kill may have fallen between its work and its line
}

func (e *event) standing(account feed.Account) feed.Standing {
	if !e.stored {
		return feed.Unknown
	}
	return account.Standing(e.position)
}

// Publish implements [live.Program]. It returns once the event is in line for the broker.
func (r *Run) Publish(ctx context.Context, m schedule.Message, envelope bus.Event) error {
	body := defaultBody
	if r.setup.Plan.Classes[m.Class].Messages != nil {
		body = string(envelope.Payload)
	}
	e := &event{Message: m, outgoing: r.message(body, m.Ref(), envelope.Key, bus.Partition(envelope, r.lanes())), publishedAt: time.Now()}
	r.locked(func() {
		scopes := &r.events.scopes[m.Stream]
		*scopes = append(*scopes, make([]scope, max(0, int(m.ID)+1-len(*scopes)))...)
		// A resend is one more copy of an event, and the books wait for only one.
		if !(*scopes)[m.ID].published || r.events.open[m.Ref()] != nil {
			r.events.open[m.Ref()] = e
		}
		(*scopes)[m.ID], r.events.publishedAt = scope{m.Lane, true, m.Class, m.Tenant}, e.publishedAt
	})
	select {
	case r.outbox <- e:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *Run) send() {
	for {
		var batch []*event
		select {
		case e := <-r.outbox:
			batch = append(batch, e)
		case <-r.lifetime.Done():
			return
		}
		for len(r.outbox) > 0 && len(batch) < maxBatch {
			batch = append(batch, <-r.outbox)
		}
		messages := make([]feed.Message, len(batch))
		for i, e := range batch {
			messages[i], e.outgoing.Body = e.outgoing, nil
		}
		positions, err := r.publish(r.lifetime, messages)
		r.locked(func() {
			if err != nil && r.lifetime.Err() == nil {
				r.trouble("the lab could not publish", err)
			}
			for i := 0; err == nil && i < len(batch); i++ {
				batch[i].position, batch[i].stored = positions[i], true
			}
		})
	}
}

func (r *Run) publish(ctx context.Context, messages []feed.Message) ([]feed.Position, error) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	return r.feed.Publish(ctx, messages)
}

func (r *Run) trouble(what string, err error) {
	if r.record.Trouble == "" {
		r.record.Trouble = r.redact(what + ": " + err.Error())
	}
}

// look asks the broker about the group, and keeps the answer.
func (r *Run) look(ctx context.Context) (feed.Account, error) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	asked := time.Now()
	account, err := r.feed.Look(ctx)
	r.locked(func() {
		if err == nil && asked.After(r.lookedAt) {
			r.account, r.lookedAt, r.timeout = account, asked, max(r.timeout, account.Timeout)
		}
	})
	return account, err
}

func (r *Run) watchBroker() {
	for interrupt.Sleep(r.lifetime, lookEvery) {
		_, _ = r.look(r.lifetime) // only the last answer is evidence, and its failure is reported
	}
}

// Backlog implements [live.Program].
func (r *Run) Backlog() (events int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.account.Standings == nil { // it does not count what members hold
		return int64(len(r.events.open))
	}
	return max(0, r.account.Backlog-r.probes.leftOver)
}

// published returns an event of the run as the books know it. The lock is held.
func (r *Run) published(ref schedule.Ref) (_ schedule.Message, ok bool) {
	if e := r.events.open[ref]; e != nil {
		return e.Message, true
	}
	stream, id, ok := r.setup.Plan.Split(ref)
	if !ok || int(id) >= len(r.events.scopes[stream]) {
		return schedule.Message{}, false
	}
	s := r.events.scopes[stream][id]
	return schedule.Message{ID: id, Scope: schedule.Scope{Lane: s.lane, Class: s.class, Tenant: s.tenant, Stream: stream}}, s.published
}

// receipt notes that a process has done an event. The lock is held.
func (r *Run) receipt(p *instance, ref schedule.Ref) {
	now, e := time.Now(), r.events.open[ref]
	p.heard(now)
	switch {
	case r.lifetime.Err() != nil:
		if e != nil {
			e.late = true
		}
		return
	case e != nil:
		delete(r.events.open, ref)
		r.events.progressAt, r.events.readers[e.outgoing.Partition] = now, p
	default:
		r.record.Repeats++
		r.record.Repeated = listed(r.record.Repeated, report.Receipt{ID: r.ids.of(ref), Event: uint64(ref), At: r.at(now), Member: p.member.name})
	}
	p.receipts++
	r.events.receiptAt = now
}
