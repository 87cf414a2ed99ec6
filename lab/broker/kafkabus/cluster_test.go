//go:build pressure

package kafkabus_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
	"github.com/pressurelab/pressurelab/lab/broker/kafkabus"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/report"
)

const patience = time.Minute

// cluster is three real nodes.
type cluster struct {
	urls  []string // by node ID
	admin *kadm.Client
}

// The subtests share the nodes, and each leaves one dead.
func TestThreeNodes(t *testing.T) {
	t.Parallel()
	c := cluster{urls: brokertest.KafkaCluster(t, brokertest.Config{Lines: []string{"broker.session.timeout.ms=4000", "broker.heartbeat.interval.ms=500"}})}
	c.admin = connect(t, kgo.SeedBrokers(strings.Split(strings.ReplaceAll(strings.Join(c.urls, ","), "kafka://", ""), ",")...), kgo.MetadataMinAge(100*time.Millisecond))

	var dead int32
	t.Run("the death of a leader that is also the coordinator loses nothing", func(t *testing.T) {
		r := c.run(t, "", 3, 20*time.Second, func(topic kadm.TopicDetail, coordinator int32) {
			dead = coordinator
			leads := false
			for _, p := range topic.Partitions {
				leads = leads || p.Leader == dead
			}
			assert.True(t, leads, "each node should lead one of the three partitions")
			brokertest.Kill(t, c.urls[dead])
		})
		books := r.Total.Subscribers["worker"]
		assert.Equal(t, report.Pass, r.Verdict, "%v", r.Unmet())
		assert.Equal(t, r.Total.Planned, books.Completed)
		assert.Contains(t, strings.Join(r.Notes, "\n"), "replication.factor 3, min.insync.replicas 2, acks all")

		outages := 0
		for _, i := range r.Incidents {
			if i.Kind == report.Outage && i.Until > i.At {
				outages++
			}
		}
		assert.Positive(t, outages, "an outage should be dated")
		assert.Empty(t, leftovers(t, c.admin))
		t.Logf("%d completed, %d repeats, the longest wait %v\n%s", books.Completed, books.Duplicates, books.AgeEnd.Max, incidents(r))
	})

	brokertest.Restart(t, c.urls[dead])
	c.awaitReplicas(t)
	t.Run("too few replicas in sync are named, and no event is unaccounted", func(t *testing.T) {
		r := c.run(t, "?replicas=2", 1, 10*time.Second, func(topic kadm.TopicDetail, _ int32) {
			p := topic.Partitions[0]
			follower := slices.IndexFunc(p.Replicas, func(node int32) bool { return node != p.Leader })
			brokertest.Kill(t, c.urls[p.Replicas[follower]])
		})
		assert.Equal(t, report.Fail, r.Verdict)
		assert.Contains(t, strings.Join(r.Notes, "\n"), "replication.factor 2, min.insync.replicas 2")
		assert.Contains(t, incidents(r), "publisher: NOT_ENOUGH_REPLICAS")
		assert.Zero(t, r.Total.Subscribers["worker"].Unaccounted)
		t.Logf("%v\n%+v\n%s", r.Unmet(), r.Losses, incidents(r))
	})
}

// awaitReplicas waits for a restarted node to catch up. Until then, the death of another
// would take the groups' offsets below their minimum of replicas too.
func (c cluster) awaitReplicas(t *testing.T) {
	require.EventuallyWithT(t, func(try *assert.CollectT) {
		topics, err := c.admin.ListTopicsWithInternal(t.Context())
		require.NoError(try, err)
		require.NotEmpty(try, topics)
		topics.EachPartition(func(p kadm.PartitionDetail) { assert.ElementsMatch(try, p.Replicas, p.ISR) })
	}, patience, 100*time.Millisecond)
}

// run calls harm once the members are at work.
func (c cluster) run(t *testing.T, query string, members int, load time.Duration, harm func(topic kadm.TopicDetail, coordinator int32)) *report.Report {
	var run string
	opener := func(ctx context.Context, setup bus.Setup) (bus.Bus, error) {
		run = "pressurelab." + setup.Run
		return kafkabus.Opener(c.urls[0]+query+","+strings.Join(c.urls[1:], ","))(ctx, setup)
	}
	var harming sync.WaitGroup
	defer harming.Wait()
	begin := sync.OnceFunc(func() {
		harming.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			topics, err := c.admin.ListTopics(ctx, run+".jobs")
			coordinator := c.admin.FindGroupCoordinators(ctx, run+".group1-worker")[run+".group1-worker"]
			if assert.NoError(t, err) && assert.NoError(t, coordinator.Err) {
				harm(topics[run+".jobs"], coordinator.NodeID)
			}
		})
	})
	r, err := lab.Run(t.Context(), labtest.Parse(t, fmt.Sprintf(`
report: brief
topic: jobs
classes: [{name: job, kind: command}]
subscribers: [{name: worker, role: slow, members: %d, consume: {kind: log, session: 10s}}]
phases: [{name: load, duration: %v, rate: 50}]
drain: 15s
slo: {progress: 30s}`, members, load)), lab.WithBusOpener(opener), lab.WithHandler("worker", func(_ context.Context, e lab.Event) error {
		if e.ID >= 100 {
			begin()
		}
		return nil
	}))
	require.NoError(t, err)
	require.NoError(t, r.Verify())
	return r
}
