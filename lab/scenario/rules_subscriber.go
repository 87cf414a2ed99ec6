package scenario

import (
	"slices"
	"strings"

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
	c.busOptions(at.at("bus_options"), sub.BusOptions)
	if b := sub.Batch; b != nil {
		c.refuse(b.Size == 0, at.at("batch", "size"), "is missing; say how many events a batch may hold")
		c.atMost(at.at("batch", "size"), "events in a batch", float64(b.Size), maxBatch, "use a smaller one")
	}
	if r := sub.Retry; r != nil {
		c.atMost(at.at("retry", "attempts"), "attempts at one event", float64(r.Attempts), maxAttempts, "use fewer")
	}
	if sub.Buffer != nil {
		c.buffer(at.at("buffer"), *sub.Buffer)
	}
	if ctl := sub.Controller; ctl != nil && c.trusts("age_p99", "queue") {
		const inverted = "is above the threshold for entering, so the controller would flap; lower it, or raise that one"
		c.refuse(ctl.Leave.AgeP99 > ctl.Enter.AgeP99, at.at("controller", "leave", "age_p99"), inverted)
		c.refuse(ctl.Leave.Queue > ctl.Enter.Queue, at.at("controller", "leave", "queue"), inverted)
	}
	for _, name := range sorted(sub.Policy) {
		if class, ok := s.class(name); ok {
			c.policy(at.at("policy", name), class.Kind, sub.Policy[name])
		} else {
			c.addf(at.at("policy", name), "there is no class %s; %s", quote(name), c.suggest(name, s.names("classes")))
		}
	}
	c.budgets(s, at.at("budgets"), sub.Budgets)
	for i, f := range sub.Faults {
		c.fault(s, at.at("faults").index(i), f)
	}
}

func (c *checker) buffer(at place, b Buffer) {
	c.refuse(b.Limit == 0, at.at("limit"), "is missing; say how many events may wait")
	if !c.faulty[at.at("on_full").key()] {
		c.refuse(b.Reconnect != 0 && b.OnFull != Disconnect, at.at("reconnect"), "needs on_full: disconnect; set that, or remove it")
		c.refuse(b.Wait != 0 && b.OnFull == Block, at.at("wait"), "cannot bound on_full: block, which waits for ever; remove it, or say in on_full what follows the wait")
	}
}

func (c *checker) policy(at place, kind Kind, p Policy) {
	uses := allowed(kind)
	if uses == nil || c.faulty[at.at("use").key()] {
		return
	}
	if !slices.Contains(uses, string(p.Use)) {
		c.addf(at.at("use"), "%s would lose messages that a %s class must keep; use one of %s", p.Use, kind, strings.Join(uses, ", "))
		return
	}
	c.refuse(p.TTL != 0 && kind != Hint, at.at("ttl"), "only a hint may expire; remove it, or give the class kind: hint")

	fit := p.fitted()
	c.refuse(p.KeepOneIn != fit.KeepOneIn, at.at("keep_one_in"), "needs use: sample; set that, or remove it")
	c.refuse(p.Order == Busiest && fit.Order == "", at.at("order"), "needs use: coalesce; set that, or remove it")
	c.refuse(p.MaxWait != fit.MaxWait && !c.faulty[at.at("order").key()], at.at("max_wait"), "needs use: coalesce with order: busiest; set those, or remove it")
	c.refuse(p.Admit == ByPublisher && fit.Admit == "", at.at("admit"), "needs use: durable, since the publisher writes to the store; set that, or remove it")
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
	if len(budgets) == 0 {
		return
	}
	tenants := s.names("tenants")
	if len(tenants) == 0 {
		c.addf(at, "the scenario has no tenants; add tenants: [{name: ...}] at the top, or remove the budgets")
		return
	}
	for _, name := range sorted(budgets) {
		if !slices.Contains(tenants, name) {
			c.addf(at.at(name), "there is no tenant %s; %s", quote(name), c.suggest(name, tenants))
		}
	}
}

func (c *checker) fault(s Scenario, at place, f Fault) {
	if c.trusts("stall", "crash") {
		c.refuse(f.Stall == 0 && f.Crash == 0, at, "does nothing; give it a stall or a crash, as in {at: 10s, stall: 2s}")
	}
	c.refuse(f.Stall != 0 && f.Crash != 0, at, "is both a stall and a crash; make it two faults")
	c.refuse(f.Layer == Connection && f.Crash != 0, at.at("layer"), "only a stall has a layer; remove it")
	if end := s.Length() + *s.Drain; f.At >= end && c.trusts("phases", "duration", "trace", "drain") {
		c.addf(at.at("at"), "%s would never come, since the run and its drain end at %s; move it earlier", formatDuration(f.At), formatDuration(end))
	}
}
