package report

// Events queue at the first bottleneck, so nothing is seen to wait at a second one behind it.
// That one is found by arithmetic: each ceiling on the rate is set against the load as offered.

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// A ceiling is something that every event must pass.
type ceiling struct {
	kind                  CauseKind
	subject, what, remedy string
	rate                  float64 // the most events a second that it lets through
}

// hidden returns the ceilings that would each make events late with nothing else in the way.
// They have no share, since the waits that were seen account for all of this run's harm.
func (s suspect) hidden() (causes []Cause) {
	// With a policy or batches more load need not be more work, and a program has settings of its own.
	if len(s.stats.Waits) == 0 || len(s.Policy) > 0 || s.Batch != nil || s.program != nil {
		return nil
	}
	type history struct{ backlog, fastest float64 }
	histories, peak := map[CauseKind]history{}, 0.0
	admitted := float64(s.total.Completed+s.total.Failed+s.total.Pending) / float64(max(1, s.total.Sum()))
	for _, p := range s.view.phases {
		came := admitted * p.Rate(p.Owed(s.Name))
		if peak = max(peak, came); came == 0 || p.Start >= s.span.End {
			clear(histories)
			continue
		}
		for _, c := range s.ceilings(p) {
			h := histories[c.kind]
			h = history{max(0, h.backlog+float64((came-c.rate)*(p.End-p.Start).Duration().Seconds())), max(h.fastest, c.rate)}
			histories[c.kind] = h
			// Such a backlog took at least this long to come, or will take it to go.
			if late := Millis(1000 * h.backlog / min(peak, h.fastest)); late > s.limit && came > c.rate && p.End > s.span.Start {
				cause := s.blame(c.kind, fmt.Sprintf("with nothing else in the way, %s would let through only %s of the %s that came in %s",
					c.what, layout.Quantity(c.rate, "events/s"), layout.Number(came), p.label()), c.remedy).about(c.subject).during(p.Start, p.End)
				cause.Share, cause.adds = 0, late
				causes = append(causes, cause)
			}
		}
	}
	return adding(causes, s.worstAge())
}

// bottleneck says why events waited behind busy workers. However many of those were at work,
// more would have done no good while the rate stood at a lower ceiling.
func (s suspect) bottleneck() CauseKind {
	_, completed := s.flow()
	middle := (s.span.Start + s.span.End) / 2
	if phase, ok := list.Find(s.view.phases, func(p span) bool { return p.End > middle }); ok {
		for _, c := range s.ceilings(phase) {
			if c.kind != CauseCapacity && s.waitedFor(c.kind) && completed >= 0.9*c.rate {
				return c.kind
			}
		}
	}
	return CauseCapacity
}

// ceilings lists those of a phase. One that is no lower than the workers' own is no news, and counts as none.
func (s suspect) ceilings(phase span) []ceiling {
	sub := s.during(phase)
	members := max(1, sub.Members)
	if sub.Autoscale != nil {
		members = sub.Autoscale.Max
	}
	slow, _ := s.slowClass()
	workers, one := float64(members*sub.Workers), s.pace(sub, phase, "")
	all := []ceiling{{CauseCapacity, "", "the workers of " + s.name(), s.moreCapacity(), workers * s.pace(sub, phase, slow)}}
	add := func(kind CauseKind, subject, what, remedy string, rate float64) {
		if !(rate > 0 && rate < workers*one) {
			rate = math.Inf(1)
		}
		all = append(all, ceiling{kind, subject, what, remedy, rate})
	}
	if slow != "" {
		all = append(all, ceiling{CauseSlowClass, slow, "the slow class " + layout.Name(slow), slowClassRemedy, workers * one})
	}
	add(CauseRateLimit, "", "the rate limit of "+s.name(), rateLimitRemedy, s.RateLimit)
	if pool := s.resourceUsed(); pool.Rate > 0 && (pool.Slots == 0 || pool.Rate < float64(pool.Slots)*one) {
		add(CauseResource, s.Uses, "the rate of "+layout.Name(s.Uses), "Raise the rate of "+layout.Name(s.Uses)+".", pool.Rate)
	} else {
		add(CauseResource, s.Uses, "the slots of "+layout.Name(s.Uses), "Give "+layout.Name(s.Uses)+" more slots.", float64(pool.Slots)*one)
	}
	add(CauseSlowdown, s.Uses, "the slowdown of "+layout.Name(s.Uses), "Call it less often: no number of workers gets more from it.", mostWork(s.resourceUsed().Slowdown, workers)*one)
	if s.Link != nil {
		add(CauseLink, "", "the link of "+s.name(), "Raise link.bandwidth.", float64(members)*float64(s.Link.Bandwidth)/s.meanPayload(phase))
	}
	if c := s.Consume; c != nil {
		add(CausePartitions, "", "the partitions of "+s.name(), "Raise consume.partitions.", float64(c.Partitions)*one)
		add(CauseWindow, "", "the window of "+s.name(), "Raise consume.max_unacked.", float64(c.MaxUnacked)*one)
		if c.FIFO {
			add(CauseKeys, "", "the few keys of "+s.name(), "Spread the events over more keys.", float64(s.mostKeys(phase))*one)
		}
		if c.Ack != scenario.AckBefore {
			add(CausePrefetch, "", "the prefetch of "+s.name(), "Raise consume.prefetch.", float64(members*c.Prefetch)*one)
		}
	}
	return all
}

func (s suspect) meanPayload(phase span) float64 {
	var events, bytes int64
	for _, c := range s.view.Scenario.Classes {
		n := phase.Subscribers[s.Name].Classes[c.Name].Published
		events, bytes = events+n, bytes+n*int64(s.view.Scenario.PayloadOf(c))
	}
	return float64(bytes) / float64(max(1, events))
}

// mostKeys is zero if the scenario does not bound them, as when they come from a trace.
func (s suspect) mostKeys(phase span) int {
	all, plan := s.view.Scenario, phase.plan
	classes := list.Filter(all.Classes, func(c scenario.Class) bool { return all.Receives(s.Subscriber, c) })
	if len(classes) != 1 || plan.Trace != "" || plan.Recorded != nil {
		return 0
	}
	return classes[0].Keys * max(1, len(all.Tenants))
}

// mostWork bounds how many workers' worth a resource that slows down can do for so many of them.
func mostWork(slowdown map[int]float64, workers float64) (most float64) {
	factor := 1.0
	for _, held := range slices.Sorted(maps.Keys(slowdown)) {
		if float64(held) > workers {
			factor = min(factor, slowdown[held])
			break
		}
		factor = slowdown[held]
		most = max(most, float64(held)/factor)
	}
	return max(most, workers/factor)
}

// pace is how many events a second one worker could do in a phase, if those of one class took
// no time. A time as measured may include a slowdown, and one as written may not be the
// handler's, so it takes the shorter.
func (s suspect) pace(sub scenario.Subscriber, phase span, but string) float64 {
	stats := phase.Subscribers[s.Name]
	var events, work Millis
	for _, class := range slices.Sorted(maps.Keys(stats.Classes)) {
		n, service := Millis(stats.Classes[class].Published), min(ToMillis(sub.MeanService()), stats.Handler.Mean)
		if own, ok := s.ServiceOf[class]; ok {
			service = min(ToMillis(own), s.total.Handler.Max)
		}
		if events += n; class != but {
			work += Millis(n * service)
		}
	}
	if work == 0 {
		return math.Inf(1)
	}
	return float64(1000 * events / work)
}
