package scenario

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// values checks every value in itself.
func (c *checker) values(v reflect.Value, as form, at place) {
	switch v = reflect.Indirect(v); {
	case !v.IsValid():
	case v.Type() == reflect.TypeFor[[]Arrival](), v.Type() == reflect.TypeFor[[]Step](), v.Type() == reflect.TypeFor[Messages](): // long, so checked without reflection
	case isSection(v.Type()):
		for _, f := range fieldsOf(v.Type()) {
			if value := v.Field(f.index); !value.IsZero() {
				c.values(value, f.form, at.at(f.name))
			}
		}
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			c.values(v.Index(i), as, at.index(i))
		}
	case v.Kind() == reflect.Map:
		for _, key := range sortedKeys(v) {
			c.values(v.MapIndex(key), as, at.at(key.String()))
		}
	default:
		if err := checkScalar(v, as); err != nil {
			c.addf(at, "%v", err)
		}
	}
}

// rules checks how the values of a filled-in scenario go together.
func (c *checker) rules(s Scenario) {
	c.top(s)
	c.membersFit(place{"subscribers"}, s)
	for i, class := range s.Classes {
		c.class(item("classes", i), class)
	}
	for i, sub := range s.Subscribers {
		c.subscriber(s, item("subscribers", i), sub)
	}
	for i, p := range s.Phases {
		c.phase(s, item("phases", i), p)
	}
	for i, r := range s.Resources {
		at := item("resources", i).at("slots")
		c.refuse(r.Slots == 0, at, "is missing; say how many handlings may use it at once")
		c.atMost(at, "slots", float64(r.Slots), maxWorkers, "use fewer")
	}
	most := c.phaseSettings(s)
	c.naming(s, most)
	for i, sub := range s.Subscribers {
		c.subscriberFaults(s, item("subscribers", i).at("faults"), sub, most[i])
	}
	routed := c.routes(s)
	c.expectations(s)
	if c.trusts("role", "report", "kind", "name", "phases", "subscribers") {
		c.slo(s)
	}
	if routed && c.trusts("attempts", "phases", "duration", "rate", "burst", "ramp_to", "oscillate", "low", "trace", "recorded", "rates", "series", "scale", "window", "drain", "keys") {
		c.totals(s)
	}
	if c.trusts("workers") {
		c.workersFit(place{"subscribers"}, s)
	}
}

// refuse records a fault when a condition holds.
func (c *checker) refuse(when bool, at place, text string) {
	if when {
		c.addf(at, "%s", text)
	}
}

func (c *checker) top(s Scenario) {
	c.refuse(s.Format > Format, place{"format"}, newerFormat(s.Format))
	c.refuse(len(s.Subscribers) == 0, place{"subscribers"}, "there are none; add at least one, as in subscribers: [{name: worker}]")
	c.refuse(len(s.Phases) == 0, place{"phases"}, "there are none; add at least one, as in phases: [{name: baseline, duration: 10s, rate: 100}]")
	c.refuse(s.Window < minPeriod, place{"window"}, "is too short to measure; use "+formatDuration(minPeriod)+" or more")
	c.refuse(!printable(strings.NewReplacer("\n", "", "\t", "").Replace(s.Description)), place{"description"}, "has a character that cannot be printed; remove it")
	c.payload(place{"payload"}, *s.Payload)
	c.atMost(place{"publishers"}, "publishers", float64(s.Publishers), maxPublishers, "use fewer")
	c.busOptions(place{"bus_options"}, s.BusOptions)
}

func (c *checker) payload(at place, size Size) {
	if err := inRange(size, maxPayload, Size.String); err != nil {
		c.addf(at, "%v", err)
	}
}

func (c *checker) busOptions(at place, o BusOptions) {
	c.refuse(o.QoS != nil && *o.QoS > 2, at.at("qos"), "is not an MQTT level; use 0, 1 or 2")
}

// list returns one of the namedLists.
func (s Scenario) list(name string) reflect.Value {
	switch name {
	case "subscribers":
		return reflect.ValueOf(s.Subscribers)
	case "phases":
		return reflect.ValueOf(s.Phases)
	case "classes":
		return reflect.ValueOf(s.classes())
	case "resources":
		return reflect.ValueOf(s.Resources)
	}
	return reflect.ValueOf(s.Tenants)
}

// names returns those in one of the namedLists.
func (s Scenario) names(list string) []string {
	items := s.list(list)
	names := make([]string, items.Len())
	for i := range names {
		names[i] = items.Index(i).Field(0).String()
	}
	return names
}

// namedLists hold the items that a path may start from. Name is the first field of each.
var namedLists = []string{"subscribers", "phases", "classes", "tenants", "resources"}

func (s Scenario) class(name string) (Class, bool) {
	if i := slices.IndexFunc(s.Classes, func(c Class) bool { return c.Name == name }); i >= 0 {
		return s.Classes[i], true
	}
	return Class{}, false
}

func (c *checker) naming(s Scenario, members []int) {
	c.name(place{"name"}, s.Name)
	c.name(place{"topic"}, s.Topic)

	// Subscribers and phases both have a role, and classes and tenants a share,
	// so within each pair a shared name would make a path mean two things.
	for pair := range slices.Chunk(namedLists, 2) {
		taken := map[string]string{}
		for _, list := range pair {
			for i, name := range s.names(list) {
				at := item(list, i).at("name")
				c.name(at, name)
				if other, ok := taken[name]; ok {
					c.addf(at, "one of the %s has that name already; rename one, so that a path can tell them apart", other)
				}
				taken[name] = list
			}
		}
	}

	declared := map[string]bool{}
	for _, sub := range s.Subscribers {
		declared[sub.Name] = true
	}
	for _, m := range s.Copies() {
		if m.Name != m.Group && declared[m.Name] {
			c.addf(item("subscribers", m.Index).at("count"), "makes a copy called %s, the name of another subscriber; rename one", quote(m.Name))
		}
	}
	for i, sub := range s.Subscribers {
		for n := range min(members[i], maxMembers) {
			if name := sub.Name + "-" + strconv.Itoa(n+1); declared[name] {
				c.addf(item("subscribers", i).at("members"), "makes a member called %s, the name of another subscriber; rename one", quote(name))
			}
		}
	}
}

func (c *checker) name(at place, name string) {
	switch {
	case name == "":
		c.addf(at, "is missing; give it one")
	case !printable(name):
		c.addf(at, "%s has a character that cannot be printed on one line; remove it", quote(name))
	case strings.TrimSpace(name) != name:
		c.addf(at, "%s starts or ends with a space, which nobody could see; remove it", quote(name))
	default:
		c.atMost(at, "characters", float64(utf8.RuneCountInString(name)), maxName, "shorten it")
	}
}

func (c *checker) phase(s Scenario, at place, p Phase) {
	recorded := p.Trace != "" || len(p.Recorded) > 0
	unread := p.Rates != "" && len(p.Series) == 0
	c.refuse(p.Duration == 0 && !recorded && !unread, at.at("duration"), "is missing; give one such as 10s")
	c.refuse(p.RampTo != nil && p.Oscillate != nil, at.at("oscillate"), "cannot go with ramp_to; keep one, or use two phases")
	if p.Oscillate != nil {
		c.refuse(p.Oscillate.Period < minPeriod, at.at("oscillate", "period"), "is missing or too short; use "+formatDuration(minPeriod)+" or more")
	}
	if recorded {
		const traced = "cannot go with a trace, which fixes every arrival; remove one of them"
		c.refuse(p.Rate != 0, at.at("rate"), traced)
		c.refuse(p.RampTo != nil, at.at("ramp_to"), traced)
		c.refuse(p.Oscillate != nil, at.at("oscillate"), traced)
		c.refuse(p.Arrivals == Poisson, at.at("arrivals"), traced)
		c.refuse(p.Rates != "", at.at("rates"), traced)
		c.refuse(p.Rates == "" && len(p.Series) > 0, at.at("series"), traced)
		c.arrivals(s, at, p)
	}
	c.series(at, p)
}

// arrivals checks a phase's recorded arrivals, which are in order of time.
func (c *checker) arrivals(s Scenario, at place, p Phase) {
	if len(p.Recorded) == 0 {
		return
	}
	c.refuse(p.Recorded[0].At < 0, at.at("recorded"), "has an arrival before the phase's start; count times from zero")
	if last := p.Recorded[len(p.Recorded)-1].At; last >= p.Duration {
		c.addf(at.at("duration"), "%s does not reach past the last recorded arrival, at %s; lengthen it, or leave it out to fit the trace",
			formatDuration(p.Duration), formatDuration(last))
	}
	classes := s.loadClasses()
	for _, a := range p.Recorded {
		if err := checkArrival(a, classes); err != nil {
			c.addf(at.at("recorded"), "at %s: %v", formatDuration(a.At), err)
			return
		}
	}
}
