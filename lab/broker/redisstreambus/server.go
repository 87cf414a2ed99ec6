package redisstreambus

import (
	"context"
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/redisurl"
	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
)

// leastBulkLimit is the lowest that proto-max-bulk-len can be set.
const leastBulkLimit = 1 << 20

func (b *broker) Open(transport *adapter.Transport) error {
	ctx := transport.Context()
	b.transport = transport
	b.admin = b.connect(b.options.Addr)
	if err := ping(ctx, b.admin); err != nil {
		return err
	}
	b.findNode(ctx)
	if err := workqueue.Preflight(ctx, commands, b.try); err != nil {
		return err
	}
	return b.trySize(ctx)
}

// connect returns a client for managing what one node has.
func (b *broker) connect(node string) *redis.Client {
	options := *b.options
	options.Addr, options.ReadTimeout = node, adapter.ConnectLimit
	return redisurl.Client(&options, b.transport)
}

// ping is content with a server that knows the user, and does not allow them PING.
func ping(ctx context.Context, client redis.Cmdable) error {
	if err := client.Ping(ctx).Err(); !redis.IsPermissionError(err) {
		return err
	}
	return nil
}

// key is a topic's stream.
func (b *broker) key(topic string) string { return topic + b.hashTag }

// absentKey is one of the run's that is never created.
func (b *broker) absentKey() string { return b.key(b.Topic("trial") + ":key") }

// findNode keeps a run on a cluster to one slot, since a member reads all its streams in
// one command, and moves to the node that has it. Any other failure is for the preflight.
func (b *broker) findNode(ctx context.Context) {
	if !redis.HasErrorPrefix(b.admin.Unlink(ctx, b.absentKey()+"1", b.absentKey()+"2").Err(), "CROSSSLOT") {
		return
	}
	b.hashTag = "{" + b.Setup.Run + "}"
	if node, moved := redis.IsMovedError(b.admin.Unlink(ctx, b.absentKey()).Err()); moved {
		b.admin.Close()
		b.options.Addr, b.admin = node, b.connect(node)
	}
}

type command struct{ name, arguments string }

// commands are those of a run, each in a form that finds no stream and makes none.
var commands = []command{
	{"XADD", "KEY NOMKSTREAM * event none"},
	{"XGROUP CREATE", "KEY group $"},
	{"XGROUP DESTROY", "KEY group"},
	{"XREADGROUP", "GROUP group member STREAMS KEY >"},
	{"XREAD", "STREAMS KEY $"},
	{"XACK", "KEY group 0-1"},
	{"XPENDING", "KEY group"},
	{"XCLAIM", "KEY group member 0 0-1"},
	{"XINFO GROUPS", "KEY"},
	{"XRANGE", "KEY - +"},
	{"XREVRANGE", "KEY + -"},
	{"UNLINK", "KEY"},
}

func (b *broker) try(c command) error {
	var words []any
	for word := range strings.FieldsSeq(c.name + " " + strings.Replace(c.arguments, "KEY", b.absentKey(), 1)) {
		words = append(words, word)
	}
	if err := b.admin.Do(b.transport.Context(), words...).Err(); !foundNothing(err) {
		return workqueue.Need(c.name, err)
	}
	return nil
}

// foundNothing reports whether the server ran a command, and it failed for want of a stream.
func foundNothing(err error) bool {
	return errors.Is(err, redis.Nil) || redis.HasErrorPrefix(err, "NOGROUP") ||
		redis.HasErrorPrefix(err, "no such key") || redis.HasErrorPrefix(err, "The XGROUP subcommand requires the key")
}

func (b *broker) trySize(ctx context.Context) error {
	size := b.MessageSize()
	if size <= leastBulkLimit {
		return nil
	}
	// Without a stream this stores nothing, but the server must read it all.
	trial := &redis.XAddArgs{Stream: b.absentKey(), NoMkStream: true, Values: []any{field, make([]byte, size)}}
	if err := b.admin.XAdd(ctx, trial).Err(); !errors.Is(err, redis.Nil) {
		return adapter.Unsupported("it did not take a trial message of %d bytes, the size of the largest event with its envelope: use a smaller payload, or raise its proto-max-bulk-len and client-query-buffer-limit", size)
	}
	return nil
}
