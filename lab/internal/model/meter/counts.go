// Package meter measures times and levels. Nothing in it reads a clock or takes a lock.
package meter

import (
	"math"
	"math/bits"
	"slices"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
)

// Precision is the number of significant digits that a percentile has.
type Precision int

const (
	Rough  Precision = 1
	Coarse Precision = 2
	Fine   Precision = 3
)

// maxRuns is how many runs wait to be folded into the histogram.
const maxRuns = 256

// Counts is a histogram of whole numbers. It grows on use.
//
// Under load one value follows its like, so a run of them within one bucket is kept as
// one. Runs are folded in many at a time, which touches the large histogram seldom,
// and a meter that sees few values never needs it.
type Counts struct {
	low, span, repeats int64 // the run under way
	runs               []run
	total              int64 // without repeats

	histogram *hdr.Histogram
	ceiling   int64
	digits    Precision
	bits      int // that a bucket's values share
}

// run packs a value above its repeats. Thirty days in microseconds leave them 20 bits.
type run uint64

const (
	repeatBits = 20
	maxRepeats = 1<<repeatBits - 1
)

func (r run) low() int64     { return int64(r >> repeatBits) }
func (r run) repeats() int64 { return int64(r & maxRepeats) }

// NewCounts makes a histogram. A value past the ceiling counts as the ceiling in
// percentiles, rather than not at all.
func NewCounts(ceiling int64, digits Precision) Counts {
	return Counts{ceiling: min(max(ceiling, 2), 1<<(63-repeatBits)-1), digits: digits, bits: bits.Len(uint(2 * math.Pow10(int(digits))))}
}

// Reserve takes now all the memory that it could ever need.
func (c *Counts) Reserve() {
	if c.histogram == nil {
		c.histogram, c.runs = hdr.New(1, c.ceiling, int(c.digits)), slices.Grow(c.runs, maxRuns-len(c.runs))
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
	if c.repeats == 1 && len(c.runs) < maxRuns { // as nearly always where values are random
		c.runs, c.total, c.repeats = append(c.runs, run(min(c.low, c.ceiling)<<repeatBits|1)), c.total+1, 0
	} else {
		c.endRun()
	}
	c.span = c.bucketWidth(value)
	c.low = value &^ (c.span - 1)
}

func (c *Counts) bucketWidth(value int64) int64 { return 1 << max(0, bits.Len64(uint64(value))-c.bits) }

func (c *Counts) endRun() {
	for c.repeats > 0 {
		some := min(c.repeats, maxRepeats)
		c.add(run(min(c.low, c.ceiling)<<repeatBits | some))
		c.repeats -= some
	}
}

func (c *Counts) add(r run) {
	if len(c.runs) == maxRuns {
		c.fold()
	}
	c.runs, c.total = append(c.runs, r), c.total+r.repeats()
}

func (c *Counts) fold() {
	c.Reserve()
	for _, r := range c.runs {
		if err := c.histogram.RecordValues(r.low(), r.repeats()); err != nil {
			panic("meter: " + err.Error())
		}
	}
	c.runs = c.runs[:0]
}

func (c *Counts) folded() bool { return c.histogram != nil && c.histogram.TotalCount() > 0 }

// Len returns the number of values.
func (c *Counts) Len() int64 { return c.total + c.repeats }

// Percentile takes a percentage, and gives the top of the bucket in which that falls,
// or zero when there are no values.
func (c *Counts) Percentile(percent float64) int64 {
	if c.endRun(); c.folded() {
		c.fold()
		return c.histogram.ValueAtQuantile(percent)
	}
	slices.Sort(c.runs)
	rank := int64(float64(percent/100*float64(c.total)) + 0.5)
	for _, r := range c.runs {
		if rank -= r.repeats(); rank <= 0 {
			return r.low() | (c.bucketWidth(r.low()) - 1)
		}
	}
	return 0
}

// MoveTo adds the values to a histogram of the same shape, and starts afresh.
func (c *Counts) MoveTo(total *Counts) {
	if c.endRun(); len(total.runs) == 0 && total.histogram == nil && c.histogram == nil {
		total.runs, total.total, c.runs = c.runs, c.total, total.runs
	}
	c.addTo(total)
	c.Reset()
}

func (c *Counts) addTo(total *Counts) {
	if c.endRun(); c.folded() {
		total.Reserve()
		total.histogram.Merge(c.histogram)
		total.total += c.histogram.TotalCount()
	}
	for _, r := range c.runs {
		total.add(r)
	}
}

// Reset forgets the values.
func (c *Counts) Reset() {
	if c.folded() {
		c.histogram.Reset()
	}
	c.runs, c.total, c.repeats = c.runs[:0], 0, 0
}
