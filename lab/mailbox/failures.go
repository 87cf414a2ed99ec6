package mailbox

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/rules/retry"
)

// refusalPace spaces the calls of a DeadLetter or a store that keeps refusing.
var refusalPace = retry.Policy{Backoff: time.Second, Max: time.Minute}

// refused holds the failed messages that DeadLetter, or the store, would not take, until it
// is asked again. Each keeps its ticket, and so its key, its room and its place in the store.
type refused[T any] struct {
	line     []*failedMessage[T]
	refusal  error // the last
	refusals int   // in a row
	alarm    alarm
}

// postpone adds to a line, and sees that retry is called after a while. The lock is held.
func (m *Mailbox[T]) postpone(r *refused[T], retry func(), refusal error, messages ...*failedMessage[T]) {
	r.line, r.refusal = append(r.line, messages...), refusal
	if r.alarm.timer == nil && !m.stopped.Load() {
		r.refusals++
		r.alarm.timer = m.after(refusalPace.Wait(r.refusals), retry)
	}
}

// failures holds the stored messages that have failed, until the store has synced
// that. Each keeps its ticket, and so its key: were a later message of the key
// handled first, a crash would replay this one after it.
type failures[T any] struct {
	line     []*failedMessage[T] // for the writer
	refused  refused[T]
	stranded []*failedMessage[T] // for good, as the store is no Quarantine
}

type failedMessage[T any] struct {
	ticket ticket[T]
	cause  error
	taken  bool // by the user's code, so it is removed and not set aside
	fresh  bool // it counts in Mailbox.unwritten
}

func (f *failedMessage[T]) commit() *commit { return f.ticket.Item().Value.commit }

func (f *failures[T]) all() []*failedMessage[T] {
	return slices.Concat(f.line, f.refused.line, f.stranded)
}

// fail ends a message that has no attempts left. The lock is held.
func (m *Mailbox[T]) fail(t *ticket[T], cause error, taken bool) {
	it := t.Item()
	if it.Value.commit == nil {
		m.end(t, failed)
		return
	}
	f, record := &m.writer.failures, &failedMessage[T]{ticket: *t, cause: cause, taken: taken}
	if _, canSetAside := m.config.Store.(Quarantine); !taken && !canSetAside {
		if m.config.Classes[it.Class].Kind == Command {
			f.stranded = append(f.stranded, record)
			return
		}
		record.taken = true // keeping it would only hold back newer values
	}
	f.line, m.unwritten, record.fresh = append(f.line, record), m.unwritten+1, true
}

// writeFailures goes through the line as it is now, so that Puts get their turn.
// It stops at a refusal, and puts that one last, in case the fault is its own.
// Only the writer calls it, with the lock held.
func (m *Mailbox[T]) writeFailures() {
	f := &m.writer.failures
	for left := len(f.line); left > 0; {
		n := 1
		for f.line[0].taken && n < left && f.line[n].taken { // removals share a commit
			n++
		}
		err := m.writeFailure(f.line[:n:n])
		done := f.line[:n]
		if err != nil {
			done = slices.Concat(f.line[n:left], done)
		}
		f.line, left = f.line[len(done):], left-len(done)
		for _, record := range done {
			if record.fresh {
				m.unwritten, record.fresh = m.unwritten-1, false
			}
			if err == nil {
				m.end(&record.ticket, failed)
			}
		}
		if err != nil {
			m.postpone(&f.refused, m.retryFailures, err, done...)
		} else if len(f.refused.line) == 0 {
			f.refused = refused[T]{}
		}
		m.dispatch()
	}
	if len(f.line) == 0 {
		f.line = nil
	}
}

// writeFailure removes records that were taken, or sets aside one that was not. A
// record that another message relies on is left for that one to settle.
func (m *Mailbox[T]) writeFailure(records []*failedMessage[T]) error {
	w := m.writer
	var ids []string
	for _, record := range records {
		if commit := record.commit(); w.claims.shared(commit) {
			w.claims.release(commit)
		} else if commit.stored {
			ids = append(ids, commit.recordID)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	first := records[0]
	err := m.callStore(func(ctx context.Context) error {
		if first.taken {
			return m.config.Store.Remove(ctx, ids)
		}
		return m.config.Store.(Quarantine).SetAside(ctx, ids[0], first.cause)
	})
	if err != nil {
		return err
	}
	for _, record := range records {
		w.claims.release(record.commit())
	}
	w.claims.forget(ids...)
	if !first.taken {
		w.claims.aside[ids[0]] = first.commit().fingerprint
	}
	return nil
}

// retryFailures gives the writer what the store has refused.
func (m *Mailbox[T]) retryFailures() {
	f := &m.writer.failures
	f.refused.alarm.clear()
	f.line, f.refused.line = append(f.line, f.refused.line...), nil
	m.dispatch()
}

// reason says why some failed message is still stored, if one is.
func (f *failures[T]) reason() error {
	if len(f.stranded) > 0 {
		return errors.Join(f.stranded[0].cause, errors.New("the store is not a mailbox.Quarantine, so it cannot set a failed command aside"))
	}
	return f.refused.refusal
}
