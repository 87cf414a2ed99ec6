package live

import (
	"context"
	"slices"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

// handling is the context of one event's handling. None is used twice, so an effect
// that comes after the call has returned still counts for the right event.
type handling struct {
	*handlings
	id    uint32
	scope schedule.Scope
}

func (h *handling) message() schedule.Message { return schedule.Message{ID: h.id, Scope: h.scope} }

// batchHandling is the context of several.
type batchHandling struct {
	*handlings
	each []handling
}

// handlings makes a worker's contexts, many at a time.
type handlings struct {
	context.Context
	workers *workers
	unused  []handling
	made    int
}

const handlingsAtOnce = 1024

func (all *handlings) next(messages []schedule.Message) context.Context {
	if all.workers.effect == nil {
		return all.Context
	}
	if len(all.unused) < len(messages) {
		all.made = max(len(messages), min(2*all.made, handlingsAtOnce))
		all.unused = make([]handling, all.made)
	}
	each := all.unused[:len(messages)]
	all.unused = all.unused[len(each):]
	for i := range each {
		each[i] = handling{all, messages[i].ID, messages[i].Scope}
	}
	if len(each) == 1 {
		return &each[0]
	}
	return &batchHandling{all, each}
}

type handlingKey struct{}

func (h *handling) Value(key any) any {
	if key == (handlingKey{}) {
		return []handling{*h}
	}
	return h.Context.Value(key)
}

func (b *batchHandling) Value(key any) any {
	if key == (handlingKey{}) {
		return b.each
	}
	return b.Context.Value(key)
}

// Effect records an effect of the events that ctx was given for, or only of some.
func Effect(ctx context.Context, only []bus.Event) {
	each, ok := ctx.Value(handlingKey{}).([]handling)
	if !ok {
		return
	}
	w := each[0].workers
	w.host.do(func() {
		for i := 0; len(only) == 0 && i < len(each); i++ {
			w.effect(each[i].message())
		}
		for _, e := range only {
			if i := slices.IndexFunc(each, func(h handling) bool { return uint64(h.message().Ref()) == e.ID }); i >= 0 {
				w.effect(each[i].message())
			}
		}
	})
}

// Each makes a Handler of one that takes a single event.
func Each(handle func(context.Context, bus.Event) error) Handler {
	return func(ctx context.Context, batch []bus.Event) error {
		for i, e := range batch {
			own := ctx
			if several, ok := ctx.(*batchHandling); ok {
				own = &several.each[i]
			}
			if err := handle(own, e); err != nil {
				return err
			}
		}
		return nil
	}
}
