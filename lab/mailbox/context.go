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
	if _, ok := key.(storectx.CommandKey); ok { // the Put may have been another handler's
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

// storedContext tells durable.DB.Once which stored message an ID stands for.
type storedContext struct {
	context.Context
	commands map[string]storectx.Command
}

func (c *storedContext) Value(key any) any {
	if id, ok := key.(storectx.CommandKey); ok {
		if command, ok := c.commands[string(id)]; ok {
			return command
		}
	}
	return c.Context.Value(key)
}

// identify adds an item to a context, which may be nil, if the item is stored.
func (m *Mailbox[T]) identify(c *storedContext, it *item[T]) *storedContext {
	if it.Value.commit == nil {
		return c
	}
	if c == nil {
		c = &storedContext{m.handling, map[string]storectx.Command{}}
	}
	c.commands[it.Value.id] = storectx.Command{
		Queue: m.writer.claim.Queue, Class: m.config.Classes[it.Class].Name, Tenant: it.Value.tenant, Key: it.Key,
		Fingerprint: uint64(it.Value.commit.fingerprint),
	}
	return c
}

// batchContext is the context of one call of HandleBatch.
type batchContext struct {
	context.Context
	puts []context.Context
}

func (c *batchContext) Value(key any) any {
	if key == (batchKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// MessageContext adds to the context of Config.HandleBatch the values of the Put
// of the batch's message i. Call it before HandleBatch returns.
func MessageContext(ctx context.Context, i int) context.Context {
	if batch, ok := ctx.Value(batchKey{}).(*batchContext); ok {
		return withValues(ctx, batch.puts[i])
	}
	return ctx
}
