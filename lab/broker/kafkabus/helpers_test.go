package kafkabus_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, opener bus.Opener, run string) bus.Queue {
	b, err := opener(t.Context(), bus.Setup{Run: run})
	require.NoError(t, err)
	t.Cleanup(func() { b.Close() })
	return b.(bus.Queue)
}

func readers(note func(string)) bus.Group {
	return bus.Group{
		Name: "readers", Topics: []string{"events"},
		Consume: scenario.Consume{Kind: scenario.Log, Ack: scenario.AckAfter, Prefetch: 10, Partitions: 1, PollLimit: time.Minute, Session: time.Minute},
		Note:    note, Declare: func(bus.Loss) {}, Setting: func(_, _ string) {}, Differs: func(string) {},
		Disconnected: func(string) func() { return func() {} },
	}
}

func connect(t *testing.T, options ...kgo.Opt) *kadm.Client {
	admin, err := kadm.NewOptClient(options...)
	require.NoError(t, err)
	t.Cleanup(admin.Close)
	return admin
}

// leftovers are the topics and groups of any run.
func leftovers(t *testing.T, admin *kadm.Client) []string {
	topics, err := admin.Metadata(kadm.WithAuthorizedOps(t.Context())) // which passes by the client's cache
	require.NoError(t, err)
	groups, err := admin.ListGroups(t.Context())
	require.NoError(t, err)
	return slices.DeleteFunc(append(topics.Topics.Names(), groups.Groups()...), func(name string) bool { return !strings.HasPrefix(name, "pressurelab.") })
}

func incidents(r *report.Report) string {
	var all []string
	for _, i := range r.Incidents {
		all = append(all, i.What)
	}
	return strings.Join(all, "\n")
}
