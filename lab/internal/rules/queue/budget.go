package queue

import (
	"fmt"
	"math"
	"time"
)

const (
	// A tenant's own bucket holds ownDepth of its budget, or burstEvents if that
	// is more and takes no longer than sharedDepth to earn. That is enough for
	// random arrivals, and too little for a flood to build a backlog with.
	ownDepth    = 100 * time.Millisecond
	burstEvents = 32
	sharedDepth = time.Second

	// Nothing is lent once the waiting items amount to lendingLag of all budgets.
	lendingLag = 20 * time.Millisecond
)

// bucket is a token bucket, kept as the time at which it will be full again.
// Whole nanoseconds make it exact on every platform.
type bucket struct {
	cost  time.Duration // the time that earns one token; 0 if none is ever earned
	depth time.Duration
	full  time.Duration
}

func newBucket(rate float64, depth time.Duration) bucket {
	if rate == 0 {
		return bucket{}
	}
	const longest = float64(math.MaxInt64 / (4 * burstEvents))
	cost := time.Duration(min(max(float64(time.Second)/rate, 1), longest))
	return bucket{cost: cost, depth: max(depth, min(burstEvents*cost, sharedDepth), 2*cost), full: math.MinInt64}
}

func (b *bucket) has(now time.Duration) bool {
	return b.cost > 0 && b.full <= now+b.depth-b.cost
}

func (b *bucket) take(now time.Duration) { b.full = max(b.full, now) + b.cost }

// budgets gives each tenant a bucket. A shared bucket fills at the sum of their
// rates and pays for every admission, so what is left in it is unused budget.
type budgets struct {
	own       []bucket
	shared    bucket
	lendBelow int
}

func newBudgets(rates []float64) (*budgets, error) {
	if len(rates) == 0 {
		return nil, nil
	}
	b := &budgets{own: make([]bucket, len(rates))}
	var total float64
	for i, rate := range rates {
		if !(rate >= 0) || math.IsInf(rate, 0) {
			return nil, fmt.Errorf("a budget must be a finite rate of zero or more, not %v", rate)
		}
		b.own[i] = newBucket(rate, ownDepth)
		total += rate
	}
	if b.shared = newBucket(total, sharedDepth); total > 0 {
		b.lendBelow = max(1, int(lendingLag/b.shared.cost))
	}
	return b, nil
}

func (b *budgets) owns(now time.Duration, tenant uint16) bool {
	return int(tenant) < len(b.own) && b.own[tenant].has(now)
}

func (b *budgets) allows(now time.Duration, tenant uint16, waiting int) bool {
	return b.owns(now, tenant) || waiting < b.lendBelow && b.shared.has(now)
}

func (b *budgets) spend(now time.Duration, tenant uint16) {
	if b.owns(now, tenant) {
		b.own[tenant].take(now)
	}
	b.shared.take(now)
}
