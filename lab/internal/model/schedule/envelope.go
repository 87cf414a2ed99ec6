package schedule

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"

	"github.com/google/uuid"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// payloadVariants is how many different payloads there are. Each is a slice of
// one random block, so that a backlog costs the lab no payload memory.
const payloadVariants = 4093

// Envelopes dresses messages as the events that a bus or a handler sees. It is
// safe for concurrent use.
type Envelopes struct {
	plan     *Plan
	keys     []string // by lane
	payloads []byte
	pristine []byte // a copy that is never handed out, so never scribbled on
}

// NewEnvelopes makes every key's name and the payloads.
func NewEnvelopes(p *Plan) *Envelopes {
	e := &Envelopes{plan: p, keys: make([]string, p.Lanes)}
	for i, class := range p.Classes {
		for lane := class.FirstLane; class.Kind != scenario.Command && lane < class.FirstLane+class.Lanes; lane++ {
			e.keys[lane] = p.LaneKey(uint8(i), lane)
		}
	}
	e.payloads = make([]byte, int(*p.Scenario.Payload)+payloadVariants)
	random := p.Random(payloadStream, 0)
	for i := range e.payloads {
		e.payloads[i] = byte(random.Uint32())
	}
	e.pristine = bytes.Clone(e.payloads)
	return e
}

// Event returns a message's envelope. Only a command's key is allocated.
func (e *Envelopes) Event(m Message) bus.Event {
	s, class := &e.plan.Scenario, &e.plan.Classes[m.Class]
	event := bus.Event{
		Scenario: s.Name, Topic: s.Topic, ID: uint64(m.ID), Class: class.Name, Key: e.keys[m.Lane],
		Sequence: uint64(m.Seq), Due: m.Due, Payload: e.payload(e.payloads, m),
	}
	if len(s.Tenants) > 0 {
		event.Tenant = s.Tenants[m.Tenant].Name
	}
	if class.Kind == scenario.Command {
		event.Key = e.plan.Key(m)
	} else if class.Deletes > 0 {
		random := e.plan.source(deleteStream, m.ID)
		event.Delete = float64(random.Uint64()>>11)/(1<<53) < class.Deletes
	}
	return event
}

// Intact reports whether a delivered event is the one that was published as m.
func (e *Envelopes) Intact(got bus.Event, m Message) bool {
	want := e.Event(m)
	return got.Scenario == want.Scenario && got.Topic == want.Topic && got.Class == want.Class &&
		got.Tenant == want.Tenant && got.Key == want.Key && got.Sequence == want.Sequence &&
		got.Due == want.Due && got.Delete == want.Delete && bytes.Equal(got.Payload, e.payload(e.pristine, m))
}

func (e *Envelopes) payload(block []byte, m Message) []byte {
	start := int(m.ID % payloadVariants)
	end := start + int(*e.plan.Scenario.Payload)
	return block[start:end:end]
}

// Key names a message's key. A command's is a UUID, unless a trace gave it one.
func (p *Plan) Key(m Message) string {
	if p.Classes[m.Class].Kind != scenario.Command {
		return p.LaneKey(m.Class, m.Lane)
	}
	if key := p.Phases[p.PhaseOf(m.ID)].row(m.ID).Key; key != "" {
		return key
	}
	return randomUUID(p.source(commandKeyStream, m.ID)).String()
}

func randomUUID(random rand.PCG) (id uuid.UUID) {
	binary.BigEndian.PutUint64(id[:8], random.Uint64())
	binary.BigEndian.PutUint64(id[8:], random.Uint64())
	id[6] = id[6]&0x0f | 0x40 // version 4
	id[8] = id[8]&0x3f | 0x80 // the standard variant
	return id
}
