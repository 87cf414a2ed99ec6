package workqueue

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func TestAPositionIsKeptByTheGroupsOfItsTopicAndMakesNoGarbage(t *testing.T) {
	var groups Groups
	for _, topic := range []string{"orders", "orders", "ticks"} {
		g := &Group{Sources: []string{topic}, stored: map[int][]stored{}}
		g.Buffer = &scenario.Buffer{OnFull: scenario.DropOldest}
		groups.add(g)
	}
	assert.Zero(t, testing.AllocsPerRun(99, func() { groups.Stored(adapter.Message{Topic: "orders"}, 0, 1) }))
	for i, want := range []int{100, 100, 0} {
		assert.Len(t, groups.all()[i].stored[0], want)
	}
}
