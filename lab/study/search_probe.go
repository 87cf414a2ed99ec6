package study

import (
	"fmt"
	"math"
	"slices"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// A Probe is one run of a search. It is safe, and its Verdict is Pass, when
//
//   - every check passed;
//   - nothing was dropped, or rejected other than by a policy or a budget, unless an
//     expectation puts its own limit on that outcome;
//   - no queue was still growing at the end of the last phase, or of a baseline or a
//     controlled one; and
//   - no work was left when the final drain ran out.
//
// That is more than a run asks of itself. A short run can pass at a rate that it
// could never keep up, and so can one whose buffer drops all the excess.
type Probe struct {
	Value   string  // as a scenario file writes it
	Number  float64 // the same, as [scenario.Number] counts it
	Verdict report.Verdict
	Reason  string // why it is not safe
	Report  *lab.Report
}

// promise ranks probes by how likely it is that safe values lie on their side.
type promise int

const (
	unsafe promise = iota
	thin           // too few events to judge; a rate of 1 should not spoil a search of 1..100000
	safe
)

func (p *Probe) promise() promise {
	otherDoubt := func(c report.Check) bool { return c.Doubt != report.FewSamples }
	switch {
	case p.Verdict == report.Pass:
		return safe
	case p.Verdict == report.Inconclusive && !slices.ContainsFunc(p.Report.Unmet(), otherDoubt):
		return thin
	}
	return unsafe
}

// weigh judges a probe, and gives the weightiest reason against it.
func weigh(r *lab.Report) (verdict report.Verdict, reason string) {
	unmet := r.Unmet()
	if len(unmet) > 0 && unmet[0].Verdict == report.Fail {
		return report.Fail, unmet[0].String()
	}
	if r.Ending.Reason == report.MemoryLimit {
		return report.Fail, r.Ending.Detail
	}
	for _, member := range r.Scenario.Copies() {
		for _, objection := range []func(*lab.Report, scenario.Copy) string{lostEvents, growingQueue, leftWork} {
			if reason := objection(r, member); reason != "" {
				return report.Fail, member.Name + " " + reason
			}
		}
	}
	if len(unmet) > 0 {
		return report.Inconclusive, fmt.Sprintf("%v (%s)", unmet[0], unmet[0].Doubt)
	}
	if r.Verdict != report.Pass {
		return r.Verdict, "the run ended early: " + string(r.Ending.Reason)
	}
	return report.Pass, ""
}

func lostEvents(r *lab.Report, m scenario.Copy) string {
	if n := unexpected(r, m, report.Dropped, func(l scenario.Limits) bool { return l.Dropped != nil }); n > 0 {
		return fmt.Sprintf("dropped %d", n)
	}
	bufferRejects := m.Buffer != nil && m.Buffer.OnFull == scenario.RejectNewest
	if byDesign := len(m.Policy) > 0 || len(m.Budgets) > 0; byDesign && !bufferRejects && r.Total.Refused == 0 {
		return ""
	}
	if n := unexpected(r, m, report.Rejected, func(l scenario.Limits) bool { return l.Rejected != nil }); n > 0 {
		return fmt.Sprintf("rejected %d", n)
	}
	return ""
}

// unexpected counts the events with an outcome that no expectation has judged.
func unexpected(r *lab.Report, m scenario.Copy, outcome report.Outcome, limits func(scenario.Limits) bool) (n int64) {
	for class, whole := range r.Total.Subscribers[m.Name].Classes {
		covers := func(e scenario.Expect) bool { bound := e.For(m); return limits(bound[""]) || limits(bound[class]) }
		if covers(r.Scenario.Expect) {
			continue
		}
		n += whole.Of(outcome)
		for i, phase := range r.Phases {
			if covers(r.Scenario.Phases[i].Expect) {
				n -= phase.Subscribers[m.Name].Classes[class].Of(outcome)
			}
		}
	}
	return n
}

func leftWork(r *lab.Report, m scenario.Copy) string {
	if n := r.Total.Subscribers[m.Name].Pending; n > 0 && r.Ending.Reason == report.DrainExpired {
		return fmt.Sprintf("had %d pending when the drain ran out", n)
	}
	return ""
}

// growingQueue passes over the phases in which a queue may be meant to grow, since
// a later phase is there to show it drain.
func growingQueue(r *lab.Report, m scenario.Copy) string {
	queue := []report.Sample{{QueuePredicted: new(0.0)}} // from the start of the run
	windows := r.Windows
	for i, phase := range r.Scenario.Phases {
		queue = queue[len(queue)-1:]
		for ; len(windows) > 0 && windows[0].Phase == phase.Name; windows = windows[1:] {
			queue = append(queue, windows[0].Subscribers[m.Name])
		}
		mustHold := i == len(r.Scenario.Phases)-1 || phase.Role == scenario.Baseline || phase.Role == scenario.Controlled
		if mustHold && growing(queue) {
			return fmt.Sprintf("had a queue of %d at the end of %s, and it was still growing", queue[len(queue)-1].Queue, phase.Name)
		}
	}
	return ""
}

// growing tells a trend from the chance of where a queue stood, over the second
// half of a phase. The first sample is the queue at the phase's start.
func growing(phase []report.Sample) bool {
	const steps = 5 // a queue that only wanders seldom rises so many times running

	half := phase[(len(phase)-1)/2:]
	first, last := half[0], half[len(half)-1]
	rise := last.Queue - first.Queue
	if rise <= 0 {
		return false
	}
	arrived, highest := 0.0, true
	for _, sample := range half[1:] {
		arrived += float64(sample.Arrived)
		highest = highest && sample.Queue <= last.Queue
	}
	predicted := first.QueuePredicted != nil && last.QueuePredicted != nil && *last.QueuePredicted >= *first.QueuePredicted+1
	beyondChance := float64(rise) > 2*math.Sqrt(arrived)

	stride := max(1, (len(half)-1)/steps)
	steady := len(phase) > steps*stride
	for i := len(phase) - 1; steady && i > len(phase)-1-steps*stride; i -= stride {
		steady = phase[i].Queue > phase[i-stride].Queue
	}
	return steady || highest && (predicted || beyondChance)
}
