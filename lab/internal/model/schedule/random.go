package schedule

import "math/rand/v2"

// Stream is one purpose for which random numbers are drawn. Each has its own
// sequence, so that changing one part of a scenario leaves the others' draws alone.
type Stream uint64

const (
	arrivalStream Stream = iota + 1
	classStream
	tenantStream
	keyStream
	deleteStream
	commandKeyStream
	payloadStream
	ServiceStream
	FailureStream
)

// Random returns the seeded generator of a stream, for the phase, class or
// subscriber with this index.
func (p *Plan) Random(stream Stream, index int) *rand.Rand {
	source := p.source(stream, uint32(index))
	return rand.New(&source)
}

func (p *Plan) source(stream Stream, index uint32) rand.PCG {
	// PCG mixes its state only on the way out, so near seeds are spread first.
	spread := rand.NewPCG(*p.Scenario.Seed, uint64(stream)<<32|uint64(index))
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
	winner := 0
	for winner < len(l.upTo)-1 && ticket >= l.upTo[winner] {
		winner++
	}
	return uint8(winner)
}
