package scenario

import (
	"reflect"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

// For returns the limits that bind a copy: under "" those on all its events,
// and under a class's or a tenant's name those on that part. A limit written
// for one copy takes the place of the same limit written for its group.
func (e Expect) For(m Copy) map[string]Limits {
	bound := map[string]Limits{}
	for _, name := range []string{m.Group, m.Name} {
		for who, limits := range e {
			if part, ok := strings.CutPrefix(who, name+"/"); ok {
				bound[part] = limits.over(bound[part])
			} else if who == name {
				bound[""] = limits.over(bound[""])
			}
		}
	}
	return bound
}

// over returns l, with the limits that it lacks taken from base.
func (l Limits) over(base Limits) Limits {
	if l.AgeP99 != nil {
		base.Over = nil // it belongs to the limit that is replaced
	}
	top, under := reflect.ValueOf(&l).Elem(), reflect.ValueOf(base)
	for i := range top.NumField() {
		if top.Field(i).IsNil() {
			top.Field(i).Set(under.Field(i))
		}
	}
	return l
}

// expectations checks every expect of the scenario.
func (c *checker) expectations(s Scenario) {
	known := map[string]*Subscriber{}
	for _, m := range s.Members() {
		known[m.Name], known[m.Group] = &s.Subscribers[m.Index], &s.Subscribers[m.Index]
	}
	declared := s.names("subscribers")
	check := func(at place, e Expect) {
		for _, who := range sorted(e) {
			if sub, part := c.subject(s, at.At(who), who, known, declared); sub != nil {
				c.limits(s, at.At(who), *sub, part, e[who])
			}
		}
	}
	check(place{"expect"}, s.Expect)
	for i, p := range s.Phases {
		check(item("phases", i).At("expect"), p.Expect)
	}
}

// subject checks whom an expectation binds, and returns that subscriber, if all
// is well, with its class or tenant.
func (c *checker) subject(s Scenario, at place, who string, known map[string]*Subscriber, declared []string) (sub *Subscriber, part string) {
	var owners []string
	for end := range min(len(who), 4*input.MaxName+len("-10000")) + 1 {
		if (end == len(who) || who[end] == '/') && known[who[:end]] != nil {
			owners = append(owners, who[:end])
		}
	}
	switch {
	case len(owners) == 0:
		name, _, _ := strings.Cut(who, "/")
		if group := known[strings.TrimSuffix(strings.TrimRight(name, "0123456789"), "-")]; group != nil && group.Consume != nil {
			c.Addf(at, "members share their events, so a limit binds them together; write %s", input.Quote(group.Name))
		}
		c.Addf(at, "there is no subscriber %s; %s", input.Quote(name), c.Suggest(name, declared))
		return nil, ""
	case len(owners) > 1:
		c.Addf(at, "could bind subscriber %s or %s; rename one of them", input.Quote(owners[0]), input.Quote(owners[1]))
		return nil, ""
	case who == owners[0]:
		return known[who], ""
	}
	part = who[len(owners[0])+1:]
	if c.known(at, "class or tenant", part, slices.Concat(s.names("classes"), s.names("tenants"))) < 0 {
		return nil, ""
	}
	return known[owners[0]], part
}

// limits refuses those that could not fail, or that would excuse lost commands.
func (c *checker) limits(s Scenario, at place, sub Subscriber, part string, l Limits) {
	if slices.Contains(s.names("classes"), part) {
		class, ok := c.received(s, at, sub, part)
		if !ok {
			return
		}
		s.Classes = []Class{class}
	}
	c.Refuse(l.Over != nil && l.AgeP99 == nil && c.Trusts("age_p99"), at.At("over"), "says in what spans age_p99 must hold; add that beside it, or remove this")
	if l.Over != nil {
		c.period(at.At("over"), *l.Over)
	}
	c.Refuse(l.HeldBytes != nil && part != "", at.At("held_bytes"), "is all that a member holds, of any class or tenant; put it under the subscriber's name alone")
	if !c.Trusts("kind", "topic", "topics") {
		return
	}
	c.Refuse(l.Staleness != nil && !s.receivesKind(sub, State), at.At("staleness"), "has nothing to judge, since only a state class has staleness; use age_max")
	if l.Unaccounted != nil && *l.Unaccounted != (Amount{}) && !s.receivesKind(sub, State) && !s.receivesKind(sub, Hint) {
		c.Addf(at.At("unaccounted"), "a command may never be lost in silence; remove the limit, or give the class kind: hint")
	}
}
