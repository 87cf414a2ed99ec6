package kafkabus_test

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/broker/kafkabus"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/feed"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/report"
)

// imitation is kfake, which can be made to give any reply.
type imitation struct {
	*kfake.Cluster
	t *testing.T
}

func imitate(t *testing.T) imitation {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	return imitation{cluster, t}
}

func (k imitation) opener() bus.Opener { return kafkabus.Opener("kafka://" + k.ListenAddrs()[0]) }

func (k imitation) admin() *kadm.Client { return connect(k.t, kgo.SeedBrokers(k.ListenAddrs()...)) }

// fail answers every request of those kinds with an error.
func (k imitation) fail(with *kerr.Error, kinds ...kmsg.Key) *kfake.FaultHandle {
	return k.Fault(kfake.Fault{Keys: kinds, Err: with, Count: -1})
}

// failCommits spares the one that tries the permission, which is no member's.
func (k imitation) failCommits(with *kerr.Error) {
	k.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: with, Count: -1, When: func(r kmsg.Request) bool {
		return r.(*kmsg.OffsetCommitRequest).MemberID != ""
	}})
}

// run offers 100 events to one member.
func (k imitation) run(consume string) (*report.Report, error) {
	return lab.Run(k.t.Context(), labtest.Parse(k.t, `
report: brief
classes: [{name: job, kind: command}]
subscribers: [{name: worker, role: slow, consume: {kind: log, `+consume+`}}]
phases: [{name: load, duration: 1s, rate: 100}]
drain: 3s`), lab.WithBusOpener(k.opener()))
}

func TestEventsThatTheBrokerKeepsRefusingAreRejectedInItsWords(t *testing.T) {
	t.Parallel()
	for _, reply := range []*kerr.Error{kerr.NotEnoughReplicas, kerr.NotEnoughReplicasAfterAppend} {
		t.Run(reply.Message, func(t *testing.T) {
			t.Parallel()
			k := imitate(t)
			k.fail(reply, kmsg.Produce)
			r, err := k.run("")
			require.NoError(t, err)
			assert.Equal(t, report.Fail, r.Verdict)
			assert.Contains(t, incidents(r), "publisher: "+reply.Message+":")
			assert.Zero(t, r.Total.Subscribers["worker"].Unaccounted)
			require.NotEmpty(t, r.Losses)
			for _, loss := range r.Losses {
				assert.Equal(t, report.Rejected, loss.Outcome)
				assert.Contains(t, loss.Cause, reply.Message)
			}
		})
	}
}

func TestCommitsThatFailAreNamedAndARunThatTheyHoldUpDoesNotPass(t *testing.T) {
	t.Parallel()
	k := imitate(t)
	k.failCommits(kerr.CoordinatorLoadInProgress)
	r, err := k.run("prefetch: 2")
	require.NoError(t, err)
	assert.Contains(t, incidents(r), "a commit failed: COORDINATOR_LOAD_IN_PROGRESS")
	assert.Positive(t, r.Total.Subscribers["worker"].Pending)
	assert.Equal(t, report.Fail, r.Verdict)
}

func TestCommitsByIntervalThatFailAreNamed(t *testing.T) {
	t.Parallel()
	k := imitate(t)
	k.failCommits(kerr.InvalidCommitOffsetSize)
	r, err := k.run("commit_every: 100ms")
	require.NoError(t, err)
	assert.Contains(t, incidents(r), "a commit failed: INVALID_COMMIT_OFFSET_SIZE")
}

func TestALeaderThatIsMissingAtTheEndIsWaitedFor(t *testing.T) {
	t.Parallel()
	for _, kind := range []kmsg.Key{kmsg.ListOffsets, kmsg.Fetch} {
		t.Run(kind.Name(), func(t *testing.T) {
			t.Parallel()
			k := imitate(t)
			q := k.group(func(string) {})
			for id := range uint64(120) {
				require.NoError(t, q.Publish(t.Context(), bus.Event{Topic: "events", ID: id + 1}))
			}
			fault := k.fail(kerr.NotLeaderForPartition, kind)
			defer time.AfterFunc(time.Second, fault.Remove).Stop()
			ids, err := q.Remaining(t.Context(), "readers")
			require.NoError(t, err)
			assert.Len(t, ids, 120)
		})
	}
}

func TestALeaderThatStaysMissingIsNamed(t *testing.T) {
	t.Parallel()
	k := imitate(t)
	q := k.group(func(string) {})
	k.fail(kerr.NotLeaderForPartition, kmsg.ListOffsets)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	_, err := q.Remaining(ctx, "readers")
	assert.ErrorContains(t, err, "NOT_LEADER_FOR_PARTITION")
}

func TestACoordinatorThatNeverComesIsNamed(t *testing.T) {
	t.Parallel()
	k := imitate(t)
	k.fail(kerr.CoordinatorNotAvailable, kmsg.FindCoordinator)
	waiting, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	q := k.group(func(string) { giveUp() }) // which spares the test the whole limit
	err := q.Join(waiting, reader)
	assert.ErrorContains(t, err, "COORDINATOR_NOT_AVAILABLE")
}

var reader = bus.Member{Name: "reader", Group: "readers", Assigned: func([]int) {}, Stalled: func() time.Duration { return 0 }}

func (k imitation) group(note func(string)) bus.Queue {
	q := open(k.t, k.opener(), "one")
	require.NoError(k.t, q.CreateGroup(k.t.Context(), readers(note)))
	return q
}

// refuseTopics answers each request for a topic, and creates none.
func (k imitation) refuseTopics(with *kerr.Error, message string) {
	k.ControlKey(kmsg.CreateTopics.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		k.KeepControl()
		response := r.ResponseKind().(*kmsg.CreateTopicsResponse)
		response.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: r.(*kmsg.CreateTopicsRequest).Topics[0].Topic, ErrorCode: with.Code, ErrorMessage: &message}}
		return response, nil, true
	})
}

func TestAPolicyIsQuoted(t *testing.T) {
	t.Parallel()
	k := imitate(t)
	k.refuseTopics(kerr.PolicyViolation, "a topic needs three replicas")
	_, err := k.run("")
	assert.ErrorContains(t, err, "POLICY_VIOLATION: a topic needs three replicas")
}

func TestATopicThatAppearsAfterItsCreationTimedOutIsRemoved(t *testing.T) {
	t.Parallel()
	k := imitate(t)
	k.refuseTopics(kerr.RequestTimedOut, "")
	deletions := k.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DeleteTopics}, Observe: true, Count: -1})
	q := open(t, k.opener(), "one")
	require.ErrorContains(t, q.CreateGroup(t.Context(), readers(func(string) {})), "REQUEST_TIMED_OUT")

	var late sync.WaitGroup
	late.Go(func() {
		assert.NoError(t, deletions.Wait(t.Context(), 1))
		assert.NoError(t, k.CreateTopic("pressurelab.one.events", 1, nil))
	})
	require.NoError(t, q.Close())
	late.Wait()
	assert.Empty(t, leftovers(t, k.admin()))
}

func TestAGroupIsRemovedThoughACrashedMembersSessionHasNotPassed(t *testing.T) {
	t.Parallel()
	k := imitate(t)
	q := k.group(func(string) {})
	alive, crash := context.WithCancelCause(t.Context())
	defer crash(nil)
	require.NoError(t, q.Join(alive, reader))
	crash(bus.ErrCrashed)
	require.NoError(t, q.Close())
	assert.Empty(t, leftovers(t, k.admin()))
}

func TestABufferThatCannotBeKeptIsRefusedBeforeTheRun(t *testing.T) {
	t.Parallel()
	k := imitate(t)
	k.fail(kerr.TopicAuthorizationFailed, kmsg.DeleteRecords)
	_, err := lab.Run(t.Context(), labtest.Parse(t, `
subscribers: [{name: worker, consume: {kind: log}, buffer: {limit: 10, on_full: drop_oldest}}]
phases: [{name: load, duration: 1h, rate: 1}]`), lab.WithBusOpener(k.opener()))
	assert.ErrorContains(t, err, "DeleteRecords: TOPIC_AUTHORIZATION_FAILED")
	assert.Empty(t, leftovers(t, k.admin()))
}

func TestReplicasMustBeANumber(t *testing.T) {
	t.Parallel()
	k := imitate(t)
	for _, text := range []string{"0", "-1", "three", "70000"} {
		_, err := kafkabus.Opener("kafka://"+k.ListenAddrs()[0]+"?replicas="+text)(t.Context(), bus.Setup{Run: "one"})
		assert.ErrorContains(t, err, "replicas must be a number from 1", text)
	}
}

// mortal is a listener that takes its connections with it. Those of a node that kfake has
// removed would go on answering.
type mortal struct {
	net.Listener
	alive context.Context
	die   context.CancelFunc
}

func listenMortally(network, address string) (net.Listener, error) {
	listener, err := net.Listen(network, address)
	alive, die := context.WithCancel(context.Background())
	return mortal{listener, alive, die}, err
}

func (m mortal) Accept() (net.Conn, error) {
	conn, err := m.Listener.Accept()
	if err == nil {
		context.AfterFunc(m.alive, func() { conn.Close() })
	}
	return conn, err
}

func (m mortal) Close() error {
	defer m.die()
	return m.Listener.Close()
}

func TestEachQuestionAboutAProgramsGroupFollowsACoordinatorThatHasDied(t *testing.T) {
	t.Parallel()
	look := func(t *testing.T, _ feed.Host, f feed.Feed, _ feed.Spec) {
		account, err := f.Look(t.Context())
		require.NoError(t, err)
		assert.Equal(t, feed.Settled, account.Standing(feed.Position{}))
	}
	for name, ask := range map[string]func(*testing.T, feed.Host, feed.Feed, feed.Spec){
		"its offsets": look,
		"its state": func(t *testing.T, host feed.Host, _ feed.Feed, spec feed.Spec) {
			_, err := host.OpenFeed(t.Context(), spec)
			assert.ErrorContains(t, err, `the group "billing" already exists`)
		},
		"its removal": func(*testing.T, feed.Host, feed.Feed, feed.Spec) {},
	} {
		t.Run(name, func(t *testing.T) {
			cluster, err := kfake.NewCluster(kfake.NumBrokers(3), kfake.ListenFn(listenMortally))
			require.NoError(t, err)
			t.Cleanup(cluster.Close)
			k, spec := imitation{cluster, t}, feed.Spec{Subscriber: "billing", Group: "billing", Partitions: 1}
			for k.CoordinatorFor(spec.Group) == 2 { // its controller, for which kfake elects no other
				k.RehashCoordinators()
			}
			host := open(t, k.opener(), "one").(feed.Host)
			f, err := host.OpenFeed(t.Context(), spec)
			require.NoError(t, err)
			var first kadm.Offsets
			first.AddOffset(f.Layout().Topic, 0, 1, -1)
			require.NoError(t, k.admin().CommitAllOffsets(t.Context(), spec.Group, first))
			look(t, host, f, spec)

			require.NoError(t, k.RemoveNode(k.CoordinatorFor(spec.Group)))
			ask(t, host, f, spec)
			require.NoError(t, f.Close(t.Context()))
			assert.Nil(t, k.GroupInfo(spec.Group))
		})
	}
}
