package mailbox

import (
	"cmp"
	"errors"
	"runtime"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/rules/control"
)

// Controller says when a mailbox enters and leaves controlled mode. It looks at
// the end of each window. The zero value is ready to use.
type Controller struct {
	Window time.Duration // default 1s

	// It enters when age has been over Enter.AgeP99 (default 1s) for Enter.Windows
	// (3) in a row, or more than Enter.Queue (10,000) messages wait.
	Enter Thresholds

	// It leaves when age has been under Leave.AgeP99 (default 30% of Enter's) and
	// the queue under Leave.Queue (10% of Enter's) for Leave.Windows (5) in a row.
	Leave Thresholds

	// Adaptive also waits to leave until messages come more slowly than the
	// workers can handle them. Without it, a policy that works well can make a
	// lasting overload look as if it had ended.
	Adaptive bool
}

// Thresholds is one side of a Controller.
type Thresholds struct {
	AgeP99  time.Duration // from Message.At to the end of handling
	Windows int
	Queue   int
}

// sweepStep is how many messages of a backlog are swept for each holding of the lock.
const sweepStep = 1024

// meter measures one window at a time for the controller.
type meter struct {
	controller *control.Controller
	length     time.Duration
	timer      *time.Timer // nil while the mailbox is idle
	switches   int
	ages       control.Ages
	busy       time.Duration
	tally      control.Tally
	began      time.Duration
	offered    int64 // before this window
}

func newMeter(c Controller) (*meter, error) {
	enter := control.Thresholds{
		AgeP99:  cmp.Or(c.Enter.AgeP99, time.Second),
		Windows: cmp.Or(c.Enter.Windows, 3),
		Queue:   cmp.Or(c.Enter.Queue, 10_000),
	}
	leave := control.Thresholds{
		AgeP99:  cmp.Or(c.Leave.AgeP99, max(enter.AgeP99/10*3, 1)),
		Windows: cmp.Or(c.Leave.Windows, 5),
		Queue:   cmp.Or(c.Leave.Queue, max(enter.Queue/10, 1)),
	}
	switch {
	case min(c.Window, enter.AgeP99, leave.AgeP99) < 0 || min(enter.Windows, leave.Windows, enter.Queue, leave.Queue) < 0:
		return nil, errors.New("a controller's window and thresholds cannot be negative")
	case leave.AgeP99 > enter.AgeP99 || leave.Queue > enter.Queue:
		return nil, errors.New("a controller's Leave thresholds cannot be above its Enter thresholds")
	}
	return &meter{
		controller: control.New(control.Config{Adaptive: c.Adaptive, Enter: enter, Leave: leave}),
		length:     cmp.Or(c.Window, time.Second),
	}, nil
}

// clock reads the time only if there is a meter to want it.
func (t *meter) clock(epoch time.Time) time.Duration {
	if t == nil {
		return 0
	}
	return time.Since(epoch)
}

// watch wakes the controller, if there is one and it sleeps. The lock is held.
func (m *Mailbox[T]) watch(now time.Duration) {
	if t := m.meter; t != nil && t.timer == nil {
		t.began = now.Truncate(t.length)
		m.awaitWindow()
	}
}

func (m *Mailbox[T]) awaitWindow() {
	t := m.meter
	t.timer = m.after(t.began.Truncate(t.length)+t.length-time.Since(m.epoch), m.control)
}

// control closes a window, and switches the mode if that is due. The lock is held
// on entry and on return.
func (m *Mailbox[T]) control() {
	t, window := m.meter, m.closeWindow()
	if t.controller.Observe(window); t.controller.Switch() {
		m.switchMode(t.controller.Controlled())
	} else if !t.controller.Controlled() && window.Offered == 0 && window.AgeP99 == 0 && window.Queue+len(m.workers) == 0 {
		t.timer = nil // more such windows would change nothing
		return
	}
	m.awaitWindow()
}

func (m *Mailbox[T]) switchMode(controlled bool) {
	m.meter.switches++
	m.queue.Switch(controlled)
	// In steps, so that a huge backlog does not hold up publishers.
	for !m.stopped.Load() && !m.queue.Sweep(m.now(), sweepStep) {
		m.unlock()
		runtime.Gosched()
		m.mu.Lock()
	}
	m.dispatch()
	m.unlock()
	defer m.mu.Lock()
	defer logPanic("OnMode")
	if m.config.OnMode != nil {
		m.config.OnMode(controlled)
	}
}

func (m *Mailbox[T]) closeWindow() control.Window {
	t, now := m.meter, m.now()
	var offered int64
	for i := range m.counts {
		offered += m.counts[i].Offered
	}
	window := t.tally.Close(control.Window{
		Length:  now - t.began,
		AgeP99:  t.ages.P99(t.controller),
		Queue:   m.queue.Len() + m.retries.count(),
		Offered: offered - t.offered,
		Busy:    t.busy,
		Workers: m.config.Workers,
	}, t.ages.Count(), func() time.Duration { return m.oldest(now) })
	t.began, t.offered, t.busy, t.ages = now, offered, 0, control.Ages{}
	return window
}
