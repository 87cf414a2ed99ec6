// Package interrupt bounds how long a run goes on once it has been told to stop.
package interrupt

import (
	"context"
	"time"
)

// Both count from the interrupt, and leave time for a report within two seconds of it.
const (
	// Halt is how long the model has to come to a stop in good order.
	Halt = 400 * time.Millisecond

	// Abandon is how long a user's code, a bus or a store is waited for.
	Abandon = 1400 * time.Millisecond
)

// Sleep reports whether the time passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// After calls f some time after ctx has ended, unless cancel is called first. That must be
// called once, and reports whether f was.
func After(ctx context.Context, d time.Duration, f func()) (cancel func() (called bool)) {
	cancelled, called := make(chan struct{}), make(chan bool, 1)
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(d):
			f()
			called <- true
		case <-cancelled:
			called <- false
		}
	})
	return func() bool {
		close(cancelled)
		return !stop() && <-called
	}
}
