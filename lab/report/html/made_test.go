package html_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/html"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// calm is every subscriber's every window in a made report.
var calm = report.Sample{Arrived: 100, Completed: 100, ArrivalRate: 100, CompletionRate: 100, Queue: 1, AgeP50: 1, AgeP99: 2, AgeMax: 3, MailboxBytes: 100}

// made returns a report in which the scenario went without trouble, for a test to
// add its own. It has a window a second, and 1,000 events in each class.
func made(t *testing.T, source string, values ...any) *report.Report {
	t.Helper()
	s, err := scenario.Parse("made.yaml", fmt.Appendf(nil, source, values...))
	require.NoError(t, err)
	s, err = s.Resolve()
	require.NoError(t, err)

	end := report.ToMillis(s.Length())
	r := &report.Report{Verdict: report.Pass, Clock: report.Sim, Scenario: s, Ending: report.Ending{Reason: report.Finished, At: end}}
	r.Total = report.Phase{End: end, Published: 1000 * int64(len(s.Classes)), Subscribers: map[string]report.Stats{}}
	samples := map[string]report.Sample{} // shared by all windows, until spike copies it
	for _, m := range s.Members() {
		samples[m.Name], r.Total.Subscribers[m.Name] = calm, report.Stats{}
		for _, class := range s.Classes {
			r.Conservation = append(r.Conservation, report.Account{Subscriber: m.Name, Class: class.Name, Published: 1000, Outcomes: report.Outcomes{Completed: 1000}})
		}
	}
	var at report.Millis
	for _, plan := range s.Phases {
		phase := report.Phase{Name: plan.Name, Start: at, End: at + report.ToMillis(plan.Duration)}
		phase.Sent, phase.Subscribers = &report.Sent{}, maps.Clone(r.Total.Subscribers)
		r.Phases = append(r.Phases, phase)
		for ; at < phase.End; at += 1000 {
			r.Windows = append(r.Windows, report.Window{Start: at, End: at + 1000, Phase: plan.Name, Subscribers: samples})
		}
	}
	return r
}

// spike changes one subscriber's figures in one window.
func spike(r *report.Report, window int, subscriber string, change func(*report.Sample)) {
	samples := maps.Clone(r.Windows[window].Subscribers)
	sample := samples[subscriber]
	change(&sample)
	samples[subscriber], r.Windows[window].Subscribers = sample, samples
}

// lose turns some of the events in a subscriber's first class into unaccounted ones.
func lose(r *report.Report, subscriber string, events int64) {
	a := &r.Conservation[slices.IndexFunc(r.Conservation, func(a report.Account) bool { return a.Subscriber == subscriber })]
	a.Completed, a.Unaccounted = a.Completed-events, events
	r.Total.Subscribers[subscriber] = report.Stats{Outcomes: a.Outcomes}
	r.Losses = append(r.Losses, report.Loss{Subscriber: subscriber, Class: a.Class, Outcome: report.Unaccounted, Count: events})
}

// crowd is a report of that many subscribers, each declared by itself.
func crowd(t *testing.T, subscribers int, duration string) *report.Report {
	var declared strings.Builder
	for n := range subscribers {
		fmt.Fprintf(&declared, "{name: s%d}, ", n+1)
	}
	return made(t, "{subscribers: [%s], phases: [{name: steady, duration: %s, rate: 100}]}", &declared, duration)
}

// hostile would end a script or an attribute, run code and fetch a file, if it were markup.
const hostile = `</script><!--"'><img src=x onerror=window.pwned=1>{{.}}&amp;`

// eventful is a failed report with something in every section, and the given text in every name.
func eventful(t *testing.T, text string) *report.Report {
	r := made(t, `
tenants: [{name: quiet, share: 1}]
classes: [{name: c, kind: state, share: 1, keys: 10}]
subscribers: [{name: s, role: slow}]
phases:
  - {name: baseline, duration: 10s, rate: 100}
  - {name: p, role: controlled, duration: 40s, rate: 100}`)
	sub, class, phase, tenant := "subscriber "+text, "class "+text, "phase "+text, "tenant "+text
	s := &r.Scenario
	s.Name, s.Description = "scenario "+text, "description "+text
	s.Subscribers[0].Name, s.Classes[0].Name, s.Phases[1].Name, s.Tenants[0].Name, r.Phases[1].Name = sub, class, phase, tenant, phase
	for i := range r.Windows {
		w := &r.Windows[i]
		w.Subscribers, w.Runtime = map[string]report.Sample{sub: calm}, &report.Runtime{HeapBytes: 3 << 20}
		if w.Phase == "p" {
			w.Phase = phase
		}
	}
	ended := report.Outcomes{Completed: 400, Replaced: 200, Sampled: 100, Stale: 50, Pending: 50, Rejected: 50, Failed: 50, Dropped: 50, Unaccounted: 50}
	r.Conservation[0] = report.Account{Subscriber: sub, Class: class, Published: 1000, Outcomes: ended}
	r.Total.Subscribers = map[string]report.Stats{sub: {Tenants: map[string]report.Part{
		tenant: {Published: 1000, Outcomes: ended, AgeEnd: &report.Dist{Count: 400, P50: 7, P99: 77, Max: 777}},
	}}}
	r.Verdict, r.Clock = report.Fail, report.Real
	r.Checks = []report.Check{
		{Name: "order", Verdict: report.Pass, Unit: "events"},
		{Name: "controlled_age", Verdict: report.Inconclusive, Doubt: report.FewSamples, Observed: 2, Limit: 500, Unit: "ms"},
		{Name: "conservation", Verdict: report.Fail, Observed: 50, Unit: "events", Detail: "detail " + text},
	}
	r.Warnings, r.Notes = []string{"warning " + text}, []string{"note " + text}
	r.Losses = []report.Loss{{Subscriber: sub, Class: class, Outcome: report.Dropped, Cause: "cause " + text, Count: 50}}
	r.Transitions = []report.Transition{{Subscriber: sub, At: 12_000, Mode: report.Controlled}, {Subscriber: sub, At: 40_000, Mode: report.Normal}}
	r.Incidents = []report.Incident{{Subscriber: sub, At: 20_000, Until: 30_000, What: "fault " + text, Kind: report.Scripted}}
	r.Alerts = []report.Alert{{Subscriber: sub, At: 11_000, Name: report.FallingBehind}}
	r.Fairness = []report.Fairness{{Subscriber: sub, Phase: phase, Jain: 0.875}}
	r.Environment = &report.Environment{GoVersion: "go1.26", OS: "linux", Arch: "arm64", CPUModel: "cpu " + text, Cores: 2, GOMAXPROCS: 2, MemoryBytes: 1 << 32, Bus: "bus " + text, Store: "bbolt"}
	r.Telemetry = &report.TelemetryDrops{Rejected: 9}
	return r
}

// shop is a failed run of a pipeline, with the given text after every name. Billing
// reads a log and feeds the archive, which stalls and so holds up the mailer.
func shop(t *testing.T, text string) *report.Report {
	r := made(t, `
resources: [{name: db, slots: 8}]
classes:
  - {name: order, kind: command, keys: 50, topic: orders}
  - {name: refund, kind: command, keys: 50, topic: refunds}
  - {name: invoice, kind: command, from: billing, topic: invoices}
subscribers:
  - {name: billing, topics: [orders], members: 3, uses: db, consume: {kind: log, partitions: 4}}
  - {name: mailer, topics: [invoices]}
  - {name: archive, topics: [invoices, refunds], role: slow}
phases: [{name: baseline, duration: 10s, rate: 100}, {name: sale, duration: 20s, rate: 260}]`)
	s := &r.Scenario
	billing, mailer, archive := "billing"+text, "mailer"+text, "archive"+text
	s.Resources[0].Name, s.Subscribers[0].Uses, s.Classes[2].From = "db"+text, "db"+text, billing
	for i := range s.Classes {
		s.Classes[i].Topic += text
	}
	for i := range s.Subscribers {
		s.Subscribers[i].Name += text
		for j := range s.Subscribers[i].Topics {
			s.Subscribers[i].Topics[j] += text
		}
	}
	for i := range r.Conservation {
		r.Conservation[i].Subscriber += text
		r.Conservation[i].Deliveries = 1000
	}
	r.Conservation[0].Deliveries, r.Conservation[0].Duplicates = 1900, 900
	for i := range r.Windows {
		behind := calm
		behind.Queue, behind.QueueMax, behind.Lag, behind.Deliveries = int64(60*i), int64(60*i+30), int64(50*i), 190
		r.Windows[i].Subscribers = map[string]report.Sample{billing: behind, mailer: calm, archive: calm}
	}

	partitions := []report.Partition{{LagMax: 12}, {LagMax: 1700, LagEnd: 400}, {LagMax: 90}, {}}
	invoices := report.Part{Published: 3000}
	sale := &r.Phases[1]
	sale.Name, sale.Published, sale.Sent = "sale"+text, 5200, &report.Sent{Classes: map[string]int64{"order": 5000, "refund": 200}, Blocked: 100}
	sale.Subscribers = map[string]report.Stats{
		billing: {Arrived: 5000, Outcomes: report.Outcomes{Completed: 3000}, Started: 3000, Deliveries: 3800, QueueMax: 1800, QueueEnd: 400, Busy: 38_000, AgeEnd: report.Dist{Count: 3000, Mean: 4200},
			Blocked: 8000, SlotsHeld: 50_000, SlotsWaited: 10_000,
			Classes: map[string]report.Part{"order": {Published: 5000}}, Partitions: partitions},
		mailer:  {Arrived: 3000, Outcomes: report.Outcomes{Completed: 3000}, QueueMax: 3, Classes: map[string]report.Part{"invoice": invoices}},
		archive: {Arrived: 3200, Outcomes: report.Outcomes{Completed: 2700}, QueueMax: 500, HeldSenders: 8000, Classes: map[string]report.Part{"invoice": invoices, "refund": {Published: 200}}},
	}
	r.Total.Subscribers = map[string]report.Stats{
		billing: {QueueMax: 1800, QueueEnd: 400, Partitions: partitions, Members: map[string]report.Member{
			billing + "-1": {Completed: 3000, Busy: 29_000}, billing + "-2": {Completed: 900, Busy: 9000, Idle: 12_500}, billing + "-3": {Idle: 20_000},
		}},
		mailer: {QueueMax: 3}, archive: {QueueMax: 500},
	}
	r.Stages = []report.Stage{{Subscriber: billing, Adds: 4200, Share: 0.7}, {Subscriber: archive, Adds: 1800, Share: 0.3}}
	r.Incidents = []report.Incident{
		{Subscriber: billing, At: 12_000, Until: 15_000, What: "rebalance" + text, Kind: report.Rebalance},
		{At: 20_000, Until: 24_000, What: "bus down" + text, Kind: report.Outage},
		{Subscriber: archive, At: 14_000, Until: 22_000, What: "stall", Kind: report.Scripted},
	}
	r.Verdict, r.Checks = report.Fail, []report.Check{{
		Name: "healthy_isolation", Verdict: report.Fail, Observed: 8000, Limit: 100, Unit: "ms",
		Detail: layout.Name(mailer) + " in sale", Reading: &report.Reading{Of: mailer, Phase: "sale"},
		Cause: archive + " held billing for 8 s", Culprit: archive,
		Subscribers: []string{mailer}, Causes: []report.Cause{{Kind: report.CauseBlocking, Culprit: archive}},
	}}
	return r
}

// chain is a report of that many subscribers in a row, each with an onlooker at its topic.
func chain(t *testing.T, length int) *report.Report {
	var classes, subscribers strings.Builder
	classes.WriteString("{name: c0, kind: hint, topic: t0}")
	for n := range length {
		fmt.Fprintf(&subscribers, "{name: stage%d, topics: [t%[1]d]}, {name: onlooker%[1]d, topics: [t%[1]d]}, ", n)
		if n > 0 {
			fmt.Fprintf(&classes, ", {name: c%d, kind: hint, topic: t%[1]d, from: stage%d}", n, n-1)
		}
	}
	return made(t, "{classes: [%s], subscribers: [%s], phases: [{name: p, duration: 2s, rate: 100}]}", &classes, &subscribers)
}

func simulate(t *testing.T, profile string) *report.Report {
	t.Helper()
	s, err := scenario.Profile(profile)
	require.NoError(t, err)
	r, err := lab.Simulate(t.Context(), s)
	require.NoError(t, err)
	return r
}

func write(t *testing.T, r *report.Report) string {
	t.Helper()
	var page strings.Builder
	require.NoError(t, html.Write(&page, r))
	return page.String()
}

func compared(t *testing.T, before, after *report.Report) string {
	t.Helper()
	var page strings.Builder
	require.NoError(t, html.WriteComparison(&page, before, after, nil))
	return page.String()
}
