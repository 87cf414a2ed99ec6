package report

// Late events are explained by dividing their age: among the stages before, a publisher that
// was held up, the reasons for which they waited here, and the handling itself.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// delays returns the causes that matter: each of them could break a limit nearly by itself,
// or is a fair part of the worst.
func (s suspect) delays() []Cause {
	causes := s.parts(map[string]bool{})
	worst := mostAdded(causes)
	enough := worst / 5
	if s.limit > 0 {
		enough = min(enough, max(s.limit/2, worst/200))
	}
	return list.Filter(causes, func(c Cause) bool { return c.adds >= enough })
}

// parts gives each place a share in proportion to the most that it added to an age. A stage
// that is reached by several ways counts once.
func (s suspect) parts(counted map[string]bool) (causes []Cause) {
	add := func(part []Cause) { causes = append(causes, weighted(part, float64(mostAdded(part)))...) }
	own := s.waits()
	for _, stage := range s.view.producersOf(s.Copy) {
		if counted[stage] {
			continue
		}
		counted[stage] = true
		before := s.other(stage)
		if before.worstAge() < s.worstAge()/5 { // what held it up may have been in an earlier phase
			before.span, before.stats = s.view.whole, before.total
		}
		add(adding(before.parts(counted), s.worstAge()))
	}
	if lag := s.span.PublisherLag.Max - s.span.OwnLateness.Max; lag > 0 && len(s.view.producersOf(s.Copy)) == 0 {
		blocked := s.holder("")
		if len(blocked) > 0 && blocked[0].Culprit == s.Name { // its own backlog spilled over
			blocked = slices.Clone(own)
		} else if len(blocked) == 0 && s.span.PublisherBlocked > 0 {
			blocked = []Cause{s.blame(CauseBus, "the events were published up to "+ms(lag)+" late", "Find what Publish waits for, and take that off the publisher's path.").by("")}
		}
		for i := range blocked {
			blocked[i].adds = lag * Millis(blocked[i].Share/blocked[0].Share)
		}
		add(blocked)
	}
	add(own)
	add(s.classDelay())
	add(s.slowHandling())
	return append(causes, s.hidden()...)
}

func mostAdded(causes []Cause) Millis {
	return list.Max(causes, func(c Cause) Millis { return c.adds })
}

// adding caps what some causes can have added.
func adding(causes []Cause, most Millis) []Cause {
	for i := range causes {
		causes[i].adds = min(causes[i].adds, most)
	}
	return causes
}

func (s suspect) worstAge() Millis {
	return max(s.stats.AgeEnd.Max, longestWait(s.span.windows, s.Name))
}

// waits makes causes of the reasons for which the subscriber's own events waited.
func (s suspect) waits() (causes []Cause) {
	for _, w := range s.stats.Waits {
		if w.Kind == CauseCapacity && s.program != nil && !s.programFellBehind(w) {
			continue
		}
		found := []Cause{s.explain(w)}
		if w.Kind == CauseBlocking {
			found = s.holder(s.Name)
		} else if w.Kind == CauseRetryDelay || w.Kind == CauseBatch || w.Kind == CauseWindow { // each attempt waits anew
			found = append(found, s.spellOfFailures(w)...)
		}
		if slow, _ := s.slowClass(); slow != "" && (w.Kind == CauseResource || w.Kind == CauseWindow) { // it holds those as it would workers
			class := s.capacity().during(w.From, w.Until)
			class.Share = 0.5
			found = append(found, class)
		}
		for _, c := range weighted(found, max(w.Share, 0.001)) {
			c.adds = max(w.Longest, s.ownDelay(c))
			causes = append(causes, c)
		}
	}
	return causes
}

// programFellBehind is all the evidence there is that a program was busy: it did less than
// came, and not for anything that failed.
func (s suspect) programFellBehind(w Wait) bool {
	s.span.Start, s.span.End = w.From, w.Until
	came, completed := s.flow()
	return completed > 0 && completed < 0.95*came && !s.fails() && s.total.FirstPoison == 0
}

// ownDelay is what a cause adds to an age by itself, however slight it is beside a backlog.
// It is zero for one that may touch too few events for a p99 to see.
func (s suspect) ownDelay(c Cause) Millis {
	switch {
	case c.Kind == CauseRetryDelay && 100*(s.stats.Deliveries-s.stats.Started) >= s.stats.Started:
		return ToMillis(max(cmp.Or(s.Retry, &scenario.Retry{}).Backoff, cmp.Or(s.Consume, &scenario.Consume{}).NackDelay))
	case c.Kind == CauseStall && (s.Consume == nil || s.isLog()): // so nobody else can take its events
		first, _ := list.Find(s.Faults, func(f scenario.Fault) bool { return ToMillis(f.At) == c.From && ToMillis(f.At) >= s.span.Start })
		return ToMillis(first.Stall)
	}
	return 0
}

// spellOfFailures finds a phase, within a wait, in which events took many attempts.
func (s suspect) spellOfFailures(w Wait) []Cause {
	for _, p := range s.view.phases {
		if p.Start < w.Until && p.End > w.From && s.during(p).Fail >= 0.25 {
			c := s.blame(CauseFailures, fmt.Sprintf("%.0f%% of the handlings of %s failed in %s", 100*s.during(p).Fail, s.name(), p.label()), "Put right what makes it fail.")
			c.Share = 0.5
			return []Cause{c.during(p.Start, p.End)}
		}
	}
	return nil
}

func (s suspect) waitedFor(kind CauseKind) bool {
	return slices.ContainsFunc(s.stats.Waits, func(w Wait) bool { return w.Kind == kind })
}

// holder finds who kept a stage, or the publisher, waiting, and then why that one had no
// room. It passes over a stage that only handed on the wait.
func (s suspect) holder(of string) []Cause {
	whom, waited := "the publisher", s.span.PublisherBlocked
	if of != "" {
		whom, waited = "the stage that feeds it", s.span.Subscribers[of].Blocked
	}
	holding := func(m scenario.Copy) Millis { return s.span.Subscribers[m.Name].HeldSenders }
	top, _, ok := standsOut(s.view.consumersOf(of), holding)
	if !ok || 2*holding(top) < waited || waited == 0 {
		return nil
	}
	holder := s.other(top.Name)
	if 2*holder.stats.Blocked >= holding(top) {
		return holder.holder(top.Name)
	}
	remedy := fmt.Sprintf("Let the bus shed what %s has no room for, or keep that in a queue without a bound.", holder.name())
	if top.Buffer != nil {
		remedy = fmt.Sprintf("Raise buffer.limit of %s, or let it drop or reject at once when it is full.", holder.name())
	}
	return holder.because(holder.blame(CauseBlocking, fmt.Sprintf("%s held %s for %s", holder.name(), whom, ms(min(waited, holding(top)))), remedy))
}

// because follows a cause that comes of the subscriber's backlog with the chief reason for that.
func (s suspect) because(c Cause) []Cause {
	why := s.waits()
	if len(why) == 0 {
		return []Cause{c}
	}
	why[0].Share = c.Share / 2
	return []Cause{c.during(why[0].From, why[0].Until), why[0]}
}

// slowHandling is a cause if the events took long once in hand, and not for a stall or a slowdown.
func (s suspect) slowHandling() []Cause {
	took := s.stats.Handler
	adds := took.Max
	if s.waitedFor(CauseStall) {
		adds = took.P50
	} else if s.stats.AgeEnd.P99 > s.limit && s.limit > 0 { // the rarest handlings do not show in a p99
		adds = took.P99
	}
	if adds < 0.8*s.limit || s.limit == 0 && 2*adds < s.worstAge() || adds == 0 || s.waitedFor(CauseSlowdown) {
		return nil
	}
	c := s.blame(CauseSlowHandler, fmt.Sprintf("the handler of %s took up to %s, and %s at the median", s.name(), ms(took.Max), ms(took.P50)),
		"Make its slowest calls faster, or time them out sooner. Capacity does not shorten them.")
	if class, _ := s.slowClass(); class != "" && s.view.kinds[s.part] != "" && s.part != class {
		return nil
	} else if class != "" {
		c.Subject, c.Detail = class, c.Detail+", since the class "+layout.Name(class)+" is slow"
	}
	c.adds = adds
	return []Cause{c}
}
