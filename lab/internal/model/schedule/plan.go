// Package schedule turns a scenario into its events: which are due when, with
// what class and key. It is a pure function of the scenario and its seed, so any
// process can work out for itself what was published under an ID.
package schedule

import (
	"sort"
	"strconv"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Message is an event in the compact form that travels inside the lab. It has four
// fields because the compiler keeps no larger struct in registers.
type Message struct {
	Due time.Duration
	ID  uint32
	Seq uint32 // counts from 1 within the lane
	Scope
}

// Scope is what a message is about.
type Scope struct {
	Lane   uint32 // its key, or its class of commands without keys: where order matters
	Class  uint8
	Tenant uint8
	Stream uint8
}

// Plan is what can be known of a run before it starts. It never changes.
type Plan struct {
	Scenario    scenario.Scenario // resolved
	Subscribers []scenario.Copy   // with their copies
	Receptions  []Reception       // as Subscribers
	SLOs        []scenario.SLO    // as Scenario.Subscribers
	Streams     []Stream
	Phases      []Phase
	Classes     []Class
	Events      uint32
	Lanes       int
	Length      time.Duration // of the phases
	Deadline    time.Duration // when the drain runs out
}

// Phase is a phase of the scenario, placed in time and among the IDs.
type Phase struct {
	scenario.Phase
	Start, End time.Duration
	Events     uint32
	Settings   scenario.Scenario // with this phase's set applied

	before uint32 // the events of earlier phases
	load   load
}

// NewPlan lays out a resolved scenario.
func NewPlan(s scenario.Scenario) *Plan {
	p := &Plan{Scenario: s, Subscribers: s.Members(), SLOs: s.SLOs()}
	for i, phase := range s.Phases {
		placed := Phase{
			Phase: phase, Settings: s.During(i), load: loadOf(phase),
			Start: p.Length, End: p.Length + phase.Duration, before: p.Events,
		}
		placed.Events = p.arrivals(i, &placed).count()
		p.Phases = append(p.Phases, placed)
		p.Length, p.Events = placed.End, p.Events+placed.Events
	}
	p.Deadline = p.Length + *s.Drain
	p.layOutLanes()
	p.layOutStreams()
	return p
}

// Setup is what a bus is told about a run of this plan.
func (p *Plan) Setup(run string) bus.Setup {
	setup := bus.Setup{Run: run, Options: p.Scenario.BusOptions, Names: p.longestNames(), Length: p.Deadline}
	for _, class := range p.Scenario.Classes {
		setup.Payload = max(setup.Payload, p.Scenario.PayloadOf(class))
		for _, line := range class.Lines() {
			setup.Payload = max(setup.Payload, scenario.Size(len(line)))
		}
	}
	return setup
}

// longestNames bounds the text in any one event.
func (p *Plan) longestNames() scenario.Size {
	const keyNumber, commandKey = len("-4294967295"), 36 // a UUID
	s, topic, class, tenant, key := p.Scenario, len(p.Scenario.Topic), 0, 0, commandKey
	for _, c := range s.Classes {
		topic, class, key = max(topic, len(c.Topic)), max(class, len(c.Name)), max(key, len(c.KeyName)+keyNumber)
	}
	for _, phase := range s.Phases {
		for _, row := range phase.Recorded {
			key = max(key, len(row.Key))
		}
	}
	for _, t := range s.Tenants {
		tenant = max(tenant, len(t.Name)+len(t.Name+"/")) // it starts the key too
	}
	return scenario.Size(len(s.Name) + topic + class + tenant + key)
}

// PhaseOf returns the index of the phase that publishes an ID.
func (p *Plan) PhaseOf(id uint32) int {
	return sort.Search(len(p.Phases), func(i int) bool { return id <= p.Phases[i].LastID() })
}

// PhaseAt returns the index of the phase that an instant lies in, or len(Phases) in the final drain.
func (p *Plan) PhaseAt(at time.Duration) int {
	return sort.Search(len(p.Phases), func(i int) bool { return at < p.Phases[i].End })
}

// LastID returns the highest ID of this phase and those before it.
func (ph *Phase) LastID() uint32 { return ph.before + ph.Events }

// Window is one step of the time series.
type Window struct {
	Start, End time.Duration
	Phase      int // len(Plan.Phases) in the final drain
}

// After returns the window that follows w. The zero Window precedes the first.
func (p *Plan) After(w Window) Window {
	next := Window{Start: w.End, End: w.End + p.Scenario.Window, Phase: w.Phase}
	if next.Phase < len(p.Phases) && next.Start >= p.Phases[next.Phase].End {
		next.Phase++
	}
	if next.Phase < len(p.Phases) {
		next.End = min(next.End, p.Phases[next.Phase].End)
	}
	return next
}

// Windows returns the windows of a run that ends at end.
func (p *Plan) Windows(end time.Duration) []Window {
	var windows []Window
	for w := p.After(Window{}); w.Start < end; w = p.After(w) {
		windows = append(windows, Window{Start: w.Start, End: min(w.End, end), Phase: w.Phase})
	}
	return windows
}

// PhaseName names a window's phase. The final drain has no name.
func (p *Plan) PhaseName(index int) string {
	if index == len(p.Phases) {
		return ""
	}
	return p.Phases[index].Name
}

// JudgesMemory reports whether the heap may be compared with an earlier one. The lab's
// own books must then take their memory at the start.
func (p *Plan) JudgesMemory() bool { return p.Scenario.SLO.Recovery.Within > 0 }

// MostMembers returns the most members that a subscriber can have at once. Where they are
// replaced, as many again may be on their way in or out.
func (p *Plan) MostMembers(subscriber int) int {
	declared := &p.Subscribers[subscriber]
	most := p.most(subscriber, func(s *scenario.Subscriber) int { return s.Members })
	if declared.Autoscale != nil {
		most = max(most, declared.Autoscale.Max)
	}
	if declared.ReplacesMembers() {
		return 2 * most
	}
	return most
}

// MostWorkers returns the most workers that any phase gives one of them.
func (p *Plan) MostWorkers(subscriber int) int {
	return p.most(subscriber, func(s *scenario.Subscriber) int { return s.Workers })
}

func (p *Plan) most(subscriber int, setting func(*scenario.Subscriber) int) int {
	index := p.Subscribers[subscriber].Index
	return max(1, list.Max(p.Phases, func(phase Phase) int { return setting(&phase.Settings.Subscribers[index]) }))
}

// MemberName names one of a subscriber's members, counting from 0.
func (p *Plan) MemberName(subscriber, member int) string {
	return p.Subscribers[subscriber].Name + "-" + strconv.Itoa(member+1)
}
