package control_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pressurelab/pressurelab/lab/internal/rules/control"
	"github.com/pressurelab/pressurelab/lab/internal/rules/queue"
)

func newController(adaptive bool) *control.Controller {
	return control.New(control.Config{
		Adaptive: adaptive,
		Enter:    control.Thresholds{AgeP99: time.Second, Windows: 3, Queue: 10_000},
		Leave:    control.Thresholds{AgeP99: 300 * time.Millisecond, Windows: 5, Queue: 1000},
	})
}

// after shows a controller some windows, and returns its mode.
func after(c *control.Controller, windows int, w control.Window) (controlled bool) {
	for range windows {
		c.Observe(w)
		c.Switch()
	}
	return c.Controlled()
}

var (
	calm    = control.Window{}
	old     = control.Window{AgeP99: 2 * time.Second}
	long    = control.Window{Queue: 10_001}
	between = control.Window{Queue: 5000}
)

func TestAgeMustBeHighForSeveralWindowsInARowToEnter(t *testing.T) {
	c := newController(false)
	assert.False(t, after(c, 2, old))
	assert.False(t, after(c, 1, calm))
	assert.False(t, after(c, 2, old))
	assert.True(t, after(c, 1, old))
}

func TestALongQueueEntersAtOnceAndLeavingTakesSeveralCalmWindows(t *testing.T) {
	c := newController(false)
	assert.True(t, after(c, 1, long))
	assert.True(t, after(c, 4, calm))
	assert.True(t, after(c, 9, between))
	assert.True(t, after(c, 4, calm))
	assert.False(t, after(c, 1, calm))
}

func TestASwitchThatWasNotAllowedIsDueOnlyWhileItsCauseLasts(t *testing.T) {
	c := newController(false)
	c.Observe(long)
	c.Observe(calm)
	assert.False(t, c.Switch())
	for range 3 {
		c.Observe(old)
	}
	assert.True(t, c.Switch())
	assert.False(t, c.Switch())
}

func TestBatchesThatAreNotFullDoNotLowerTheMeasuredCapacity(t *testing.T) {
	for _, underfilled := range []bool{false, true} {
		c := newController(true)
		require.True(t, after(c, 1, control.Window{Length: time.Second, Queue: 20_000, Handled: 1000, Busy: time.Second, Workers: 1}))
		slack := control.Window{Length: time.Second, Offered: 600, Handled: 500, Busy: time.Second, Workers: 1, Underfilled: underfilled}
		assert.Equal(t, underfilled, !after(c, 5, slack))
	}
}

// plant is a coalescing queue and a handler of 1,000 events a second, under a controller.
type plant struct {
	controller *control.Controller
	queue      *queue.Queue[int, struct{}]
	keys       int
	offered    int
	now        time.Duration
	window     control.Window
	switches   []time.Duration
	longest    int
}

func newPlant(t require.TestingT, adaptive bool, keys int) *plant {
	q, err := queue.New(queue.Config[int, struct{}]{Switched: true, Classes: []queue.Class{{Policy: queue.Policy{Use: queue.Coalesce}}}})
	require.NoError(t, err)
	return &plant{controller: newController(adaptive), queue: q, keys: keys}
}

// run offers a rate, in hundreds a second, for a time. It takes a window's worst age for its p99.
func (p *plant) run(hundreds int, length time.Duration) {
	const step, servedInAStep = 10 * time.Millisecond, 10
	for end := p.now + length; p.now < end; {
		for range hundreds {
			p.offered++
			p.window.Offered++
			*p.queue.Draft() = queue.Item[int, struct{}]{Key: p.offered % p.keys, Due: p.now}
			p.queue.Offer(p.now)
		}
		p.now += step
		p.longest = max(p.longest, p.queue.Len())
		for range min(servedInAStep, p.queue.Len()) {
			var ticket queue.Ticket[int, struct{}]
			p.queue.Take(p.now, &ticket)
			p.queue.Done(&ticket)
			p.window.Handled++
			p.window.Busy += step / servedInAStep
			p.window.AgeP99 = max(p.window.AgeP99, p.now-ticket.Item().Due)
		}
		if p.now%time.Second != 0 {
			continue
		}
		p.window.Length, p.window.Workers, p.window.Queue = time.Second, 1, p.queue.Len()
		p.controller.Observe(p.window)
		p.window = control.Window{}
		if p.controller.Switch() {
			p.queue.Switch(p.controller.Controlled())
			p.queue.Sweep(p.now, p.queue.Len())
			p.switches = append(p.switches, p.now)
		}
	}
}

func TestHysteresisFlapsUnderSteadyOverloadWithFewKeysAndAdaptiveDoesNot(t *testing.T) {
	hysteresis, adaptive := newPlant(t, false, 100), newPlant(t, true, 100)
	hysteresis.run(50, time.Minute)
	adaptive.run(50, time.Minute)
	assert.Greater(t, len(hysteresis.switches), 10)
	assert.Len(t, adaptive.switches, 1)
}

func TestAdaptiveSwitchesAtMostTwiceAPeriodAndComesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const periods = 3
		period := time.Duration(rapid.IntRange(20, 600).Draw(t, "tenths of a second")) * 100 * time.Millisecond
		high, low := rapid.IntRange(11, 50).Draw(t, "high"), rapid.IntRange(0, 9).Draw(t, "low")
		p := newPlant(t, true, rapid.SampledFrom([]int{10, 100, 2000}).Draw(t, "keys"))
		for range periods {
			p.run(high, period/2)
			p.run(low, period/2)
		}
		// A switch belongs to the period in which the window that decided it began.
		var switchesIn [periods]int
		for _, at := range p.switches {
			switchesIn[(at-time.Second)/period]++
		}
		require.LessOrEqual(t, slices.Max(switchesIn[:]), 2, "switches at %v", p.switches)
		require.LessOrEqual(t, p.longest, 10_000+100*high, "the threshold and one window's arrivals")
		p.run(2, 30*time.Second)
		require.False(t, p.controller.Controlled())
	})
}
