package live

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/driver/fanout"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/station"
)

// stride is how many arrivals are taken under one hold of the lock, and with one
// reading of the clock.
const stride = 64

// host gives one station a lock, a timer and goroutines. Hosts share no lock, so a
// slow subscriber holds up nobody else.
type host struct {
	clock     *clock
	envelopes *schedule.Envelopes
	inbox     *fanout.Inbox[schedule.Message]
	timer     *time.Timer
	prompt    bool // nothing but the lab itself can delay an arrival

	mu       sync.Mutex
	station  *station.Station
	wakeAt   time.Duration
	senders  []chan struct{} // blocked at the station's door, in order
	spare    []chan struct{}
	workers  workers
	keeper   *keeper
	stopping bool
	closed   bool
}

// do runs a step of the station, and then acts on what the station now wants.
// A bus that is still calling after the books are closed is ignored.
func (h *host) do(step func(now time.Duration)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.closed {
		now := h.clock.now()
		step(now)
		h.react(now)
	}
}

func (h *host) react(now time.Duration) {
	for len(h.senders) > h.station.Blocked() {
		h.senders[0] <- struct{}{}
		h.senders = slices.Delete(h.senders, 0, 1)
	}
	h.workers.wake(h.station.Ready())
	if h.keeper != nil {
		if job := h.station.NextJob(); job != nil {
			h.keeper.jobs <- *job
		}
	}
	if next := h.station.Next(); next < h.wakeAt {
		h.wakeAt = next
		h.timer.Reset(next - now)
	}
}

func (h *host) stop() {
	h.station.Stop()
	h.stopping = true
	h.workers.idle.Broadcast()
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
			h.do(func(now time.Duration) {
				h.wakeAt = never
				h.station.Advance(now)
			})
		}
	}
}

func (h *host) receive(batch []schedule.Message) {
	for messages := range slices.Chunk(batch, stride) {
		h.do(func(now time.Duration) {
			for _, m := range messages {
				h.station.Arrive(now, m)
			}
			if h.prompt {
				h.station.ArrivedLate(now - messages[0].Due)
			}
		})
	}
}

// knock makes one arrival, and waits for as long as the station has no room. The
// end of the run lets every sender go.
func (h *host) knock(arrive func(now time.Duration) (blocked bool)) {
	var admitted chan struct{}
	h.do(func(now time.Duration) {
		if !arrive(now) {
			return
		}
		if last := len(h.spare) - 1; last >= 0 {
			admitted, h.spare = h.spare[last], h.spare[:last]
		} else {
			admitted = make(chan struct{}, 1)
		}
		h.senders = append(h.senders, admitted)
	})
	if admitted != nil {
		<-admitted
		h.mu.Lock()
		defer h.mu.Unlock()
		h.spare = append(h.spare, admitted)
	}
}

func (h *host) send(m schedule.Message) {
	h.knock(func(now time.Duration) bool { return h.station.Arrive(now, m) })
}

// subscriber is the host as an outside bus sees it.
func (h *host) subscriber() bus.Subscriber {
	return bus.Subscriber{
		Name: h.station.Name(),
		Deliver: func(e bus.Event) {
			h.knock(func(now time.Duration) bool { return h.station.Deliver(now, e, h.envelopes) })
		},
		Declare: func(loss bus.Loss) { h.do(func(now time.Duration) { h.station.Declare(now, loss) }) },
		Foreign: func() { h.do(func(time.Duration) { h.station.Foreign() }) },
		Note:    func(what string) { h.do(func(now time.Duration) { h.station.Note(now, what) }) },
		Disconnected: func(why string) func() {
			h.do(func(now time.Duration) { h.station.Note(now, why) })
			return func() {}
		},
		Stalled: func() time.Duration {
			if !h.clock.running() {
				return 0
			}
			return h.station.ConnectionStall(h.clock.now())
		},
	}
}
