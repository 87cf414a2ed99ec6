package importer_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/internal/importer"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

const ms = time.Millisecond

var formatOf = map[string]string{"k6.csv": "k6", "k6.json": "k6", "vegeta.csv": "vegeta", "vegeta.json": "vegeta", "workload.yaml": "omb", "kubernetes.yaml": "kubernetes"}

// sample returns a file of testdata, with each old text replaced by the new one after it.
func sample(t *testing.T, name string, oldNew ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return strings.NewReplacer(oldNew...).Replace(string(data))
}

func imported(t *testing.T, format, text string) (s scenario.Scenario, notes string) {
	t.Helper()
	im, err := importer.Read(format, importer.File{Name: "f", Reader: strings.NewReader(text)})
	require.NoError(t, err)
	return im.Scenario, strings.Join(im.Notes, "\n")
}

func TestEachRequestIsOneEventAtTheTimeThatItWasSent(t *testing.T) {
	for _, name := range []string{"vegeta.csv", "vegeta.json", "k6.json"} {
		s, notes := imported(t, formatOf[name], sample(t, name))
		assert.Equal(t, []scenario.Arrival{{}, {At: 250 * ms}, {At: 500 * ms}, {At: 750 * ms}, {At: 2100 * ms}}, s.Phases[0].Recorded, name)
		assert.Equal(t, 25*ms, s.Subscribers[0].Service, name)
		assert.Contains(t, notes, "Failures are not carried over (1 of the requests)", name)
	}
}

func TestTimesInWholeSecondsBecomeRates(t *testing.T) {
	s, notes := imported(t, "k6", sample(t, "k6.csv"))
	assert.Equal(t, []scenario.Step{{Rate: 4}, {At: time.Second}, {At: 2 * time.Second, Rate: 1}, {At: 3 * time.Second}}, s.Phases[0].Series)
	assert.Contains(t, notes, "shorter bursts are not carried over")
}

func TestALongTestBecomesRatesThatKeepItsCount(t *testing.T) {
	var results strings.Builder
	for i := range 30_000 {
		fmt.Fprintf(&results, "%d,200,5000000,64,2,\n", 1772366400e9+int64(i)*1e6)
	}
	s, _ := imported(t, "vegeta", results.String())
	assert.Equal(t, []scenario.Step{{Rate: 1000}, {At: 30 * time.Second}}, s.Phases[0].Series)
	assert.Equal(t, 6, s.Subscribers[0].Workers)
	assert.EqualValues(t, 64, *s.Payload)
}

func TestAWorkloadBecomesTopicsWithLogs(t *testing.T) {
	s, notes := imported(t, "omb", sample(t, "workload.yaml"))
	assert.Equal(t, 4, s.Publishers)
	assert.EqualValues(t, 1024, *s.Payload)
	assert.Equal(t, scenario.Class{Name: "message-2", Kind: scenario.Command, Keys: 10_000, Topic: "topic-2"}, s.Classes[1])
	assert.Equal(t, scenario.Subscriber{
		Name: "topic-2-sub1", Topics: []string{"topic-2"}, Members: 3, Consume: &scenario.Consume{Kind: scenario.Log, Partitions: 6},
	}, s.Subscribers[1])
	assert.Equal(t, []scenario.Phase{{Name: "warmup", Duration: time.Minute, Rate: 500}, {Name: "test", Duration: 2 * time.Minute, Rate: 500}}, s.Phases)
	assert.Contains(t, notes, `not carried over: "payloadFile"`)
}

func TestAWorkloadsBacklogSearchAndSizeAreCarriedOverAsFarAsTheyCanBe(t *testing.T) {
	s, _ := imported(t, "omb", sample(t, "workload.yaml", "SizeGB: 0", "SizeGB: 1", "Rate: 500", "Rate: 1024"))
	assert.Equal(t, []scenario.Fault{{At: time.Minute, Stall: 1024 * time.Second}}, s.Subscribers[0].Faults)

	s, _ = imported(t, "omb", sample(t, "workload.yaml", "consumerPerSubscription: 3", ""))
	assert.Equal(t, 1, s.Subscribers[0].Members, "older workloads have no such field")

	_, notes := imported(t, "omb", sample(t, "workload.yaml", "Rate: 500", "Rate: 0"))
	assert.Contains(t, notes, "pressure search")

	s, notes = imported(t, "omb", sample(t, "workload.yaml", "Rate: 500", "Rate: 10000000", "Minutes: 2", "Minutes: 15"))
	assert.Equal(t, 10_000.0, s.Phases[1].Rate)
	assert.Contains(t, notes, "as fast as possible")
	assert.Contains(t, notes, "pressure search")

	s, notes = imported(t, "omb", sample(t, "workload.yaml", "topics: 2", "topics: 1000"))
	assert.Equal(t, 0.5*float64(len(s.Classes)), s.Phases[0].Rate)
	assert.Contains(t, notes, "All 1,000 topics would pass the lab's limits")
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	for name, format := range formatOf {
		want, _ := imported(t, format, sample(t, name))
		got, _ := imported(t, format, "\ufeff"+sample(t, name, "\n", "\r\n\r\n"))
		assert.Equal(t, want, got, name)
		got, _ = imported(t, format, sample(t, name, "\n", "\r"))
		assert.Equal(t, want, got, name)
	}
}

func TestAFileThatIsNotAsItsToolWroteItIsRefused(t *testing.T) {
	for _, c := range []struct{ format, text, want string }{
		{"vegeta", "", "no requests"},
		{"vegeta", "\x7f\x00\x01", "vegeta encode"},
		{"vegeta", `{"latencies":{}}`, "it is a report"},
		{"vegeta", sample(t, "vegeta.csv", "1772366400250000000", "1.77237E+18"), `line 2: "1.77237E+18" is not a Unix time`},
		{"vegeta", sample(t, "vegeta.json")[:300], "record 2 is cut short"},
		{"vegeta", sample(t, "k6.json"), "the time is missing"},
		{"vegeta", strings.Repeat("1", 17<<20), "past the limit of 16 MiB"},
		{"k6", sample(t, "vegeta.csv"), "no samples of http_reqs"},
		{"k6", sample(t, "k6.csv", "1.000000", "7"), "as if samples had been added up"},
		{"k6", sample(t, "k6.json", "Point", "POINT"), `record 2: "POINT" is not Point or Metric`},
		{"omb", sample(t, "k6.csv"), "it is not a workload"},
		{"omb", sample(t, "workload.yaml", "topics: 2", "topics: -2"), "f:2: topics: cannot be -2"},
		{"omb", sample(t, "workload.yaml", "producerRate: 500", ""), "producerRate: is missing"},
		{"omb", sample(t, "workload.yaml", "Minutes: 2", "Minutes: 2000000000"), "more than 30 days"},
		{"omb", sample(t, "workload.yaml", "Subscription: 3", "Subscription: 5000"), "5,000 members is past the limit"},
		{"omb", strings.Repeat("#", 65<<10), "past the limit of 64 KiB"},
	} {
		_, err := importer.Read(c.format, importer.File{Name: "f", Reader: strings.NewReader(c.text)})
		assert.ErrorContains(t, err, c.want)
	}
}

func TestSuchAFileGivenAsAScenarioATraceOrRatesPointsToImport(t *testing.T) {
	for name, format := range formatOf {
		path, want := filepath.Join("testdata", name), "pressure import --from "+format
		_, err := scenario.Load(path)
		assert.ErrorContains(t, err, want)
		for _, phase := range []scenario.Phase{{Name: "p", Trace: path}, {Name: "p", Rates: path}} {
			_, err := scenario.Scenario{Subscribers: []scenario.Subscriber{{Name: "s"}}, Phases: []scenario.Phase{phase}}.Resolve()
			assert.ErrorContains(t, err, want)
		}
	}
}
