package program

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pressurelab/pressurelab/lab/internal/feed"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

func TestAProbeThatIsAcknowledgedWithNoReceiptIsNamed(t *testing.T) {
	s := &startUp{Run: &Run{ids: newIDs()}}
	s.setup.Plan = &schedule.Plan{Events: 10}
	standing := feed.Delivered
	s.account.Standings = func(feed.Position) feed.Standing { return standing }

	// A group that starts at the end never sees the first.
	s.probes.all = []*probe{{}, {by: new(instance)}, {}}
	assert.Empty(t, s.skipped(), "the broker still holds it")
	standing = feed.Settled
	assert.Equal(t, s.ids.of(13), s.skipped())
}
