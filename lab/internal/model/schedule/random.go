package schedule

import "math/rand/v2"

// Purpose is what random numbers are drawn for. Each has its own
// sequence, so that changing one part of a scenario leaves the others' draws alone.
type Purpose uint64

const (
	forArrivals Purpose = iota + 1
	forClasses
	forTenants
	forKeys
	forDeletes
	forCommandKeys
	forPayloads
	ForService
	ForFailures
	ForBackoffs
	ForResends
	ForPolls
)

// Random returns the seeded generator of a purpose, for the phase, class or
// subscriber with this index.
func (p *Plan) Random(purpose Purpose, index int) *rand.Rand {
	g := &struct { // in one cache line
		rand.Rand
		source rand.PCG
	}{source: p.source(purpose, uint32(index))}
	g.Rand = *rand.New(&g.source)
	return &g.Rand
}

func (p *Plan) source(purpose Purpose, index uint32) rand.PCG {
	// PCG mixes its state only on the way out, so near seeds are spread first.
	spread := rand.NewPCG(*p.Scenario.Seed, uint64(purpose)<<32|uint64(index))
	return *rand.NewPCG(spread.Uint64(), spread.Uint64())
}

// lottery draws indexes in proportion to their weights.
type lottery struct {
	random *rand.Rand
	upTo   []float64 // running totals
}

func (l *lottery) reweigh(count int, weight func(int) float64) {
	l.upTo = l.upTo[:0]
	total := 0.0
	for i := range count {
		total += weight(i)
		l.upTo = append(l.upTo, total)
	}
}

func (l *lottery) draw() uint8 {
	if len(l.upTo) < 2 {
		return 0
	}
	ticket := l.random.Float64() * l.upTo[len(l.upTo)-1]
	winner, total := 0, l.upTo[len(l.upTo)-1]
	for l.upTo[winner] < total && ticket >= l.upTo[winner] {
		winner++
	}
	return uint8(winner)
}
