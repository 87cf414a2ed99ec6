package report

// The causes that come of members that come and go, and of a downstream that pushes back.

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// ready lists how many members took work, for each window of the span in which the queue grew.
func (s suspect) ready() (members []int) {
	var queue int64
	for _, w := range s.view.Windows {
		sample := w.Subscribers[s.Name]
		if w.Start >= s.span.Start && w.Start < s.span.End && sample.Queue > queue {
			members = append(members, sample.MembersReady)
		}
		queue = sample.Queue
	}
	return members
}

// mostMembers is how many the autoscaler can put to work.
func (s suspect) mostMembers() int {
	if s.isLog() {
		return min(s.Autoscale.Max, s.Consume.Partitions)
	}
	return s.Autoscale.Max
}

// scaledOut reports whether the queue grew mostly while the autoscaler had all the members that it may.
func (s suspect) scaledOut() bool {
	most, ready := s.mostMembers(), s.ready()
	return *s.Autoscale.Min >= most || 2*list.Sum(ready, func(n int) int64 { return oneIf(n >= most) }) > int64(len(ready))
}

func (s suspect) autoscaler() Cause {
	fewest := slices.Min(append(s.ready(), s.Autoscale.Max))
	detail := fmt.Sprintf("the autoscaler of %s had as few as %s while a backlog built up %s", s.name(), counted(int64(fewest), "members"), s.when())
	if n := list.Sum(s.view.Scalings, func(c Scaling) int64 {
		return oneIf(c.Subscriber == s.Name && c.To < c.From && c.At > s.span.Start && c.At < s.span.End)
	}); n > 0 {
		detail += ", and took members away " + counted(n, "times") + " meanwhile"
	}
	if s.StartUp > 0 {
		detail += ", and a new member takes " + ms(ToMillis(s.StartUp)) + " to start"
	}
	return s.blame(CauseAutoscaler, detail, "Raise autoscale.min to what the load needs: a scaler that goes by the backlog adds members only once events are late.")
}

func (s suspect) startUp() Cause {
	stopsFirst := slices.ContainsFunc(s.Faults, func(f scenario.Fault) bool { return f.Deploy != nil && *f.Deploy.Unavailable != (scenario.Amount{}) })
	remedy := either(".", step{stopsFirst, "have a deploy start new members before it stops old ones, with unavailable: 0"},
		step{true, "lower start_up"}, step{!stopsFirst, "add the members before they are needed"})
	return s.blame(CauseStartUp, fmt.Sprintf("%s was short of members %s, since a new one takes %s to start", s.name(), s.when(), ms(ToMillis(s.StartUp))), remedy)
}

// grace is the cause of what was lost or repeated from an instant on, if members were killed then.
func (s suspect) grace(from, until Millis, fate string) []Cause {
	kills := list.Filter(s.incidents(Killed), func(i Incident) bool { return i.At >= from-1 && i.At <= until+1 })
	if len(kills) == 0 {
		return nil
	}
	grace := *cmp.Or(s.Grace, new(scenario.DefaultGrace))
	return []Cause{s.blame(CauseGrace, fmt.Sprintf("members of %s were killed when their grace of %s ran out, and %s", s.name(), ms(ToMillis(grace)), fate),
		"Raise grace above the time that a member needs to finish what it holds.").during(kills[0].At, kills[len(kills)-1].At)}
}

// departure is the cause of failures that began when members left, since what they held came back with an attempt used.
func (s suspect) departure(l Loss) (Cause, bool) {
	// A broker may take the ack wait or the session to notice, or a default of its own.
	since := l.From - ToMillis(max(s.Consume.AckWait, s.Consume.Session, 30*time.Second)+time.Second)
	recent := func(from, until Millis) bool { return from <= l.From+1 && until >= since }
	fate := counted(l.Count, "events") + " that they held ran out of attempts"
	if killed := s.grace(since, l.From, fate); killed != nil {
		return killed[0], true
	}
	faults := list.Filter(s.Faults, func(f scenario.Fault) bool { return recent(ToMillis(f.At), ToMillis(f.At)) })
	if slices.ContainsFunc(faults, func(f scenario.Fault) bool { return f.Crash > 0 }) {
		return s.blame(CauseCrash, fmt.Sprintf("members of %s crashed, and %s", s.name(), fate), s.ofClient("Raise consume.attempts: a delivery that a crash cuts short uses one.")), true
	}
	left := slices.ContainsFunc(faults, func(f scenario.Fault) bool { return f.Away > 0 }) ||
		slices.ContainsFunc(s.incidents(Deployed), func(i Incident) bool { return recent(i.At, max(i.At, i.Until)) }) ||
		slices.ContainsFunc(s.view.Scalings, func(c Scaling) bool { return c.Subscriber == s.Name && c.To < c.From && recent(c.At, c.At) }) ||
		slices.ContainsFunc(s.view.phases, func(p span) bool {
			return p.index > 0 && s.during(p).Members < s.during(s.view.phases[p.index-1]).Members && recent(p.Start, p.Start)
		})
	return s.blame(CausePrefetch, fmt.Sprintf("members of %s left, and %s", s.name(), fate),
		s.ofClient("Raise consume.attempts, or lower consume.prefetch: an event that is handed back has used an attempt.")), left && !s.isLog() && s.Consume.Prefetch > s.Workers
}

func (s suspect) keys() Cause {
	_, completed := s.flow()
	return s.blame(CauseKeys, fmt.Sprintf("%s handles one event of a key at a time, and had too few keys for its workers, so it completed %s", s.name(), layout.Quantity(completed, "events/s")),
		"Spread the events over more keys, or make the handler faster. A key is handled in order, so no number of members helps.")
}

func (s suspect) resourceUsed() scenario.Resource {
	r, _ := list.Find(s.view.Scenario.Resources, func(r scenario.Resource) bool { return r.Name == s.Uses })
	return r
}

// slowdown has the same culprit as a wait for the resource would.
func (s suspect) slowdown() Cause {
	culprit, pool := s.resource().Culprit, layout.Name(s.Uses)
	m, _ := list.Find(s.view.members, func(m scenario.Copy) bool { return m.Group == culprit })
	return s.blame(CauseSlowdown, fmt.Sprintf("%s slowed down under so many calls at once, until a handling of %s took %s", pool, s.name(), ms(s.stats.Handler.P99)),
		either(": it does more when it is pressed less.", step{m.Workers > 1, "give " + layout.Name(culprit) + " fewer workers"},
			step{m.Members > 1 && m.Autoscale == nil, "run fewer members of " + layout.Name(culprit)}, step{true, "give " + pool + " fewer slots"})).about(s.Uses).by(culprit)
}

const rateLimitRemedy = "Raise rate_limit, if what it protects can bear that."

func (s suspect) rateLimit() Cause {
	came, _ := s.flow()
	return s.blame(CauseRateLimit, fmt.Sprintf("the rate limit of %s let it begin %s, and %s came %s", s.name(), layout.Quantity(s.RateLimit, "handlings/s"),
		layout.Quantity(came, "events/s"), s.when()), rateLimitRemedy)
}

// refused is the cause of failures if the resource turned away at least half as many calls.
func (s suspect) refused(failures int64) (Cause, bool) {
	refused, r := s.total.CallsRefused, s.resourceUsed()
	users := list.Filter(s.view.members, func(m scenario.Copy) bool { return m.Uses == s.Uses })
	remedy := "Have no more workers, among all that use it, than it has slots."
	if share := r.Rate / float64(len(users)); share > 0 && (s.RateLimit == 0 || s.RateLimit > share) {
		remedy = fmt.Sprintf("Set rate_limit to no more than %s/s, so that calls wait their turn.", layout.Number(share))
	} else if r.Rate > 0 && (r.Slots == 0 || len(users) > 1) {
		remedy = fmt.Sprintf("Keep the rate limits of all that use it under %s/s together, so that calls wait their turn.", layout.Number(r.Rate))
	}
	detail := fmt.Sprintf("%s had no room for %s of %s, and failed them", layout.Name(s.Uses), counted(refused, "calls"), s.name())
	return s.blame(CauseResource, detail, remedy).about(s.Uses), refused > 0 && 2*refused >= failures
}

// holdings explains the payload in a member's memory.
func (s suspect) holdings() []Cause {
	bytes := counted(s.stats.HeldBytes, "bytes")
	if s.Consume == nil {
		return s.because(s.blame(CauseBuffer, fmt.Sprintf("%s keeps its backlog in memory, and that came to %s", s.name(), bytes), "Give it a tighter bound, or leave its backlog in the bus with consume."))
	}
	remedy := "Send smaller payloads."
	if s.Consume.Prefetch > 1 {
		remedy = s.ofClient("Lower consume.prefetch, or send smaller payloads.")
	}
	return []Cause{s.blame(CausePrefetch, fmt.Sprintf("a prefetch of %s let a member of %s hold %s", layout.Count(int64(s.Consume.Prefetch)), s.name(), bytes), remedy)}
}

// classDelay is the wait that a retry topic imposes.
func (s suspect) classDelay() (causes []Cause) {
	for _, class := range s.view.Scenario.Classes {
		if class.Delay > 0 && s.stats.Classes[class.Name].Published > 0 {
			c := s.blame(CauseRetryDelay, fmt.Sprintf("the class %s is held back for %s", layout.Name(class.Name), ms(ToMillis(class.Delay))), "Lower its delay.").about(class.Name)
			c.adds = ToMillis(class.Delay)
			causes = append(causes, c)
		}
	}
	return causes
}
