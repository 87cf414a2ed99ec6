package schedule

import (
	"fmt"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Class is a class of the scenario with its range of lanes. A command class has
// one lane. Any other has, for each tenant, its numbered keys and then those that
// only a trace names.
type Class struct {
	scenario.Class
	FirstLane, Lanes uint32

	perTenant uint32
	traced    []string
	keyIndex  map[string]uint32 // made only if a trace names keys
}

func (p *Plan) layOutLanes() {
	traced := p.tracedKeys()
	for _, declared := range p.Scenario.Classes {
		class := Class{Class: declared, FirstLane: uint32(p.Lanes), Lanes: 1}
		if class.Kind != scenario.Command {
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
	return fmt.Sprintf("%s-%04d", c.KeyName, index+1)
}

// LaneKey names the key of a lane of state or hints. A tenant's keys start with
// its name, so that a bus which knows only keys keeps tenants apart.
func (p *Plan) LaneKey(class uint8, lane uint32) string {
	c := &p.Classes[class]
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

// row returns the trace row behind an ID, or the zero row.
func (ph *Phase) row(id uint32) scenario.Arrival {
	if i := int(id-ph.before) - ph.Burst - 1; i >= 0 && i < len(ph.Recorded) {
		return ph.Recorded[i]
	}
	return scenario.Arrival{}
}
