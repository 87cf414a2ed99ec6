package mailbox

import (
	"errors"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/rules/retry"
)

// outagePace spaces the calls of a handler that fails because the store does.
var outagePace = retry.Policy{Backoff: 10 * time.Millisecond, Max: time.Second}

// outageAtShutdown is how long Shutdown waits for such a store, so that a full disk cannot hang it.
const outageAtShutdown = 3 * time.Second

// blamesStore reports whether a handler's error says nothing against its message.
func blamesStore(err error) bool {
	return !isPermanent(err) && !errors.Is(err, ErrTooLarge) &&
		(errors.Is(err, ErrStoreFailed) || errors.Is(err, ErrStoreFull) || errors.Is(err, ErrUncertain))
}

// outlastStore calls the handler again for as long as its error is the store's. The
// worker keeps its batch meanwhile, even with Requeue: the next would fare no better.
func (m *Mailbox[T]) outlastStore(w *worker[T], err error, handle func() error) error {
	var sinceClosed time.Duration
	for failures := 1; blamesStore(err) && !m.stopped.Load(); failures++ {
		wait := outagePace.Wait(failures)
		m.mu.Lock()
		if w.outage = err; sinceClosed >= outageAtShutdown {
			m.stop()
		} else if m.closed {
			sinceClosed += wait
		}
		m.mu.Unlock()
		if m.sleep(wait); m.stopped.Load() {
			return err // and w.outage stays, for Shutdown to give as the cause
		}
		err = handle()
	}
	if w.outage != nil && (err == nil || !m.stopped.Load()) {
		m.mu.Lock()
		w.outage = nil
		m.mu.Unlock()
	}
	return err
}

// outage returns the store's error that some worker is waiting out. The lock is held.
func (m *Mailbox[T]) outage() error {
	for _, w := range m.workers {
		if w.outage != nil {
			return w.outage
		}
	}
	return nil
}
