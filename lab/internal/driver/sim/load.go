package sim

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/driver/record"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/system"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
)

// load is the publishers, with the one set that can keep them waiting. It finds when
// each event is sent, which is all that the other sets need to know.
type load struct {
	plan       *schedule.Plan
	reader     *schedule.Reader
	meters     *record.Publisher
	blocking   *set // nil if nothing blocks
	publishers []*publisher
	busy       int
	sendings   []sending
}

type sending struct {
	message schedule.Message
	at      time.Duration
}

type publisher struct {
	*load
	sender   *system.Sender
	current  sending
	underWay bool
}

func newLoad(log *schedule.Log, first *set) *load {
	l := &load{plan: log.Plan, reader: log.NewReader(), meters: record.NewPublisher(log.Plan)}
	for i := 0; first.blocking && i < l.plan.Publishers(); i++ {
		p := &publisher{load: l, sender: first.NewSender()}
		p.sender.Began = p.began
		l.blocking, l.publishers = first, append(l.publishers, p)
	}
	return l
}

func (l *load) blocked() bool  { return l.busy > 0 }
func (l *load) finished() bool { return !l.blocked() && len(l.reader.Peek()) == 0 }

// advance publishes from now until a horizon, or until it has taken so many events, or
// until it has published all and the phases are over.
func (l *load) advance(into []sending, now, horizon time.Duration, most int) (_ []sending, until time.Duration) {
	for l.sendings = into; most > 0; {
		next, at := l.reader.Peek(), timeline.Never
		if len(next) > 0 && l.busy < l.plan.Publishers() {
			at = max(now, next[0].Due)
		}
		switch {
		case l.blocked() && l.blocking.line.Next() <= min(at, horizon):
			now = l.blocking.line.Next()
			l.blocking.line.CatchUp(now)
		case at < horizon || at == l.plan.Deadline && at == horizon:
			now = at
			l.publish(next[0], now)
			l.reader.Skip(1)
			most--
		case l.finished():
			return l.catchUp(min(horizon, max(now, l.plan.Length)))
		default:
			return l.catchUp(horizon)
		}
	}
	return l.catchUp(now)
}

func (l *load) catchUp(now time.Duration) ([]sending, time.Duration) {
	if l.blocking != nil {
		l.blocking.line.CatchUp(now)
	}
	return l.sendings, now
}

func (l *load) publish(m schedule.Message, now time.Duration) {
	if l.blocking == nil {
		l.sendings = append(l.sendings, sending{m, now})
		l.meters.Published(m, now, now)
		return
	}
	l.blocking.line.CatchUp(now)
	p := l.publishers[l.plan.PublisherOf(m)]
	if p.sender.Send(m, p); p.sender.Len() == 1 {
		l.busy++
	}
	l.blocking.line.CatchUp(now)
}

func (p *publisher) began(m schedule.Message) {
	p.current, p.underWay = sending{m, p.blocking.line.At}, true
	p.sendings = append(p.sendings, p.current)
}

// Release says that the current event is through.
func (p *publisher) Release() {
	p.underWay = false
	p.meters.Published(p.current.message, p.current.at, p.blocking.line.At)
	if p.blocking.Sent(p.current.message); p.sender.Len() == 0 {
		p.busy--
	}
}

// stop counts as published an event that some subscribers may have.
func (l *load) stop(now time.Duration) {
	for _, p := range l.publishers {
		if p.underWay {
			l.meters.Published(p.current.message, p.current.at, now)
			l.blocking.LeavePending(p.current.message)
		}
	}
}
