// Package meter measures times and levels. Nothing in it reads a clock or takes
// a lock, and nothing allocates after it is made.
package meter

import (
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/pressurelab/pressurelab/lab/report"
)

// Precision is the number of significant digits that a percentile has.
type Precision int

const (
	Coarse Precision = 2
	Fine   Precision = 3
)

// Counts is a histogram of whole numbers, with an exact maximum.
type Counts struct {
	histogram *hdr.Histogram
	ceiling   int64
	max       int64

	// Under load one value follows its like, so a run of them is recorded as one.
	latest, repeats int64
}

// NewCounts makes a histogram. A value past the ceiling counts as the ceiling in
// percentiles, rather than not at all.
func NewCounts(ceiling int64, digits Precision) Counts {
	ceiling = max(ceiling, 2)
	return Counts{histogram: hdr.New(1, ceiling, int(digits)), ceiling: ceiling}
}

// Record adds a value that is not negative.
func (c *Counts) Record(value int64) {
	if value != c.latest {
		c.flush()
		c.latest = value
	}
	c.repeats++
}

func (c *Counts) flush() {
	if c.repeats == 0 {
		return
	}
	if err := c.histogram.RecordValues(min(c.latest, c.ceiling), c.repeats); err != nil {
		panic("meter: " + err.Error())
	}
	c.max, c.repeats = max(c.max, c.latest), 0
}

// Len returns the number of values.
func (c *Counts) Len() int64 { return c.histogram.TotalCount() + c.repeats }

// Percentile takes a percentage, and gives zero when there are no values.
func (c *Counts) Percentile(percent float64) int64 {
	c.flush()
	return min(c.histogram.ValueAtQuantile(percent), c.max)
}

// MoveTo adds the values to a histogram of the same shape, and starts afresh.
func (c *Counts) MoveTo(total *Counts) {
	if c.flush(); c.Len() > 0 {
		total.histogram.Merge(c.histogram)
		total.max = max(total.max, c.max)
	}
	c.Reset()
}

// Reset forgets the values.
func (c *Counts) Reset() {
	if c.Len() > 0 {
		c.histogram.Reset()
	}
	c.max, c.repeats = 0, 0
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
	t.micros.Record(d.Microseconds())
}

// Len returns the number of durations.
func (t *Times) Len() int64 { return t.micros.Len() }

// Max returns the longest duration.
func (t *Times) Max() time.Duration { return t.max }

// Percentile takes a percentage.
func (t *Times) Percentile(percent float64) time.Duration {
	return time.Duration(t.micros.Percentile(percent)) * time.Microsecond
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
