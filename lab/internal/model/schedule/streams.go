package schedule

import (
	"cmp"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Stream is one way that an event can come: stream 0 is the load itself, and each
// other is a stage's class, following the events of another stream. A stage's event
// has the ID of the one that it follows, so a repeat of that is a repeat of this.
type Stream struct {
	Class, Parent uint8
	Producer      int // in Plan.Subscribers
}

// Ref names an event in a run, and is its ID on a bus and in a report.
type Ref uint64

// streamStep is a round number above any ID, so that a reader sees a stage's ID in a Ref.
const streamStep = 10_000_000_000

// Ref returns the name of a message's event.
func (m Message) Ref() Ref { return Ref(m.Stream)*streamStep + Ref(m.ID) }

// Split takes a Ref from outside apart, and reports whether the plan could have it.
func (p *Plan) Split(ref Ref) (stream uint8, id uint32, ok bool) {
	s, n := ref/streamStep, ref%streamStep
	return uint8(s), uint32(n), s < Ref(len(p.Streams)) && n >= 1 && n <= Ref(p.Events)
}

// On returns the message of a stream that follows the same event of the load as m.
func (p *Plan) On(stream uint8, m Message) Message {
	if stream != 0 {
		m.Class, m.Stream = p.Streams[stream].Class, stream
	}
	return m
}

// Reception is what one subscriber is sent.
type Reception struct {
	Classes []bool
	Streams []uint8
	Away    []Span // when a subscriber without consume is owed nothing

	Ordinal int  // of a copy, from 1
	Whole   bool // it is owed all of the load
}

// Span is an interval of a run.
type Span struct{ From, Until time.Duration }

func (p *Plan) layOutStreams() {
	p.Streams = []Stream{{}}
	for i, sub := range p.Subscribers {
		r := Reception{Ordinal: 1}
		if i > 0 && sub.Index == p.Subscribers[i-1].Index {
			r.Classes, r.Ordinal = p.Receptions[i-1].Classes, p.Receptions[i-1].Ordinal+1
		}
		for _, class := range p.Classes[len(r.Classes):] {
			r.Classes = append(r.Classes, p.Scenario.Receives(sub.Subscriber, class.Class))
		}
		if sub.Consume == nil {
			r.Away = absences(sub.Faults, r.Ordinal)
		}
		r.Whole = len(r.Away) == 0
		for c, class := range p.Classes {
			r.Whole = r.Whole && (r.Classes[c] || class.From != "")
		}
		p.Receptions = append(p.Receptions, r)
	}
	for stream := 0; stream < len(p.Streams); stream++ {
		for i := range p.Subscribers {
			if p.carries(uint8(stream), p.Receptions[i].Classes) {
				p.follow(uint8(stream), i)
			}
		}
	}
}

func (p *Plan) carries(stream uint8, classes []bool) bool {
	if stream != 0 {
		return classes[p.Streams[stream].Class]
	}
	for c, class := range p.Classes {
		if classes[c] && class.From == "" {
			return true
		}
	}
	return false
}

func (p *Plan) follow(stream uint8, subscriber int) {
	p.Receptions[subscriber].Streams = append(p.Receptions[subscriber].Streams, stream)
	for c, class := range p.Classes {
		if class.From == p.Subscribers[subscriber].Name {
			p.Streams = append(p.Streams, Stream{Class: uint8(c), Parent: stream, Producer: subscriber})
		}
	}
}

// absences returns when a member or copy is away, in order and without overlaps.
func absences(faults []scenario.Fault, ordinal int) (merged []Span) {
	faults = list.Filter(faults, func(f scenario.Fault) bool { return f.Away > 0 && f.Befalls(ordinal) })
	slices.SortFunc(faults, func(a, b scenario.Fault) int { return cmp.Compare(a.At, b.At) })
	for _, f := range faults {
		if last := len(merged) - 1; last >= 0 && f.At <= merged[last].Until {
			merged[last].Until = max(merged[last].Until, f.At+f.Away)
		} else {
			merged = append(merged, Span{f.At, f.At + f.Away})
		}
	}
	return merged
}

// AwayAt reports whether what falls due at an instant passes the subscriber by.
func (r *Reception) AwayAt(at time.Duration) bool {
	return slices.ContainsFunc(r.Away, func(s Span) bool { return s.From <= at && at < s.Until })
}

// Reaches reports whether an event of the load comes to a subscriber on a stream,
// if every stage on the way completes it.
func (p *Plan) Reaches(subscriber int, stream uint8, origin Message) bool {
	r := &p.Receptions[subscriber]
	if !r.Classes[p.On(stream, origin).Class] || r.AwayAt(origin.Due) {
		return false
	}
	return stream == 0 || p.Reaches(p.Streams[stream].Producer, p.Streams[stream].Parent, origin)
}

// Keyed reports whether every event of a class has one of a class's numbered keys.
func (p *Plan) Keyed(class uint8) bool {
	from := p.Classes[class].From
	if from == "" {
		return !p.Classes[class].keyless()
	}
	producer := slices.IndexFunc(p.Streams[1:], func(s Stream) bool { return s.Class == class }) + 1
	for parent, received := range p.Receptions[p.Streams[producer].Producer].Classes {
		if received && !p.Keyed(uint8(parent)) {
			return false
		}
	}
	return true
}

// Readers returns how many readers of a log the ledgers of some subscribers are.
func (p *Plan) Readers(subscribers []int) int {
	return list.Sum(subscribers, func(i int) int { return len(p.Receptions[i].Streams) })
}
