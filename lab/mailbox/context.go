package mailbox

import (
	"context"
	"reflect"

	"github.com/pressurelab/pressurelab/lab/internal/storectx"
)

// maxHops is through how many mailboxes in a row a context's values are carried.
// A handler that keeps putting messages under its own context would otherwise
// build a chain that grows for ever.
const maxHops = 32

type (
	hopsKey  struct{}
	batchKey struct{}
)

// valuesContext ends as a handler's context does, and has the values of a Put's too.
type valuesContext struct {
	context.Context
	put  context.Context
	hops int
}

func withValues(ctx, put context.Context) context.Context {
	if put == nil || put == context.Background() {
		return ctx
	}
	hops, _ := put.Value(hopsKey{}).(int)
	if hops == maxHops {
		return ctx
	}
	return &valuesContext{ctx, put, hops + 1}
}

func (c *valuesContext) Value(key any) any {
	if key == (hopsKey{}) {
		return c.hops
	}
	if key == (storectx.CommandsKey{}) { // the Put may have been another handler's
		return c.Context.Value(key)
	}
	// WithoutCancel hides the value through which context.Cause would find Put's end.
	if value := context.WithoutCancel(c.put).Value(key); value != nil {
		return value
	}
	return c.Context.Value(key)
}

// joinedContext remembers the last result of withValues, since a publisher
// mostly puts many messages under one context.
type joinedContext struct{ put, result context.Context }

func (j *joinedContext) of(ctx, put context.Context) context.Context {
	if put == j.put && put != nil {
		return j.result
	}
	result := withValues(ctx, put)
	if put == context.Background() || result != ctx && reflect.TypeOf(put).Kind() == reflect.Pointer { // comparing others can panic
		j.put, j.result = put, result
	}
	return result
}

// identify adds an item to some commands, which may be nil, if the item is stored.
func (m *Mailbox[T]) identify(stored storectx.Commands, it *item[T]) storectx.Commands {
	if it.Value.commit == nil {
		return stored
	}
	if stored == nil {
		stored = storectx.Commands{}
	}
	stored[it.Value.id] = storectx.Command{
		Queue: m.writer.claim.Queue, Class: m.config.Classes[it.Class].Name, Tenant: it.Value.tenant, Key: it.Key,
		Fingerprint: uint64(it.Value.commit.fingerprint),
	}
	return stored
}

// handlerContext tells durable.DB.Once which stored message an ID stands for.
func (m *Mailbox[T]) handlerContext(stored storectx.Commands) context.Context {
	if stored == nil {
		return m.handling
	}
	return context.WithValue(m.handling, storectx.CommandsKey{}, stored)
}

// MessageContext adds to the context of Config.HandleBatch the values of the Put
// of the batch's message i. Call it before HandleBatch returns.
func MessageContext(ctx context.Context, i int) context.Context {
	if puts, ok := ctx.Value(batchKey{}).([]context.Context); ok {
		return withValues(ctx, puts[i])
	}
	return ctx
}
