package live

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/gammazero/deque"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/model/backlog"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

// publish gives an event to the outside bus. inFlight shows its ID for as long as that takes.
func (l *Local) publish(ctx context.Context, inFlight *atomic.Uint64, m schedule.Message) error {
	inFlight.Store(uint64(m.Ref()))
	err := l.offer(ctx, m)
	inFlight.Store(0)
	for i := 0; err != nil && i < len(l.subscribers); i++ {
		s := l.subscribers[i]
		s.host.do(func() { s.Books.Bus.Refuse(m, err) })
	}
	return err
}

// inTime reports whether the publisher of an event could still learn that it was
// rejected. ID 0 stands for any.
func (l *Local) inTime(id uint64) bool {
	_, confirms := l.Bus.(bus.Confirming)
	return confirms || slices.ContainsFunc(l.inFlight, func(inFlight *atomic.Uint64) bool {
		current := inFlight.Load()
		return current != 0 && (id == 0 || id == current)
	})
}

// outlet publishes a stage's events, or resends, to an outside bus. Its queue is under the host's lock.
type outlet struct {
	*Local
	host     *host
	inFlight *atomic.Uint64
	queue    deque.Deque[outgoing]
	ready    chan struct{}
}

type outgoing struct {
	message schedule.Message
	done    backlog.Sender
}

func (l *Local) newOutlet(h *host) *outlet {
	o := &outlet{Local: l, host: h, inFlight: new(atomic.Uint64), ready: make(chan struct{}, 1)}
	l.inFlight, l.outlets = append(l.inFlight, o.inFlight), append(l.outlets, o)
	return o
}

func (o *outlet) Send(m schedule.Message, done backlog.Sender) {
	if o.queue.PushBack(outgoing{m, done}); o.queue.Len() == 1 {
		o.ready <- struct{}{} // its goroutine has taken the last, since the queue was empty
	}
}

func (o *outlet) Unsent() (messages []schedule.Message) {
	for out := range o.queue.Iter() {
		messages = append(messages, out.message)
	}
	return messages
}

func (o *outlet) run(ctx context.Context) {
	var (
		current call
		failure error
	)
	defer func() {
		if current.failure = cmp.Or(failure, errExited); current.underWay {
			o.failed.Store(&current)
		}
	}()
	defer recoverAs(&failure)
	next := func() {
		if current.underWay = o.queue.Len() > 0 && !o.host.line.Stopped(); current.underWay {
			current.message, current.at = o.queue.Front().message, o.host.line.Now
		}
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-o.ready:
		}
		for o.host.do(next); current.underWay; {
			_ = o.publish(ctx, o.inFlight, current.message) // the subscribers have been told
			current.underWay = false
			o.host.do(func() {
				sent := o.queue.PopFront()
				if next(); sent.done != nil {
					sent.done.Release()
				}
			})
		}
	}
}
