package waits

import (
	"maps"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

// keys finds the commonest key of a sample of events, in little memory.
type keys struct {
	counts map[uint32]int // by lane
	all    int
	most   int
	top    schedule.Message
}

func (k *keys) count(m schedule.Message) {
	const room = 1024
	if k.counts == nil {
		k.counts = map[uint32]int{}
	}
	for rare := 1; len(k.counts) == room; rare *= 2 {
		maps.DeleteFunc(k.counts, func(_ uint32, n int) bool { return n <= rare })
	}
	k.all++
	if k.counts[m.Lane]++; k.counts[m.Lane] > k.most {
		k.most, k.top = k.counts[m.Lane], m
	}
}

// commonest returns an event of that key, and its share. That is zero if the sample is too small to say.
func (k *keys) commonest() (schedule.Message, float64) {
	if k.most < fewEvents {
		return k.top, 0
	}
	return k.top, float64(k.most) / float64(k.all)
}
