package live

import (
	"context"
	"slices"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

// handling is the context of one call of a handler. None is used twice, so an effect
// that comes after the call has returned still counts for the right event.
type handling struct {
	*handlings
	only    schedule.Message
	several *[]schedule.Message
}

// handlings makes a worker's contexts, many at a time.
type handlings struct {
	context.Context
	workers *workers
	unused  []handling
	made    int
}

const handlingsAtOnce = 512

func (all *handlings) next(messages []schedule.Message) context.Context {
	if all.workers.effect == nil {
		return all.Context
	}
	if len(all.unused) == 0 {
		all.made = min(2*all.made+1, handlingsAtOnce)
		all.unused = make([]handling, all.made)
	}
	h := &all.unused[0]
	all.unused, h.handlings, h.only = all.unused[1:], all, messages[0]
	if len(messages) > 1 {
		h.several = new(slices.Clone(messages))
	}
	return h
}

type handlingKey struct{}

func (h *handling) Value(key any) any {
	if key == (handlingKey{}) {
		return h
	}
	return h.Context.Value(key)
}

// Effect records an effect of the events that ctx was given for, or only of some.
func Effect(ctx context.Context, only []bus.Event) {
	h, ok := ctx.Value(handlingKey{}).(*handling)
	if !ok {
		return
	}
	messages := []schedule.Message{h.only}
	if h.several != nil {
		messages = *h.several
	}
	h.workers.host.do(func() {
		for i := 0; len(only) == 0 && i < len(messages); i++ {
			h.workers.effect(messages[i])
		}
		for _, e := range only {
			if i := slices.IndexFunc(messages, func(m schedule.Message) bool { return uint64(m.Ref()) == e.ID }); i >= 0 {
				h.workers.effect(messages[i])
			}
		}
	})
}

// Each makes a Handler of one that takes a single event.
func Each(handle func(context.Context, bus.Event) error) Handler {
	return func(ctx context.Context, batch []bus.Event) error {
		for i, e := range batch {
			own := ctx
			if h, ok := ctx.(*handling); ok && h.several != nil {
				own = &handling{handlings: h.handlings, only: (*h.several)[i]}
			}
			if err := handle(own, e); err != nil {
				return err
			}
		}
		return nil
	}
}
