package study

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pressurelab/pressurelab/lab"
)

func TestASettingThatTwoMovesRaiseHasOneValueAndOnePrice(t *testing.T) {
	o := owner{path: "s."}
	partitions := o.more("partitions", 4, "NEW partitions")
	members := o.more("members", 4, "NEW members").along(partitions)
	for want, p := range map[string]plan{
		"8 members; 8 partitions":  {{members, 8}, {partitions, 5}},
		"8 members; 16 partitions": {{members, 8}, {partitions, 16}},
		"16 partitions; 8 members": {{partitions, 16}, {members, 8}},
	} {
		assert.Equal(t, want, cost(p, &lab.Report{}, &lab.Report{}))
		assert.Len(t, p.settings(), 2)
	}
}
