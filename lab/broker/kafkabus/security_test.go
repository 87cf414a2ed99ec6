//go:build pressure

package kafkabus_test

import (
	"cmp"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/broker/internal/address"
	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
	"github.com/pressurelab/pressurelab/lab/broker/kafkabus"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func TestANodeWithCertificatesPasswordsAndACLs(t *testing.T) {
	t.Parallel()
	server := brokertest.Kafka(t, brokertest.Config{ClientCert: true, User: "ann", Password: "hunter2", Lines: []string{
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "allow.everyone.if.no.acl.found=true",
		"group.initial.rebalance.delay.ms=500",
	}})
	u, err := url.Parse(server)
	require.NoError(t, err)
	secure, err := address.TLS(u, true)
	require.NoError(t, err)
	admin := connect(t, kgo.SeedBrokers(u.Host), kgo.DialTLSConfig(secure), kgo.SASL(plain.Auth{User: "ann", Pass: "hunter2"}.AsMechanism()))
	_, err = admin.DescribeBrokerConfigs(t.Context(), 0) // a new node is slow to answer its first client
	require.NoError(t, err)

	for _, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		t.Run(mechanism+" logs in", func(t *testing.T) {
			q := open(t, kafkabus.Opener(server+"&sasl="+mechanism), mechanism)
			assert.NoError(t, q.CreateGroup(t.Context(), readers(func(string) {})))
			_, err := kafkabus.Opener(strings.Replace(server, "hunter2", "hunter3", 1)+"&sasl="+mechanism)(t.Context(), bus.Setup{Run: "wrong"})
			assert.ErrorContains(t, err, "SASL_AUTHENTICATION_FAILED")
		})
	}

	t.Run("more replicas than nodes are refused in the broker's words", func(t *testing.T) {
		err := open(t, kafkabus.Opener(server+"&replicas=3"), "replicas").CreateGroup(t.Context(), readers(func(string) {}))
		assert.ErrorContains(t, err, "INVALID_REPLICATION_FACTOR")
		assert.ErrorContains(t, err, "only 1 broker")
	})

	t.Run("the wait of a group that was empty is noted", func(t *testing.T) {
		r, err := lab.Run(t.Context(), labtest.Parse(t, `
subscribers: [{name: worker, consume: {kind: log}, faults: [{at: 500ms, away: 500ms}]}]
phases: [{name: load, duration: 2s, rate: 10}]`), lab.WithBusOpener(kafkabus.Opener(server)))
		require.NoError(t, err)
		assert.Contains(t, strings.Join(r.Notes, "\n"), "waits 500 ms (group.initial.rebalance.delay.ms)")
	})

	const create, write, read, remove = kadm.OpCreate, kadm.OpWrite, kadm.OpRead, kadm.OpDelete
	for run, c := range map[string]struct {
		topic, group []kadm.ACLOperation
		want         string
	}{
		"enough":        {[]kadm.ACLOperation{create, write, read, remove}, []kadm.ACLOperation{read, remove}, ""},
		"no-write":      {[]kadm.ACLOperation{create, read, remove}, []kadm.ACLOperation{read, remove}, "would need Write on the topic"},
		"no-read":       {[]kadm.ACLOperation{create, write, remove}, []kadm.ACLOperation{read, remove}, "would need Read on the topic"},
		"no-delete":     {[]kadm.ACLOperation{create, write, read}, []kadm.ACLOperation{read, remove}, "DeleteRecords"},
		"no-group-read": {[]kadm.ACLOperation{create, write, read, remove}, []kadm.ACLOperation{remove}, "would need Read on the group"},
	} {
		t.Run("permissions are tried first: "+run, func(t *testing.T) {
			prefix := "pressurelab." + run + "."
			allow(t, admin, kadm.NewACLs().Topics(prefix).Operations(c.topic...))
			allow(t, admin, kadm.NewACLs().Groups(prefix).Operations(c.group...))

			q, g := open(t, kafkabus.Opener(server), run), readers(func(what string) { t.Log(what) })
			g.Buffer = &scenario.Buffer{Limit: 10, OnFull: scenario.DropOldest}
			if err := q.CreateGroup(t.Context(), g); c.want != "" {
				assert.ErrorContains(t, err, c.want)
			} else {
				require.NoError(t, err)
				require.NoError(t, q.Publish(t.Context(), bus.Event{Topic: "events", ID: 1}))
				ids, err := q.Remaining(t.Context(), g.Name)
				require.NoError(t, err)
				assert.Equal(t, []uint64{1}, ids)
			}
			require.NoError(t, q.Close())
			assert.Eventually(t, func() bool { return len(leftovers(t, admin)) == 0 }, patience, 10*time.Millisecond)
		})
	}
}

// allow returns once the node applies the rules.
func allow(t *testing.T, admin *kadm.Client, rules *kadm.ACLBuilder) {
	rules = rules.ResourcePatternType(kadm.ACLPatternPrefixed).Allow("User:ann").AllowHosts("*")
	created, err := admin.CreateACLs(t.Context(), rules)
	require.NoError(t, err)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		described, err := admin.DescribeACLs(t.Context(), rules)
		require.NoError(c, err)
		require.Len(c, described, len(created))
		for i, rule := range described {
			require.NoError(c, cmp.Or(created[i].Err, rule.Err))
			assert.NotEmpty(c, rule.Described)
		}
	}, patience, 10*time.Millisecond)
}
