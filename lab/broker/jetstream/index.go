package jetstream

import "maps"

// The index is what the store knows of its stream. It knows every message up to
// last, because no publish of ours can land after a message that we have not seen.
type index struct {
	positions map[string][]uint64 // by ID; more than one only if a publish landed long after we gave up
	occupied  map[uint64]bool
	first     uint64 // nothing is stored below it
	last      uint64 // the position that the stream gave out last

	// doubts holds the position asked for by each publish that went unanswered.
	// Until the stream is past it, that publish may yet land.
	doubts map[string]uint64
}

// reset forgets the messages, and keeps the doubts.
func (x *index) reset(first, last uint64) {
	x.positions, x.occupied = make(map[string][]uint64), make(map[uint64]bool)
	x.first, x.last = max(first, 1), last
}

func (x *index) add(id string, position uint64) {
	x.positions[id] = append(x.positions[id], position)
	x.occupied[position] = true
	x.last = max(x.last, position)
}

func (x *index) holds(id string) bool { return len(x.positions[id]) > 0 }

func (x *index) doubt(id string, position uint64) { x.doubts[id] = max(x.doubts[id], position) }

func (x *index) inDoubt(id string) bool { return x.doubts[id] > 0 }

func (x *index) settleDoubts() {
	maps.DeleteFunc(x.doubts, func(_ string, position uint64) bool { return position <= x.last })
}

// remove forgets ids, and returns where they were.
func (x *index) remove(ids []string) (freed []uint64) {
	for _, id := range ids {
		for _, position := range x.positions[id] {
			delete(x.occupied, position)
			freed = append(freed, position)
		}
		delete(x.positions, id)
	}
	if len(x.occupied) == 0 {
		x.reset(x.last+1, x.last) // an emptied map would keep its memory
	}
	for x.first <= x.last && !x.occupied[x.first] {
		x.first++
	}
	return freed
}
