package schedule

import (
	"math/rand/v2"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

// zipfExponent is the skew of key_order: zipf. The busiest of 2,000 keys gets
// about a sixth of the events.
const zipfExponent = 1.1

// generator produces a plan's messages in order.
type generator struct {
	plan     *Plan
	phase    int
	arrivals *arrivals
	lastID   uint32
	classes  lottery
	tenants  lottery
	keys     []keyPicker // by class
	seq      []uint32    // by lane
}

func newGenerator(p *Plan) *generator {
	g := &generator{plan: p, seq: make([]uint32, p.Lanes)}
	g.classes.random, g.tenants.random = p.Random(forClasses, 0), p.Random(forTenants, 0)
	for i := range p.Classes {
		g.keys = append(g.keys, p.keyPicker(i))
	}
	g.enter(0)
	return g
}

func (g *generator) enter(index int) {
	phase := &g.plan.Phases[index]
	g.phase, g.arrivals = index, g.plan.arrivals(index, phase)
	classes, tenants := phase.Settings.Classes, phase.Settings.Tenants
	g.classes.reweigh(len(classes), func(i int) float64 { return classes[i].Share })
	g.tenants.reweigh(len(tenants), func(i int) float64 { return tenants[i].Share })
}

// fill must not be asked for more than Plan.Events in all.
func (g *generator) fill(messages []Message) {
	for i := range messages {
		messages[i] = g.next()
	}
	// With many keys each of these misses the cache, and in a loop of their own the misses overlap.
	for i := range messages {
		m := &messages[i]
		g.seq[m.Lane]++
		m.Seq = g.seq[m.Lane]
	}
}

func (g *generator) next() Message {
	due, ok := g.arrivals.next()
	for !ok {
		g.enter(g.phase + 1)
		due, ok = g.arrivals.next()
	}
	g.lastID++
	m := Message{Due: due, ID: g.lastID, Scope: Scope{Class: g.classes.draw(), Tenant: g.tenants.draw()}}
	row := g.plan.Phases[g.phase].row(m.ID)
	if row.Class != "" {
		m.Class, _ = g.plan.ClassIndex(row.Class)
	}
	class := &g.plan.Classes[m.Class]
	m.Lane = class.FirstLane + uint32(m.Tenant)*class.perTenant
	switch {
	case class.keyless():
	case row.Key != "":
		m.Lane += class.keyIndex[row.Key]
	default:
		m.Lane += g.keys[m.Class](m.Tenant)
	}
	return m
}

// keyPicker chooses which of a class's numbered keys a tenant's next event has.
type keyPicker func(tenant uint8) uint32

func (p *Plan) keyPicker(class int) keyPicker {
	keys, random := uint32(max(1, p.Classes[class].Keys)), p.Random(forKeys, class)
	switch p.Classes[class].KeyOrder {
	case scenario.Uniform:
		return func(uint8) uint32 { return random.Uint32N(keys) }
	case scenario.Zipf:
		zipf := rand.NewZipf(random, zipfExponent, 1, uint64(keys-1))
		return func(uint8) uint32 { return uint32(zipf.Uint64()) }
	}
	upcoming := make([]uint32, max(1, len(p.Scenario.Tenants)))
	return func(tenant uint8) uint32 {
		key := upcoming[tenant]
		upcoming[tenant] = (key + 1) % keys
		return key
	}
}
