// Package redisstreambus runs the lab over Redis Streams, with a consumer group for
// each subscriber. It needs Redis 7.
//
// A topic is a stream, which keeps every event until the run ends, or as many as a
// buffer allows. Redis itself delivers nothing again: a member that has room claims
// what has been pending for ack_wait, and gives up what has had its attempts.
package redisstreambus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/address"
	"github.com/pressurelab/pressurelab/lab/broker/internal/redisurl"
	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
	"github.com/pressurelab/pressurelab/lab/broker/wire"
	"github.com/pressurelab/pressurelab/lab/bus"
)

const (
	field = "event" // an entry's only one

	// maxIdle is under a second, the shortest timeout after which a server can close
	// an idle connection.
	maxIdle = 500 * time.Millisecond

	// leastBulkLimit is the lowest that proto-max-bulk-len can be set.
	leastBulkLimit = 1 << 20
)

// Opener joins the server at url, which is redis+streams:// or rediss+streams://, with
// the credentials and options of package redisbus. The bus is a [bus.Queue].
func Opener(url string) bus.Opener {
	return func(ctx context.Context, setup bus.Setup) (bus.Bus, error) {
		u, err := address.ParseOne(url)
		if err != nil {
			return nil, err
		}
		u.Scheme = strings.TrimSuffix(u.Scheme, "+streams")
		b := &broker{name: "Redis Streams at " + address.Redact(url), setup: setup, streams: map[string]int{}}
		if b.options, err = redisurl.Parse(u); err != nil {
			return nil, err
		}
		b.options.ConnMaxIdleTime, b.options.DisableIdentity = maxIdle, true
		// A reply takes as long as a link or a stall makes it. Cutting the transport ends the wait.
		b.options.ReadTimeout = cmp.Or(b.options.ReadTimeout, -1)
		return workqueue.Open(ctx, b, setup)
	}
}

type broker struct {
	name    string
	options *redis.Options
	setup   bus.Setup
	admin   *redis.Client

	mu      sync.Mutex
	streams map[string]int // each that the run has used, and its limit or zero
}

func (b *broker) String() string  { return b.name }
func (*broker) Separator() string { return ":" }

func (b *broker) Open(transport *adapter.Transport) error {
	options := *b.options
	options.ReadTimeout = adapter.ConnectLimit
	b.admin = redisurl.Client(&options, transport)
	if err := ping(transport.Context(), b.admin); err != nil {
		return err
	}
	size := adapter.MessageSize(b.setup)
	if size <= leastBulkLimit {
		return nil
	}
	// Without a stream this stores nothing, but the server must read it all.
	trial := &redis.XAddArgs{Stream: wire.Topic(b.setup.Run, "trial", ":"), NoMkStream: true, Values: []any{field, make([]byte, size)}}
	if err := b.admin.XAdd(transport.Context(), trial).Err(); !errors.Is(err, redis.Nil) && !redis.IsPermissionError(err) {
		return adapter.Unsupported("it did not take a trial message of %d bytes, the size of the largest event with its envelope: use a smaller payload, or raise its proto-max-bulk-len and client-query-buffer-limit", size)
	}
	return nil
}

// ping is content with a server that knows the user, and does not allow them PING.
func ping(ctx context.Context, client *redis.Client) error {
	if err := client.Ping(ctx).Err(); !redis.IsPermissionError(err) {
		return err
	}
	return nil
}

// use notes a stream for removal, raises its limit to at least limit, and returns that.
func (b *broker) use(stream string, limit int) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.streams[stream] = max(b.streams[stream], limit)
	return b.streams[stream]
}

func (b *broker) used() map[string]int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.streams)
}

// Trim only looks: each XADD has trimmed its stream.
func (b *broker) Trim(ctx context.Context) (map[workqueue.Shard]uint64, error) {
	starts := map[workqueue.Shard]uint64{}
	for stream, limit := range b.used() {
		if limit == 0 {
			continue
		}
		first, err := b.admin.XRangeN(ctx, stream, "-", "+", 1).Result()
		if err != nil {
			return nil, err
		}
		if len(first) > 0 {
			starts[workqueue.Shard{Stream: stream}] = position(first[0].ID)
		}
	}
	return starts, nil
}

// position orders entries as their IDs do, which are milliseconds and a count.
func position(id string) uint64 {
	before, after, _ := strings.Cut(id, "-")
	milliseconds, _ := strconv.ParseUint(before, 10, 64)
	count, _ := strconv.ParseUint(after, 10, 64)
	return milliseconds<<20 + count
}

func (b *broker) Close(ctx context.Context) error {
	defer b.admin.Close()
	if streams := slices.Collect(maps.Keys(b.used())); len(streams) > 0 {
		return b.admin.Unlink(ctx, streams...).Err()
	}
	return nil
}

type sender struct {
	*broker
	client    *redis.Client
	transport *adapter.Transport
	groups    *workqueue.Groups
}

func (b *broker) Sender(transport *adapter.Transport, to *workqueue.Groups) (adapter.Sender, error) {
	s := sender{b, redisurl.Client(b.options, transport), transport, to}
	if err := ping(transport.Context(), s.client); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s sender) Send(batch []adapter.Message, answers []error) {
	ctx, pipe := s.transport.Context(), s.client.Pipeline()
	for _, m := range batch {
		pipe.XAdd(ctx, &redis.XAddArgs{Stream: m.Topic, MaxLen: int64(s.use(m.Topic, 0)), Values: []any{field, m.Data}})
	}
	replies, _ := pipe.Exec(ctx) // its error is the first of theirs
	for i, m := range batch {
		id, err := replies[i].(*redis.StringCmd).Result()
		if answers[i] = err; redisurl.IsReply(err) {
			answers[i] = adapter.Refused(fmt.Errorf("XADD: %w", err))
		} else if err == nil && s.use(m.Topic, 0) > 0 {
			s.groups.Stored(m, workqueue.Shard{Stream: m.Topic}, position(id))
		}
	}
}

func (s sender) Over() context.Context { return s.transport.Context() }
func (s sender) Close()                { s.client.Close() }
