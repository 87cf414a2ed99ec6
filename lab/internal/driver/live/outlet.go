package live

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/system"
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
	system.Outlet
	host     *host
	inFlight *atomic.Uint64
	ready    chan struct{}
}

func (l *Local) newOutlet(h *host) *system.Outlet {
	o := &outlet{Local: l, host: h, inFlight: new(atomic.Uint64), ready: make(chan struct{}, 1)}
	o.Wake = func() { o.ready <- struct{}{} } // its goroutine has taken the last, since the queue was empty
	l.inFlight, l.outlets = append(l.inFlight, o.inFlight), append(l.outlets, o)
	return &o.Outlet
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
		if current.underWay = o.Len() > 0 && !o.host.line.Stopped(); current.underWay {
			current.message, current.at = o.First(), o.host.line.Now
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
				done := o.Pop()
				next()
				done.Release()
			})
		}
	}
}
