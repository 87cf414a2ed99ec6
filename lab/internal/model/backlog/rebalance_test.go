package backlog

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
)

// In these member 0 has the one partition, and member 1 has none.

func (p *pair) crashAndReturn(member int) {
	p.Crash(member)
	p.Join(member)
	p.wake()
}

func TestACommitWaitsWhileARebalanceWaitsForACrashedMember(t *testing.T) {
	p := open(t, "{kind: log, partitions: 1, prefetch: 1, session: 8s}")
	p.crashAndReturn(1)
	p.settle(0, ledger.Completed)
	p.line.CatchUp(8*time.Second - 1)
	assert.Equal(t, "[] []", p.holding())
	p.line.CatchUp(8 * time.Second)
	assert.Equal(t, "[2] []", p.holding())
}

func TestACrashThatNobodyKnowsOfHoldsUpNoOtherMember(t *testing.T) {
	p := open(t, "{kind: log, partitions: 1, prefetch: 1, session: 8s}")
	p.Crash(1)
	p.settle(0, ledger.Completed)
	assert.Equal(t, "[2] []", p.holding())
}

func TestARebalanceWaitsNoLongerThanThePollLimit(t *testing.T) {
	p := open(t, "{kind: log, partitions: 1, prefetch: 1, session: 8s, poll_limit: 2s}")
	p.crashAndReturn(1)
	p.settle(0, ledger.Completed)
	p.line.CatchUp(2 * time.Second)
	assert.Equal(t, "[2] []", p.holding())
}

func TestWithCommitsByIntervalAMemberWorksThroughARebalanceAndCommitsNothing(t *testing.T) {
	p := open(t, "{kind: log, partitions: 1, prefetch: 1, session: 8s, commit_every: 1s}")
	p.crashAndReturn(1)
	p.settle(0, ledger.Completed)
	assert.Equal(t, "[2] []", p.holding())

	p.line.CatchUp(2 * time.Second)
	p.Crash(0)
	p.settle(0, ledger.Dropped)
	p.line.CatchUp(10 * time.Second)
	assert.Equal(t, "[] [1]", p.holding())
}

func TestAnEagerMemberStopsForARebalanceHoweverItCommits(t *testing.T) {
	p := open(t, "{kind: log, partitions: 1, prefetch: 1, session: 8s, commit_every: 1s, eager: true}")
	p.crashAndReturn(1)
	p.settle(0, ledger.Completed)
	assert.Equal(t, "[] []", p.holding())
	p.line.CatchUp(8 * time.Second)
	assert.Equal(t, "[2] []", p.holding())
}
