package schedule

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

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
	keys     []string // by lane; empty for commands without keys
	payloads payloads
	pristine payloads // a copy that is never handed out, so never scribbled on

	lanes func() map[laneName]uint32
}

type payloads struct {
	block  []byte
	bodies [][][]byte // by class
}

type laneName struct {
	class uint8
	key   string
}

// NewEnvelopes makes every key's name and the payloads.
func NewEnvelopes(p *Plan) *Envelopes {
	e := &Envelopes{plan: p, keys: make([]string, p.Lanes), payloads: newPayloads(p), pristine: newPayloads(p)}
	for i := range p.Classes {
		class := &p.Classes[i]
		for lane := class.FirstLane; !class.keyless() && lane < class.FirstLane+class.Lanes; lane++ {
			e.keys[lane] = p.laneKey(class, lane)
		}
	}
	e.lanes = sync.OnceValue(e.indexLanes)
	return e
}

func newPayloads(p *Plan) payloads {
	all, largest := payloads{bodies: make([][][]byte, len(p.Classes))}, int32(0)
	for i, class := range p.Classes {
		largest = max(largest, class.size)
		for _, line := range class.Lines() {
			all.bodies[i] = append(all.bodies[i], slices.Clip([]byte(line)))
		}
	}
	all.block = make([]byte, largest+payloadVariants)
	random := p.Random(forPayloads, 0)
	for i := range all.block {
		all.block[i] = byte(random.Uint32())
	}
	return all
}

func (e *Envelopes) indexLanes() map[laneName]uint32 {
	lanes := make(map[laneName]uint32, len(e.keys))
	for i, class := range e.plan.Classes {
		for lane := class.FirstLane; lane < class.FirstLane+class.Lanes; lane++ {
			lanes[laneName{uint8(i), e.keys[lane]}] = lane
		}
	}
	return lanes
}

// Event returns a message's envelope. Only a key of its own is allocated.
func (e *Envelopes) Event(m Message) bus.Event {
	class, key := &e.plan.Classes[m.Class], e.keys[m.Lane]
	if key == "" {
		key = e.plan.Key(m)
	}
	return bus.Event{
		Scenario: e.plan.Scenario.Name, Topic: class.Topic, ID: uint64(m.Ref()), Class: class.Name, Tenant: e.tenant(&m), Key: key,
		Sequence: uint64(m.Seq), Due: m.Due, Delete: class.Deletes > 0 && e.deletes(&m), Payload: e.payload(&e.payloads, &m),
	}
}

func (e *Envelopes) tenant(m *Message) string {
	if tenants := e.plan.Scenario.Tenants; len(tenants) > 0 {
		return tenants[m.Tenant].Name
	}
	return ""
}

func (e *Envelopes) deletes(m *Message) bool {
	random := e.plan.source(forDeletes, m.ID)
	return e.keys[m.Lane] != "" && float64(random.Uint64()>>11)/(1<<53) < e.plan.Classes[m.Class].Deletes
}

// Message takes an envelope's word for what it is, when the schedule has forgotten its ID.
func (e *Envelopes) Message(event bus.Event) (m Message, ok bool) {
	p := e.plan
	if m.Stream, m.ID, ok = p.Split(Ref(event.ID)); ok {
		m.Class, ok = p.ClassIndex(event.Class)
	}
	if !ok || p.On(m.Stream, m).Class != m.Class || m.Stream == 0 && p.Classes[m.Class].From != "" {
		return m, false
	}
	m.Due, m.Seq = event.Due, uint32(event.Sequence)
	m.Tenant = uint8(max(0, slices.IndexFunc(p.Scenario.Tenants, func(t scenario.Tenant) bool { return t.Name == event.Tenant })))
	for i, class := range p.Classes {
		if class.From != "" || m.Stream == 0 && uint8(i) != m.Class {
			continue
		}
		if lane, found := e.lanes()[laneName{uint8(i), event.Key}]; found {
			m.Lane = lane
			break
		} else if m.Stream == 0 || class.keyless() {
			m.Lane = class.FirstLane
		}
	}
	return m, true
}

// Intact reports whether a delivered event is the one that was published as m. It allocates nothing.
func (e *Envelopes) Intact(got *bus.Event, m *Message) bool {
	class, key := &e.plan.Classes[m.Class], e.keys[m.Lane]
	return got.Scenario == e.plan.Scenario.Name && got.Topic == class.Topic && got.Class == class.Name && got.Tenant == e.tenant(m) &&
		(key != "" && got.Key == key || key == "" && e.plan.hasOwnKey(*m, got.Key)) && got.Sequence == uint64(m.Seq) &&
		got.Due == m.Due && got.Delete == (class.Deletes > 0 && e.deletes(m)) && bytes.Equal(got.Payload, e.payload(&e.pristine, m))
}

func (e *Envelopes) payload(from *payloads, m *Message) []byte {
	if body := from.bodies[m.Class]; len(body) > 0 {
		return body[e.plan.turn(*m)%len(body)]
	}
	start := int(m.ID % payloadVariants)
	end := start + int(e.plan.Classes[m.Class].size)
	return from.block[start:end:end]
}

// turn counts through a body's lines. Only commands without keys know their place in their class.
func (p *Plan) turn(m Message) int {
	if p.Keyless(m) {
		return int(m.Seq - 1)
	}
	return int(m.ID - 1)
}

// Size returns the length of a message's payload.
func (p *Plan) Size(m *Message) int32 {
	if class := &p.Classes[m.Class]; class.Messages == nil {
		return class.size
	}
	return p.lineSize(m)
}

func (p *Plan) lineSize(m *Message) int32 {
	lines := *p.Classes[m.Class].Messages
	return int32(len(lines[p.turn(*m)%len(lines)]))
}

// Key names a message's key. One of its own is a UUID, unless a trace gave it one.
func (p *Plan) Key(m Message) string {
	if class := p.origin(m); !class.keyless() {
		return p.laneKey(class, m.Lane)
	}
	if key := p.Phases[p.PhaseOf(m.ID)].row(m.ID).Key; key != "" {
		return key
	}
	return randomUUID(p.source(forCommandKeys, m.ID)).String()
}

// hasOwnKey is Key(m) == key for a command without keys.
func (p *Plan) hasOwnKey(m Message, key string) bool {
	if traced := p.Phases[p.PhaseOf(m.ID)].row(m.ID).Key; traced != "" {
		return key == traced
	}
	id, err := uuid.Parse(key) // which takes other spellings too
	return err == nil && len(key) == 36 && key == strings.ToLower(key) && id == randomUUID(p.source(forCommandKeys, m.ID))
}

func randomUUID(random rand.PCG) (id uuid.UUID) {
	binary.BigEndian.PutUint64(id[:8], random.Uint64())
	binary.BigEndian.PutUint64(id[8:], random.Uint64())
	id[6] = id[6]&0x0f | 0x40 // version 4
	id[8] = id[8]&0x3f | 0x80 // the standard variant
	return id
}
