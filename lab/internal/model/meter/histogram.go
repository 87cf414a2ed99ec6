// Package meter measures times and levels. Nothing in it reads a clock or takes
// a lock, and nothing allocates after it is made.
package meter

import (
	"math"
	"math/bits"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/pressurelab/pressurelab/lab/report"
)

// Precision is the number of significant digits that a percentile has.
type Precision int

const (
	Rough  Precision = 1
	Coarse Precision = 2
	Fine   Precision = 3
)

// Counts is a histogram of whole numbers.
type Counts struct {
	histogram *hdr.Histogram
	ceiling   int64

	// Under load one value follows its like, so a run of them within one of the
	// histogram's buckets is recorded as one.
	bits               int // that a bucket's values share
	low, span, repeats int64
}

// NewCounts makes a histogram. A value past the ceiling counts as the ceiling in
// percentiles, rather than not at all.
func NewCounts(ceiling int64, digits Precision) Counts {
	ceiling = max(ceiling, 2)
	return Counts{
		histogram: hdr.New(1, ceiling, int(digits)), ceiling: ceiling,
		bits: bits.Len(uint(2 * math.Pow10(int(digits)))),
	}
}

// Record adds a value that is not negative.
func (c *Counts) Record(value int64) {
	if uint64(value-c.low) >= uint64(c.span) {
		c.startRun(value)
	}
	c.repeats++
}

func (c *Counts) startRun(value int64) {
	c.flush()
	c.span = 1 << max(0, bits.Len64(uint64(value))-c.bits)
	c.low = value &^ (c.span - 1)
}

func (c *Counts) flush() {
	if c.repeats == 0 {
		return
	}
	if err := c.histogram.RecordValues(min(c.low, c.ceiling), c.repeats); err != nil {
		panic("meter: " + err.Error())
	}
	c.repeats = 0
}

// Len returns the number of values.
func (c *Counts) Len() int64 { return c.histogram.TotalCount() + c.repeats }

// Percentile takes a percentage, and gives the top of the bucket in which that falls,
// or zero when there are no values.
func (c *Counts) Percentile(percent float64) int64 {
	c.flush()
	return c.histogram.ValueAtQuantile(percent)
}

// MoveTo adds the values to a histogram of the same shape, and starts afresh.
func (c *Counts) MoveTo(total *Counts) {
	if c.flush(); c.Len() > 0 {
		total.histogram.Merge(c.histogram)
	}
	c.Reset()
}

// Reset forgets the values.
func (c *Counts) Reset() {
	if c.Len() > 0 {
		c.histogram.Reset()
	}
	c.repeats = 0
}

// Times is a histogram of durations. Percentiles are in whole microseconds; the
// mean and the maximum are exact.
type Times struct {
	micros Counts
	sum    float64 // nanoseconds, of which an int64 would hold too few
	max    time.Duration
}

// NewTimes makes a histogram of durations up to a ceiling.
func NewTimes(ceiling time.Duration, digits Precision) Times {
	return Times{micros: NewCounts(ceiling.Microseconds(), digits)}
}

// Record adds a duration. A negative one, from clocks that differ, counts as zero.
func (t *Times) Record(d time.Duration) {
	d = max(d, 0)
	t.sum += float64(d)
	t.max = max(t.max, d)
	t.micros.Record(int64(uint64(d) / uint64(time.Microsecond)))
}

// Len returns the number of durations.
func (t *Times) Len() int64 { return t.micros.Len() }

// Max returns the longest duration.
func (t *Times) Max() time.Duration { return t.max }

// Percentile takes a percentage.
func (t *Times) Percentile(percent float64) time.Duration {
	return time.Duration(min(t.micros.Percentile(percent), t.max.Microseconds())) * time.Microsecond
}

// Dist summarises the durations.
func (t *Times) Dist() report.Dist {
	if t.Len() == 0 {
		return report.Dist{}
	}
	return report.Dist{
		Count: t.Len(),
		Mean:  report.ToMillis(time.Duration(t.sum / float64(t.Len()))),
		P50:   report.ToMillis(t.Percentile(50)),
		P95:   report.ToMillis(t.Percentile(95)),
		P99:   report.ToMillis(t.Percentile(99)),
		Max:   report.ToMillis(t.max),
	}
}

// MoveTo adds the durations to a histogram of the same shape, and starts afresh.
func (t *Times) MoveTo(total *Times) {
	total.sum += t.sum
	total.max = max(total.max, t.max)
	t.micros.MoveTo(&total.micros)
	t.sum, t.max = 0, 0
}

// Reset forgets the durations.
func (t *Times) Reset() {
	t.micros.Reset()
	t.sum, t.max = 0, 0
}
