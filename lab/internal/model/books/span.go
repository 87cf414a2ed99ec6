package books

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/report"
)

// moveTo adds a phase to the run's total, and starts afresh.
func (s *span) moveTo(total *span) {
	s.ageStart.MoveTo(&total.ageStart)
	s.ageEnd.MoveTo(&total.ageEnd)
	if s.ageExcused != nil {
		s.ageExcused.MoveTo(total.ageExcused)
	}
	s.handler.MoveTo(&total.handler)
	s.lateness.MoveTo(&total.lateness)
	total.storeErrors, s.storeErrors = total.storeErrors+s.storeErrors, 0
	total.callsRefused, s.callsRefused = total.callsRefused+s.callsRefused, 0
	total.heldBytes, s.heldBytes = max(total.heldBytes, s.heldBytes), 0
	s.queueFound.MoveTo(&total.queueFound)
	total.arrived, s.arrived = total.arrived+s.arrived, 0
	total.arrivedAgain, s.arrivedAgain = total.arrivedAgain+s.arrivedAgain, 0
	total.started, s.started = total.started+s.started, 0
	total.deliveries, s.deliveries = total.deliveries+s.deliveries, 0
	total.holdingArea, s.holdingArea = total.holdingArea+s.holdingArea, 0
	total.blockedArea, s.blockedArea = total.blockedArea+s.blockedArea, 0
	total.slotsHeld, s.slotsHeld = total.slotsHeld+s.slotsHeld, 0
	total.slotsWaited, s.slotsWaited = total.slotsWaited+s.slotsWaited, 0
	total.senders, s.senders, s.full = max(total.senders, s.senders), 0, 0
	total.admitted, s.admitted = total.admitted+s.admitted, 0
	total.foreign, s.foreign = total.foreign+s.foreign, 0
	total.queueArea, s.queueArea = total.queueArea+s.queueArea, 0
	total.busyArea, s.busyArea = total.busyArea+s.busyArea, 0
	total.queueMax, s.queueMax = max(total.queueMax, s.queueMax), 0
	total.standstill, s.standstill = max(total.standstill, s.standstill), 0
	for i := range s.classes {
		s.classes[i].moveTo(&total.classes[i])
	}
	for i := range s.tenants {
		s.tenants[i].moveTo(&total.tenants[i])
	}
}

func (p *part) moveTo(total *part) {
	if p.ageEnd != nil {
		p.ageEnd.MoveTo(total.ageEnd)
	}
	total.buffered, p.buffered = total.buffered+p.buffered, 0
	total.queueMax, p.queueMax = max(total.queueMax, p.queueMax), 0
	total.staleness, p.staleness = max(total.staleness, p.staleness), 0
}

// summarise writes all of a span's figures but the outcomes, which are the ledger's.
func (s *span) summarise(length time.Duration, into *summary) {
	into.stats = report.Stats{
		Arrived: s.arrived, ArrivedAgain: s.arrivedAgain, Started: s.started, DurableAdmitted: s.admitted, Foreign: s.foreign, StoreErrors: s.storeErrors,
		QueueMax: s.queueMax, QueueP99: min(s.queueFound.Percentile(99), s.queueMax),
		Busy: busyMillis(s.busyArea), Standstill: report.ToMillis(s.standstill),
		AgeStart: s.ageStart.Dist(), AgeEnd: s.ageEnd.Dist(), Handler: s.handler.Dist(),

		Deliveries: s.deliveries, HeldSenders: busyMillis(s.holdingArea), Blocked: busyMillis(s.blockedArea),
		SlotsHeld: busyMillis(s.slotsHeld), SlotsWaited: busyMillis(s.slotsWaited), CallsRefused: s.callsRefused, HeldBytes: s.heldBytes,
	}
	if s.ageExcused != nil && s.ageExcused.Len() > 0 {
		into.stats.Unexcused, into.stats.AgeEnd = new(into.stats.AgeEnd), s.ageEnd.DistWith(s.ageExcused)
	}
	if s.senders > 1 {
		into.stats.SendersMax = s.senders
	}
	into.lateness = s.lateness.Dist()
	if length > 0 {
		into.stats.QueueMean = s.queueArea / float64(length)
	}
	for i, p := range s.classes {
		into.classes[i] = p.summary(s.classes)
		into.stats.StalenessMax = max(into.stats.StalenessMax, into.classes[i].StalenessMax)
	}
	for i, p := range s.tenants {
		into.tenants[i] = p.summary(s.tenants)
	}
}

// busyMillis does without a Duration, which the time of many workers can overflow.
func busyMillis(nanoseconds float64) report.Millis {
	return report.Millis(nanoseconds / float64(time.Millisecond))
}

func (p part) summary(among []part) report.Part {
	summary := report.Part{QueueMax: p.queueMax, StalenessMax: report.ToMillis(p.staleness)}
	if p.ageEnd != nil {
		summary.AgeEnd = new(p.ageEnd.Dist())
	}
	if p.buffered > 0 {
		var all int64
		for _, other := range among {
			all += other.buffered
		}
		summary.BufferShare = float64(p.buffered*1000/all) / 1000
	}
	return summary
}
