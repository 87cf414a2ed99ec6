package meter

import (
	"math/bits"
	"time"

	"github.com/gammazero/deque"

	"github.com/pressurelab/pressurelab/lab/report"
)

// spanSteps is how many spans begin within the length of one.
const spanSteps = 300

// Spans finds the span of some length in which the 99th percentile was worst. It keeps a
// histogram of its own, since durations must be taken out again as the span moves on.
type Spans struct {
	length, limit time.Duration
	from          time.Duration

	steps  deque.Deque[step] // of the present span; the last is open
	number int64             // of the open step
	counts []int64           // by bucket
	total  int64
	past   int64 // the limit

	worst report.Span
}

// A step holds what was recorded in one part of a span.
type step struct {
	counts map[int]int64
	past   int64
}

// NewSpans starts at an instant. As with Times, a percentile is never on the wrong side of the limit.
func NewSpans(from, length, limit time.Duration) *Spans {
	s := &Spans{length: length, limit: limit, from: from}
	s.steps.PushBack(step{})
	return s
}

// Each doubling of a duration has 1<<bucketBits buckets, so a percentile is within 0.4%.
const bucketBits = 8

func bucketOf(d time.Duration) int {
	micros := uint64(d / time.Microsecond)
	shift := max(0, bits.Len64(micros)-bucketBits-1)
	return shift<<bucketBits + int(micros>>shift)
}

func leastIn(bucket int) time.Duration {
	shift := max(0, bucket>>bucketBits-1)
	return time.Duration(bucket-shift<<bucketBits) << shift * time.Microsecond
}

// Record adds a duration that ended now.
func (s *Spans) Record(now, d time.Duration) {
	s.moveTo(now)
	open, bucket := s.steps.PopBack(), bucketOf(max(0, d))
	if open.counts == nil {
		open.counts = map[int]int64{}
	}
	if bucket >= len(s.counts) {
		s.counts = append(s.counts, make([]int64, bucket+1-len(s.counts))...)
	}
	open.counts[bucket]++
	s.counts[bucket]++
	if s.total++; d > s.limit {
		open.past++
		s.past++
	}
	s.steps.PushBack(open)
}

func (s *Spans) startOf(step int64) time.Duration {
	return s.from + time.Duration(step/spanSteps)*s.length + time.Duration(step%spanSteps)*s.length/spanSteps
}

// moveTo judges each whole span that has ended before now.
func (s *Spans) moveTo(now time.Duration) {
	for s.startOf(s.number+1) < now {
		if s.number++; s.steps.Len() == spanSteps {
			s.judge(s.startOf(s.number))
			first := s.steps.PopFront()
			for bucket, n := range first.counts {
				s.counts[bucket] -= n
				s.total -= n
			}
			if s.past -= first.past; s.total == 0 { // and so are the spans until now
				s.number += int64((now-s.startOf(s.number)-1)/s.length) * spanSteps
			}
		}
		s.steps.PushBack(step{})
	}
}

func (s *Spans) judge(end time.Duration) {
	if s.total == 0 {
		return
	}
	for s.counts[len(s.counts)-1] == 0 {
		s.counts = s.counts[:len(s.counts)-1]
	}
	bucket := len(s.counts) - 1
	for above := s.counts[bucket]; above*100 <= s.total; above += s.counts[bucket] {
		bucket--
	}
	p99 := leastIn(bucket)
	if s.past*100 > s.total {
		p99 = max(p99, s.limit+time.Microsecond)
	}
	if s.worst.Count == 0 || report.ToMillis(p99) > s.worst.AgeP99 {
		s.worst = report.Span{From: report.ToMillis(max(s.from, end-s.length)), To: report.ToMillis(end), AgeP99: report.ToMillis(p99), Count: s.total}
	}
}

// Worst is called once, at the end. A time shorter than one span is judged as one.
func (s *Spans) Worst(end time.Duration) report.Span {
	s.moveTo(end)
	s.judge(end)
	return s.worst
}
