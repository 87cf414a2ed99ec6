package report

// Each reason for waiting is put into words here, with the remedy that fits the subscriber's settings.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// explanations are for the reasons that need only the span of a wait.
var explanations = map[CauseKind]func(suspect) Cause{
	CauseCapacity: suspect.capacity, CauseStartUp: suspect.startUp, CauseKeys: suspect.keys, CauseRebalance: suspect.rebalances,
	CausePrefetch: suspect.prefetch, CauseWindow: suspect.window, CauseLink: suspect.link,
	CauseRetryDelay: suspect.retryDelay, CauseRepeats: suspect.repeats, CausePoison: suspect.poison,
	CauseResource: suspect.resource, CauseSlowdown: suspect.slowdown, CauseRateLimit: suspect.rateLimit,
}

func (s suspect) explain(w Wait) Cause {
	if s.span.Start, s.span.End = w.From, w.Until; w.Kind == CauseCapacity {
		w.Kind = s.bottleneck()
	}
	switch {
	case (w.Kind == CauseCapacity || w.Kind == CauseStartUp) && s.Autoscale != nil && !s.scaledOut():
		return s.autoscaler()
	case explanations[w.Kind] != nil:
		return explanations[w.Kind](s)
	case w.Kind == CausePartitions:
		return s.partitions(w)
	case w.Kind == CauseStall || w.Kind == CauseCrash || w.Kind == CauseAway:
		return s.fault(w.Kind)
	case w.Kind == CauseBatch:
		return s.blame(CauseBatch, fmt.Sprintf("%s waited up to %s for a batch to fill", s.name(), ms(w.Longest)), "Lower batch.wait.")
	}
	return s.bus()
}

// bus is what is left when no reason of the subscriber's own was seen.
func (s suspect) bus() Cause {
	if len(s.incidents(Rebalance)) > 0 && s.view.outsideBus() {
		return s.rebalances()
	}
	return s.blame(CauseBus, fmt.Sprintf("%s had free workers %s, and the bus did not bring its events", s.name(), s.when()),
		"Find where they wait in the bus: for another subscriber, for a connection, or to be published.").by("")
}

func (s suspect) when() string { return period(s.span.Start, s.span.End) }

// flow returns how many events came, and were completed, a second.
func (s suspect) flow() (came, completed float64) {
	var queue, in, out int64
	for _, w := range s.view.Windows {
		sample := w.Subscribers[s.Name]
		if w.Start >= s.span.End {
			break
		} else if w.Start >= s.span.Start {
			arrived := sample.Arrived
			if s.view.outsideBus() && (s.Consume != nil || !s.HasMailbox()) { // what stays in the bus shows only as queue
				arrived = max(0, sample.Completed+sample.Queue-queue)
			}
			in, out = in+arrived, out+sample.Completed
		}
		queue = sample.Queue
	}
	return s.span.Rate(in), s.span.Rate(out)
}

const slowClassRemedy = "Give that class a topic and a subscriber of its own, so that it cannot hold the workers that the others need."

func (s suspect) capacity() Cause {
	if class, share := s.slowClass(); class != "" {
		return s.blame(CauseSlowClass, fmt.Sprintf("the class %s took %.0f%% of the time of the workers of %s, and the others waited behind it", layout.Name(class), 100*share, s.name()),
			slowClassRemedy).about(class)
	}
	came, completed := s.flow()
	detail := fmt.Sprintf("%s was busy %s, and completed %s of the %s that came", s.name(), s.when(), layout.Quantity(completed, "events/s"), layout.Number(came))
	if s.Autoscale != nil {
		detail += ", with its autoscaler at " + counted(int64(s.mostMembers()), "members") + ", the most that it can use"
	}
	return s.blame(CauseCapacity, detail, s.moreCapacity())
}

func (s suspect) moreCapacity() string {
	switch a := s.Autoscale; {
	case a != nil && (!s.isLog() || a.Max < s.Consume.Partitions):
		return "Raise autoscale.max, or make the handler faster."
	case a != nil:
		return s.ofClient("Raise consume.partitions and autoscale.max with them, or make the handler faster.")
	case s.isLog() && s.Members >= s.Consume.Partitions:
		return s.ofClient("Raise consume.partitions and add members with them, or make the handler faster.")
	case s.resourceUsed().Slots == max(1, s.Members)*s.Workers:
		return "Give " + layout.Name(s.Uses) + " more slots and add workers or members with them, or make the handler faster."
	case s.Consume != nil && s.Consume.MaxUnacked == s.Members*s.Workers:
		return s.ofClient("Raise consume.max_unacked and add members with it, or make the handler faster.")
	case s.Consume != nil:
		return "Add members, or make the handler faster."
	}
	return "Add workers, make the handler faster, or shed what may be shed."
}

// slowClass finds one that has few of the events and most of the work, and returns its share of that.
func (s suspect) slowClass() (class string, share float64) {
	work := func(name string) float64 {
		service, own := s.ServiceOf[name]
		if !own {
			service = s.Service
		}
		return float64(service) * float64(s.total.Classes[name].Published)
	}
	classes := slices.Sorted(maps.Keys(s.total.Classes))
	class, _, _ = standsOut(classes, work)
	if share = work(class) / max(1, list.Sum(classes, work)); share < 0.5 || 10*s.total.Classes[class].Published > s.view.Total.Owed(s.Name) {
		return "", 0
	}
	return class, share
}

func (s suspect) partitions(w Wait) Cause {
	came, _ := s.flow()
	rate, most := came*w.KeyShare, 1000*float64(s.stats.Deliveries)/float64(s.stats.Handler.Mean*Millis(s.stats.Handler.Count))
	if s.Batch != nil {
		most = 1000 * float64(s.Batch.Size) / float64(s.stats.Handler.Mean)
	}
	lags := s.stats.Partitions
	top, next, uneven := standsOut(indexes(lags), func(i int) int64 { return lags[i].LagMax })
	switch {
	case w.Key != "" && rate >= 0.95*most:
		return s.blame(CauseHotKey, fmt.Sprintf("the key %s had about %.0f%% of the events of %s, and its partition's one worker can do %s",
			layout.Name(w.Key), 100*w.KeyShare, s.name(), layout.Quantity(most, "events/s")),
			"Split that key, or make the handler faster. A key is handled in order, so no number of members helps.").about(w.Key)
	case s.Autoscale != nil && !s.scaledOut() && !uneven:
		return s.autoscaler()
	case len(lags) < s.Members*s.Workers:
		return s.blame(CausePartitions, fmt.Sprintf("%s had %s for %s, so the rest had nothing to do", s.name(),
			counted(int64(len(lags)), "partitions"), counted(int64(s.Members*s.Workers), "workers")), s.ofClient("Raise consume.partitions, so that every worker has one."))
	case uneven:
		return s.blame(CausePartitions, fmt.Sprintf("partition %d of %s lagged by %s, and no other by more than %s", top, s.name(), counted(lags[top].LagMax, "events"), layout.Count(next)),
			s.ofClient("Spread the load over more keys, or raise consume.partitions and add members with them.")).about(fmt.Sprint(top))
	case s.Autoscale == nil && len(lags)%s.Members != 0 && len(lags) < 4*s.Members:
		return s.blame(CausePartitions, fmt.Sprintf("%s shared %s unevenly, and those with more fell behind %s", counted(int64(s.Members), "members")+" of "+s.name(),
			counted(int64(len(lags)), "partitions"), s.when()), "Add members until their number divides that of the partitions.")
	}
	return s.capacity() // near it, some partitions fall behind by chance
}

// fault names those of a kind that were under way while the events waited.
func (s suspect) fault(kind CauseKind) Cause {
	end := func(f scenario.Fault) Millis {
		switch c := s.Consume; {
		case f.Crash == 0 || c == nil:
		case s.program != nil && s.program.Timeout > 0:
			return max(faultEnd(f), ToMillis(f.At)+s.program.Timeout)
		case s.isLog():
			return ToMillis(f.At + c.Session)
		case c.AckWait > 0:
			return max(faultEnd(f), ToMillis(f.At+c.AckWait))
		}
		return faultEnd(f)
	}
	faults := list.Filter(s.Faults, func(f scenario.Fault) bool {
		lasts := map[CauseKind]bool{CauseStall: f.Stall > 0, CauseCrash: f.Crash > 0, CauseAway: f.Away > 0}[kind]
		return lasts && ToMillis(f.At) <= s.span.End && max(end(f), faultEnd(f)) >= s.span.Start
	})
	if len(faults) == 0 { // the same befalls a member that was killed, or that a broker has lost
		var killed []Cause
		if kind == CauseCrash {
			killed = s.grace(0, s.span.End, "their events waited until the bus gave up on those members")
		}
		return firstOf(s.outage(), killed, []Cause{s.bus()})[0]
	}
	slices.SortStableFunc(faults, func(a, b scenario.Fault) int { return cmp.Compare(a.At, b.At) })
	from, until := ToMillis(faults[0].At), min(s.view.Ending.At, slices.Max(list.Map(faults, end)))
	who := s.name()
	if members := faults[0].Members; len(faults) > 1 && s.Consume != nil {
		who = "members of " + who
	} else if members != nil && s.Consume != nil {
		who = names(list.Map(*members, func(n int) string { return fmt.Sprint(s.Name, "-", n) }))
	}
	what, remedy := "a stall stopped", "Find what stalls it, or shed the events that are worthless when late."
	switch c := s.Consume; {
	case kind == CauseStall && s.isLog():
		remedy = "Find what stalls it: no other member may take its partitions meanwhile."
	case kind == CauseStall && c != nil && faults[0].Members != nil && c.Prefetch > s.atOnce():
		remedy = s.ofClient("Find what stalls it, and lower consume.prefetch, so that fewer events are stuck with it.")
	case kind == CauseCrash && s.isLog():
		what, remedy = "a crash stopped the partitions of", s.ofClient("Lower consume.session, for which a crashed member's partitions wait.")
	case kind == CauseCrash && c != nil && until > faultEnd(faults[len(faults)-1]):
		what, remedy = "a crash held up the events of", s.ofClient("Lower consume.ack_wait, for which a crashed member's events wait.")
	case kind != CauseStall:
		what = map[CauseKind]string{CauseCrash: "a crash took away", CauseAway: "a restart took away"}[kind]
		some := c != nil && faults[0].Members != nil
		remedy = either(".", step{some && s.Autoscale == nil, "add members, so that the rest can bear the load"},
			step{some && s.Autoscale != nil && *s.Autoscale.Min < s.Autoscale.Max, "raise autoscale.min"}, step{true, "have it back sooner"})
	}
	return s.blame(kind, fmt.Sprintf("%s %s %s", what, who, period(from, until)), remedy).during(from, until)
}

func (s suspect) rebalances() Cause {
	rebalances := s.incidents(Rebalance)
	detail := s.name() + " rebalanced"
	if moves := list.Sum(rebalances, func(i Incident) int64 { return oneIf(i.Until > 0) }); len(rebalances) > 0 { // the rest say why
		detail = fmt.Sprintf("%s went through %s, beginning at %s", s.name(), counted(cmp.Or(moves, int64(len(rebalances))), "rebalances"), instant(rebalances[0].At))
	}
	switch {
	case s.passesPollLimit():
		return s.blame(CauseRepeats, detail+", as its polls ran up against the poll limit of "+ms(ToMillis(s.Consume.PollLimit)),
			s.ofClient(either(", so that a poll is finished in time.", s.lowerPrefetch(), step{true, "raise consume.poll_limit"})))
	case s.Consume.Eager:
		return s.blame(CauseRebalance, detail, s.ofClient("Set consume.eager to false, so that only the partitions that move stand still."))
	}
	return s.blame(CauseRebalance, detail, "Change the members less often, or make a rebalance shorter.")
}

// passesPollLimit reports whether members were put out of a log's group for taking too long over a poll.
func (s suspect) passesPollLimit() bool {
	return s.isLog() && s.total.Duplicates > 0 && len(s.incidents(Rebalance)) > 0 &&
		max(s.total.Handler.Max, s.total.Handler.Mean*Millis(min(int64(s.Consume.Prefetch), s.total.QueueMax))) >= ToMillis(s.Consume.PollLimit)/2
}

// atOnce is how many events a member can work on.
func (s suspect) atOnce() int { return s.Workers * cmp.Or(s.Batch, &scenario.Batch{Size: 1}).Size }

// lowerPrefetch is open while a member holds events that it cannot start.
func (s suspect) lowerPrefetch() step {
	return step{s.Consume.Prefetch > s.atOnce(), "lower consume.prefetch"}
}

func (s suspect) prefetch() Cause {
	members := slices.Sorted(maps.Keys(s.stats.Members))
	if s.Consume.Prefetch < s.Workers {
		return s.blame(CausePrefetch, fmt.Sprintf("a member of %s may hold %s, so most of its %s had nothing to do", s.name(),
			counted(int64(s.Consume.Prefetch), "events"), counted(int64(s.Workers), "workers")), s.ofClient("Raise consume.prefetch to the number of workers."))
	}
	if !s.lowerPrefetch().open || len(members) < 2 { // so no member holds what it cannot start
		return s.blame(CausePrefetch, fmt.Sprintf("the workers of %s waited for the bus between events %s", s.name(), s.when()), s.ofClient("Raise consume.prefetch, to cover that wait."))
	}
	idlest := slices.MaxFunc(members, func(a, b string) int { return cmp.Compare(s.stats.Members[a].Idle, s.stats.Members[b].Idle) })
	detail := fmt.Sprintf("%s had nothing to do for %s while events waited", layout.Name(idlest), ms(s.stats.Members[idlest].Idle))
	if top, _, ok := standsOut(members, func(name string) Millis { return s.stats.Members[name].Busy }); ok {
		detail += " at " + layout.Name(top)
	}
	return s.blame(CausePrefetch, detail, s.ofClient("Lower consume.prefetch, so that a member takes no more than it can start."))
}

func (s suspect) window() Cause {
	window := fmt.Sprintf("the window of %s, %s,", s.name(), counted(int64(s.Consume.MaxUnacked), "unacknowledged events"))
	if s.waitedFor(CauseRetryDelay) && s.Consume.NackDelay > 0 {
		return s.blame(CauseWindow, window+" was full of events that waited for a retry", s.ofClient("Lower consume.nack_delay, or raise consume.max_unacked."))
	}
	return s.blame(CauseWindow, window+" was full, so its workers had nothing to do", s.ofClient("Raise consume.max_unacked."))
}

func (s suspect) retryDelay() Cause {
	switch r := s.Retry; {
	case s.Consume != nil && s.Consume.NackDelay > 0 && (r == nil || r.Backoff < s.Consume.NackDelay):
		return s.blame(CauseRetryDelay, fmt.Sprintf("events that %s refused waited %s to come back", s.name(), ms(ToMillis(s.Consume.NackDelay))), s.ofClient("Lower consume.nack_delay."))
	case s.isLog():
		return s.blame(CauseRetryDelay, fmt.Sprintf("the partitions of %s waited out the backoff of events that had failed", s.name()),
			"Lower retry.backoff, or send such events to a topic of their own.")
	case r != nil && r.Mode == scenario.InPlace:
		return s.blame(CauseRetryDelay, fmt.Sprintf("the workers of %s waited out the backoff of events that had failed", s.name()),
			"Free the worker between attempts, with retry.mode: requeue.")
	}
	return s.blame(CauseRetryDelay, fmt.Sprintf("events that failed at %s waited out their backoff", s.name()), "Lower retry.backoff.")
}

// resource blames the subscriber that held most of it, counting its copies as one.
func (s suspect) resource() Cause {
	use, pool := map[string]Millis{}, layout.Name(s.Uses)
	var all Millis
	for _, m := range list.Filter(s.view.members, func(m scenario.Copy) bool { return m.Uses == s.Uses }) {
		slots := s.span.Subscribers[m.Name].SlotsHeld
		use[m.Group], all = use[m.Group]+slots, all+slots
	}
	top, _, ok := standsOut(slices.Sorted(maps.Keys(use)), func(name string) Millis { return use[name] })
	if r := s.resourceUsed(); r.Rate > 0 && (r.Slots == 0 || s.stats.SlotsHeld > 0 && r.Rate*s.stats.Handler.Mean.Duration().Seconds() < float64(r.Slots)) {
		return s.blame(CauseResource, fmt.Sprintf("%s waited for %s, which takes %s", s.name(), pool, layout.Quantity(r.Rate, "calls/s")),
			"Raise the rate of "+pool+", or call it less often, as with batches.").about(s.Uses).by(cmp.Or(top, s.Group))
	}
	if !ok || top == s.Group {
		return s.blame(CauseResource, fmt.Sprintf("%s waited %s for slots of %s", s.name(), ms(s.stats.SlotsWaited), pool), "Give "+pool+" more slots.").about(s.Uses).by(s.Group)
	}
	name := layout.Name(top)
	return s.blame(CauseResource, fmt.Sprintf("%s held the slots of %s for %s, %.0f%% of their use", name, pool, ms(use[top]), 100*use[top]/all),
		fmt.Sprintf("Give %s a pool of its own, or give %s more slots than %s can hold at once.", name, pool, name)).about(s.Uses).by(top)
}

func (s suspect) link() Cause {
	crossing := func(c scenario.Class) Millis {
		return Millis(s.view.Scenario.PayloadOf(c)) * 1000 / Millis(max(1, s.Link.Bandwidth)) * Millis(s.stats.Classes[c.Name].Published)
	}
	top := slices.MaxFunc(s.view.Scenario.Classes, func(a, b scenario.Class) int { return cmp.Compare(crossing(a), crossing(b)) })
	if sent := s.stats.Classes[top.Name].Published; s.Link.Bandwidth > 0 && (crossing(top) > ToMillis(s.Link.Delay)*Millis(sent) || 2*crossing(top) > s.span.End-s.span.Start) {
		return s.blame(CauseLink, fmt.Sprintf("the class %s took up the link of %s for %s", layout.Name(top.Name), s.name(), ms(crossing(top))),
			"Send large payloads by another way, or raise link.bandwidth.").about(top.Name)
	}
	if delay := ToMillis(s.Link.Delay); s.Consume != nil && s.worstAge() > 2*(delay+s.stats.Handler.Max) {
		return s.blame(CauseLink, fmt.Sprintf("%s waited on its link of %s for each %s", s.name(), ms(delay), counted(int64(s.Consume.Prefetch), "events")),
			s.ofClient("Raise consume.prefetch, to cover the link's delay."))
	}
	return s.blame(CauseLink, fmt.Sprintf("events took %s to cross the link of %s", ms(ToMillis(s.Link.Delay)), s.name()), "Move it nearer to the bus.")
}
