package jetstream

import "maps"

// The index is what the store knows of its stream. It knows every message up to
// last, because no publish of ours can land after a message that we have not seen.
type index struct {
	positions map[string][]uint64 // by ID; more than one only if a publish landed long after we gave up
	occupied  spans
	last      uint64 // the position that the stream gave out last
	corrupt   uint64 // messages that the server counts and cannot read

	// doubts holds the position asked for by each publish that went unanswered.
	// Until the stream is past it, that publish may yet land.
	doubts map[string]uint64
}

func (x *index) add(id string, position uint64) {
	if x.positions == nil {
		x.positions = make(map[string][]uint64)
	}
	x.positions[id] = append(x.positions[id], position)
	x.occupied.add(position)
	x.last = max(x.last, position)
}

func (x *index) holds(id string) bool { return len(x.positions[id]) > 0 }

// first is the position below which no command is stored.
func (x *index) first() uint64 {
	if len(x.occupied) == 0 {
		return x.last + 1
	}
	return x.occupied[0][0]
}

func (x *index) doubt(id string, position uint64) { x.doubts[id] = max(x.doubts[id], position) }

func (x *index) inDoubt(id string) bool { return x.doubts[id] > 0 }

func (x *index) settleDoubts() {
	maps.DeleteFunc(x.doubts, func(_ string, position uint64) bool { return position <= x.last })
}

// remove forgets ids, and returns where they were.
func (x *index) remove(ids []string) (freed []uint64) {
	for _, id := range ids {
		for _, position := range x.positions[id] {
			x.occupied.remove(position)
			freed = append(freed, position)
		}
		delete(x.positions, id)
	}
	if len(x.positions) == 0 {
		x.positions = nil // an emptied map would keep its memory
	}
	return freed
}
