package member

import "github.com/pressurelab/pressurelab/lab/internal/model/waits"

// Explain says what the member's workers do, and what its events wait for. It is known to
// the look by an index.
func (m *Member) Explain(look *waits.Look, index int) {
	p := &m.pool
	var busy waits.Tally
	for _, b := range p.batches.all {
		if b.step == free {
			continue
		}
		why := b.reason()
		work := 1.0
		if b.step == handling && !m.paused && m.Resource != nil && b.slowdown > 1 {
			work = 1 / b.slowdown
		}
		busy[waits.Slowdown] += 1 - work
		if busy[why] += work; m.paused || b.step == acquiring || b.step == throttled || b.step == backingOff || why == waits.Poison {
			look.HoldInHand(why, len(b.tasks))
		}
	}
	look.Hold(waits.RetryDelay, p.backingOff)
	look.Hold(waits.Link, m.link.len())

	idle := max(0, p.Workers-p.busy)
	switch {
	case m.paused:
		busy[waits.Stall], idle = busy[waits.Stall]+float64(idle), 0
	case p.batchDue.Armed():
		busy[waits.Batch], idle = float64(idle), 0
	case m.link.len() > 0:
		busy[waits.Link], idle = float64(idle), 0
	}
	look.Bind(index, m.available())
	look.Member(index, &busy, idle)
}

func (b *Batch) reason() waits.Reason {
	m := b.member
	switch {
	case m.paused:
		return waits.Stall
	case b.step == publishing:
		return waits.Publishing
	case b.step == acquiring:
		return waits.Resource
	case b.step == throttled:
		return waits.RateLimit
	case b.poisoned():
		return waits.Poison
	case b.step == backingOff && m.pool.retry.Backoff > 0:
		return waits.RetryDelay
	case b.repeat || b.step == backingOff:
		return waits.Repeats
	}
	return waits.Capacity
}

func (b *Batch) poisoned() bool {
	m := b.member
	for i := 0; len(m.declared.Faults) > 0 && i < len(b.tasks); i++ {
		if m.Books.Poisoned(b.tasks[i].lease.Message, m.Ordinal) {
			return true
		}
	}
	return false
}
