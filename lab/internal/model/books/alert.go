package books

import (
	"math"
	"time"

	"github.com/pressurelab/pressurelab/lab/report"
)

// slippage follows a queue from its last low.
type slippage struct {
	low, last int64
	arrived   int64 // since the low
	windows   int   // in which it has grown, running
	alerted   bool
}

// fallsBehind reports, once until the queue is back at its low, that it has grown for three
// windows running and by more than chance explains. The count of n arrivals at random
// varies by √n. So many events as slack may always be waiting.
func (s *slippage) fallsBehind(queue, arrived, slack int64) bool {
	const windows, deviations, least = 3, 4, 50 // one long handling can leave a few dozen
	if queue <= s.low {
		*s = slippage{low: queue, last: queue}
		return false
	}
	if s.windows++; queue <= s.last {
		s.windows = 0
	}
	s.last, s.arrived = queue, s.arrived+arrived
	rise := queue - s.low - slack
	if s.alerted || s.windows < windows || float64(rise) <= max(least, deviations*math.Sqrt(float64(s.arrived))) {
		return false
	}
	s.alerted = true
	return true
}

func (b *Books) watchForFallingBehind(at time.Duration, sample report.Sample) {
	var filling int64
	if batch := b.declared.Batch; batch != nil {
		filling = int64(batch.Size * max(1, b.declared.Members))
	}
	if h := &b.history; h.slippage.fallsBehind(sample.Queue, sample.Arrived, filling) {
		alert := report.Alert{Subscriber: b.declared.Name, At: report.ToMillis(at), Name: report.FallingBehind}
		h.alerts = append(h.alerts, alert)
		b.cfg.Observer.AlertRaised(alert)
	}
}
