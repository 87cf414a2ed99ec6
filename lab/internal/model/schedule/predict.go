package schedule

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

// predictionStep is fine enough to see a queue empty within a window.
const predictionStep = 50 * time.Millisecond

// Predict returns the queue that a subscriber should have at the end of each window,
// treating load and service as fluids. It stops short once a policy, a disconnect or
// a repeat may act, since from then on arithmetic cannot say.
func (p *Plan) Predict(subscriber int, windows []Window) []float64 {
	declared, reception := p.Subscribers[subscriber], &p.Receptions[subscriber]
	faults := slices.DeleteFunc(slices.Clone(declared.Faults), func(f scenario.Fault) bool { return declared.Consume == nil && !f.Befalls(reception.Ordinal) })
	if sheds(declared.Subscriber, declared.Controller == nil) || p.entangled(subscriber) {
		return nil
	}
	var (
		queues   []float64
		parts    = p.partitionShares(subscriber)
		backlog  = make([]float64, len(parts))
		strained bool // enough for the controller to want to switch
	)
	for _, w := range windows {
		phase := &p.Phases[min(w.Phase, len(p.Phases)-1)]
		current := phase.Settings.Subscribers[declared.Index]
		if strained && *phase.Control && sheds(current, true) || !predictable(current, declared.Members, faults, w.End) {
			break
		}
		share, service := mix(phase.Settings, current, reception.Classes)
		perSecond := capacity(current, service)
		step := predictionStep
		if math.IsInf(perSecond, 1) && len(faults) == 0 {
			step = w.End - w.Start
		}
		var queue float64
		for from := w.Start; from < w.End; from += step {
			until := min(from+step, w.End)
			arriving := phase.expected(from, until) * share
			queue = 0
			for i, part := range parts {
				backlog[i] = flow(backlog[i], arriving*part, perSecond, faults, from, until)
				queue += backlog[i]
			}
			if buffer := declared.Buffer; buffer != nil && queue > float64(buffer.Limit) {
				if buffer.OnFull == scenario.Disconnect || buffer.OnFull == scenario.Block || declared.Consume != nil && declared.Consume.Partitions > 1 || len(parts) > 1 {
					return queues
				}
				queue, backlog[0] = float64(buffer.Limit), float64(buffer.Limit)
			}
		}
		if c := declared.Controller; c != nil {
			strained = strained || queue > float64(c.Enter.Queue) || queue/perSecond > c.Enter.AgeP99.Seconds()
		}
		if c := declared.Consume; c != nil && c.AckWait > 0 && (min(queue, float64(c.Prefetch*current.Members))/perSecond+service > c.AckWait.Seconds()) {
			break
		}
		queues = append(queues, math.Round(queue*1000)/1000)
	}
	return queues
}

// entangled reports whether a subscriber's queue depends on more than its own figures.
func (p *Plan) entangled(subscriber int) bool {
	declared := p.Subscribers[subscriber]
	for c, class := range p.Classes {
		if class.From == declared.Name || p.Receptions[subscriber].Classes[c] && (class.From != "" || class.Resend != nil) {
			return true
		}
	}
	return declared.Uses != "" || declared.Link != nil || declared.Bound != nil || declared.Autoscale != nil || declared.RateLimit > 0 ||
		declared.Consume != nil && declared.Consume.FIFO || declared.Batch != nil && declared.Batch.PerEvent > 0
}

// predictable reports whether, until some time, nothing has happened that a fluid cannot show.
func predictable(s scenario.Subscriber, members int, faults []scenario.Fault, until time.Duration) bool {
	shared := s.Consume != nil
	if shared && (s.Fail > 0 || s.Consume.MaxUnacked > 0 || (s.Consume.Kind == scenario.Log || s.StartUp > 0 || s.Grace != nil) && s.Members != members) {
		return false
	}
	return !slices.ContainsFunc(faults, func(f scenario.Fault) bool {
		return f.At < until && (f.Away > 0 || f.Poison > 0 || f.Deploy != nil || shared && (f.Crash > 0 || f.Members != nil || s.Consume.AckWait > 0))
	})
}

// mix returns a subscriber's share of the load, and its mean service time in seconds.
func mix(s scenario.Scenario, sub scenario.Subscriber, received []bool) (share, service float64) {
	var all float64
	sub.Service = sub.MeanService()
	for c, class := range s.Classes {
		if all += class.Share; received[c] {
			share += class.Share
			if own, ok := sub.ServiceOf[class.Name]; ok {
				service += float64(class.Share * (own - sub.Service).Seconds())
			}
		}
	}
	if share == 0 {
		return 0, sub.Service.Seconds()
	}
	return share / all, sub.Service.Seconds() + service/share
}

// partitionShares returns the share of a subscriber's events that each of its queues
// gets. A log has one for each member, and any other subscriber has one in all.
func (p *Plan) partitionShares(subscriber int) []float64 {
	declared := p.Subscribers[subscriber]
	if declared.Consume == nil || declared.Consume.Kind != scenario.Log {
		return []float64{1}
	}
	const sample = 20_000
	members := max(1, declared.Members)
	shares, partitioner := make([]float64, members), p.NewPartitioner(declared.Consume.Partitions, false)
	var counted float64
	for reader := NewLog(p, 1).NewReader(); counted < sample && len(reader.Peek()) > 0; reader.Skip(1) {
		if m := reader.Peek()[0]; p.Receptions[subscriber].Classes[m.Class] {
			shares[int(partitioner.Of(&m))%members]++
			counted++
		}
	}
	for i := range shares {
		shares[i] /= max(1, counted)
	}
	return shares
}

// flow moves a fluid queue through one step.
func flow(queue, arriving, perSecond float64, faults []scenario.Fault, from, until time.Duration) float64 {
	working := until - from
	for _, fault := range faults {
		overlap := min(until, fault.At+fault.Stall+fault.Crash) - max(from, fault.At)
		if overlap > 0 && fault.Crash > 0 {
			return 0
		}
		working -= max(0, overlap)
	}
	if working <= 0 {
		return queue + arriving
	}
	return max(0, queue+arriving-float64(perSecond*working.Seconds()))
}

// expected is the mean number of the phase's events that fall due in a span.
func (ph *Phase) expected(from, until time.Duration) float64 {
	if from >= ph.End {
		return 0
	}
	events := ph.load.eventsBy((until - ph.Start).Seconds()) - ph.load.eventsBy((from - ph.Start).Seconds())
	if from == ph.Start {
		events += float64(ph.Burst)
	}
	return events
}

// capacity is the events a second that one of a subscriber's queues is served at.
func capacity(s scenario.Subscriber, service float64) float64 {
	atOnce, handlings, waits := float64(s.Workers), 1.0, 0.0
	if c := s.Consume; c != nil && c.Kind == scenario.Log {
		atOnce = min(atOnce, math.Ceil(float64(c.Partitions)/float64(max(1, s.Members))))
	}
	if s.Batch != nil {
		atOnce *= float64(s.Batch.Size)
	}
	if c := s.Consume; c != nil {
		if atOnce = min(atOnce, float64(c.Prefetch)); c.Kind == scenario.Queue {
			atOnce *= float64(max(1, s.Members))
		}
	}
	if r := s.Retry; r != nil {
		reached, backoff := 1.0, r.Backoff
		for range r.Attempts - 1 {
			handlings = 1 + float64(s.Fail*handlings)
			if reached *= s.Fail; r.Mode == scenario.InPlace {
				waits += float64(reached * backoff.Seconds())
				backoff = min(2*backoff, cmp.Or(r.MaxBackoff, 24*time.Hour))
			}
		}
	}
	return atOnce / (float64(handlings*service) + waits)
}

// sheds reports whether a subscriber's mailbox may end events unhandled.
func sheds(s scenario.Subscriber, controlled bool) bool {
	for _, policy := range s.Policy {
		keepsAll := (policy.Use == scenario.Pass || policy.Use == scenario.Durable) && policy.Limit == 0 && policy.TTL == 0
		if !keepsAll && (controlled || policy.Always) {
			return true
		}
	}
	return len(s.Budgets) > 0
}
