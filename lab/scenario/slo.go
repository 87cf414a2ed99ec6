package scenario

import (
	"cmp"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

// unjudged says why each group of SLOs has nothing to judge, if that is so.
type unjudged struct{ healthy, controlled, staleness, recovery string }

func (s Scenario) unjudged() unjudged {
	unless := func(found bool, reason string) string {
		if found {
			return ""
		}
		return reason
	}
	subscriber := func(role Health) string {
		return unless(slices.ContainsFunc(s.Subscribers, func(sub Subscriber) bool { return sub.Role == role }),
			"no subscriber has role: "+string(role))
	}
	phase := func(role Role) string {
		return unless(slices.ContainsFunc(s.Phases, func(p Phase) bool { return p.Role == role }),
			"no phase has role: "+string(role))
	}
	brief := unless(s.Report != Brief, "a brief report has the safety checks alone")
	warm := unless(slices.ContainsFunc(s.Phases, func(p Phase) bool { return p.Role != Warmup }), "every phase is a warm-up")
	state := unless(slices.ContainsFunc(s.Classes, func(c Class) bool { return c.Kind == State }), "no class has kind: state")
	slowState := unless(slices.ContainsFunc(s.Subscribers, func(sub Subscriber) bool { return sub.Role == Slow && s.receivesKind(sub, State) }),
		"no slow subscriber receives a state class")

	controlled := cmp.Or(brief, subscriber(Slow), phase(Controlled))
	return unjudged{
		healthy:    cmp.Or(brief, subscriber(Healthy), warm),
		controlled: controlled,
		staleness:  cmp.Or(controlled, state, slowState),
		recovery:   cmp.Or(brief, subscriber(Slow), phase(Recovery)),
	}
}

func (s *Scenario) fillSLO() {
	why, slo := s.unjudged(), &s.SLO
	orDefault(&slo.Progress, min(10*time.Second+s.longestWait(), input.MaxDuration))
	if why.controlled == "" {
		settle := 15 * time.Second
		if shortest := s.shortestControlled().Duration; shortest <= settle {
			settle = shortest / 2
		}
		orDefault(&slo.Settle, &settle)
	}
	if why.recovery == "" {
		orDefault(&slo.Recovery.Within, 15*time.Second)
	}
}

// fillDrain leaves time for the handlings that are under way when the phases end,
// and for parked members to be woken first.
func (s *Scenario) fillDrain() {
	if s.Drain == nil {
		var waking time.Duration
		for _, sub := range s.Subscribers {
			if a := sub.Autoscale; a != nil && *a.Min == 0 {
				waking = max(waking, a.PollingInterval+sub.StartUp)
			}
		}
		s.Drain = new(min(waking+slices.Max(append(s.Allowances(), 30*time.Second)), input.MaxDuration))
	}
}

// SLOs returns the limits of each of a resolved scenario's Subscribers: those that are
// written, and a default for the rest. A default age is never less than three times what
// the scenario itself gives one event. A limit is zero if it has nothing to judge.
func (s Scenario) SLOs() []SLO { return s.SLOsGiven(s.Allowances()) }

// SLOsGiven is [Scenario.SLOs] for allowances that were worked out before.
func (s Scenario) SLOsGiven(allowances []time.Duration) []SLO {
	why, slos := s.unjudged(), make([]SLO, len(s.Subscribers))
	for i, allowance := range allowances {
		slo := s.SLO
		if why.healthy == "" {
			orDefault(&slo.HealthyAgeP99, max(100*time.Millisecond, allowance))
		}
		if why.controlled == "" {
			orDefault(&slo.ControlledAgeP99, max(500*time.Millisecond, allowance))
		}
		if why.staleness == "" {
			orDefault(&slo.ControlledStaleness, max(6*time.Second, allowance))
		}
		if why.recovery == "" {
			orDefault(&slo.Recovery.Queue, 100)
			orDefault(&slo.Recovery.AgeP99, max(100*time.Millisecond, allowance))
		}
		slos[i] = slo
	}
	return slos
}

// longestWait is how long a bus that does as the scenario says may deliver
// nothing to a subscriber that has work to do.
func (s Scenario) longestWait() (longest time.Duration) {
	for _, sub := range s.Subscribers {
		wait := s.crossing(sub)
		if c := sub.Consume; c != nil {
			wait += c.NackDelay + c.Rebalance
			// A member that outlasts its grace is killed.
			if sub.Grace != nil || sub.ReplacesMembers() || slices.ContainsFunc(sub.Faults, func(f Fault) bool { return f.Crash != 0 }) {
				wait += c.AckWait + c.Session
			}
		}
		longest = max(longest, wait)
	}
	return longest
}

// crossing is the time that a subscriber's largest event takes over its link, if it has one.
func (s Scenario) crossing(sub Subscriber) time.Duration {
	if sub.Link == nil {
		return 0
	}
	var entering time.Duration
	for _, class := range s.Classes {
		if sub.Link.Bandwidth > 0 && s.Receives(sub, class) {
			entering = max(entering, time.Duration(min(s.PayloadOf(class), maxPayload))*time.Second/time.Duration(sub.Link.Bandwidth))
		}
	}
	return sub.Link.Delay + entering
}

// shortestControlled needs a scenario that has a controlled phase.
func (s Scenario) shortestControlled() Phase {
	controlled := slices.DeleteFunc(slices.Clone(s.Phases), func(p Phase) bool { return p.Role != Controlled })
	return slices.MinFunc(controlled, func(a, b Phase) int { return cmp.Compare(a.Duration, b.Duration) })
}

// slo refuses the limits that nothing can judge. Defaults go only to those
// that can be judged, so any other was written by the user.
func (c *checker) slo(s Scenario) {
	why := s.unjudged()
	idle := func(name string, given bool, reason string) {
		c.Refuse(given && reason != "", place{"slo", name}, "has nothing to judge, since %s; change that, or remove the limit", reason)
	}
	idle("healthy_age_p99", s.SLO.HealthyAgeP99 != 0, why.healthy)
	idle("settle", s.SLO.Settle != nil, why.controlled)
	idle("controlled_age_p99", s.SLO.ControlledAgeP99 != 0, why.controlled)
	idle("controlled_staleness", s.SLO.ControlledStaleness != 0, why.staleness)
	idle("recovery", s.SLO.Recovery != RecoverySLO{}, why.recovery)
	if why.controlled != "" {
		return
	}
	if p := s.shortestControlled(); p.Duration > 0 && *s.SLO.Settle >= p.Duration {
		c.Addf(place{"slo", "settle"}, "%s leaves nothing to judge of phase %s, which lasts %s; lengthen the phase, or set slo.settle lower, such as %s",
			input.FormatDuration(*s.SLO.Settle), input.Quote(p.Name), input.FormatDuration(p.Duration), input.FormatDuration(p.Duration/2))
	}
}
