package broker_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
	"github.com/pressurelab/pressurelab/lab/broker/rabbitbus"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// prepare opens a bus and creates a group that needs all that a group can.
func prepare(t *testing.T, url, run string) error {
	b, err := tryOpen(t, url, bus.Setup{Run: run})
	if err != nil {
		return err
	}
	defer b.Close()
	g := &group{queue: b.(bus.Queue)}
	spec := g.spec(1)
	spec.Consume.Attempts, spec.Buffer = 2, &scenario.Buffer{Limit: 5, OnFull: scenario.DropOldest}
	return g.queue.CreateGroup(t.Context(), spec)
}

func asUser(url, user string) string { return strings.Replace(url, "://", "://"+user+":secret@", 1) }

// Each user lacks one of the permissions that docs/brokers.md lists, but the last has just those.
func TestAPermissionThatRedisStreamsWouldNeedIsNamedBeforeTheRun(t *testing.T) {
	t.Parallel()
	needs := strings.Fields("xadd xgroup|create xgroup|destroy xreadgroup xread xack xpending xclaim xinfo|groups xrange xrevrange unlink")
	var users []string
	for i := range len(needs) + 1 {
		granted := slices.Concat(needs[:i], needs[min(i+1, len(needs)):])
		users = append(users, fmt.Sprintf("user u%d on >secret ~pressurelab:* +%s", i, strings.Join(granted, " +")))
	}
	url := brokertest.RedisStreams(t, brokertest.Config{Lines: users})
	for i, need := range needs {
		err := prepare(t, asUser(url, fmt.Sprint("u", i)), "refused")
		assert.ErrorContains(t, err, "would need "+strings.ToUpper(strings.Replace(need, "|", " ", 1))+" (NOPERM")
	}
	assert.False(t, redisHolds(t, url, "refused"))
	checkWholeRun(t, asUser(url, fmt.Sprint("u", len(needs))))
}

func TestAPermissionThatJetStreamWouldNeedIsNamedBeforeTheRun(t *testing.T) {
	t.Parallel()
	needs := strings.Fields(`pressurelab.> $JS.ACK.> $JS.API.STREAM.CREATE.> $JS.API.STREAM.DELETE.> $JS.API.STREAM.UPDATE.> $JS.API.STREAM.INFO.>
		$JS.API.STREAM.MSG.GET.> $JS.API.CONSUMER.CREATE.> $JS.API.CONSUMER.INFO.> $JS.API.CONSUMER.MSG.NEXT.> $JS.API.CONSUMER.DELETE.>`)
	const advisories = "$JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES.>"
	users := []string{"{user: admin}", `{user: deaf, password: secret, permissions: {subscribe: "_INBOX.>"}}`}
	for i := range len(needs) + 1 {
		granted := slices.Concat(needs[:i], needs[min(i+1, len(needs)):])
		users = append(users, fmt.Sprintf(`{user: u%d, password: secret, permissions: {publish: ["%s"], subscribe: ["_INBOX.>", %q]}}`,
			i, strings.Join(granted, `", "`), advisories))
	}
	url := brokertest.JetStream(t, brokertest.Config{Lines: []string{"authorization {users: [" + strings.Join(users, ", ") + "]}, no_auth_user: admin"}})
	for i, need := range needs {
		assert.ErrorContains(t, prepare(t, asUser(url, fmt.Sprint("u", i)), "refused"), strings.TrimSuffix(need, ">"))
	}
	assert.ErrorContains(t, prepare(t, asUser(url, "deaf"), "refused"), strings.TrimSuffix(advisories, ">"))
	assert.False(t, jetStreamHolds(t, url, "refused"))
	checkWholeRun(t, asUser(url, fmt.Sprint("u", len(needs))))
}

// rabbitUsers have the permissions that docs/brokers.md lists, but for the one in their name.
func rabbitUsers(t *testing.T) brokertest.Config {
	users := map[string]brokertest.RabbitPermissions{}
	for _, lacking := range []string{"configure", "write", "read", "nothing"} {
		users[lacking] = brokertest.RabbitPermissions{"configure": `^pressurelab\.`, "write": `^pressurelab\.`, "read": `^pressurelab\.`}
		if lacking != "nothing" {
			users[lacking][lacking] = "^$"
		}
	}
	return brokertest.Config{Lines: []string{brokertest.RabbitUsers(t, "secret", users)}}
}

func checkRabbitPermissions(t *testing.T, url string) {
	url += "?queue_type=quorum"
	for _, lacking := range []string{"configure", "write", "read"} {
		err := prepare(t, asUser(url, lacking), "refused")
		assert.ErrorContains(t, err, "to "+lacking)
		assert.ErrorContains(t, err, "ACCESS_REFUSED")
	}
	assert.False(t, rabbitHolds(t, url, "refused"))
	checkWholeRun(t, asUser(url, "nothing"))
}

// checkWholeRun has a member refuse an event until it is dead-lettered, and ends as a run does.
func checkWholeRun(t *testing.T, url string) {
	b := open(t, url, defaults)
	g := &group{queue: b.(bus.Queue), answer: func(d bus.Delivery) { _ = d.Settle(bus.Nack) }}
	spec := g.spec(1)
	spec.Consume.Attempts, spec.Buffer = 2, &scenario.Buffer{Limit: 5, OnFull: scenario.DropOldest}
	require.NoError(t, g.queue.CreateGroup(t.Context(), spec))
	publish(t, b, 1, 1, 10)
	g.join(t.Context(), t, scenario.Link{})
	require.Eventually(t, func() bool { return g.declared.Load() == 1 }, patience, time.Millisecond)
	g.leave()
	remaining, err := g.queue.Remaining(t.Context(), "readers")
	require.NoError(t, err)
	assert.Empty(t, remaining)
	require.NoError(t, b.Close())
	assert.NotRegexp(t, "(?i)down|perm|refused it|could not", g.noted())
}

func checkRabbitAlarm(t *testing.T, url string) {
	const alarm = "the broker blocks publishers: low on memory"
	b := open(t, url, defaults)
	g := carryOne(t, b, 10)

	var lift func()
	r, err := lab.Run(t.Context(), labtest.Parse(t, `
report: brief
drain: 100ms
classes: [{name: job, kind: command}]
subscribers: [{name: worker, role: slow, consume: {}}]
phases: [{name: load, duration: 500ms, rate: 100}]`), lab.WithBusOpener(func(ctx context.Context, setup bus.Setup) (bus.Bus, error) {
		opened, err := rabbitbus.Opener(url)(ctx, setup)
		lift = brokertest.RabbitMemoryAlarm(t, url)
		return opened, err
	}))
	require.NoError(t, err)
	assert.Zero(t, r.Conservation[0].Unaccounted, "it stands to the end")
	assert.True(t, slices.ContainsFunc(r.Losses, func(l report.Loss) bool {
		return l.Outcome == report.Rejected && l.Cause == "never confirmed: "+alarm
	}), "%v", r.Losses)
	assert.Contains(t, fmt.Sprint(r.Incidents), "publisher: "+alarm)
	assert.NotContains(t, fmt.Sprint(r.Incidents), "closed the connection")
	assert.NotEqual(t, report.Pass, r.Verdict)

	_, err = tryOpen(t, url, bus.Setup{Run: "alarmed"})
	assert.ErrorContains(t, err, alarm, "it stands before the run")
	assert.False(t, rabbitHolds(t, url, "alarmed"))

	publish(t, b, 2, 50, 10)
	g.awaitNote(t, "publisher: "+alarm)
	lift()
	g.awaitEvent(t, 50)
	g.awaitNote(t, "recovered from: "+alarm)
	assert.Equal(t, ids(1, 50), g.got(), "it passes")
}

// checkRabbitExpiry has the server quote each queue's expiry, by declaring it without one.
func checkRabbitExpiry(t *testing.T, url string) {
	classic, quorum := rand.Text(), rand.Text()
	createGroup(t, join(t, url, bus.Setup{Run: classic, Length: 5 * time.Second}))
	createGroup(t, join(t, url+"?queue_type=quorum", bus.Setup{Run: quorum, Length: 5 * time.Second}))
	conn, err := amqp.Dial(url)
	require.NoError(t, err)
	defer conn.Close()
	for _, name := range []string{classic + ".events.anchor", classic + ".group1-readers", quorum + ".group1-readers.dead"} {
		channel, err := conn.Channel()
		require.NoError(t, err)
		_, err = channel.QueueDeclare("pressurelab."+name, true, false, false, false, nil)
		assert.Regexp(t, `x-expires.*65000`, err, name)
	}
}

func TestAnEventThatWasSentIntoAConnectionThatDiedIsNotLostInSilence(t *testing.T) {
	t.Parallel()
	url := brokertest.RedisStreams(t, plain)
	b := open(t, url, defaults)
	g := carryOne(t, b, 10)
	admin := redis.NewClient(&redis.Options{Addr: host(t, url), Protocol: 2})
	defer admin.Close()
	g.leave()
	require.NoError(t, admin.Do(t.Context(), "CLIENT", "PAUSE", time.Hour.Milliseconds(), "WRITE").Err())
	publish(t, b, 2, 2, 10)
	held := regexp.MustCompile(`flags=b .*cmd=xadd`)
	require.Eventually(t, func() bool { return held.MatchString(admin.ClientList(t.Context()).Val()) }, patience, time.Millisecond)
	require.NoError(t, admin.ClientKillByFilter(t.Context(), "TYPE", "normal").Err())
	require.NoError(t, admin.ClientUnpause(t.Context()).Err())
	g.awaitNote(t, "publisher: reconnected")

	remaining, err := g.queue.Remaining(t.Context(), "readers")
	require.NoError(t, err)
	assert.NotContains(t, remaining, uint64(2))
	assert.Equal(t, ids(2, 2), g.lostTo("never confirmed: the broker closed the connection"))
}

func TestAJetStreamAccountThatWantsASizeGetsOneAndAFullStreamSaysSo(t *testing.T) {
	t.Parallel()
	url := brokertest.JetStream(t, brokertest.Config{Lines: []string{
		"accounts {APP {jetstream {max_bytes_required: true, max_file: 100MB, disk_max_stream_bytes: 40MB, max_ack_pending: 2000}, users: [{user: ann}]}}, no_auth_user: ann",
	}})
	assert.Contains(t, carryOne(t, open(t, url, defaults), 10).noted(), "max_bytes = 32MiB")

	b := open(t, url+"?max_bytes=64KiB", defaults)
	g := createGroup(t, b)
	var refused []uint64
	for _, id := range ids(1, 20) {
		if err := b.Publish(t.Context(), bus.Event{Topic: topic, ID: id, Payload: make([]byte, 10_000)}); err != nil {
			assert.ErrorContains(t, err, "maximum bytes exceeded")
			refused = append(refused, id)
		}
	}
	remaining, err := g.queue.Remaining(t.Context(), "readers")
	require.NoError(t, err)
	assert.Equal(t, ids(1, 6), remaining)
	assert.ElementsMatch(t, ids(7, 20), append(refused, g.lostTo("maximum bytes exceeded")...))
}

func TestRedisStreamsRunsOnAClusterFromAnyNodeAndLeavesNothing(t *testing.T) {
	t.Parallel()
	nodes := brokertest.RedisCluster(t)
	for i, url := range nodes { // one has the run's slot, and the other does not
		b := join(t, url, bus.Setup{Run: "clustered"})
		g := &group{queue: b.(bus.Queue)}
		spec := g.spec(7)
		spec.Topics = []string{topic, "other"}
		require.NoError(t, g.queue.CreateGroup(t.Context(), spec))
		g.join(t.Context(), t, scenario.Link{})
		for id, topic := range map[uint64]string{1: topic, 2: "other"} {
			require.NoError(t, b.Publish(t.Context(), bus.Event{Topic: topic, ID: id}))
			g.awaitEvent(t, id)
		}
		held := func(node string) bool { return redisHolds(t, node, "clustered") }
		require.True(t, slices.ContainsFunc(nodes, held))
		require.NoError(t, b.Close())
		assert.False(t, slices.ContainsFunc(nodes, held), "from node %d", i)
		assert.NotRegexp(t, "down|removed", g.noted())
	}
}
