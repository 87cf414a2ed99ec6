package mailbox

import (
	"cmp"
	"errors"
	"runtime"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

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

const (
	oldestAge = 24 * time.Hour // older ages are recorded as this
	sweepStep = 1024           // messages of a backlog swept for each holding of the lock
)

// meter measures one window at a time for the controller.
type meter struct {
	controller *control.Controller
	length     time.Duration
	ages       *hdrhistogram.Histogram // in microseconds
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
	case enter.AgeP99 >= oldestAge:
		return nil, errors.New("a controller's ages must be under 24 hours")
	}
	return &meter{
		controller: control.New(control.Config{Adaptive: c.Adaptive, Enter: enter, Leave: leave}),
		length:     cmp.Or(c.Window, time.Second),
		ages:       hdrhistogram.New(1, oldestAge.Microseconds(), 2),
	}, nil
}

// clock reads the time only if there is a meter to want it.
func (t *meter) clock(epoch time.Time) time.Duration {
	if t == nil {
		return 0
	}
	return time.Since(epoch)
}

func (t *meter) worked(busy time.Duration, messages, room int) {
	t.busy += busy
	t.tally.Handled(messages, room)
}

func (t *meter) handled(age time.Duration) {
	_ = t.ages.RecordValue(min(max(age, 0), oldestAge).Microseconds()) // in range, so it cannot fail
}

// control is the goroutine that closes each window and switches the mode.
func (m *Mailbox[T]) control() {
	ticker := time.NewTicker(m.meter.length)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-m.handling.Done():
			return
		}
		m.mu.Lock()
		controller := m.meter.controller
		if controller.Observe(m.closeWindow()); controller.Switch() {
			m.switches++
			m.queue.Switch(controller.Controlled())
			// In steps, so that a huge backlog does not hold up publishers.
			for !m.stopped.Load() && !m.queue.Sweep(m.now(), sweepStep) {
				m.unlock()
				runtime.Gosched()
				m.mu.Lock()
			}
			m.wakeAll()
		}
		m.unlock()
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
		AgeP99:  time.Duration(t.ages.ValueAtQuantile(99)) * time.Microsecond,
		Queue:   m.queue.Len(),
		Offered: offered - t.offered,
		Busy:    t.busy,
		Workers: m.config.Workers,
	}, t.ages.TotalCount(), func() time.Duration { return m.oldest(now) })
	t.ages.Reset()
	t.began, t.offered, t.busy = now, offered, 0
	return window
}
