package report

import (
	"cmp"
	"fmt"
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
	if s.stats.Failed > s.stats.Completed {
		return s.failures()
	}
	for _, look := range []func() cause{s.upstream, s.downstream, s.pool, s.poison, s.rebalances, s.wastedWork, s.fault, s.partition, s.hoarding, s.link, s.starvation, s.retries, s.saturation, s.slowHandling} {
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
	for _, stage := range s.view.producersOf(s.Copy) {
		if before := s.view.suspect(s.span, stage); s.explains(before.worstAge()) {
			return before.delay()
		}
	}
	if s.explains(s.span.PublisherLag.Max - s.span.OwnLateness.Max) {
		if found := s.holder(""); found.Culprit != s.Name {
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
	holding := func(m scenario.Copy) Millis { return s.span.Subscribers[m.Name].HeldSenders }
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
	return holder.blame(CauseBlocking, fmt.Sprintf("%s held %s for %s", holder.name(), held, ms(min(waited, holding(top)))), remedy)
}

func (s suspect) pool() cause {
	if s.Uses == "" || s.stats.SlotsWaited < s.stats.SlotsHeld/2 || s.stats.SlotsWaited == 0 {
		return cause{}
	}
	users := only(s.view.members, func(m scenario.Copy) bool { return m.Uses == s.Uses })
	holding := func(m scenario.Copy) Millis { return s.span.Subscribers[m.Name].SlotsHeld }
	pool := layout.Name(s.Uses)
	top, _, ok := standsOut(users, holding)
	if !ok || top.Name == s.Name {
		return s.span.blameless(CauseResource, fmt.Sprintf("%s waited %s for slots of %s", s.name(), ms(s.stats.SlotsWaited), pool), "Give "+pool+" more slots.")
	}
	var all Millis
	for _, m := range users {
		all += holding(m)
	}
	name := layout.Name(top.Name)
	return s.view.suspect(s.span, top.Name).blame(CauseResource,
		fmt.Sprintf("%s held the slots of %s for %s, %.0f%% of their use", name, pool, ms(holding(top)), 100*holding(top)/all),
		fmt.Sprintf("Give %s fewer workers than %s has slots, or a pool of its own.", name, pool))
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
	return s.blame(CauseLink, fmt.Sprintf("the class %s took up the link of %s for %s", layout.Name(top.Name), s.name(), ms(crossing(top))),
		"Send large payloads by another way, or raise link.bandwidth.")
}

func (s suspect) fault() cause {
	for _, f := range s.view.faultsOf(s.Copy) {
		from, until := ToMillis(f.At), faultEnd(f)
		remedy := "Let other members take over its events meanwhile, or shed those that are worthless when late."
		if c := s.Consume; c != nil && c.Kind == scenario.Log && f.Crash > 0 {
			until, remedy = from+ToMillis(c.Session), "Lower consume.session, for which a crashed member's partitions wait."
		} else if c != nil && f.Members != nil && f.Stall == 0 {
			continue // the others took over, so it is their capacity that counts
		}
		if from < s.span.End && until+s.worstAge() > s.span.Start && s.explains(until-from) {
			return s.blame(kindOfFault(f), fmt.Sprintf("a fault stopped %s %s", s.name(), period(from, min(until, s.view.Ending.At))), remedy).during(from, min(until, s.view.Ending.At))
		}
	}
	return cause{}
}

func (s suspect) retries() cause {
	again := s.stats.Deliveries - s.stats.Started - s.stats.Duplicates
	if s.Retry == nil || s.Retry.Mode != scenario.InPlace || again <= 0 || 2*ToMillis(s.Retry.Backoff)*Millis(again) < s.stats.Handler.Mean*Millis(s.stats.Handler.Count) {
		return cause{}
	}
	return s.blame(CauseRetryDelay, fmt.Sprintf("the workers of %s waited out the backoff of %s", s.name(), counted(again, "attempts")),
		"Free the worker between attempts, with retry.mode: requeue.")
}

// saturation finds the stretch that most outran a subscriber whose workers were all busy.
func (s suspect) saturation() cause {
	type stretch struct {
		Phase
		came, completed int64
	}
	var worst, current stretch
	var queue int64
	workers := map[string]int{} // by phase
	for _, w := range s.view.Windows {
		sample := w.Subscribers[s.Name]
		came := max(sample.Arrived, sample.Completed+sample.Queue-queue)
		if queue = sample.Queue; w.Phase == "" || w.Start >= s.span.End {
			break
		}
		if workers[w.Phase] == 0 {
			set := s.view.Scenario.During(max(0, slices.IndexFunc(s.view.phases, func(p span) bool { return p.Name == w.Phase }))).Subscribers[s.Index]
			workers[w.Phase] = set.Workers * max(1, set.Members)
		}
		if came <= sample.Completed || sample.Busy < 0.9*(w.End-w.Start)*Millis(workers[w.Phase]) {
			current = stretch{}
			continue
		}
		if current.came == 0 {
			current.Start = w.Start
		}
		current.End, current.came, current.completed = w.End, current.came+came, current.completed+sample.Completed
		if current.came-current.completed > worst.came-worst.completed {
			worst = current
		}
	}
	if 2*(worst.came-worst.completed) < max(4, s.stats.QueueMax) {
		return cause{}
	}
	remedy := "Add workers, make the handler faster, or shed what may be shed."
	if s.Consume != nil {
		remedy = "Add members, or make the handler faster."
	}
	return s.blame(CauseCapacity, fmt.Sprintf("%s was busy %s, and completed %s of the %s that came", s.name(), period(worst.Start, worst.End),
		layout.Quantity(worst.Rate(worst.completed), "events/s"), layout.Number(worst.Rate(worst.came))), remedy).during(worst.Start, worst.End)
}

// slowHandling is the cause if the events did not wait, but took long once in hand.
func (s suspect) slowHandling() cause {
	if took := s.stats.Handler; s.explains(took.Max) && 2*took.P99 >= s.stats.AgeEnd.P99 {
		return s.blame(CauseSlowHandler, fmt.Sprintf("the handler of %s took up to %s, and %s at the median", s.name(), ms(took.Max), ms(took.P50)),
			"Make its slowest calls faster, or time them out sooner: more workers would not help.")
	}
	return cause{}
}
