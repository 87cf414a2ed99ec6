package scenario

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/internal/list"
)

// TopicOf returns the topic that a class is published to.
func (s Scenario) TopicOf(c Class) string { return cmp.Or(c.Topic, s.Topic, defaultTopic) }

// TopicsOf returns the topics that a subscriber subscribes to. The result may
// share memory with it.
func (s Scenario) TopicsOf(sub Subscriber) []string {
	if len(sub.Topics) > 0 {
		return sub.Topics
	}
	return []string{s.TopicOf(Class{})}
}

// Receives reports whether a subscriber subscribes to the topic of a class.
func (s Scenario) Receives(sub Subscriber, c Class) bool {
	return slices.Contains(s.TopicsOf(sub), s.TopicOf(c))
}

func (s Scenario) receivesKind(sub Subscriber, kind Kind) bool {
	return slices.ContainsFunc(s.Classes, func(c Class) bool { return c.Kind == kind && s.Receives(sub, c) })
}

// subscriberNamed returns an index in Subscribers, or -1. The empty name is nobody's.
func (s Scenario) subscriberNamed(name string) int {
	return slices.IndexFunc(s.Subscribers, func(sub Subscriber) bool { return sub.Name == name && name != "" })
}

// loadClasses names the classes that the phases publish, and not a stage.
func (s Scenario) loadClasses() []string {
	load := list.Filter(s.classes(), func(c Class) bool { return c.From == "" })
	return list.Map(load, func(c Class) string { return c.Name })
}

// parents lists, for each class, those whose events it follows. Both are indexes
// in Classes.
func (s Scenario) parents() [][]int {
	parents := make([][]int, len(s.Classes))
	for i, c := range s.Classes {
		producer := s.subscriberNamed(c.From)
		for j, parent := range s.Classes {
			if producer >= 0 && s.Receives(s.Subscribers[producer], parent) {
				parents[i] = append(parents[i], j)
			}
		}
	}
	return parents
}

// upstreamFirst orders the classes so that each comes after its parents. If there
// is no such order, it returns a cycle in its place, each class before its child.
func upstreamFirst(parents [][]int) (order, cycle []int) {
	var visit func(class int, children []int)
	visit = func(class int, children []int) {
		if cycle != nil || slices.Contains(order, class) {
			return
		}
		if i := slices.Index(children, class); i >= 0 {
			cycle = slices.Clone(children[i:])
			slices.Reverse(cycle[1:])
			return
		}
		for _, parent := range parents[class] {
			visit(parent, append(children, class))
		}
		order = append(order, class)
	}
	for class := range parents {
		visit(class, nil)
	}
	if cycle != nil {
		return nil, cycle
	}
	return order, nil
}

// routes checks that every event has somewhere to go, and comes to an end. It
// reports whether the stages can be followed.
func (c *checker) routes(s Scenario) bool {
	if c.Trusts("topic", "topics", "classes", "subscribers") && len(s.Subscribers) > 0 {
		c.topics(s)
	}
	for i, class := range s.Classes {
		at := item("classes", i).At("from")
		if class.From == "" {
			continue
		} else if producer := c.known(at, "subscriber", class.From, s.names("subscribers")); producer >= 0 && s.Subscribers[producer].Count != 0 {
			c.Addf(at, "%s has a count, so each copy would publish the same events; give it members in place of that", input.Quote(class.From))
		}
	}
	return c.stages(s)
}

// stages checks that they end, and what their classes inherit.
func (c *checker) stages(s Scenario) bool {
	parents := s.parents()
	order, cycle := upstreamFirst(parents)
	if cycle != nil {
		c.cycle(s, cycle)
		return false
	}
	n, all := len(s.Classes), 0.0
	depth, routes, keyless := make([]float64, n), make([]float64, n), make([]string, n)
	for _, i := range order {
		class, fromLoad := s.Classes[i], 0.0
		if class.From == "" && class.Kind == Command && class.Keys == 0 {
			keyless[i] = class.Name
		}
		for _, parent := range parents[i] {
			if keyless[i] = cmp.Or(keyless[i], keyless[parent]); s.Classes[parent].From == "" {
				fromLoad = 1
			}
			routes[i], depth[i] = routes[i]+routes[parent], max(depth[i], depth[parent]+1)
		}
		if depth[i] > maxStages {
			c.atMost(item("classes", i).At("from"), "stages in a row", depth[i], maxStages, "merge those that are never slow")
			return false
		}
		routes[i] += fromLoad
		all += routes[i]
		coalesced := slices.ContainsFunc(s.Subscribers, func(sub Subscriber) bool { return sub.Policy[class.Name].Use == Coalesce })
		if class.From != "" && keyless[i] != "" && (class.Kind == State || coalesced) {
			c.Addf(item("classes", i).At("from"), "%s goes by key, and follows the commands of %s, which have none; give those keys", input.Quote(class.Name), input.Quote(keyless[i]))
		}
	}
	c.atMost(place{"classes"}, "routes through stages", all, maxRoutes, "let fewer stages subscribe to several topics")
	return true
}

func (c *checker) topics(s Scenario) {
	published := list.Unique(list.Map(s.Classes, s.TopicOf))
	before, heard := c.Count(), map[string]bool{}
	for i, sub := range s.Subscribers {
		at := item("subscribers", i).At("topics")
		for n, topic := range s.TopicsOf(sub) {
			heard[topic] = true
			switch {
			case slices.Index(sub.Topics, topic) >= 0 && slices.Index(sub.Topics, topic) < n:
				c.Addf(at.Index(n), "%s is listed twice; keep one", input.Quote(topic))
			case slices.Contains(published, topic):
			case len(sub.Topics) == 0:
				c.Addf(at, "is missing, and no class is published to the scenario's topic, %s; add one, as in topics: [%s]", input.Quote(topic), input.Bare(published[0]))
			default:
				c.Addf(at.Index(n), "no class is published to %s; %s", input.Quote(topic), c.Suggest(topic, published))
			}
		}
	}
	if c.Count() > before {
		return // a slip in a subscriber's topic also leaves a class unheard
	}
	for i, class := range s.Classes {
		if topic := s.TopicOf(class); !heard[topic] {
			c.Addf(item("classes", i).At("topic"), "nobody subscribes to %s; add it to a subscriber's topics, or remove the class", input.Quote(topic))
		}
	}
}

func (c *checker) cycle(s Scenario, cycle []int) {
	var steps []string
	for _, i := range cycle {
		steps = append(steps, input.Bare(s.Classes[i].From), input.Bare(s.Classes[i].Name))
	}
	c.Addf(item("classes", cycle[0]).At("from"), "events would go round for ever (%s); give the class a topic that does not lead back to %s",
		strings.Join(append(steps, steps[0]), " > "), input.Quote(s.Classes[cycle[0]].From))
}

// A flow is how large a run can grow through its resends and stages.
type flow struct {
	sends     float64   // at most, if every attempt is made
	amplifier place     // what adds most to them
	keys      []float64 // by class, of all tenants
}

// flow needs a scenario with no cycle.
func (s Scenario) flow() flow {
	events, recorded := s.plannedByClass(), s.recordedKeys()
	sends := make([]float64, len(s.Classes))
	f := flow{keys: make([]float64, len(s.Classes))}
	parents := s.parents()
	order, _ := upstreamFirst(parents)
	var most float64
	for _, i := range order {
		class, at := s.Classes[i], item("classes", i).At("from")
		sends[i], f.keys[i] = events[i], events[i] // a command without keys has one of its own
		if class.Keys != 0 {
			// Any class may draw the key of a row that names no class.
			f.keys[i] = (float64(class.Keys) + recorded[class.Name] + recorded[""]) * float64(max(1, len(s.Tenants)))
		}
		if class.Resend != nil {
			sends[i] *= float64(class.Resend.Attempts)
			at = item("classes", i).At("resend", "attempts")
		}
		for _, parent := range parents[i] {
			sends[i] += sends[parent]
			f.keys[i] += f.keys[parent]
		}
		f.sends += sends[i]
		if added := sends[i] - events[i]; added > most {
			most, f.amplifier = added, at
		}
	}
	return f
}

// plannedByClass is how many events of each class the phases expect to publish.
func (s Scenario) plannedByClass() []float64 {
	events, f := make([]float64, len(s.Classes)), s.finder()
	index := map[string]int{}
	for i, class := range s.Classes {
		index[class.Name] = i
	}
	for _, p := range s.Phases {
		drawn, classes := p.planned(), s.Classes
		for _, a := range p.Recorded {
			if i, named := index[a.Class]; named {
				events[i]++
				drawn--
			}
		}
		if len(p.Set) > 0 {
			classes = s.during(f, p.Set, func(string, error) {}).Classes
		}
		shares := list.Sum(classes, func(class Class) float64 { return class.Share })
		for i, class := range classes {
			if class.Share > 0 {
				events[i] += drawn * class.Share / shares
			}
		}
	}
	return events
}
