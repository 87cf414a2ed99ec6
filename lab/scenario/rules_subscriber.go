package scenario

import (
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/internal/rules/queue"
)

// allowed lists the policies that a mailbox accepts for a kind of message. A
// scenario calls both by the names that the mailbox prints.
func allowed(kind Kind) (uses []string) {
	for k := queue.State; k <= queue.Command; k++ {
		for use := queue.Pass; use <= queue.Durable; use++ {
			if k.String() == string(kind) && queue.Allowed(k, use) {
				uses = append(uses, use.String())
			}
		}
	}
	return uses
}

func (c *checker) subscriber(s Scenario, at place, sub Subscriber) {
	c.busOptions(at.At("bus_options"), sub.BusOptions)
	if b := sub.Batch; b != nil {
		c.Refuse(b.Size == 0, at.At("batch", "size"), "is missing; say how many events a batch may hold")
		c.atMost(at.At("batch", "size"), "events in a batch", float64(b.Size), maxBatch, "use a smaller one")
	}
	if r := sub.Retry; r != nil {
		c.atMost(at.At("retry", "attempts"), "attempts at one event", float64(r.Attempts), maxAttempts, "use fewer")
		c.Refuse(r.Mode == InPlace && r.AckDeadline != 0, at.At("retry", "ack_deadline"),
			"cannot go with mode: in_place, where an event stays with its worker; remove it, or use mode: requeue")
	}
	if sub.Buffer != nil {
		c.buffer(at.At("buffer"), *sub.Buffer)
	}
	if b := sub.Bound; b != nil && c.Trusts("bytes", "events") {
		c.Refuse(b.Bytes == 0 && b.Events == 0, at.At("bound"), "limits nothing; give it bytes or events, as in {bytes: 10MB}")
	}
	if ctl := sub.Controller; ctl != nil && c.Trusts("age_p99", "queue") {
		const inverted = "is above the threshold for entering, so the controller would flap; lower it, or raise that one"
		c.Refuse(ctl.Leave.AgeP99 > ctl.Enter.AgeP99, at.At("controller", "leave", "age_p99"), inverted)
		c.Refuse(ctl.Leave.Queue > ctl.Enter.Queue, at.At("controller", "leave", "queue"), inverted)
	}
	for _, name := range sorted(sub.Policy) {
		if class, ok := c.received(s, at.At("policy", name), sub, name); ok {
			c.policy(at.At("policy", name), class.Kind, sub.Policy[name])
		}
	}
	for _, name := range sorted(sub.ServiceOf) {
		c.received(s, at.At("service_of", name), sub, name)
	}
	c.service(at, sub)
	c.rateLimit(at.At("rate_limit"), sub.RateLimit)
	c.lifecycle(at, sub)
	c.budgets(s, at.At("budgets"), sub.Budgets)
	c.uses(s, at.At("uses"), sub.Uses)
	if sub.Consume != nil {
		c.consume(at, sub)
	}
}

// received finds the class that a subscriber's setting names, which must reach it.
func (c *checker) received(s Scenario, at place, sub Subscriber, name string) (Class, bool) {
	i := c.known(at, "class", name, s.names("classes"))
	if i < 0 {
		return Class{}, false
	}
	unheard := !s.Receives(sub, s.Classes[i]) && c.Trusts("topic", "topics")
	c.Refuse(unheard, at, "%s does not receive %s; remove this, or add %s to its topics", input.Quote(sub.Name), input.Quote(name), input.Quote(s.TopicOf(s.Classes[i])))
	return s.Classes[i], !unheard
}

func (c *checker) uses(s Scenario, at place, resource string) {
	if resource != "" && len(s.Resources) > 0 {
		c.known(at, "resource", resource, s.names("resources"))
	} else if resource != "" && c.Trusts("resources") {
		c.Addf(at, "the scenario has no resources; add resources: [{name: %s, slots: 8}] at the top", input.Bare(resource))
	}
}

func (c *checker) buffer(at place, b Buffer) {
	c.Refuse(b.Limit == 0, at.At("limit"), "is missing; say how many events may wait")
	if !c.Doubts(at.At("on_full")) {
		c.Refuse(b.Reconnect != 0 && b.OnFull != Disconnect, at.At("reconnect"), "needs on_full: disconnect; set that, or remove it")
		c.Refuse(b.Wait != 0 && b.OnFull == Block, at.At("wait"), "cannot bound on_full: block, which waits for ever; remove it, or say in on_full what follows the wait")
	}
}

func (c *checker) policy(at place, kind Kind, p Policy) {
	uses := allowed(kind)
	if uses == nil || c.Doubts(at.At("use")) {
		return
	}
	if !slices.Contains(uses, string(p.Use)) {
		c.Addf(at.At("use"), "%s would lose messages that a %s class must keep; use one of %s", p.Use, kind, strings.Join(uses, ", "))
		return
	}
	c.Refuse(p.TTL != 0 && kind != Hint, at.At("ttl"), "only a hint may expire; remove it, or give the class kind: hint")

	fit := p.fitted()
	c.Refuse(p.KeepOneIn != fit.KeepOneIn, at.At("keep_one_in"), "needs use: sample; set that, or remove it")
	c.Refuse(p.Order == Busiest && fit.Order == "", at.At("order"), "needs use: coalesce; set that, or remove it")
	c.Refuse(p.MaxWait != fit.MaxWait && !c.Doubts(at.At("order")), at.At("max_wait"), "needs use: coalesce with order: busiest; set those, or remove it")
	c.Refuse(p.Admit == ByPublisher && fit.Admit == "", at.At("admit"), "needs use: durable, since the publisher writes to the store; set that, or remove it")
}

// fitted returns the policy without the options that belong to another.
func (p Policy) fitted() Policy {
	if p.Use != Sample {
		p.KeepOneIn = 0
	}
	if p.Use != Coalesce {
		p.Order = ""
	}
	if p.Order != Busiest {
		p.MaxWait = 0
	}
	if p.Use != Durable {
		p.Admit = ""
	}
	return p
}

func (c *checker) budgets(s Scenario, at place, budgets map[string]float64) {
	if len(s.Tenants) == 0 {
		c.Refuse(len(budgets) > 0, at, "the scenario has no tenants; add tenants: [{name: ...}] at the top, or remove the budgets")
		return
	}
	tenants := s.names("tenants")
	for _, name := range sorted(budgets) {
		c.known(at.At(name), "tenant", name, tenants)
	}
}

// subscriberFaults is given the most members that the subscriber ever has.
func (c *checker) subscriberFaults(s Scenario, at place, sub Subscriber, members int) {
	var poison float64
	for i, f := range sub.Faults {
		c.fault(s, at.Index(i), f)
		poison += float64(f.Poison)
		if f.Members == nil || !c.Trusts("count") {
			continue
		}
		if at := at.Index(i).At("members"); sub.Consume != nil {
			c.ordinals(at, *f.Members, members, "members")
		} else {
			c.ordinals(at, *f.Members, max(1, sub.Count), "count")
		}
	}
	c.atMost(at, "poison events", poison, maxPoison, "use fewer, or fail for a share of all handlings")
}

// ordinals checks a choice among the members or copies that a field has made.
func (c *checker) ordinals(at place, picked Ordinals, most int, field string) {
	c.Refuse(len(picked) == 0, at, "is empty; list some, as in [1, 3], or leave it out for all")
	seen := map[int]bool{}
	for i, n := range picked {
		switch {
		case n < 1:
			c.Addf(at.Index(i), "there is no number %d; count from 1", n)
		case n > most:
			c.Addf(at.Index(i), "there is no number %d, since the last is %d; use a lower one, or raise the subscriber's %s", n, most, field)
		case seen[n]:
			c.Addf(at.Index(i), "%d is listed twice; keep one", n)
		}
		seen[n] = true
	}
}

var faultKinds = []string{"a stall", "a crash", "an absence", "poison", "a deploy"}

func (c *checker) fault(s Scenario, at place, f Fault) {
	var kinds []string
	for i, is := range []bool{f.Stall != 0, f.Crash != 0, f.Away != 0, f.Poison != 0, f.Deploy != nil} {
		if is {
			kinds = append(kinds, faultKinds[i])
		}
	}
	if len(kinds) > 1 {
		c.Addf(at, "is both %s and %s; make it two faults", kinds[0], kinds[1])
	} else if c.Trusts("stall", "crash", "away", "poison", "deploy") {
		c.Refuse(len(kinds) == 0, at, "does nothing; give it a stall, a crash, away, poison or a deploy, as in {at: 10s, stall: 2s}")
	}
	c.Refuse(f.Layer == Connection && len(kinds) > 0 && f.Stall+f.Crash == 0, at.At("layer"), "only a stall or a crash has a layer; remove it")
	c.Refuse(f.Aim != 0 && len(kinds) > 0 && (f.Crash == 0 || f.Layer == Connection), at.At("aim"), "only the crash of a member is aimed; remove it")
	if end := s.Length(); f.Poison != 0 && f.At >= end && c.Trusts("phases", "duration", "trace", "rates") {
		c.Addf(at.At("at"), "no event is due from %s, since the phases end at %s; move it earlier", input.FormatDuration(f.At), input.FormatDuration(end))
	}
	if end := s.Length() + *s.Drain; f.At >= end && c.Trusts("phases", "duration", "trace", "rates", "drain") {
		c.Addf(at.At("at"), "%s would never come, since the run and its drain end at %s; move it earlier", input.FormatDuration(f.At), input.FormatDuration(end))
	}
}
