package scenario

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/internal/input/document"
)

// A checker collects the errors of one scenario, from reading it and from its rules.
type checker struct {
	*document.Checker
	open opener

	// One file that is large and wrong must not be read once for every phase or class that names it.
	refused []fileKind
}

func newChecker(file string, open opener) *checker {
	return &checker{Checker: document.NewChecker(file, parseScalar), open: open}
}

type place = document.Place

func item(list string, index int) place { return place{list}.Index(index) }

// values checks every value in itself.
func (c *checker) values(v reflect.Value, as document.Form, at place) {
	switch v = reflect.Indirect(v); {
	case !v.IsValid():
	case v.Type() == reflect.TypeFor[[]Arrival](), v.Type() == reflect.TypeFor[[]Step](), v.Type() == reflect.TypeFor[Messages](): // long, so checked without reflection
	case document.IsSection(v.Type()):
		for _, f := range document.FieldsOf(v.Type()) {
			if value := v.Field(f.Index); !value.IsZero() {
				c.values(value, f.Form, at.At(f.Name))
			}
		}
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			c.values(v.Index(i), as, at.Index(i))
		}
	case v.Kind() == reflect.Map:
		for _, key := range document.SortedKeys(v) {
			c.values(v.MapIndex(key), as, at.At(fmt.Sprint(key)))
		}
	default:
		c.Check(at, checkScalar(v, as))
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
		c.resource(item("resources", i), r)
	}
	most := c.phaseSettings(s)
	c.naming(s, slices.Clone(most))
	for i, sub := range s.Subscribers {
		c.subscriberFaults(s, item("subscribers", i).At("faults"), sub, most[i])
	}
	routed := c.routes(s)
	c.expectations(s)
	if c.Trusts("role", "report", "kind", "name", "phases", "subscribers") {
		c.slo(s)
	}
	if routed && c.Trusts("attempts", "phases", "duration", "rate", "burst", "ramp_to", "oscillate", "low", "trace", "recorded", "rates", "series", "scale", "window", "drain", "keys") {
		c.totals(s)
	}
	if c.Trusts("workers") {
		c.workersFit(place{"subscribers"}, s)
	}
}

func (c *checker) top(s Scenario) {
	c.Refuse(s.Format > Format, place{"format"}, newerFormat, s.Format, Format)
	c.Refuse(len(s.Subscribers) == 0, place{"subscribers"}, "there are none; add at least one, as in subscribers: [{name: worker}]")
	c.Refuse(len(s.Phases) == 0, place{"phases"}, "there are none; add at least one, as in phases: [{name: baseline, duration: 10s, rate: 100}]")
	c.Refuse(s.Window < minPeriod, place{"window"}, "is too short to measure; use %v or more", minPeriod)
	c.Refuse(!input.Printable(strings.NewReplacer("\n", "", "\t", "").Replace(s.Description)), place{"description"}, "has a character that cannot be printed; remove it")
	c.Check(place{"payload"}, input.InRange(*s.Payload, maxPayload, Size.String))
	c.atMost(place{"publishers"}, "publishers", float64(s.Publishers), maxPublishers, "use fewer")
	c.busOptions(place{"bus_options"}, s.BusOptions)
}

// known finds a name among those of its kind, or else refuses it and returns -1.
func (c *checker) known(at place, kind, name string, names []string) int {
	i := slices.Index(names, name)
	if i < 0 {
		c.Addf(at, "there is no %s %s; %s", kind, input.Quote(name), c.Suggest(name, names))
	}
	return i
}

func (c *checker) busOptions(at place, o BusOptions) {
	c.Refuse(o.QoS != nil && *o.QoS > 2, at.At("qos"), "is not an MQTT level; use 0, 1 or 2")
}

// list returns one of the namedLists.
func (s Scenario) list(name string) reflect.Value {
	s.Classes = s.classes()
	f, _ := document.FieldNamed(reflect.TypeFor[Scenario](), name)
	return reflect.ValueOf(s).Field(f.Index)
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

func (c *checker) naming(s Scenario, members []int) {
	c.name(place{"name"}, s.Name)
	c.name(place{"topic"}, s.Topic)

	// Subscribers and phases both have a role, and classes and tenants a share,
	// so within each pair a shared name would make a path mean two things.
	for pair := range slices.Chunk(namedLists, 2) {
		taken := map[string]string{}
		for _, list := range pair {
			for i, name := range s.names(list) {
				at := item(list, i).At("name")
				c.name(at, name)
				if other, ok := taken[name]; ok {
					c.Addf(at, "one of the %s has that name already; rename one, so that a path can tell them apart", other)
				}
				taken[name] = list
			}
		}
	}

	declared := map[string]bool{}
	for _, sub := range s.Subscribers {
		declared[sub.Name] = true
	}
	for _, m := range s.Members() {
		c.Refuse(m.Name != m.Group && declared[m.Name], item("subscribers", m.Index).At("count"), "makes a copy called %s, the name of another subscriber; rename one", input.Quote(m.Name))
	}
	for i, sub := range s.Subscribers {
		if sub.ReplacesMembers() {
			members[i] *= 2 // those that leave keep their names until they have gone
		}
		for n := range min(members[i], 2*maxMembers) {
			if name := sub.Name + "-" + strconv.Itoa(n+1); declared[name] {
				c.Addf(item("subscribers", i).At("members"), "makes a member called %s, the name of another subscriber; rename one", input.Quote(name))
			}
		}
	}
}

func (c *checker) name(at place, name string) {
	switch {
	case name == "":
		c.Addf(at, "is missing; give it one")
	case !input.Printable(name):
		c.Addf(at, "%s has a character that cannot be printed on one line; remove it", input.Quote(name))
	case strings.TrimSpace(name) != name:
		c.Addf(at, "%s starts or ends with a space, which nobody could see; remove it", input.Quote(name))
	default:
		c.atMost(at, "characters", float64(utf8.RuneCountInString(name)), input.MaxName, "shorten it")
	}
}
