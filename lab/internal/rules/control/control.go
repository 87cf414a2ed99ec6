// Package control decides when a mailbox enters and leaves controlled mode. It
// has no clock: its caller measures each window and says when a switch is allowed.
package control

import "time"

// Thresholds is one side of the hysteresis. An age or a queue length of zero
// is not looked at.
type Thresholds struct {
	AgeP99  time.Duration
	Windows int // how many windows in a row; at least one is always needed
	Queue   int
}

// Config describes a controller. It enters when age has been over Enter's for
// Enter.Windows, or the queue is over Enter's once. It leaves when both have
// been under Leave's for Leave.Windows.
type Config struct {
	Adaptive     bool // leaving also needs the offered rate below the measured capacity
	Enter, Leave Thresholds
}

// Window is what happened in one stretch of time.
type Window struct {
	Length  time.Duration
	AgeP99  time.Duration // if nothing completed, the age of the oldest waiting event
	Queue   int           // at the window's end
	Offered int64         // shed and refused events included
	Handled int64
	Busy    time.Duration // summed over the workers
	Workers int

	// Underfilled says that batches were mostly not full. The workers could
	// then have done more, so the window may raise the capacity but not lower it.
	Underfilled bool
}

// Controller is the state machine. It starts in normal mode.
type Controller struct {
	config     Config
	controlled bool
	streak     int // windows in a row that argue for the other mode
	due        bool
	capacity   float64 // events a second, as last measured
}

// New returns a controller in normal mode.
func New(config Config) *Controller { return &Controller{config: config} }

// Controlled reports whether the mode is controlled.
func (c *Controller) Controlled() bool { return c.controlled }

// Observe counts a window. A switch that it makes due stays so until the next window.
func (c *Controller) Observe(w Window) {
	if w.Handled > 0 && w.Busy > 0 {
		measured := float64(w.Handled) / w.Busy.Seconds() * float64(w.Workers)
		if !w.Underfilled || measured > c.capacity {
			c.capacity = measured
		}
	}
	if c.controlled {
		leave := c.config.Leave
		calm := under(w.AgeP99, leave.AgeP99) && under(w.Queue, leave.Queue)
		c.due = c.extend(calm && (!c.config.Adaptive || c.copes(w)), leave.Windows)
		return
	}
	enter := c.config.Enter
	c.due = c.extend(over(w.AgeP99, enter.AgeP99), enter.Windows) || over(w.Queue, enter.Queue)
}

// Switch changes the mode if that is due, and reports whether it did.
func (c *Controller) Switch() bool {
	if !c.due {
		return false
	}
	c.controlled, c.due, c.streak = !c.controlled, false, 0
	return true
}

// extend lengthens or ends the streak, and reports whether it is long enough.
func (c *Controller) extend(holds bool, windows int) bool {
	if !holds {
		c.streak = 0
		return false
	}
	c.streak++
	return c.streak >= windows
}

// copes reports whether the workers could have handled all that was offered.
// Having done so is proof enough, even when no time was measured.
func (c *Controller) copes(w Window) bool {
	return w.Offered <= w.Handled || float64(w.Offered) < c.capacity*w.Length.Seconds()
}

func over[N int | time.Duration](value, limit N) bool  { return limit > 0 && value > limit }
func under[N int | time.Duration](value, limit N) bool { return limit <= 0 || value < limit }
