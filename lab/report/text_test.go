package report_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/perf/benchfmt"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/fake"
)

var update = flag.Bool("update", false, "rewrite the golden text")

func text(t testing.TB, r *report.Report) string {
	t.Helper()
	var b strings.Builder
	require.NoError(t, r.WriteText(&b))
	return b.String()
}

// troubled is a small run with something to say in every section.
func troubled() fake.Run {
	r := fake.Flawless(`
name: troubled
tenants: [{name: acme}, {name: 東京}]
subscribers: [{name: web, count: 2}, {name: audit log, role: slow}]
expect: {web: {age_p99: 50ms}}
phases: [{name: baseline, duration: 1s, rate: 600}, {name: overload, duration: 2s, rate: 3000}]`)
	r.Clock = report.Real
	r.Environment = &report.Environment{GoVersion: "go1.26.8", OS: "linux", Arch: "amd64", CPUModel: "Some CPU", Cores: 2, GOMAXPROCS: 2, MemoryBytes: 8 << 30, Bus: "nats", Store: "bbolt"}
	lagging("overload", 900, 1)(r)
	r.Age("overload", "web-2", 910)
	r.End("overload", "audit log", "command", report.Outcomes{Dropped: 100})
	r.End("overload", "audit log", "hint", report.Outcomes{Unaccounted: 3})
	r.Edit("overload", "audit log", func(s *report.Stats) { s.QueueEnd, s.QueueMax, s.QueuePredicted = 4100, 4100, new(4000.0) })
	r.Losses = []report.Loss{
		{Subscriber: "audit log", Class: "command", Outcome: report.Dropped, Cause: "disconnect", Count: 100, IDs: []report.Range{{First: 701, Last: 740}, {First: 745, Last: 745}}, From: 1200, Until: 1900},
		{Subscriber: "audit log", Class: "hint", Outcome: report.Unaccounted, Count: 3, IDs: []report.Range{{First: 741, Last: 743}}, From: 1250, Until: 1251},
	}
	r.Declared = []report.Declaration{{Subscriber: "audit log", ByID: 100, Observed: 103}}
	r.Violations = []report.Violation{{Subscriber: "web-1", Class: "dashboard", Breach: report.OutOfOrder, Count: 1, IDs: []report.Range{{First: 12, Last: 12}}, From: 20, FirstKey: "device-0012"}}
	r.Transitions = []report.Transition{{Subscriber: "audit log", At: 2000, Mode: report.Controlled}}
	r.Alerts = []report.Alert{{Subscriber: "audit log", At: 3000, Name: report.FallingBehind}}
	r.Incidents = []report.Incident{{Subscriber: "audit log", At: 1200, Until: 1900, What: "disconnected"}}
	r.Telemetry = &report.TelemetryDrops{Lost: 4}
	r.Wire = &report.Wire{SentBytes: 3 << 20, ReceivedBytes: 9 << 20, Encoding: 4.25, Decoding: 11}
	r.Workers = []report.Worker{{Name: "w1", Subscribers: []string{"web-1", "web-2"}, ClockOffset: -1.5, ClockUncertainty: 0.12}}
	r.Notes = []string{"the server acknowledges before it syncs"}
	return r
}

func TestTheTextOpensWithTheLinesThatScriptsRead(t *testing.T) {
	r := fake.Reference()
	r.Alerts = []report.Alert{{Subscriber: "slow_c", Name: report.FallingBehind}}
	r.End("controlled", "slow_c", "dashboard", report.Outcomes{Replaced: 40_000})
	r.End("controlled", "slow_c", "hint", report.Outcomes{Sampled: 900, Stale: 5})
	r.Edit("baseline", "slow_c", func(s *report.Stats) { s.QueueP99 = 8 })
	r.Edit("overload", "slow_c", func(s *report.Stats) { s.Completed, s.QueueEnd, s.AgeEnd.P99 = 27_599, 122_400, 24_100.6 })
	all(settling(report.Settled{AgeEnd: fake.Ages(9000, 438), QueueMax: 1950}), aged("burst", "healthy_b", 31), waiting("slow_c", 110, 116, 400))(r)

	opening, rest, _ := strings.Cut(text(t, r.Judged()), "\n\n")
	assert.Equal(t, `phase=baseline arrival=800/s completion=800/s queue_p99=8 age_p99_ms=2
phase=overload arrival=5000/s slow_completion=920/s queue=122400 age_p99_ms=24101
alert=SUBSCRIBER_FALLING_BEHIND
policy dashboard=coalesce_by_device command=durable_admission
phase=controlled queue_max=1950 age_p99_ms=438 coalesced=40000 rejected=0
healthy_subscriber_age_p99_ms=31
recovery_to_slo_ms=2000 memory_returns_to_baseline=true
class=dashboard published=114910 completed=74910  replaced=40000 unaccounted=0
class=hint      published=115040 completed=114135 sampled=900    stale=5       unaccounted=0
class=command   published=115050 completed=115050 rejected=0     unaccounted=0`, opening)
	assert.True(t, strings.HasSuffix(rest, "\nPASS\n"))
}

func TestAFailedRunExplainsItself(t *testing.T) {
	const golden = "testdata/troubled.txt"
	got := text(t, troubled().Judged())
	if *update {
		require.NoError(t, os.WriteFile(golden, []byte(got), 0o644))
	}
	want, err := os.ReadFile(golden)
	require.NoError(t, err)
	assert.Equal(t, strings.ReplaceAll(string(want), "\r\n", "\n"), got, "if the change is meant, run with -update")
}

func TestABriefReportIsOneLineUnlessItFails(t *testing.T) {
	run := fake.Flawless(hints + "report: brief")
	assert.Equal(t, "phase=load published=1000 completed=1000 unaccounted=0 PASS\n", text(t, run.Judged()))

	losing(2)(run)
	got := text(t, run.Judged())
	assert.True(t, strings.HasPrefix(got, "phase=load published=1000 completed=998 unaccounted=2 FAIL\n"), got)
	assert.Contains(t, got, "a/hint: 2 unaccounted")
}

func TestAThousandSubscribersFitOnAFewScreens(t *testing.T) {
	const phases = "phases: [{name: load, duration: 1s, rate: 3000}]\n"
	copies := fake.Flawless(phases + "subscribers: [{name: web, count: 1000}]")
	copies.Age("load", "web-617", 77)
	got := text(t, copies.Judged())
	assert.Less(t, strings.Count(got, "\n"), 50)
	assert.Regexp(t, `load +web x1000 .* 77 `, got)

	named := phases + "subscribers:\n"
	for i := range 999 {
		named += fmt.Sprintf("  - {name: s%d}\n", i)
	}
	got = text(t, fake.Flawless(named+"  - {name: last, role: slow}").Judged())
	assert.Less(t, strings.Count(got, "\n"), 200)
	assert.Regexp(t, `load +last `, got)
	assert.Contains(t, got, "and 970 more")
}

func TestNamesAndNotesStayText(t *testing.T) {
	run := fake.Flawless(`
classes: [{name: "x unaccounted=0", kind: hint}, {name: заказ, kind: command}]
subscribers: [{name: a}]
phases: [{name: load, duration: 1s, rate: 200}]`)
	run.Notes = []string{"one\nFAIL\x1b[2J"}
	got := text(t, run.Judged())
	assert.Contains(t, got, `class="x unaccounted=0" published=100`)
	assert.Contains(t, got, `class=заказ             published=100`)
	assert.Contains(t, got, `one\nFAIL\x1b[2J`)
}

type fullDisk struct{}

var errFull = errors.New("no space left")

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestEveryWriterReportsAFailedWrite(t *testing.T) {
	r := troubled().Judged()
	for _, write := range []func(io.Writer) error{r.WriteText, r.WriteJSON, r.WriteBenchmark} {
		assert.ErrorIs(t, write(fullDisk{}), errFull)
	}
}

func TestTheSettingOfARunDescribesItselfOnOneLine(t *testing.T) {
	for want, part := range map[string]fmt.Stringer{
		`from 1 s to 2.5 s, "a b": cut\noff`:                              report.Incident{Subscriber: "a b", At: 1000, Until: 2500, What: "cut\noff"},
		"at 1 s: reconnected":                                             report.Incident{At: 1000, What: "reconnected"},
		"3 MiB sent, 10 bytes received, 4.25 ms encoding, 11 ms decoding": report.Wire{SentBytes: 3 << 20, ReceivedBytes: 10, Encoding: 4.25, Decoding: 11},
		"9,000 rejected, 1 lost, 0 unavailable":                           report.TelemetryDrops{Rejected: 9000, Lost: 1},
		"go1 linux/arm64, cpu, 1 core, GOMAXPROCS 2, 8 GiB, in virtual time, which charges nothing for computation or I/O": report.Environment{
			GoVersion: "go1", OS: "linux", Arch: "arm64", CPUModel: "cpu", Cores: 1, GOMAXPROCS: 2, MemoryBytes: 8 << 30, VirtualTime: true,
		},
	} {
		assert.Equal(t, want, part.String())
	}
}

func TestBenchstatCanReadTheBenchmarkFormat(t *testing.T) {
	var b bytes.Buffer
	for range 2 {
		require.NoError(t, troubled().Judged().WriteBenchmark(&b))
	}
	results := map[string][]*benchfmt.Result{}
	for in := benchfmt.NewReader(&b, "runs"); in.Scan(); {
		switch record := in.Result().(type) {
		case *benchfmt.SyntaxError:
			t.Error(record)
		case *benchfmt.Result:
			results[record.Name.String()] = append(results[record.Name.String()], record.Clone())
		}
	}
	assert.Len(t, results, 6)
	value := func(name, unit string) float64 {
		require.Len(t, results[name], 2)
		v, _ := results[name][0].Value(unit)
		return v
	}
	assert.InDelta(t, 0.910, value("Phase/subscriber=web/phase=overload-2", "age-p99-sec"), 1e-9)
	assert.Equal(t, 600.0, value("Phase/subscriber=web/phase=baseline-2", "completed/s"))
	assert.Equal(t, 103.0, value("Run/subscriber=audit%20log-2", "lost"))
}
