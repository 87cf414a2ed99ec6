package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// delay finds why a subscriber's events were late. It looks upstream first, and at plain
// lack of capacity last, since each of the others also keeps the workers busy.
func (s suspect) delay() cause {
	if !s.span.whole { // what held it up may have been in an earlier phase
		if found := s.view.suspect(s.view.whole, s.Name).upstream(); found.words != "" {
			return cmp.Or(s.upstream(), found)
		}
	}
	for _, look := range []func() cause{s.upstream, s.downstream, s.pool, s.poison, s.rebalances, s.repeats, s.partition, s.hoarding, s.link, s.fault, s.retries, s.saturation} {
		if found := look(); found != (cause{}) {
			return found
		}
	}
	return cause{}
}

func (s suspect) worstAge() Millis {
	return max(s.stats.AgeEnd.Max, longestWait(s.span.windows, s.Name))
}

// explains reports whether a wait is long enough to be most of the worst age.
func (s suspect) explains(wait Millis) bool { return wait > 0 && 2*wait >= s.worstAge() }

// upstream is the cause if the events were late before they got here.
func (s suspect) upstream() cause {
	for _, stage := range s.view.producersOf(s.Member) {
		if before := s.view.suspect(s.span, stage); s.explains(before.worstAge()) {
			return before.delay()
		}
	}
	if s.explains(s.span.PublisherLag.Max - s.span.OwnLateness.Max) {
		if found := s.holder(""); found.culprit != s.Name {
			return cmp.Or(found, cause{remedy: "The events were published late: find what Publish waits for, and take that off the publisher's path."})
		}
	}
	return cause{}
}

// downstream is the cause if a stage spent its time waiting to publish.
func (s suspect) downstream() cause {
	if !s.explains(s.stats.Blocked) {
		return cause{}
	}
	return s.holder(s.Name)
}

// holder finds who kept a stage, or the publisher, waiting. It passes over a stage that
// only handed on the wait.
func (s suspect) holder(of string) cause {
	held, waited := "the publisher", s.span.PublisherBlocked
	if of != "" {
		held, waited = "the stage that feeds it", s.span.Subscribers[of].Blocked
	}
	holding := func(m scenario.Member) Millis { return s.span.Subscribers[m.Name].HeldSenders }
	top, _, ok := standsOut(s.view.consumersOf(of), holding)
	if !ok || 2*holding(top) < waited || waited == 0 {
		return cause{}
	}
	holder := s.view.suspect(s.span, top.Name)
	if 2*holder.stats.Blocked >= holding(top) {
		return holder.holder(top.Name)
	}
	remedy := fmt.Sprintf("Let the bus shed what %s has no room for, or keep that in a queue without a bound.", holder.name())
	if top.Buffer != nil {
		remedy = fmt.Sprintf("Let the buffer of %s drop or reject at once when it is full, or make it large enough.", holder.name())
	}
	return holder.blame(fmt.Sprintf("%s held %s for %s", holder.name(), held, ms(min(waited, holding(top)))), remedy)
}

func (s suspect) pool() cause {
	if s.Uses == "" || s.stats.SlotsWaited < s.stats.SlotsHeld/2 || s.stats.SlotsWaited == 0 {
		return cause{}
	}
	users := only(s.view.members, func(m scenario.Member) bool { return m.Uses == s.Uses })
	holding := func(m scenario.Member) Millis { return s.span.Subscribers[m.Name].SlotsHeld }
	pool := layout.Name(s.Uses)
	top, _, ok := standsOut(users, holding)
	if !ok || top.Name == s.Name {
		return cause{words: fmt.Sprintf("%s waited %s for slots of %s", s.name(), ms(s.stats.SlotsWaited), pool), remedy: "Give " + pool + " more slots."}
	}
	var all Millis
	for _, m := range users {
		all += holding(m)
	}
	name := layout.Name(top.Name)
	return cause{
		fmt.Sprintf("%s held the slots of %s for %s, %.0f%% of their use", name, pool, ms(holding(top)), 100*holding(top)/all), top.Name,
		fmt.Sprintf("Give %s fewer workers than %s has slots, or a pool of its own.", name, pool),
	}
}

// poison names an event that was delivered far more often than the rest.
func (s suspect) poison() cause {
	total := s.view.Total.Subscribers[s.Name]
	most := total.MostDelivered
	if most == nil || most.Deliveries < 5 || (most.Deliveries-1)*total.Started < 10*(total.Deliveries-total.Started) {
		return cause{}
	}
	remedy := "Bound the attempts at one event, and set it aside when they are used up."
	if s.Consume != nil && s.Consume.Attempts == 0 {
		remedy = "Set consume.attempts, so that it is dead-lettered."
	}
	return s.blame(fmt.Sprintf("ID %d was delivered to %s %s", most.ID, s.name(), counted(most.Deliveries, "times")), remedy)
}

func (s suspect) rebalances() cause {
	rebalances, still := s.incidents(Rebalance), Millis(0)
	for _, i := range rebalances {
		still += max(0, i.Until-i.At)
	}
	repeating := len(rebalances) > 2 && s.wasted()
	if !repeating && !s.explains(still) {
		return cause{}
	}
	words := fmt.Sprintf("%s went through %s, the first %s", s.name(), counted(int64(len(rebalances)), "rebalances"), rebalances[0].event())
	switch work := ToMillis(s.Service) * Millis(s.Consume.Prefetch) / Millis(s.Workers); {
	case work >= ToMillis(s.Consume.PollLimit)/2:
		return s.blame(words, "Lower consume.prefetch, or raise consume.poll_limit, so that a poll is finished in time.")
	case s.Consume.Eager:
		return s.blame(words, "Set consume.eager to false, so that only the partitions that move stand still.")
	}
	return s.blame(words, "Change the members less often, or make a rebalance shorter.")
}

// wasted reports whether repeats are a large part of the work.
func (s suspect) wasted() bool {
	return s.stats.Duplicates > 0 && 4*s.stats.Duplicates >= s.stats.Arrived
}

func (s suspect) repeats() cause {
	if !s.wasted() {
		return cause{}
	}
	words := fmt.Sprintf("%s got %s on top of %s", s.name(), counted(s.stats.Duplicates, "repeats"), counted(s.stats.Arrived, "events"))
	resent, ok := find(s.view.Scenario.Classes, func(c scenario.Class) bool { return c.Resend != nil && s.stats.Classes[c.Name].Duplicates > 0 })
	switch {
	case ok:
		return s.blame(words+", as "+layout.Name(resent.Name)+" was sent again", "Give the resends of "+layout.Name(resent.Name)+" a tight budget, or a longer timeout.")
	case s.Consume != nil && s.Consume.AckWait > 0:
		return s.blame(words, "Lower consume.prefetch, or raise consume.ack_wait, so that what a member holds is done in time.")
	case s.Retry != nil && s.Retry.AckDeadline > 0:
		return s.blame(words, "Raise retry.ack_deadline above the time that a handling takes.")
	}
	return s.blame(words, "Find why events come again, or allow for the repeats with more workers.")
}

func (s suspect) partition() cause {
	lags := s.stats.Partitions
	top, next, ok := standsOut(indexes(lags), func(i int) int64 { return lags[i].LagMax })
	if !ok || len(lags) < 2 || lags[top].LagMax < 10 {
		return cause{}
	}
	return s.blame(fmt.Sprintf("partition %d of %s lagged by %s, and no other by more than %s", top, s.name(), counted(lags[top].LagMax, "events"), layout.Count(next)),
		"Spread the load over more keys, or make the handler faster: one partition is served by one worker, however many there are.")
}

// hoarding is the cause if members had nothing to do while events waited.
func (s suspect) hoarding() cause {
	members := slices.Sorted(maps.Keys(s.stats.Members))
	idle := only(members, func(name string) bool { return s.explains(s.stats.Members[name].Idle) })
	if len(idle) == 0 || len(idle) == len(members) {
		return cause{}
	}
	words := fmt.Sprintf("%s had nothing to do for %s while events waited", names(idle), ms(s.stats.Members[idle[0]].Idle))
	if top, _, ok := standsOut(members, func(name string) Millis { return s.stats.Members[name].Busy }); ok {
		words += " at " + layout.Name(top)
	}
	switch c := s.Consume; {
	case c.Kind == scenario.Log:
		return s.blame(words, "Raise consume.partitions, or spread the keys, so that every member has work.")
	case c.MaxUnacked > 0 && c.MaxUnacked < c.Prefetch*len(members):
		return s.blame(words, "Raise consume.max_unacked, or lower consume.prefetch.")
	case c.Prefetch > s.Workers:
		return s.blame(words, "Lower consume.prefetch, so that a member takes no more than it can start.")
	}
	return cause{}
}

func (s suspect) link() cause {
	if s.Link == nil || s.Link.Bandwidth == 0 {
		return cause{}
	}
	crossing := func(c scenario.Class) Millis {
		return Millis(s.view.Scenario.PayloadOf(c)) * 1000 / Millis(s.Link.Bandwidth) * Millis(s.stats.Classes[c.Name].Published)
	}
	top, _, ok := standsOut(s.view.Scenario.Classes, crossing)
	if !ok || !s.explains(crossing(top)) || crossing(top) < s.stats.Busy/Millis(s.Workers) {
		return cause{}
	}
	return s.blame(fmt.Sprintf("the class %s took up the link of %s for %s", layout.Name(top.Name), s.name(), ms(crossing(top))),
		"Send large payloads by another way, or raise link.bandwidth.")
}

func (s suspect) fault() cause {
	f, ok := find(s.view.faultsOf(s.Member), func(f scenario.Fault) bool {
		return ToMillis(f.At) < s.span.End && faultEnd(f)+s.worstAge() > s.span.Start && s.explains(faultEnd(f)-ToMillis(f.At))
	})
	if !ok {
		return cause{}
	}
	return s.blame(fmt.Sprintf("a fault stopped %s %s", s.name(), period(ToMillis(f.At), faultEnd(f))),
		"Let other members take over its events meanwhile, or shed those that are worthless when late.")
}

func (s suspect) retries() cause {
	again := s.stats.Deliveries - s.stats.Started - s.stats.Duplicates
	if s.Retry == nil || s.Retry.Mode != scenario.InPlace || again <= 0 || 2*ToMillis(s.Retry.Backoff)*Millis(again) < s.stats.Handler.Mean*Millis(s.stats.Handler.Count) {
		return cause{}
	}
	return s.blame(fmt.Sprintf("the workers of %s waited out the backoff of %s", s.name(), counted(again, "attempts")),
		"Free the worker between attempts, with retry.mode: requeue.")
}

// saturation finds the phase that most outran a subscriber whose workers were all busy.
func (s suspect) saturation() (found cause) {
	var worst int64
	for i, phase := range s.view.phases {
		stats, length := phase.Subscribers[s.Name], phase.End-phase.Start
		excess := stats.owed(phase.Phase) - stats.Completed
		if !phase.began || phase.Start > s.span.End || excess <= worst || stats.QueueMax < 2 {
			continue
		}
		set := s.view.Scenario.During(i).Subscribers[s.Index]
		busy := stats.Busy / (length * Millis(set.Workers*max(1, set.Members)))
		if busy < 0.9 {
			continue
		}
		remedy := "Add workers, make the handler faster, or shed what may be shed."
		if s.Consume != nil {
			remedy = "Add members, or make the handler faster."
		}
		worst, found = excess, s.blame(fmt.Sprintf("%s was busy throughout %s, and completed %s of the %s that came", s.name(), phase.label(),
			layout.Quantity(phase.Rate(stats.Completed), "events/s"), layout.Number(phase.Rate(stats.owed(phase.Phase)))), remedy)
	}
	return found
}
