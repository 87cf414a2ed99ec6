package meter

import (
	"math"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/report"
)

// Times is a histogram of durations. Percentiles are in whole microseconds; the
// mean and the maximum are exact.
type Times struct {
	sum    float64 // nanoseconds, of which an int64 would hold too few
	max    time.Duration
	lowest time.Duration // of the limits
	micros Counts
	limits []limit
}

// limit counts the durations past a value at which the 99th percentile will be judged.
type limit struct {
	at, next time.Duration // next is the shortest of those past it
	past     int64
}

const none = time.Duration(math.MaxInt64)

// NewTimes makes a histogram of durations up to a ceiling. P99 is never on the wrong
// side of one of the limits, whatever the precision.
func NewTimes(ceiling time.Duration, digits Precision, limits ...time.Duration) Times {
	t := Times{micros: NewCounts(ceiling.Microseconds(), digits), lowest: none}
	for _, at := range slices.Compact(slices.Sorted(slices.Values(limits))) {
		t.limits, t.lowest = append(t.limits, limit{at: at, next: none}), min(t.lowest, at)
	}
	return t
}

// Reserve takes now all the memory that it could ever need.
func (t *Times) Reserve() { t.micros.Reserve() }

// Record adds a duration. A negative one, from clocks that differ, counts as zero.
func (t *Times) Record(d time.Duration) {
	d = max(d, 0)
	t.sum += float64(d)
	t.max = max(t.max, d)
	t.micros.Record(int64(uint64(d) / uint64(time.Microsecond)))
	if d > t.lowest {
		t.pass(d)
	}
}

func (t *Times) pass(d time.Duration) {
	for i := 0; i < len(t.limits) && d > t.limits[i].at; i++ {
		t.limits[i].past++
		t.limits[i].next = min(t.limits[i].next, d)
	}
}

// Len returns the number of durations.
func (t *Times) Len() int64 { return t.micros.Len() }

// Max returns the longest duration.
func (t *Times) Max() time.Duration { return t.max }

// Percentile takes a percentage.
func (t *Times) Percentile(percent float64) time.Duration {
	return time.Duration(min(t.micros.Percentile(percent), t.max.Microseconds())) * time.Microsecond
}

// P99 is past a limit exactly when more than one duration in a hundred is.
func (t *Times) P99() time.Duration {
	p99 := t.Percentile(99)
	for _, l := range t.limits {
		if l.past*100 <= t.Len() {
			return min(p99, l.at)
		}
		p99 = max(p99, l.next)
	}
	return p99
}

// Dist summarises the durations.
func (t *Times) Dist() report.Dist {
	if t.Len() == 0 {
		return report.Dist{}
	}
	p99 := t.P99()
	return report.Dist{
		Count: t.Len(),
		Mean:  report.ToMillis(time.Duration(t.sum / float64(t.Len()))),
		P50:   report.ToMillis(min(t.Percentile(50), p99)),
		P95:   report.ToMillis(min(t.Percentile(95), p99)),
		P99:   report.ToMillis(p99),
		Max:   report.ToMillis(t.max),
	}
}

// DistWith summarises the durations together with those of a histogram of the same shape and limits.
func (t *Times) DistWith(other *Times) report.Dist {
	if other.Len() == 0 {
		return t.Dist()
	}
	both := Times{micros: NewCounts(t.micros.ceiling, t.micros.digits), limits: slices.Clone(t.limits)}
	both.Reset()
	for _, part := range []*Times{t, other} {
		part.addExactTo(&both)
		part.micros.addTo(&both.micros)
	}
	return both.Dist()
}

// MoveTo adds the durations to a histogram of the same shape and limits, and starts afresh.
func (t *Times) MoveTo(total *Times) {
	t.addExactTo(total)
	t.micros.MoveTo(&total.micros)
	t.Reset()
}

func (t *Times) addExactTo(total *Times) {
	total.sum += t.sum
	total.max = max(total.max, t.max)
	for i, l := range t.limits {
		total.limits[i].past += l.past
		total.limits[i].next = min(total.limits[i].next, l.next)
	}
}

// Reset forgets the durations.
func (t *Times) Reset() {
	t.micros.Reset()
	t.sum, t.max = 0, 0
	for i := range t.limits {
		t.limits[i].past, t.limits[i].next = 0, none
	}
}
