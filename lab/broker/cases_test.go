//go:build pressure

package broker_test

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/broker"
	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func TestTheReportShowsRedisCuttingOffASlowReader(t *testing.T) {
	url := brokertest.Redis(t, brokertest.Config{Lines: []string{"client-output-buffer-limit pubsub 1mb 0 0"}})
	assertCutOffAndResumed(t, run(t, load(t, "redis-cuts-off"), url))
}

func TestTheReportShowsNATSDroppingOnTheServersSide(t *testing.T) {
	s := load(t, "nats-server-drops")
	s.Phases[0].Duration *= 2 // so that there is load left, however late it is back
	assertCutOffAndResumed(t, run(t, s, "nats"))
}

func assertCutOffAndResumed(t *testing.T, r *report.Report) {
	told := toldTo(r, "reader")
	require.Len(t, told, 1)
	assert.Contains(t, told[0], "disconnected")

	books, gap := account(t, r, "reader"), onlyGap(t, r)
	fault, rate := r.Scenario.Subscribers[0].Faults[0], r.Scenario.Phases[0].Rate
	assert.Greater(t, float64(gap.First)/rate, fault.At.Seconds(), "the kernel held the first events of the stall")
	// The kernel may take seconds to try a closed window again, so the outage can outlast the stall.
	outage := r.Incidents[slices.IndexFunc(r.Incidents, func(i report.Incident) bool { return i.Kind == report.Outage })]
	assert.GreaterOrEqual(t, outage.Until.Duration(), fault.At+fault.Stall)
	assert.InDelta(t, outage.Until.Duration().Seconds(), float64(gap.Last)/rate, 1, "the gap ends with the outage")
	assert.Less(t, gap.Last, uint64(books.Published), "delivery resumed")
	assert.Zero(t, books.Dropped, "the client knows of no drop")
	assert.Equal(t, books.Published, books.Completed+books.Unaccounted)
}

func TestTheReportShowsMosquittoSheddingInSilence(t *testing.T) {
	r := run(t, load(t, "mosquitto-sheds"), brokertest.Mosquitto(t, plain))
	assert.Equal(t, report.Outcomes{Completed: 1020, Unaccounted: 8980}, account(t, r, "reader").Outcomes)
	assert.Equal(t, report.Range{First: 1021, Last: 10_000}, onlyGap(t, r))
	assert.Empty(t, toldTo(r, "reader"), "every publish was acknowledged, and nobody was disconnected")
}

// With -v this prints the counts behind the table in docs/brokers.md.
func TestHowEachBusTreatsASlowSubscriber(t *testing.T) {
	embedded := func(testing.TB, brokertest.Config) string { return "nats" }
	table := "| bus | what stops | delivered | declared lost | unaccounted | the subscriber is told of |\n" +
		"| --- | --- | ---: | ---: | ---: | --- |\n"
	for _, c := range []struct {
		name  string
		start start
		qos   *int
		told  map[string]string // by subscriber
	}{
		{"NATS", embedded, nil, map[string]string{"handler": "slow consumer", "connection": "disconnected"}},
		{"Redis", brokertest.Redis, nil, map[string]string{"handler": "disconnected", "connection": "disconnected"}},
		{"Mosquitto, QoS 0", brokertest.Mosquitto, new(0), nil},
		{"Mosquitto, QoS 1", brokertest.Mosquitto, new(1), nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := load(t, "slow-subscriber")
			s.BusOptions.QoS = c.qos
			r := run(t, s, c.start(t, plain))
			assert.Equal(t, report.Outcomes{Completed: 20_000}, account(t, r, "healthy").Outcomes)
			for _, who := range []string{"handler", "connection"} {
				books, told := account(t, r, who), headlines(toldTo(r, who))
				assert.Less(t, books.Completed, books.Published, who)
				assert.Equal(t, c.told[who], told, who)
				table += fmt.Sprintf("| %s | %s | %d | %d | %d | %s |\n",
					c.name, who, books.Completed, books.Dropped, books.Unaccounted, cmp.Or(told, "nothing"))
			}
		})
	}
	t.Log("\n" + table)
}

func load(t *testing.T, name string) scenario.Scenario {
	s, err := scenario.Load(filepath.Join("..", "..", "testdata", "brokers", name+".yaml"))
	require.NoError(t, err)
	return s
}

func run(t *testing.T, s scenario.Scenario, spec string) *report.Report {
	opener, err := broker.Opener(spec)
	require.NoError(t, err)
	r, err := lab.Run(t.Context(), s, lab.WithBusOpener(opener))
	require.NoError(t, err)
	return r
}

func account(t *testing.T, r *report.Report, subscriber string) report.Account {
	at := slices.IndexFunc(r.Conservation, func(a report.Account) bool { return a.Subscriber == subscriber })
	require.NotEqual(t, -1, at, "no account of %s", subscriber)
	return r.Conservation[at]
}

// onlyGap returns the one run of IDs for which the report fails conservation.
func onlyGap(t *testing.T, r *report.Report) report.Range {
	assert.True(t, slices.ContainsFunc(r.Checks, func(c report.Check) bool {
		return c.Name == "conservation" && c.Verdict == report.Fail
	}), "conservation should fail: %+v", r.Checks)
	require.Len(t, r.Losses, 1)
	require.Equal(t, report.Unaccounted, r.Losses[0].Outcome)
	require.Len(t, r.Losses[0].IDs, 1)
	return r.Losses[0].IDs[0]
}

// toldTo returns what the bus said, without the scenario's faults and the gaps that the lab found.
func toldTo(r *report.Report, subscriber string) (notes []string) {
	for _, incident := range r.Incidents {
		if incident.Subscriber == subscriber && incident.Kind != report.Scripted && !strings.HasPrefix(incident.What, "the bus delivered none") {
			notes = append(notes, incident.What)
		}
	}
	return notes
}

// headlines joins what stands before the colon in each note.
func headlines(notes []string) string {
	for i, note := range notes {
		notes[i], _, _ = strings.Cut(note, ":")
	}
	return strings.Join(notes, ", ")
}
