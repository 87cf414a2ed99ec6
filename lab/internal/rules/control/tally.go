package control

import "time"

// Tally counts what the workers do in one window.
type Tally struct {
	handled  int64
	fullness int // full batches, less the others
}

// Handled counts one call of a handler, with so many events where there was room for so many.
func (t *Tally) Handled(events, room int) {
	t.handled += int64(events)
	if events == room {
		t.fullness++
	} else {
		t.fullness--
	}
}

// Close completes a window with what was counted, and starts the next. If no event
// ended in it, its age is the oldest event's, or a stalled handler would look healthy.
func (t *Tally) Close(w Window, ended int64, oldest func() time.Duration) Window {
	w.Handled, w.Underfilled = t.handled, t.fullness < 0
	if ended == 0 {
		w.AgeP99 = oldest()
	}
	*t = Tally{}
	return w
}
