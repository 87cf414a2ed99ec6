package scenario

import (
	"reflect"
	"slices"
	"strings"
)

// For returns the limits that bind a member: under "" those on all its events,
// and under a class's or a tenant's name those on that part. A limit written
// for one copy takes the place of the same limit written for its group.
func (e Expect) For(m Member) map[string]Limits {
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
	known := map[string]bool{}
	for _, m := range s.Members() {
		known[m.Name], known[m.Group] = true, true
	}
	declared := s.names("subscribers")
	check := func(at place, e Expect) {
		for _, who := range sorted(e) {
			if part, ok := c.subject(s, at.at(who), who, known, declared); ok {
				c.limits(s, at.at(who), part, e[who])
			}
		}
	}
	check(place{"expect"}, s.Expect)
	for i, p := range s.Phases {
		check(item("phases", i).at("expect"), p.Expect)
	}
}

// subject checks whom an expectation binds, and returns its class or tenant.
func (c *checker) subject(s Scenario, at place, who string, known map[string]bool, declared []string) (part string, ok bool) {
	var owners []string
	for end := range min(len(who), 4*maxName+len("-10000")) + 1 {
		if (end == len(who) || who[end] == '/') && known[who[:end]] {
			owners = append(owners, who[:end])
		}
	}
	switch {
	case len(owners) == 0:
		name, _, _ := strings.Cut(who, "/")
		c.addf(at, "there is no subscriber %s; %s", quote(name), c.suggest(name, declared))
		return "", false
	case len(owners) > 1:
		c.addf(at, "could bind subscriber %s or %s; rename one of them", quote(owners[0]), quote(owners[1]))
		return "", false
	case who == owners[0]:
		return "", true
	}
	part = who[len(owners[0])+1:]
	parts := slices.Concat(s.names("classes"), s.names("tenants"))
	if !slices.Contains(parts, part) {
		c.addf(at, "there is no class or tenant %s; %s", quote(part), c.suggest(part, parts))
		return "", false
	}
	return part, true
}

// limits refuses those that could not fail, or that would excuse lost commands.
func (c *checker) limits(s Scenario, at place, part string, l Limits) {
	if class, ok := s.class(part); ok {
		s.Classes = []Class{class}
	}
	if !c.trusts("kind") {
		return
	}
	if l.Staleness != nil && !s.hasKind(State) {
		c.addf(at.at("staleness"), "has nothing to judge, since only a state class has staleness; use age_max")
	}
	if l.Unaccounted != nil && *l.Unaccounted != (Amount{}) && !s.hasKind(State) && !s.hasKind(Hint) {
		c.addf(at.at("unaccounted"), "a command may never be lost in silence; remove the limit, or give the class kind: hint")
	}
}
