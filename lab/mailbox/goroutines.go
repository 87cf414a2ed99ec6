package mailbox

import (
	"bytes"
	"fmt"
	"runtime"
	"runtime/debug"
	"time"
)

// goroutines counts those that a mailbox is running. It has none while it is idle.
type goroutines struct {
	running    int32
	inShutdown int32         // of those
	changed    chan struct{} // closed when either count does, if Shutdown is waiting
}

func (g *goroutines) notify() {
	if g.changed != nil {
		close(g.changed)
		g.changed = nil
	}
}

// run calls a job in such a way that includeCaller can tell.
//
//go:noinline
func (g *goroutines) run(job func()) {
	job()
	runtime.KeepAlive(g) // or a stack trace would not show it
}

// includeCaller reports whether the calling goroutine is one of g. Go gives a
// goroutine no identity but its stack, where g shows as the receiver of run. A
// mark in the handler's context would miss a handler that passes another context,
// and would follow that context to other goroutines.
func (g *goroutines) includeCaller() bool {
	return bytes.Contains(debug.Stack(), fmt.Appendf(nil, "(*goroutines).run(%p,", g))
}

// start runs a job on a new goroutine. The lock is held. The job begins without
// it, and returns with it held.
func (m *Mailbox[T]) start(job func()) {
	m.goroutines.running++
	go func() {
		m.goroutines.run(job)
		m.exit()
	}()
}

// after runs a job later, with the lock held, unless the mailbox has stopped.
func (m *Mailbox[T]) after(wait time.Duration, job func()) *time.Timer {
	return time.AfterFunc(wait, func() {
		m.mu.Lock()
		if m.stopped.Load() {
			m.mu.Unlock()
			return
		}
		m.goroutines.running++
		m.goroutines.run(job)
		m.exit()
	})
}

// exit ends one of the mailbox's goroutines, and releases the lock.
func (m *Mailbox[T]) exit() {
	if m.losses != nil {
		m.goroutines.run(m.unlock) // Shutdown waits for OnShed too
		m.mu.Lock()
	}
	if m.goroutines.running--; m.goroutines.running == 0 {
		m.queue.Rest()
		if m.writer != nil && m.stopped.Load() { // as when a handler called Shutdown
			m.writer.claim.Release()
		}
	}
	m.goroutines.notify()
	m.mu.Unlock()
}

// alarm wakes a mailbox when a batch has waited long enough, or a retry of the handler or the store is due.
type alarm struct {
	timer *time.Timer // nil unless it is set
	due   time.Duration
}

// wakeAt sets the alarm, unless it is set for sooner. The lock is held.
func (m *Mailbox[T]) wakeAt(due time.Duration) {
	if m.alarm.timer != nil && m.alarm.due <= due {
		return
	}
	m.alarm.clear()
	m.alarm = alarm{due: due, timer: m.after(due-time.Since(m.epoch), func() {
		m.alarm.clear()
		m.releaseRetries()
		m.dispatch()
	})}
}

func (a *alarm) clear() {
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
	}
}
