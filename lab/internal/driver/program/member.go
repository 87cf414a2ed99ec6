package program

import (
	"cmp"
	"fmt"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/driver/fanout"
	"github.com/pressurelab/pressurelab/lab/report"
)

// restartPause lies between a process's exit and the next one's start.
const restartPause = time.Second

// member is one place in the roster, which one process after another fills. Its
// goroutine carries out the roster's orders in turn.
type member struct {
	*Run
	index int
	name  string
	inbox *fanout.Inbox[func()]

	current     *instance        // nil while it has no process
	restart     <-chan time.Time // nil unless its process has exited by itself
	frozen, cut bool
}

// order never blocks, since the model calls it. Only a start is carried out before the run begins.
func (r *Run) order(index int, early bool, carryOut func(*member)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.members[index]
	if m == nil {
		m = &member{Run: r, index: index, name: fmt.Sprint(r.declared.Name, "-", index+1), inbox: fanout.NewInbox[func()]()}
		if r.members[index] = m; r.books != nil {
			r.serving.Go(m.serve)
		}
	}
	r.orders++
	m.inbox.Push(func() {
		if early || r.awaitBeginning() {
			carryOut(m)
		}
		r.locked(func() { r.orders, r.actedAt = r.orders-1, time.Now() })
	})
}

func (r *Run) awaitBeginning() bool {
	select {
	case <-r.begun:
	case <-r.lifetime.Done():
	}
	return r.lifetime.Err() == nil
}

// Start, Stop, Kill, Freeze and Disconnect are the roster's orders.
func (r *Run) Start(index int) { r.order(index, true, (*member).start) }

func (r *Run) Stop(index int, grace time.Duration) {
	r.order(index, false, func(m *member) {
		m.terminate(grace)
		m.books.Gone(index)
	})
}

func (r *Run) Kill(index int, aim time.Duration) {
	r.order(index, false, func(m *member) { m.kill(aim) })
}

func (r *Run) Freeze(index int, frozen bool) {
	r.order(index, false, func(m *member) { m.frozen = frozen; m.freeze() })
}

func (r *Run) Disconnect(index int, cut bool) {
	r.order(index, false, func(m *member) { m.cut = cut; m.disconnect() })
}

func (m *member) serve() {
	for {
		var ended <-chan struct{}
		if m.current != nil {
			ended = m.current.ended
		}
		select {
		case <-m.lifetime.Done():
			return
		case <-m.inbox.Ready():
			m.inbox.Drain(func(orders []func()) {
				for _, carryOut := range orders {
					carryOut()
				}
			})
		case <-ended:
			m.reap(report.Exited)
			m.restart = time.After(restartPause)
		case <-m.restart:
			m.start()
		}
	}
}

func (m *member) start() {
	if m.restart = nil; m.current != nil || m.lifetime.Err() != nil {
		return
	}
	var err error
	if m.current, err = m.launch(m); err != nil {
		m.locked(func() {
			m.probes.failure = cmp.Or(m.probes.failure, err)
			m.trouble("the lab could not start "+m.name, err)
		})
		return
	}
	if m.cut {
		m.current.route.Cut()
	}
	if m.frozen {
		m.freeze()
	}
}

func (m *member) signal(kind report.SignalKind, reached bool) {
	m.locked(func() {
		m.current.signals = listed(m.current.signals, report.Signal{
			Kind: kind, At: m.at(time.Now()), Outstanding: int64(len(m.events.open)), Reached: reached,
		})
	})
}

func (m *member) freeze() {
	switch {
	case m.current == nil:
	case m.frozen:
		m.current.Freeze()
		m.signal(report.Freeze, false)
	default:
		m.current.Thaw()
		m.signal(report.Thaw, false)
	}
}

func (m *member) disconnect() {
	switch {
	case m.current == nil:
	case m.cut:
		m.signal(report.Cut, m.current.route.Cut() > 0)
	default:
		m.current.route.Restore()
	}
}

func (m *member) terminate(grace time.Duration) {
	p := m.current
	if m.restart = nil; p == nil {
		return
	}
	m.signal(report.Stop, false)
	p.Terminate()
	select {
	case <-p.ended:
		m.reap(report.Stopped)
	case <-time.After(grace):
		m.signal(report.Kill, false)
		p.Kill()
		m.reap(report.Overran)
	case <-m.lifetime.Done():
	}
}

func (m *member) kill(aim time.Duration) {
	p := m.current
	if m.restart = nil; p == nil {
		return
	}
	inHand := m.aim(p, aim)
	select {
	case <-p.ended:
		m.reap(report.Exited)
	case <-m.lifetime.Done():
	default:
		p.Kill()
		m.signal(report.Kill, inHand)
		m.reap(report.Crashed)
	}
}

// reap waits for a process that has ended or been killed.
func (m *member) reap(end report.End) {
	p := m.current
	<-p.ended
	escaped := p.release(m.lifetime)
	var incident string
	m.locked(func() {
		switch p.end = end; {
		case m.epoch.IsZero():
		case escaped:
			incident = m.name + " ended, and its connections stayed open: the consumer runs outside its process group, where no signal reaches it"
			for i := range p.signals {
				p.signals[i].Reached = false
			}
		case end == report.Exited && len(p.tail) > 0:
			incident = fmt.Sprintf("%s exited %v, and is started again; its last line: %s", m.name, p.exit, p.tail[len(p.tail)-1])
		case end == report.Exited:
			incident = fmt.Sprintf("%s exited %v, and is started again", m.name, p.exit)
		}
	})
	if m.current = nil; incident != "" {
		m.books.Note(incident)
	}
}
