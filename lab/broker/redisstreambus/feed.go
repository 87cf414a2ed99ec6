package redisstreambus

import (
	"cmp"
	"context"
	"fmt"
	"net/url"

	"github.com/redis/go-redis/v9"

	"github.com/pressurelab/pressurelab/lab/broker/internal/relay"
	"github.com/pressurelab/pressurelab/lab/internal/feed"
	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
)

// bodyField holds a program's message.
const bodyField = "data"

// streamFeed is a stream that a user's program reads.
type streamFeed struct {
	relay.Target
	client                  *redis.Client // of the node that has the stream
	layout                  feed.Layout
	streamFound, groupFound bool // before the run
}

func (b *broker) Feed(ctx context.Context, spec feed.Spec, own feed.Layout) (feed.Feed, error) {
	f := &streamFeed{layout: feed.Layout{Broker: report.RedisStreams, Topic: cmp.Or(spec.Topic, own.Topic), Group: cmp.Or(spec.Group, own.Group)}}
	node, _ := redis.IsMovedError(b.admin.Exists(ctx, f.layout.Topic).Err()) // claim meets any other failure again
	f.client = b.connect(cmp.Or(node, b.options.Addr))
	f.Target = target(f.client.Options())
	if err := f.claim(ctx, spec); err != nil {
		f.client.Close()
		return nil, err
	}
	return f, nil
}

func (f *streamFeed) claim(ctx context.Context, spec feed.Spec) error {
	keys, err := f.client.Exists(ctx, f.layout.Topic).Result()
	f.streamFound = keys > 0
	if err := cmp.Or(err, spec.Allow(f.streamFound, "key", f.layout.Topic)); err != nil {
		return err
	}
	if f.streamFound {
		_, f.groupFound, err = f.group(ctx)
		return err
	}
	// An entry that is trimmed at once leaves an empty stream, on which a group can be made.
	return f.client.Do(ctx, "XADD", f.layout.Topic, "MAXLEN", 0, "*", bodyField, "").Err()
}

func (f *streamFeed) Layout() feed.Layout         { return f.layout }
func (*streamFeed) Provide(context.Context) error { return nil }

func target(o *redis.Options) relay.Target {
	u := &url.URL{Scheme: "redis", Host: o.Addr}
	if o.TLSConfig != nil {
		u.Scheme = "rediss"
	}
	if o.Username+o.Password != "" {
		u.User = url.UserPassword(o.Username, o.Password)
	}
	if o.DB != 0 {
		u.Path = fmt.Sprint("/", o.DB)
	}
	return relay.Target{URLs: []*url.URL{u}, Secure: o.TLSConfig != nil}
}

func (f *streamFeed) Publish(ctx context.Context, messages []feed.Message) (positions []feed.Position, err error) {
	pipe := f.client.Pipeline()
	for _, m := range messages {
		pipe.XAdd(ctx, &redis.XAddArgs{Stream: f.layout.Topic, Values: []any{bodyField, m.Body, feed.IDHeader, m.ID, "key", m.Key}})
	}
	replies, err := pipe.Exec(ctx)
	for _, reply := range replies {
		positions = append(positions, feed.Position{Offset: position(reply.(*redis.StringCmd).Val())})
	}
	return positions, err
}

// group finds the program's. On a stream that the run made, a lone one is that by any name.
func (f *streamFeed) group(ctx context.Context) (redis.XInfoGroup, bool, error) {
	groups, err := f.client.XInfoGroups(ctx, f.layout.Topic).Result()
	group, found := list.Find(groups, func(g redis.XInfoGroup) bool { return g.Name == f.layout.Group || len(groups) == 1 && !f.streamFound })
	return group, found, err
}

// Look asks what is pending after it has asked what was delivered. The other way round,
// an entry that was delivered between the two would seem acknowledged.
func (f *streamFeed) Look(ctx context.Context) (feed.Account, error) {
	group, found, err := f.group(ctx)
	if !found {
		return feed.Account{}, err
	}
	ids, err := pendingIDs(ctx, f.client, f.layout.Topic, group.Name, "")
	if err != nil {
		return feed.Account{}, err
	}
	pending, delivered := list.Set(ids, position), position(group.LastDeliveredID)
	return feed.Account{Joined: true, Backlog: group.Pending + max(0, group.Lag), Standings: func(p feed.Position) feed.Standing {
		switch {
		case p.Offset > delivered:
			return feed.Waiting
		case pending[p.Offset]:
			return feed.Delivered
		}
		return feed.Settled
	}}, nil
}

func (f *streamFeed) Close(ctx context.Context) error {
	defer f.client.Close()
	switch {
	case !f.streamFound:
		return f.client.Unlink(ctx, f.layout.Topic).Err()
	case !f.groupFound:
		return f.client.XGroupDestroy(ctx, f.layout.Topic, f.layout.Group).Err()
	}
	return nil
}
