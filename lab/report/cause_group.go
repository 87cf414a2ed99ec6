package report

// The causes that come of repeats, and of how members share events.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// poison names an event that was delivered far more often than the rest.
func (s suspect) poison() cause {
	total := s.view.Total.Subscribers[s.Name]
	most := total.MostDelivered
	if most == nil || most.Deliveries < 5 || total.Started >= 10 && (most.Deliveries-1)*total.Started < 10*(total.Deliveries-total.Started) {
		return cause{}
	}
	remedy := "Bound the attempts at one event, and set it aside when they are used up."
	if s.Consume != nil && s.Consume.Attempts == 0 {
		remedy = "Set consume.attempts, so that it is dead-lettered."
	}
	return s.blame(CausePoison, fmt.Sprintf("ID %d was delivered to %s %s", most.ID, s.name(), counted(most.Deliveries, "times")), remedy)
}

func (s suspect) rebalances() cause {
	rebalances, still := s.incidents(Rebalance), Millis(0)
	for _, i := range rebalances {
		still += max(0, i.Until-i.At)
	}
	moves := sum(rebalances, func(i Incident) int64 { return oneIf(i.Until > 0) }) // the rest say why
	repeating := len(rebalances) > 2 && s.wasted()
	if !repeating && !s.explains(still) {
		return cause{}
	}
	words := fmt.Sprintf("%s went through %s, the first %s", s.name(), counted(cmp.Or(moves, int64(len(rebalances))), "rebalances"), rebalances[0].event())
	switch work := ToMillis(s.Service) * Millis(s.Consume.Prefetch) / Millis(s.Workers); {
	case work >= ToMillis(s.Consume.PollLimit)/2:
		return s.blame(CauseRebalance, words, "Lower consume.prefetch, or raise consume.poll_limit, so that a poll is finished in time.")
	case s.Consume.Eager:
		return s.blame(CauseRebalance, words, "Set consume.eager to false, so that only the partitions that move stand still.")
	}
	return s.blame(CauseRebalance, words, "Change the members less often, or make a rebalance shorter.")
}

// wasted reports whether repeats are a large part of the work.
func (s suspect) wasted() bool {
	return s.stats.Duplicates > 0 && 4*s.stats.Duplicates >= s.stats.Arrived
}

// wastedWork blames repeats only if they took the workers' time while new events waited.
func (s suspect) wastedWork() cause {
	var handled, completed, sinceLast int64
	for _, w := range s.span.windows {
		sample := w.Subscribers[s.Name]
		if sinceLast += sample.Deliveries; sample.Completed > 0 {
			handled, completed, sinceLast = handled+sinceLast, completed+sample.Completed, 0
		}
	}
	if s.stats.Pending > 0 || !s.span.whole {
		handled += sinceLast
	}
	if 5*(handled-completed) < handled {
		return cause{}
	}
	return s.repeats()
}

func (s suspect) repeats() cause {
	if !s.wasted() {
		return cause{}
	}
	words := fmt.Sprintf("%s got %s on top of %s", s.name(), counted(s.stats.Duplicates, "repeats"), counted(s.stats.Arrived, "events"))
	resent, ok := find(s.view.Scenario.Classes, func(c scenario.Class) bool { return c.Resend != nil && s.stats.Classes[c.Name].Duplicates > 0 })
	switch {
	case ok:
		return s.blame(CauseRepeats, words+", as "+layout.Name(resent.Name)+" was sent again", "Give the resends of "+layout.Name(resent.Name)+" a tight budget, or a longer timeout.")
	case s.Consume != nil && s.Consume.AckWait > 0:
		return s.blame(CauseRepeats, words, "Lower consume.prefetch, or raise consume.ack_wait, so that what a member holds is done in time.")
	case s.Retry != nil && s.Retry.AckDeadline > 0:
		return s.blame(CauseRepeats, words, "Raise retry.ack_deadline above the time that a handling takes.")
	}
	return s.blame(CauseRepeats, words, "Find why events come again, or allow for the repeats with more workers.")
}

func (s suspect) partition() cause {
	lags := s.stats.Partitions
	top, next, ok := standsOut(indexes(lags), func(i int) int64 { return lags[i].LagMax })
	if !ok || len(lags) < 2 || lags[top].LagMax < 10 {
		return cause{}
	}
	return s.blame(CausePartitions, fmt.Sprintf("partition %d of %s lagged by %s, and no other by more than %s", top, s.name(), counted(lags[top].LagMax, "events"), layout.Count(next)),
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
	case c.Kind == scenario.Log && c.Partitions < len(members):
		return s.blame(CausePartitions, words, "Raise consume.partitions, so that every member has one.")
	case c.Kind == scenario.Log:
	case c.MaxUnacked > 0 && c.MaxUnacked < c.Prefetch*len(members):
		return s.blame(CauseWindow, words, "Raise consume.max_unacked, or lower consume.prefetch.")
	case c.Prefetch > s.Workers:
		return s.blame(CausePrefetch, words, "Lower consume.prefetch, so that a member takes no more than it can start.")
	}
	return cause{}
}

// starvation is the cause if no member was given enough to keep it busy.
func (s suspect) starvation() cause {
	var idle, busy Millis
	for _, name := range slices.Sorted(maps.Keys(s.stats.Members)) {
		idle, busy = idle+s.stats.Members[name].Idle, busy+s.stats.Members[name].Busy
	}
	switch c := s.Consume; {
	case c == nil:
	case c.MaxUnacked > 0 && c.MaxUnacked < s.Members*s.Workers && idle > 0:
		return s.blame(CauseWindow, fmt.Sprintf("the members of %s had nothing to do for %s while events waited", s.name(), ms(idle)), "Raise consume.max_unacked.")
	case s.Link != nil && s.explains(ToMillis(s.Link.Delay)*Millis(s.stats.QueueMax)/Millis(c.Prefetch*s.Members)) && s.stats.QueueMax > int64(c.Prefetch*s.Members) &&
		2*busy < (s.span.End-s.span.Start)*Millis(s.Members*s.Workers):
		return s.blame(CauseLink, fmt.Sprintf("%s waited on its link of %s for each %s", s.name(), ms(ToMillis(s.Link.Delay)), counted(int64(c.Prefetch), "events")),
			"Raise consume.prefetch, to cover the link's delay.")
	}
	return cause{}
}
