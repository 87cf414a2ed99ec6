package schedule

import (
	"sort"
	"strconv"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Class is a class of the scenario with its range of lanes. A class of commands
// without keys has one lane, and a stage's has none: its events keep the lanes of those
// that they follow. Any other has, for each tenant, its numbered keys and then those that
// only a trace names.
type Class struct {
	scenario.Class
	FirstLane, Lanes uint32

	size      int32
	perTenant uint32
	traced    []string
	keyIndex  map[string]uint32 // made only if a trace names keys
}

func (p *Plan) layOutLanes() {
	traced := p.tracedKeys()
	for _, declared := range p.Scenario.Classes {
		class := Class{Class: declared, FirstLane: uint32(p.Lanes), Lanes: 1}
		class.Topic, class.size = p.Scenario.TopicOf(declared), int32(p.Scenario.PayloadOf(declared))
		if class.From != "" {
			class.Lanes = 0
		} else if !class.keyless() {
			class.index(traced[class.Name])
			class.index(traced[""])
			class.perTenant = uint32(class.Keys + len(class.traced))
			class.Lanes = class.perTenant * uint32(max(1, len(p.Scenario.Tenants)))
		}
		p.Classes = append(p.Classes, class)
		p.Lanes += int(class.Lanes)
	}
}

// tracedKeys lists the keys of every trace by class. Those of rows without a
// class are under the empty name, since any class may draw them.
func (p *Plan) tracedKeys() map[string][]string {
	keys := map[string][]string{}
	for _, phase := range p.Phases {
		for _, row := range phase.Recorded {
			if row.Key != "" {
				keys[row.Class] = append(keys[row.Class], row.Key)
			}
		}
	}
	return keys
}

func (c *Class) index(keys []string) {
	if len(keys) > 0 && c.keyIndex == nil {
		c.keyIndex = make(map[string]uint32, c.Keys)
		for i := range uint32(c.Keys) {
			c.keyIndex[c.keyName(i)] = i
		}
	}
	for _, key := range keys {
		if _, known := c.keyIndex[key]; !known {
			c.keyIndex[key] = uint32(c.Keys + len(c.traced))
			c.traced = append(c.traced, key)
		}
	}
}

func (c *Class) keyName(index uint32) string {
	if int(index) >= c.Keys {
		return c.traced[int(index)-c.Keys]
	}
	number := strconv.Itoa(int(index) + 1)
	return c.KeyName + "-" + "0000"[min(4, len(number)):] + number
}

func (c *Class) keyless() bool { return c.Keys == 0 }

// origin returns the class of the load that a message's lane belongs to.
func (p *Plan) origin(m Message) *Class {
	if m.Stream == 0 {
		return &p.Classes[m.Class]
	}
	return &p.Classes[sort.Search(len(p.Classes), func(i int) bool { return m.Lane < p.Classes[i].FirstLane+p.Classes[i].Lanes })]
}

// Keyless reports whether a message has a key of its own, which no other shares.
func (p *Plan) Keyless(m Message) bool { return p.origin(m).keyless() }

// laneKey names the key of a lane. A tenant's keys start with its name, so that a
// bus which knows only keys keeps tenants apart.
func (p *Plan) laneKey(c *Class, lane uint32) string {
	tenant, index := (lane-c.FirstLane)/c.perTenant, (lane-c.FirstLane)%c.perTenant
	if len(p.Scenario.Tenants) == 0 {
		return c.keyName(index)
	}
	return p.Scenario.Tenants[tenant].Name + "/" + c.keyName(index)
}

// ClassIndex finds a class by name.
func (p *Plan) ClassIndex(name string) (uint8, bool) {
	for i := range p.Classes {
		if p.Classes[i].Name == name {
			return uint8(i), true
		}
	}
	return 0, false
}

// noRow stands behind an ID that is not from a trace.
var noRow scenario.Arrival

// row returns the trace row behind an ID.
func (ph *Phase) row(id uint32) *scenario.Arrival {
	if i := int(id-ph.before) - ph.Burst - 1; i >= 0 && i < len(ph.Recorded) {
		return &ph.Recorded[i]
	}
	return &noRow
}
