package scenario

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// decode stores a node in v. It goes on after a fault, to find the others.
func (c *checker) decode(v reflect.Value, as form, at place, n *node) {
	t := pointee(v.Type())
	want, example := scalar, "put it in quotes if it is text"
	switch {
	case t.Kind() == reflect.Slice && isScalar(t.Elem()):
		want, example = list, "put it in square brackets"
	case t.Kind() == reflect.Slice:
		want, example = list, `start each item with "- "`
	case t.Kind() == reflect.Map:
		want, example = mapping, "write {NAME: VALUE}"
	case isSection(t):
		want, example = mapping, fmt.Sprintf("write fields such as {%s: ...}", fieldsOf(t)[0].name)
	}
	switch n.shape {
	case blank:
		c.addf(at, "has no value; give it one, or leave it out")
	case want:
	default:
		c.addf(at, "needs %s, not %s; %s", want, n.shape, example)
	}
	if n.shape != want {
		for _, f := range fieldsIn(t) {
			c.distrust(at.at(f))
		}
		return
	}

	fresh := reflect.New(t)
	switch t.Kind() {
	case reflect.Slice:
		c.decodeList(fresh.Elem(), at, n)
	case reflect.Map:
		c.decodeMap(fresh.Elem(), as, at, n)
	default:
		if isSection(t) {
			c.decodeSection(fresh.Elem(), at, n)
		} else if err := parseScalar(fresh.Elem(), as, n.text); err != nil {
			c.addf(at, "%v", err)
			return
		}
	}
	if v.Kind() != reflect.Pointer {
		fresh = fresh.Elem()
	}
	v.Set(fresh)
}

// fieldsIn names the fields of a section, and nothing for any other type.
func fieldsIn(t reflect.Type) []string {
	if !isSection(t) {
		return nil
	}
	return fieldNames(t)
}

func (c *checker) decodeList(v reflect.Value, at place, n *node) {
	for i, item := range n.items {
		if c.swamped() {
			return
		}
		c.lines[at.index(i).key()] = item.line
		v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		c.decode(v.Index(i), "", at.index(i), item)
	}
}

func (c *checker) decodeMap(v reflect.Value, as form, at place, n *node) {
	for _, e := range n.entries {
		if c.swamped() {
			return
		}
		if e.value.shape == null || !c.claim(at.at(e.key), e.line) {
			continue
		}
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
		value := reflect.New(v.Type().Elem()).Elem()
		c.decode(value, as, at.at(e.key), e.value)
		v.SetMapIndex(reflect.ValueOf(e.key), value)
	}
}

func (c *checker) decodeSection(v reflect.Value, at place, n *node) {
	for _, e := range n.entries {
		f, ok := fieldNamed(v.Type(), e.key)
		if !ok {
			c.unknownField(v.Type(), at, e)
		} else if e.value.shape != null && c.claim(at.at(f.name), e.line) {
			c.decode(v.Field(f.index), f.form, at.at(f.name), e.value)
		}
	}
}

// claim notes the line of a key, and refuses a second key for the same place.
func (c *checker) claim(at place, line int) bool {
	if c.written(at) {
		c.add(at, line, fmt.Sprintf("is given twice, first on line %d; keep one", c.line(at)))
		return false
	}
	c.lines[at.key()] = line
	return true
}

func (c *checker) unknownField(t reflect.Type, at place, e entry) {
	if c.count >= maxShown {
		c.count++
		return
	}
	names := fieldNames(t)
	remedy := suggest(e.key, names)
	meant, ok := nearest(e.key, names)
	name, value, joined := strings.Cut(e.key, ":")
	if f, known := fieldNamed(t, name); known && joined {
		meant, ok, remedy = f.name, true, fmt.Sprintf("put a space after the colon: %s", quote(name+": "+value))
	} else if e.value.shape == blank && strings.IndexAny(e.key, "0123456789") == 0 {
		remedy = "a comma ends a value here, so write numbers as 5000 or 1.5"
	}
	c.add(at, e.line, fmt.Sprintf("unknown field %s; %s", quote(e.key), remedy))
	if ok {
		c.distrust(at.at(meant))
	}
}

// omissions finds the fields that a file left out where a Go value would just
// hold zero, and zero is too easily not what was meant.
func (c *checker) omissions(s Scenario) {
	if len(s.Phases) > maxPhases {
		return // which is the fault to report
	}
	for i := range s.Phases {
		at := item("phases", i)
		mentioned := func(field string) bool { return c.written(at.at(field)) || c.faulty[at.at(field).key()] }
		if !slices.ContainsFunc([]string{"rate", "burst", "trace", "recorded", "rates", "series"}, mentioned) {
			c.addf(at.at("rate"), "is missing; give a rate, a burst, rates or a trace, or rate: 0 for a pause")
		}
	}
	for i, sub := range s.Subscribers {
		at := item("subscribers", i).at("topics")
		c.refuse(c.written(at) && len(sub.Topics) == 0, at, "is empty; name a topic, or leave it out for the scenario's")
	}
	c.shares("classes", reflect.ValueOf(s.Classes))
	c.shares("tenants", reflect.ValueOf(s.Tenants))
}

func (c *checker) shares(name string, list reflect.Value) {
	var without []place
	with := 0
	for i := range list.Len() {
		switch at := item(name, i).at("share"); {
		case isStage(list.Index(i)):
		case c.written(at):
			with++
		default:
			without = append(without, at)
		}
	}
	if with == 0 {
		return
	}
	c.refuse(len(without) == 0 && unweighted(list) && c.trusts("share"), place{name}, "every share is zero; raise one, or leave them all out for equal shares")
	for _, at := range without {
		c.addf(at, "is missing while other %s have one; give a share to all or to none", name)
	}
}
