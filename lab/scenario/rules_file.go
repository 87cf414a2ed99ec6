package scenario

import (
	"reflect"
	"slices"
)

// omissions finds the fields that a file left out where a Go value would just
// hold zero, and zero is too easily not what was meant.
func (c *checker) omissions(s Scenario) {
	if len(s.Phases) > maxPhases {
		return // which is the error to report
	}
	for i := range s.Phases {
		at := item("phases", i)
		mentioned := func(field string) bool { return c.Written(at.At(field)) || c.Doubts(at.At(field)) }
		if !slices.ContainsFunc([]string{"rate", "burst", "trace", "recorded", "rates", "series"}, mentioned) {
			c.Addf(at.At("rate"), "is missing; give a rate, a burst, rates or a trace, or rate: 0 for a pause")
		}
	}
	for i, sub := range s.Subscribers {
		at := item("subscribers", i).At("topics")
		c.Refuse(c.Written(at) && len(sub.Topics) == 0, at, "is empty; name a topic, or leave it out for the scenario's")
	}
	c.shares("classes", reflect.ValueOf(s.Classes))
	c.shares("tenants", reflect.ValueOf(s.Tenants))
}

func (c *checker) shares(name string, list reflect.Value) {
	var without []place
	with := 0
	for i := range list.Len() {
		switch at := item(name, i).At("share"); {
		case isStage(list.Index(i)):
		case c.Written(at):
			with++
		default:
			without = append(without, at)
		}
	}
	if with == 0 {
		return
	}
	c.Refuse(len(without) == 0 && unweighted(list) && c.Trusts("share"), place{name}, "every share is zero; raise one, or leave them all out for equal shares")
	for _, at := range without {
		c.Addf(at, "is missing while other %s have one; give a share to all or to none", name)
	}
}
