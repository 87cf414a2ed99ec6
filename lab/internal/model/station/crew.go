package station

import (
	"errors"
	"math"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

var errInjected = errors.New("the scenario's share of failures")

// crew is a subscriber's workers. They are numbers, not goroutines.
type crew struct {
	workers, busy int
	service       time.Duration
	fail          float64
	batch         scenario.Batch
	retry         scenario.Retry
	freedAt       time.Duration
	instant       bool // nothing can keep an event from completing as it arrives

	batchDue     alarm
	batchOverdue bool

	hands      pool[Hand]
	ready      []*Hand // filled, and not yet picked up by a user's handler
	tasks      pool[task]
	redo       []*task
	backingOff int
}

// Hand is what one worker handles at once.
type Hand struct {
	Messages []schedule.Message

	tasks  []*task
	active bool
	began  time.Duration
	finish alarm
}

// pool keeps everything it has made, so that a crash or an audit can find it.
type pool[T any] struct{ all, free []*T }

func (p *pool[T]) get() (value *T, fresh bool) {
	if last := len(p.free) - 1; last >= 0 {
		value, p.free = p.free[last], p.free[:last]
		return value, false
	}
	p.all = append(p.all, new(T))
	return p.all[len(p.all)-1], true
}

func (s *Station) hireCrew() {
	s.crew.batch, s.crew.retry = scenario.Batch{Size: 1}, scenario.Retry{Attempts: 1}
	if s.member.Batch != nil {
		s.crew.batch = *s.member.Batch
	}
	if s.member.Retry != nil {
		s.crew.retry = *s.member.Retry
	}
	s.crew.batchDue = alarm{rank: timeoutRank, ring: func() { s.crew.batchOverdue = true }}
	s.applySettings(0)
}

func (s *Station) applySettings(phase int) {
	settings := s.plan.Phases[phase].Settings.Subscribers[s.member.Index]
	s.crew.workers, s.crew.service, s.crew.fail = settings.Workers, settings.Service, settings.Fail
	s.crew.instant = !s.cfg.Handler && settings.Service == 0 && settings.Fail == 0 &&
		settings.Batch == nil && len(settings.Policy) == 0 && len(settings.Budgets) == 0
}

// MaxWorkers returns the most workers that any phase gives the subscriber.
func (s *Station) MaxWorkers() (most int) {
	for i := range s.plan.Phases {
		most = max(most, s.plan.Phases[i].Settings.Subscribers[s.member.Index].Workers)
	}
	return most
}

// Service returns the declared time of one handling.
func (s *Station) Service() time.Duration { return s.crew.service }

// dispatch moves whatever can move at this instant.
func (s *Station) dispatch() {
	for !s.stopped && (s.employWorker() || s.admitFromLine()) {
	}
	s.startModelJob()
	if !s.cfg.Bare {
		s.gauges.levels(s.at, s.backlog(), s.crew.busy, s.queue)
	}
}

// serveAtOnce is a short cut past the mailbox for an event that would enter and
// leave it in one instant, as most events of most healthy subscribers do.
func (s *Station) serveAtOnce(m schedule.Message) bool {
	if !s.crew.instant || s.crew.busy > 0 || s.paused() || s.waiting() > 0 {
		return false
	}
	owedSince, _ := s.handOver(m)
	s.gauges.started(s.now - m.Due)
	s.gauges.handled(0, 1, 1)
	s.endHandled(m, owedSince, ledger.Completed, "")
	return true
}

func (s *Station) employWorker() bool {
	if s.crew.busy >= s.crew.workers || s.paused() || !s.batchReady() {
		return false
	}
	hand := s.fillHand()
	if hand == nil {
		return false
	}
	s.crew.busy++
	if s.cfg.Handler {
		s.crew.ready = append(s.crew.ready, hand)
		return true
	}
	s.begin(hand)
	if service := s.drawService(); service > 0 {
		s.alarms.set(&hand.finish, s.at+service)
	} else {
		s.finish(hand, nil)
	}
	return true
}

// batchReady holds a free worker back for a while, so that its batch may fill.
func (s *Station) batchReady() bool {
	c := &s.crew
	available := s.queue.Len() + len(c.redo)
	if c.batch.Wait == 0 {
		return available > 0
	}
	if available > 0 && available < c.batch.Size && !c.batchOverdue {
		if !c.batchDue.armed() {
			s.alarms.set(&c.batchDue, s.at+c.batch.Wait)
		}
		return false
	}
	s.alarms.cancel(&c.batchDue)
	c.batchOverdue = c.batchOverdue && available > 0
	return available > 0
}

func (s *Station) fillHand() *Hand {
	t := s.nextTask()
	if t == nil {
		return nil
	}
	hand, fresh := s.crew.hands.get()
	if fresh {
		s.equip(hand)
	}
	hand.active, hand.tasks, hand.Messages = true, hand.tasks[:0], hand.Messages[:0]
	for t != nil {
		s.attempt(t)
		hand.tasks, hand.Messages = append(hand.tasks, t), append(hand.Messages, t.message)
		if len(hand.tasks) == s.crew.batch.Size {
			break
		}
		t = s.nextTask()
	}
	s.crew.batchOverdue = false
	return hand
}

func (s *Station) equip(hand *Hand) {
	hand.finish = alarm{rank: completionRank, ring: func() { s.finish(hand, nil) }}
}

func (s *Station) drawService() time.Duration {
	mean := float64(s.crew.service)
	switch {
	case mean == 0:
	case s.member.ServiceDist == scenario.Exponential:
		return time.Duration(mean * s.serviceRandom.ExpFloat64())
	case s.member.ServiceDist == scenario.Lognormal:
		return time.Duration(mean * math.Exp(s.serviceRandom.NormFloat64()-0.5))
	}
	return s.crew.service
}

// Ready returns how many hands wait for Begin.
func (s *Station) Ready() int {
	if s.stopped {
		return 0
	}
	return len(s.crew.ready)
}

// Begin gives a user's handler the next hand that is Ready.
func (s *Station) Begin(now time.Duration) *Hand {
	hand := s.crew.ready[0]
	s.crew.ready = popFront(s.crew.ready)
	s.at, s.now = now, now
	s.begin(hand)
	return hand
}

// Finish takes a hand back from a user's handler.
func (s *Station) Finish(now time.Duration, hand *Hand, err error) {
	s.Advance(now)
	if s.stopped {
		return
	}
	if !s.cfg.Bare {
		s.gauges.stoodStill(now - hand.began - s.crew.service)
	}
	s.finish(hand, err)
	s.dispatch()
}

func (s *Station) begin(hand *Hand) {
	hand.began = s.at
	for _, t := range hand.tasks {
		if t.fresh && !s.cfg.Bare {
			s.gauges.started(s.now - t.message.Due)
		}
		t.fresh = false
	}
}

func (s *Station) finish(hand *Hand, err error) {
	if err == nil && s.crew.fail > 0 && s.failureRandom.Float64() < s.crew.fail {
		err = errInjected
	}
	if !s.cfg.Bare {
		s.gauges.handled(s.at-hand.began, len(hand.tasks), s.crew.batch.Size)
	}
	s.crew.freedAt, s.history.lastMoved = s.at, s.now
	s.emptyHand(hand, err)
}

func (s *Station) emptyHand(hand *Hand, err error) {
	for _, t := range hand.tasks {
		s.attempted(t, err)
	}
	hand.active = false
	s.crew.hands.free = append(s.crew.hands.free, hand)
	s.crew.busy--
}
