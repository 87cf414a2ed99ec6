package kafkabus

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

const (
	// heartbeat is how soon a member hears of a rebalance. Kafka's 3 s would add to
	// each one a pause that the scenario did not ask for.
	heartbeat = 100 * time.Millisecond

	leastSession = 3 * heartbeat
	leastPeriod  = 100 * time.Millisecond // that the client takes for commit_every and poll_limit
)

// backlog is a consumer group. A plain subscriber has none, and reads every partition.
type backlog struct {
	*broker
	group *workqueue.Group

	mu     sync.Mutex
	next   kadm.Offsets      // where a plain subscriber is, and where a group began
	shares map[*consumer]int // how many partitions each member has
}

func (b *broker) Create(ctx context.Context, g *workqueue.Group, others []*workqueue.Group) (workqueue.Backlog, error) {
	if err := cmp.Or(g.Need(scenario.Log, g.Overlapping(others)...), b.refuse(g)); err != nil {
		return nil, err
	}
	want := topic{partitions: max(1, g.Consume.Partitions)}
	if g.Buffer != nil {
		want.keep = g.Buffer.Limit
	}
	for _, name := range g.Sources {
		t, err := b.ensure(ctx, name, want)
		if err != nil {
			return nil, err
		}
		if !g.Plain && *t != want {
			return nil, adapter.Unsupported("partitions and a buffer belong to the topic, and another subscriber gave it %d partitions; "+
				"give each subscriber of a topic the same consume.partitions and buffer", t.partitions)
		}
	}
	next, err := b.ends(ctx, g.Sources...)
	if err == nil && !g.Plain {
		err = b.tryGroup(ctx, g.ID, next)
	}
	if err != nil {
		return nil, err
	}
	b.record(g)
	return &backlog{broker: b, group: g, next: next, shares: map[*consumer]int{}}, nil
}

func (b *broker) refuse(g *workqueue.Group) error {
	least := max(leastSession, time.Duration(b.limits[minSession])*time.Millisecond)
	most := time.Duration(b.limits[maxSession]) * time.Millisecond
	switch c := g.Consume; {
	case g.Plain:
	case c.Session < least:
		return adapter.Unsupported("consume.session must be at least %v, for this broker's %s", least, minSession)
	case most > 0 && c.Session > most:
		return adapter.Unsupported("consume.session must be at most %v, for this broker's %s", most, maxSession)
	case c.PollLimit < leastPeriod || c.CommitEvery != 0 && c.CommitEvery < leastPeriod:
		return adapter.Unsupported("consume.poll_limit and commit_every must be at least %v for Kafka's client", leastPeriod)
	case g.Buffer != nil && len(g.Sources) > 1:
		return adapter.Unsupported("a buffer here is the retention of one topic; use one topic")
	}
	return nil
}

func (b *broker) record(g *workqueue.Group) {
	c := g.Consume
	g.Record("partitions", c.Partitions)
	b.mu.Lock()
	g.Record("replication.factor", cmp.Or(b.replication.factor, "unknown"))
	g.Record("min.insync.replicas", cmp.Or(b.replication.minInSync, "unknown"))
	b.mu.Unlock()
	g.Record("acks", "all")
	g.Record("max.poll.records", c.Prefetch)
	g.Record("max.poll.interval.ms", c.PollLimit.Milliseconds())
	g.Record("session.timeout.ms", c.Session.Milliseconds())
	g.Record("heartbeat.interval.ms", heartbeat.Milliseconds())
	g.Record("partition.assignment.strategy", balancer(c).ProtocolName())
	g.Record("enable.auto.commit", c.CommitEvery > 0)
	if c.CommitEvery > 0 {
		g.Record("auto.commit.interval.ms", c.CommitEvery.Milliseconds())
	}
	if c.Rebalance > 0 {
		g.Record("pause after an assignment", fmt.Sprint(c.Rebalance, ", on top of what the broker takes"))
	}
	if g.Buffer != nil {
		g.Record("records kept in a partition, by DeleteRecords", g.Buffer.Limit)
	}
}

func balancer(c scenario.Consume) kgo.GroupBalancer {
	if c.Eager {
		return kgo.StickyBalancer()
	}
	return kgo.CooperativeStickyBalancer()
}

// Remaining reads from the last commit to the end.
func (l *backlog) Remaining(ctx context.Context, yield func([]byte)) error {
	from, ends, err := l.span(ctx)
	if err != nil || len(from) == 0 {
		return err
	}
	transport := adapter.NewTransport(0, scenario.Link{})
	defer transport.Cut()
	reader, err := l.client(transport, kgo.ConsumePartitions(from.KOffsets()), kgo.KeepRetryableFetchErrors())
	if err != nil {
		return err
	}
	defer reader.Close()
	for len(from) > 0 {
		fetches := reader.PollFetches(ctx)
		if err := fetches.Err(); kerr.IsRetriable(err) {
			l.group.Trouble(err)
		} else if err != nil {
			return err
		}
		for r := range fetches.RecordsAll() {
			if end := ends[r.Topic][r.Partition].At; r.Offset < end {
				if yield(r.Value); r.Offset == end-1 {
					from.Delete(r.Topic, r.Partition)
				}
			}
		}
	}
	return nil
}

// span returns where the group stands in the partitions that it has not finished, and their ends.
func (l *backlog) span(ctx context.Context) (from, ends kadm.Offsets, err error) {
	var committed kadm.OffsetResponses
	if !l.group.Plain {
		committed, err = persist(ctx, func(ctx context.Context) (kadm.OffsetResponses, error) { return l.commits(ctx, l.group.ID) })
		if err != nil {
			return nil, nil, err
		}
	}
	starts, err := listOffsets(ctx, l.admin.ListStartOffsets, l.group.Sources)
	if err != nil {
		return nil, nil, err
	}
	ends, err = l.ends(ctx, l.group.Sources...)
	l.mu.Lock()
	defer l.mu.Unlock()
	ends.Each(func(end kadm.Offset) {
		t, p := end.Topic, end.Partition
		if at := max(l.next[t][p].At, committed[t][p].At, starts[t][p].At); at < end.At {
			from.AddOffset(t, p, at, -1)
		}
	})
	return from, ends, err
}

func (l *backlog) Remove(ctx context.Context) error {
	if l.group.Plain {
		return nil
	}
	return l.removeGroup(ctx, l.group.ID)
}
