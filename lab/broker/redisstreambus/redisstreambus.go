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
	"github.com/pressurelab/pressurelab/lab/bus"
)

const (
	field = "event" // an entry's only one

	// maxIdle is under a second, the shortest timeout after which a server can close
	// an idle connection.
	maxIdle = 500 * time.Millisecond
)

// Opener joins the server at url, which is redis+streams:// or rediss+streams://, with
// the credentials and options of package redisbus. The bus is a [bus.Queue].
func Opener(url string) bus.Opener {
	return func(ctx context.Context, setup bus.Setup) (bus.Bus, error) {
		options, err := redisurl.Parse(url)
		if err != nil {
			return nil, err
		}
		options.ConnMaxIdleTime, options.DisableIdentity = maxIdle, true
		// A reply takes as long as a link or a stall makes it. Cutting the transport ends the wait.
		options.ReadTimeout = cmp.Or(options.ReadTimeout, -1)
		at := &adapter.Endpoint{Name: "Redis Streams at " + address.Redact(url), Separator: ":", Setup: setup}
		return workqueue.Open(ctx, at, &broker{Endpoint: at, options: options, streams: map[string]int{}})
	}
}

type broker struct {
	*adapter.Endpoint
	options *redis.Options

	transport *adapter.Transport // for managing the run
	admin     *redis.Client
	hashTag   string // ends each key, on a cluster

	mu      sync.Mutex
	streams map[string]int // each that the run has used, and its limit or zero
}

// use notes a stream for removal, raises its limit to at least limit, and returns that.
func (b *broker) use(stream string, limit int) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.streams[stream] = max(b.streams[stream], limit)
	return b.streams[stream]
}

// position orders entries as their IDs do, which are milliseconds and a count.
func position(id string) uint64 {
	before, after, _ := strings.Cut(id, "-")
	milliseconds, _ := strconv.ParseUint(before, 10, 64)
	count, _ := strconv.ParseUint(after, 10, 64)
	return milliseconds<<20 + count
}

func (b *broker) Close(ctx context.Context) error {
	if b.admin == nil {
		return nil
	}
	defer b.admin.Close()
	b.mu.Lock()
	defer b.mu.Unlock()
	if streams := slices.Collect(maps.Keys(b.streams)); len(streams) > 0 {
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
		stream := s.key(m.Topic)
		pipe.XAdd(ctx, &redis.XAddArgs{Stream: stream, MaxLen: int64(s.use(stream, 0)), Values: []any{field, m.Data}})
	}
	replies, _ := pipe.Exec(ctx) // its error is the first of theirs
	for i, m := range batch {
		id, err := replies[i].(*redis.StringCmd).Result()
		if answers[i] = err; redisurl.IsReply(err) {
			answers[i] = adapter.Refused(fmt.Errorf("XADD: %w", err))
		} else if err == nil {
			s.groups.Stored(m, 0, position(id))
		}
	}
}

func (s sender) Over() context.Context { return s.transport.Context() }
func (s sender) Close()                { s.client.Close() }
