package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// keepsUp asks that no queue is still growing where no later phase is there to show it drain.
func (v *view) keepsUp() (findings []Check) {
	for _, s := range v.mustHold() {
		for _, m := range v.members {
			stats, measured := s.Subscribers[m.Name]
			if !measured || v.Total.Published == 0 || v.mayFallBehind(m, s) {
				continue
			}
			c := v.growth(m, s)
			if c.Verdict == Pass && v.Scenario.Report == scenario.Brief { // which has no offered_load to show it
				c = v.heldBack(m, s)
			}
			if c = v.despiteLateness(c, s, m.Name); c.Verdict == Fail {
				c.Detail = join(c.Detail, v.consentToGrowth(m, stats)+", or give the phase role: overload")
			}
			findings = append(findings, c.of(s, m.Name))
		}
	}
	return findings
}

// consentToGrowth names a limit on the queue, or on age where the workers held it all.
func (v *view) consentToGrowth(m scenario.Copy, stats Stats) string {
	total := v.Total.Subscribers[m.Name]
	if queue := max(stats.QueueMax, total.QueueMax); queue > 0 {
		return consent(m, "queue_max", queue)
	}
	return consent(m, "age_max", total.AgeEnd.Max.Duration().Truncate(time.Second)+time.Second)
}

// mustHold returns the phases at whose end a queue may not be growing.
func (v *view) mustHold() []span {
	return list.Filter(v.phases, func(s span) bool {
		role := s.plan.Role
		return !s.cut && (role == scenario.Baseline || role == scenario.Controlled || s.index == len(v.phases)-1 && role != scenario.Overload)
	})
}

// mayFallBehind reports whether the author has said how far a subscriber may do so in a phase.
func (v *view) mayFallBehind(m scenario.Copy, s span) bool {
	// A phase's age p99 does not see what the last one leaves for the drain.
	holds := func(limit time.Duration) bool {
		return limit > 0 && !slices.ContainsFunc(v.Windows, func(w Window) bool {
			return w.Phase == "" && s.End == v.phases[len(v.phases)-1].End && w.Subscribers[m.Name].AgeP99 > ToMillis(limit)
		})
	}
	slo, role := v.Scenario.SLO, s.plan.Role
	switch {
	case m.Role != scenario.Slow && role != scenario.Warmup && slo.HealthyAgeP99 > 0,
		m.Role == scenario.Slow && role == scenario.Controlled && holds(slo.ControlledAgeP99),
		m.Role == scenario.Slow && role == scenario.Recovery && (slo.Recovery.Queue > 0 || slo.Recovery.AgeP99 > 0),
		v.limited(m, v.whole, limitsAge):
		return true
	}
	return v.limited(m, s, func(l scenario.Limits) bool {
		return l.AgeP99 != nil && holds(*l.AgeP99) || l.AgeMax != nil || l.QueueMax != nil || l.Pending != nil
	})
}

// growth is by how much a subscriber's queue rose in the second half of a phase, if that is a trend.
func (v *view) growth(m scenario.Copy, s span) Check {
	queue, stats := v.queueThrough(m, s, func(w Window) Sample { return w.Subscribers[m.Name] }), s.Subscribers[m.Name]
	slack := v.gathering(m, s)
	if v.Clock == Real && (v.Environment == nil || !v.Environment.VirtualTime) {
		// What the lab has yet to publish, and what is on its way, look like a queue. But its
		// lateness may not hide a rise that the arithmetic expects, and a long one can only raise a doubt.
		late := maxLag
		if predictedRise(secondHalf(queue)[0], queue[len(queue)-1]) < 1 {
			late += min(s.OwnLateness.Max, 4*maxLag)
		}
		slack += int64(s.Rate(s.Owed(m.Name)) * late.Duration().Seconds())
	}
	if onlyABurst := s.Planned > 0 && s.Planned == int64(s.plan.Burst) && stats.QueueEnd <= queue[0].Queue; onlyABurst {
		return atMost[int64](0, 0, "events", "")
	}
	rise := cmp.Or(trend(queue, slack), overCapacity(queue))
	if rise == 0 {
		return v.growthInWorkers(m, s, slack)
	}
	return atMost(rise, 0, "events", fmt.Sprintf("%s had a queue of %s at the end of %s, and it was still growing",
		layout.Name(m.Name), layout.Count(queue[len(queue)-1].Queue), s.label()))
}

// growthInWorkers finds a queue that is made of workers. Given enough of them, every event
// is taken at once, and then waits for a rate limit, a resource or the other workers.
// More of them at work is no growth, unless their events are late and ever later.
func (v *view) growthInWorkers(m scenario.Copy, s span, slack int64) Check {
	perWorker := float64(cmp.Or(m.Batch, &scenario.Batch{Size: 1}).Size)
	held := v.queueThrough(m, s, func(w Window) Sample {
		sample := w.Subscribers[m.Name]
		sample.Queue += int64(perWorker * float64(sample.Busy/(w.End-w.Start)))
		sample.QueuePredicted = nil
		return sample
	})
	halfway, last := secondHalf(held)[0], held[len(held)-1]
	onTime := ToMillis(max(100*time.Millisecond, v.allowances[m.Index])) + s.OwnLateness.Max
	if last.Completed == 0 || last.AgeP50 <= max(halfway.AgeP50, onTime) {
		return atMost[int64](0, 0, "events", "")
	}
	c := atMost(trend(held, slack), 0, "events", "")
	if c.Verdict == Fail {
		c.Detail = fmt.Sprintf("the workers of %s held ever more events in %s, and the median age had risen to %s by its end", layout.Name(m.Name), s.label(), ms(last.AgeP50))
	}
	return c
}

// queueThrough returns a subscriber's samples of a phase. The first is the queue at its
// start, once its burst has come. Under an oscillating load they are a whole period apart.
func (v *view) queueThrough(m scenario.Copy, s span, sampleOf func(Window) Sample) []Sample {
	start := Sample{QueuePredicted: new(0.0)}
	if before, ok := list.Find(v.Windows, func(w Window) bool { return w.End == s.Start }); ok {
		start = sampleOf(before)
	}
	burst := math.Ceil(float64(s.plan.Burst) * float64(s.Owed(m.Name)) / float64(max(1, s.Published)))
	if start.Queue += int64(burst); start.QueuePredicted != nil {
		start.QueuePredicted = new(*start.QueuePredicted + burst)
	}
	var period Millis
	if o := s.plan.Oscillate; o != nil && 2*o.Period <= s.plan.Duration {
		period = ToMillis(o.Period)
	}
	queue, arrived := []Sample{start}, int64(0)
	for _, w := range s.windows {
		sample := sampleOf(w)
		if arrived += sample.Arrived; period == 0 || Millis(math.Mod(float64(s.End-w.End), float64(period))) < w.End-w.Start {
			sample.Arrived, arrived = arrived, 0
			queue = append(queue, sample)
		}
	}
	return queue
}

// trend tells a rise from the chance of where a queue stood, over the second half of a
// phase, and returns zero if there is none. So many events as slack may always be waiting.
func trend(phase []Sample, slack int64) (rise int64) {
	const steps = 5 // a queue that only wanders seldom rises so many times running

	half := secondHalf(phase)
	first, last := half[0], half[len(half)-1]
	if rise = last.Queue - first.Queue; rise <= 0 || last.Queue <= slack {
		return 0
	}
	predicted := predictedRise(first, last) >= 1
	stillPredicted := predicted && predictedRise(half[len(half)-2], last) > 0
	chance := func(arrived int64) int64 { return int64(2 * math.Sqrt(float64(arrived))) }

	arrived, highest := int64(0), true
	for _, sample := range slices.Backward(half[1:]) {
		highest = highest && sample.Queue-last.Queue <= slack+oneIf(stillPredicted)*chance(arrived)
		arrived += sample.Arrived
	}
	stride := max(1, (len(half)-1)/steps)
	steady := len(phase) > steps*stride
	for i := len(phase) - 1; steady && i > len(phase)-1-steps*stride; i -= stride {
		steady = phase[i].Queue > phase[i-stride].Queue
	}
	if highest && predicted || rise > slack && (steady || highest && rise > chance(max(arrived, rise))) {
		return rise
	}
	return 0
}

// overCapacity returns a queue's rise over a whole phase, if the arithmetic has it rising
// all through the second half and the queue bears that out. Chance, or a batch that might
// be filling, can hide a small overload from trend for a while, but not for good.
func overCapacity(phase []Sample) (rise int64) {
	const borneOut = 0.25 // of the predicted rise; a handler that is quicker than declared shows none

	start, half := phase[0], secondHalf(phase)
	last := half[len(half)-1]
	if len(half) < 3 || predictedRise(half[0], last) < 1 {
		return 0
	}
	var seen, predicted float64
	for i, sample := range half[1:] {
		if predictedRise(half[i], sample) <= 0 {
			return 0
		}
		seen, predicted = seen+float64(sample.Queue-start.Queue), predicted+predictedRise(start, sample)
	}
	if seen < borneOut*predicted {
		return 0
	}
	return max(0, last.Queue-start.Queue)
}

func secondHalf(phase []Sample) []Sample { return phase[(len(phase)-1)/2:] }

func predictedRise(from, to Sample) float64 {
	if from.QueuePredicted == nil || to.QueuePredicted == nil {
		return 0
	}
	return *to.QueuePredicted - *from.QueuePredicted
}

// heldBack finds a queue that grew in the publisher, since the subscriber kept it waiting:
// by the end of a phase, more than a second of that phase's load had yet to arrive.
func (v *view) heldBack(m scenario.Copy, s span) Check {
	stats := s.Subscribers[m.Name]
	owed := s.Owed(m.Name)
	behind := owed - stats.Arrived - stats.QueueEnd - int64(s.plan.Burst)
	if stats.HeldSenders == 0 || s.PublisherBlocked == 0 || float64(behind) <= max(1, s.Rate(owed)*(1+s.OwnLateness.Max.Duration().Seconds())) {
		return atMost[int64](0, 0, "events", "")
	}
	return atMost(behind, 0, "events", fmt.Sprintf("%s had kept the publisher %s behind by the end of %s", layout.Name(m.Name), counted(behind, "events"), s.label()))
}

// gathering is how many events may wait for a subscriber that keeps up: for a batch to
// fill, or on their way over its link.
func (v *view) gathering(m scenario.Copy, s span) (events int64) {
	if m.Batch != nil {
		events = int64(m.Batch.Size) * int64(max(1, len(s.Subscribers[m.Name].Members)))
	}
	if m.Link != nil {
		events += int64(math.Ceil(s.Rate(s.Owed(m.Name)) * m.Link.Delay.Seconds()))
	}
	return events
}
