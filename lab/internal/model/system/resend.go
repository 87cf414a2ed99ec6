package system

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/subscription"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/internal/rules/minheap"
	"github.com/pressurelab/pressurelab/lab/internal/rules/retry"
)

// resender sends an event again while any of its subscribers has not completed it.
type resender struct {
	*System
	outlet   *Outlet
	timeouts minheap.Heap[time.Duration, attempt]
	timer    timeline.Timer
	sending  int
	budgets  []budget // by class
	random   *rand.Rand
}

// attempt is one send of an event.
type attempt struct {
	*resender
	message schedule.Message
	number  int           // from 1
	timeout time.Duration // before jitter
}

func newResender(s *System) *resender {
	r := &resender{
		System: s, outlet: s.newOutlet(), budgets: make([]budget, len(s.plan.Classes)),
		random: s.plan.Random(schedule.ForResends, s.Subscribers[0]),
	}
	r.timer = timeline.Timer{Rank: timeline.Timeout, Ring: r.expire}
	return r
}

func (r *resender) sent(m schedule.Message) {
	if rule := r.plan.Classes[m.Class].Resend; rule != nil && len(r.audience[m.Class]) > 0 {
		r.budgets[m.Class].slice(r.Line.At).firsts++
		r.await(attempt{r, m, 1, rule.Timeout})
	}
}

func (r *resender) await(a attempt) {
	rule := r.plan.Classes[a.message.Class].Resend
	if a.number >= rule.Attempts {
		r.giveUp(a.message)
		return
	}
	due := r.Line.At + retry.Policy{Jitter: rule.Jitter}.Jittered(a.timeout, r.random.Float64())
	if r.timeouts.Push(due, a); !r.timer.Armed() || due < r.timer.At() {
		r.Line.Set(&r.timer, due)
	}
}

func (r *resender) expire() {
	for len(r.timeouts) > 0 && r.timeouts[0].Key <= r.Line.At {
		a := r.timeouts.Pop()
		switch rule := r.plan.Classes[a.message.Class].Resend; {
		case !r.awaited(a.message):
		case rule.Budget > 0 && !r.budgets[a.message.Class].spend(r.Line.At, rule.Budget):
			r.giveUp(a.message)
		default:
			r.sending++
			r.outlet.Send(a.message, attempt{r, a.message, a.number + 1, time.Duration(float64(a.timeout) * rule.Backoff)})
		}
	}
	if len(r.timeouts) > 0 {
		r.Line.Set(&r.timer, r.timeouts[0].Key)
	}
}

// Release says that an attempt has been sent.
func (a attempt) Release() {
	a.sending--
	a.await(a)
}

func (r *resender) awaited(m schedule.Message) bool {
	return slices.ContainsFunc(r.audience[m.Class], func(sub *subscription.Subscription) bool { return sub.Books.Awaits(m) })
}

func (r *resender) giveUp(m schedule.Message) {
	for _, sub := range r.audience[m.Class] {
		sub.Books.GiveUp(m)
	}
}

func (r *resender) awaiting() bool {
	for len(r.timeouts) > 0 && !r.awaited(r.timeouts[0].Value.message) {
		r.timeouts.Pop()
	}
	return len(r.timeouts)+r.sending > 0
}

// A budget looks back over budgetSlices slices of time.
const (
	budgetSpan   = 10 * time.Second
	budgetSlices = 100
)

// budget keeps a class's resends under a share of its first sends.
type budget struct {
	slices [budgetSlices]sends
	past   sends // in all but the latest
	latest int64
}

type sends struct{ firsts, resends int64 }

// slice returns the count for the present.
func (b *budget) slice(now time.Duration) *sends {
	index := int64(now / (budgetSpan / budgetSlices))
	if index-b.latest > budgetSlices {
		*b = budget{latest: index}
	}
	for ; b.latest < index; b.latest++ {
		ended, oldest := b.slices[b.latest%budgetSlices], &b.slices[(b.latest+1)%budgetSlices]
		b.past = sends{b.past.firsts + ended.firsts - oldest.firsts, b.past.resends + ended.resends - oldest.resends}
		*oldest = sends{}
	}
	return &b.slices[b.latest%budgetSlices]
}

func (b *budget) spend(now time.Duration, share float64) bool {
	present := b.slice(now)
	if float64(b.past.resends+present.resends+1) > share*float64(b.past.firsts+present.firsts) {
		return false
	}
	present.resends++
	return true
}
