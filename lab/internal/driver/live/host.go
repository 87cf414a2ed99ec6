package live

import (
	"context"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/driver/fanout"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
)

// stride is how many arrivals are taken under one hold of the lock, and with one
// reading of the clock.
const stride = 16

// host gives one timeline a lock, a timer and a goroutine. Hosts share no lock, so a
// slow subscriber holds up nobody else.
type host struct {
	clock  *clock
	inbox  *fanout.Inbox[schedule.Message]
	arrive func([]schedule.Message) // takes what comes to the inbox
	timer  *time.Timer

	mu      mutex
	line    timeline.Timeline
	wakeAt  time.Duration
	workers []*workers
	closed  bool
}

func newHost(clock *clock) *host {
	return &host{clock: clock, inbox: fanout.NewInbox[schedule.Message](), timer: time.NewTimer(never)}
}

// do brings the timeline up to the present, runs a step of the model, and then acts on
// what the model now wants. A bus that is still calling after the books are closed is ignored.
func (h *host) do(step func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.closed {
		h.advance()
		step()
		h.react()
	}
}

// advance never goes back, as the clock may if only its beat was held up.
func (h *host) advance() { h.line.Advance(max(h.line.Now, h.clock.now())) }

func (h *host) react() {
	h.line.Advance(h.line.Now)
	for _, w := range h.workers {
		w.wake()
	}
	if next := h.line.Next(); next < h.wakeAt {
		h.wakeAt = next
		h.timer.Reset(next - h.line.Now)
	}
}

// rearm makes react set the timer afresh.
func (h *host) rearm() { h.wakeAt = never }

func (h *host) stop() {
	h.line.Stop()
	for _, w := range h.workers {
		w.idle.Broadcast()
	}
}

// run serves the inbox and the timer until ctx ends.
func (h *host) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-h.inbox.Ready():
			h.inbox.Drain(h.receive)
		case <-h.timer.C:
			h.do(h.rearm)
		}
	}
}

func (h *host) receive(batch []schedule.Message) {
	for messages := range slices.Chunk(batch, stride) {
		h.do(func() { h.arrive(messages) })
		h.mu.giveWay()
	}
}
