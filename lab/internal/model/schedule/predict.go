package schedule

import (
	"math"
	"time"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

// predictionStep is fine enough to see a queue empty within a window.
const predictionStep = 50 * time.Millisecond

// Predict returns the queue that a declared subscriber should have at the end of
// each window, treating load and service as fluids. It stops short once a policy
// or a disconnect may act, since from then on arithmetic cannot say.
func (p *Plan) Predict(subscriber int, windows []Window) []float64 {
	declared := p.Scenario.Subscribers[subscriber]
	if sheds(declared, declared.Controller == nil) {
		return nil
	}
	var (
		queues   []float64
		queue    float64
		strained bool // enough for the controller to want to switch
	)
	for _, w := range windows {
		phase := &p.Phases[min(w.Phase, len(p.Phases)-1)]
		if strained && *phase.Control && sheds(declared, true) {
			break
		}
		current := phase.Settings.Subscribers[subscriber]
		perSecond := capacity(current)
		step := predictionStep
		if math.IsInf(perSecond, 1) && len(declared.Faults) == 0 {
			step = w.End - w.Start
		}
		for from := w.Start; from < w.End; from += step {
			until := min(from+step, w.End)
			queue = flow(queue, phase.expected(from, until), perSecond, declared.Faults, from, until)
			if buffer := declared.Buffer; buffer != nil && queue > float64(buffer.Limit) {
				if buffer.OnFull == scenario.Disconnect || buffer.OnFull == scenario.Block {
					return queues
				}
				queue = float64(buffer.Limit)
			}
		}
		if c := declared.Controller; c != nil {
			strained = strained || queue > float64(c.Enter.Queue) || queue/perSecond > c.Enter.AgeP99.Seconds()
		}
		queues = append(queues, math.Round(queue*1000)/1000)
	}
	return queues
}

// flow moves a fluid queue through one step.
func flow(queue, arriving, perSecond float64, faults []scenario.Fault, from, until time.Duration) float64 {
	working := until - from
	for _, fault := range faults {
		overlap := min(until, fault.At+fault.Stall+fault.Crash) - max(from, fault.At)
		if overlap > 0 && fault.Crash > 0 {
			return 0
		}
		working -= max(0, overlap)
	}
	if working <= 0 {
		return queue + arriving
	}
	return max(0, queue+arriving-float64(perSecond*working.Seconds()))
}

// expected is the mean number of the phase's events that fall due in a span.
func (ph *Phase) expected(from, until time.Duration) float64 {
	if from >= ph.End {
		return 0
	}
	events := ph.load.eventsBy((until - ph.Start).Seconds()) - ph.load.eventsBy((from - ph.Start).Seconds())
	if from == ph.Start {
		events += float64(ph.Burst)
	}
	return events
}

// capacity is the events a second that a subscriber can finish.
func capacity(s scenario.Subscriber) float64 {
	atOnce, handlings := float64(s.Workers), 1.0
	if s.Batch != nil {
		atOnce *= float64(s.Batch.Size)
	}
	if s.Retry != nil {
		for range s.Retry.Attempts - 1 {
			handlings = 1 + float64(s.Fail*handlings)
		}
	}
	return atOnce / (handlings * s.Service.Seconds())
}

// sheds reports whether a subscriber's mailbox may end events unhandled.
func sheds(s scenario.Subscriber, controlled bool) bool {
	for _, policy := range s.Policy {
		keepsAll := (policy.Use == scenario.Pass || policy.Use == scenario.Durable) && policy.Limit == 0 && policy.TTL == 0
		if !keepsAll && (controlled || policy.Always) {
			return true
		}
	}
	return len(s.Budgets) > 0
}
