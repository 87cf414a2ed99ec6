package study_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/study"
)

const (
	twentySeconds = "phases: [{name: load, duration: 20s, rate: 200}]\n"

	shortOfMembers = commands + `
subscribers: [{name: s, role: slow, members: 4, service: 250ms}]
phases: [{name: load, duration: 5m, rate: 26}]
expect: {s: {age_p99: 30s}}`
)

func TestAdviceThatAnExpertWouldSign(t *testing.T) {
	longOnSim(t)
	for name, c := range map[string]struct{ scenario, want, never string }{
		"a retry delay outlasts an outage": {commands + `
subscribers: [{name: s, role: slow, service: 2ms, consume: {attempts: 5}}]
phases:
  - {name: before, duration: 5s, rate: 100}
  - {name: outage, duration: 500ms, rate: 100, set: {s.fail: 100%}}
  - {name: after, duration: 15s, rate: 100}
expect: {s: {failed: 0}}`, `clock:\n\n  --set s.consume.nack_delay=1s\n`, "Bound"},

		"capacity is never less than the load": {shortOfMembers, `--set s.members=7\n.*; 2,100 member-seconds in place of 1,200\n\n  --set s.workers=2\n`, "members=[56]"},

		"a fix dead-letters nothing": {commands + twentySeconds + "subscribers: [{name: s, members: 2, service: 5ms, fail: 80%, consume: {attempts: 3}}]",
			"fixes=0", "Each of these"},

		"a stall is not hidden under p99": {commands + twentySeconds + `
subscribers: [{name: s, members: 3, service: 1ms, consume: {kind: log}, faults: [{at: 5s, stall: 10s, members: [1]}]}]`,
			`(?s)Only a change of design.*from 5 s to 15 s.*fixes=0`, "members="},

		"no number of members helps a hot key": {`
classes: [{name: whale, kind: command, keys: 1, key_name: acme}, {name: rest, kind: command, keys: 5000}]
subscribers: [{name: s, members: 6, service: 10ms, consume: {kind: log}}]
phases: [{name: load, duration: 20s, rate: 300}]`, `Only a change of design cures this: the key acme`, "members="},

		"a window full of retries needs no capacity": {commands + `
subscribers: [{name: s, role: slow, service: 1ms, fail: 5%, consume: {max_unacked: 200, nack_delay: 1h}}]
phases: [{name: load, duration: 60s, rate: 200}]`, `--set s.consume.nack_delay=`, "members=|workers="},

		"partitions go with members, at their price": {commands + `
subscribers: [{name: s, role: slow, members: 4, service: 250ms, consume: {kind: log, partitions: 4}}]
phases: [{name: load, duration: 2m, rate: 24}]
expect: {s: {age_p99: 10s}}`, `--set s.members=7 --set s.consume.partitions=7\n.*7 partitions for s, up from 4, which moves keys between them and cannot be undone`, "workers="},

		"a rolling restart asks for cooperative rebalances first": {rollingRestart(), `clock:\n\n  --set s.consume.eager=false`, "members=1[3-9]"},

		"a database that slows needs fewer workers": {commands + `
resources: [{name: db, slots: 64, slowdown: {8: 1, 16: 3, 32: 10}}]
subscribers: [{name: s, role: slow, workers: 32, service: 10ms, uses: db}]
phases: [{name: load, duration: 20s, rate: 600, burst: 2000}]`, `--set s.workers=8\n`, `up from`},

		"a resource that refuses needs a rate limit": {commands + `
resources: [{name: sms, rate: 10/s, when_full: fail}]
subscribers: [{name: s, role: slow, workers: 20, service: 100ms, uses: sms, consume: {attempts: 3, nack_delay: 1s}}]
phases: [{name: load, duration: 1s, burst: 1000}]
drain: 10m`, `--set s.rate_limit=10/s\n`, "members="},

		"a queue with two keys needs more of them": {`
classes: [{name: command, keys: 2}]
subscribers: [{name: s, role: slow, members: 8, service: 100ms, consume: {fifo: true}}]
phases: [{name: load, duration: 20s, rate: 50}]`, `Only a change of design cures this: .*too few keys`, "--set"},

		"a member holds no more than its memory": {commands + `
payload: 20kB
subscribers: [{name: s, role: slow, service: 1ms, consume: {prefetch: 5000}}]
phases: [{name: load, duration: 1s, burst: 5000}]
expect: {s: {held_bytes: 51MB}}`, `--set s.consume.prefetch=2500\n`, "members="},

		"poison need not spoil its batch": {commands + twentySeconds + `
subscribers: [{name: s, role: slow, service: 10ms, batch: {size: 10, wait: 100ms}, consume: {attempts: 3}, faults: [{at: 5s, poison: 1}]}]`,
			`--set s.batch.partial=true\n`, "members="},

		"members are not bought for what partitions do alone": {`
classes: [{name: job, kind: command, keys: 5000}]
subscribers: [{name: s, members: 10, service: 50ms, consume: {kind: log, partitions: 3}}]
phases: [{name: load, duration: 1m, rate: 90}]
slo: {healthy_age_p99: 2s}`, `clock:\n\n  --set s.consume.partitions=5\n`, "members="},

		"a deploy's settings come before machines": {commands + `
subscribers: [{name: s, members: 4, service: 100ms, start_up: 40s, consume: {prefetch: 1}, faults: [{at: 20s, deploy: {surge: 0, unavailable: 50%}}]}]
phases: [{name: load, duration: 4m, rate: 28}]
slo: {healthy_age_p99: 5s}`, `clock:\n\n  --set s.faults.1.deploy.unavailable=0`, "surge=.*%"},

		"a rate limit gets a margin": {commands + `
subscribers: [{name: s, workers: 5, service: 20ms, rate_limit: 30/s}]
phases: [{name: load, duration: 1m, rate: 45}]`, `--set s.rate_limit=54/s\n`, "=45/s"},

		"a fix that still repeats work says so": {commands + twentySeconds + `
subscribers: [{name: s, role: slow, members: 2, service: 15ms, consume: {ack_wait: 1s}, faults: [{at: 5s, crash: 100ms, members: [1]}]}]
expect: {s: {age_p99: 2s}}`, `--set s.members=\d\n.*; 1 event still delivered again`, "more event"},

		"members do not hide what is left of a rebalance": {`
classes: [{name: job, kind: command, keys: 5000}]
subscribers: [{name: s, members: 6, service: 20ms, start_up: 10s, consume: {kind: log, partitions: 12, eager: true, rebalance: 6s}, faults: [{at: 30s, deploy: {surge: 1, unavailable: 0}}]}]
phases: [{name: load, duration: 3m, rate: 60}]
expect: {s: {age_p99: 5s}}`, `--set s.consume.eager=false`, "members="},

		"with two harms, members still come before workers": {commands + `
subscribers: [{name: s, members: 2, service: 50ms, consume: {ack: before, prefetch: 50}, faults: [{at: 40s, crash: 3s, members: [1]}]}]
phases: [{name: load, duration: 1m, rate: 55}]
expect: {s: {age_p99: 3s}}`, `clock:\n\n  --set s.consume.ack=after --set s.members=3\n`, "fixes=0"},

		"a quota below the load is a matter of design": {commands + `
resources: [{name: api, rate: 30/s}]
subscribers: [{name: s, members: 10, service: 200ms, uses: api}]
phases: [{name: load, duration: 20s, rate: 40}]
expect: {s: {age_p99: 2s}}`, `Only a change of design cures this: s waited for api`, "--set"},

		"a timeout gets a margin": {commands + `
subscribers: [{name: s, role: slow, workers: 50, service: 1900ms, consume: {ack_wait: 1s}}]
phases: [{name: load, duration: 20s, rate: 10}]
expect: {s: {duplicates: 0}}`, `--set s.consume.ack_wait=4s\n`, "ack_wait=2s"},
	} {
		t.Run(name, func(t *testing.T) {
			text := advised(t, parsed(t, c.scenario))
			assert.Regexp(t, c.want, text)
			assert.NotRegexp(t, c.never, text)
		})
	}
}

func TestAdviceCuresTheProfilesOfProduction(t *testing.T) {
	longOnSim(t)
	assert.Regexp(t, `--set worker.autoscale.min=\d+\n.* member-seconds in place of 3`, advised(t, labtest.Profile(t, "autoscale")))
	assert.Regexp(t, `--set worker.grace=[34]0s\n`, advised(t, labtest.Profile(t, "deploy")))
}

// rollingRestart takes twelve members away in turn, during a spike.
func rollingRestart() string {
	var faults []string
	for n := range 12 {
		faults = append(faults, fmt.Sprintf("{at: %ds, away: 10s, members: [%d]}", 30+15*n, n+1))
	}
	return `
classes: [{name: order, kind: command, keys: 5000}]
subscribers:
  - {name: s, role: slow, members: 12, service: 250ms, consume: {kind: log, partitions: 24, eager: true, rebalance: 4s, prefetch: 10}, faults: [` + strings.Join(faults, ", ") + `]}
phases: [{name: calm, duration: 30s, rate: 15}, {name: spike, duration: 3m, rate: 40}, {name: after, duration: 2m, rate: 15}]
expect: {s: {age_p99: 30s}}`
}

func settingsOn(t *testing.T, terms study.Terms, s lab.Scenario) (sets []string, text string) {
	t.Helper()
	advice, err := terms.Advise(t.Context(), s, nil)
	require.NoError(t, err)
	for _, fix := range advice.Fixes {
		sets = append(sets, strings.Join(fix.Set, " "))
	}
	return sets, adviceText(t, advice)
}

func TestAKeptSettingIsLeftAloneHoweverItIsSpelt(t *testing.T) {
	for _, path := range []string{"s.members", "subscribers.1.members"} {
		sets, _ := settingsOn(t, study.Terms{Keep: []string{path}}, parsed(t, shortOfMembers))
		assert.Equal(t, []string{"s.workers=2"}, sets, path)
	}
	sets, _ := settingsOn(t, study.Terms{Keep: []string{"s.consume"}}, labtest.Parse(t, shortOfMembers, "s.consume.kind=log"))
	assert.Empty(t, sets, "more members would need more partitions")

	_, err := study.Terms{Keep: []string{"s.membres"}}.Advise(t.Context(), parsed(t, shortOfMembers), nil)
	assert.ErrorContains(t, err, "members")
}

func TestAResourceThatSlowsDownIsPressedLessAndNeverMore(t *testing.T) {
	for members, want := range map[string]string{
		"members: 40": "s.members=10",
		"autoscale: {min: 6, max: 40, backlog_per_member: 10}": "s.autoscale.max=10",
	} {
		sets, text := settingsOn(t, study.Terms{Keep: []string{"db.slots"}}, parsed(t, commands+`
resources: [{name: db, slots: 100, slowdown: {10: 1, 20: 4, 40: 12}}]
subscribers: [{name: s, service: 100ms, uses: db, consume: {}, `+members+`}]
phases: [{name: load, duration: 3m, rate: 50, burst: 1200}]
slo: {healthy_age_p99: 40s}
drain: 3m`))
		assert.Contains(t, sets, want, text)
		assert.NotContains(t, text, "up from")
	}
}

func TestHeadroomIsMoreLoadThatAFixMustBear(t *testing.T) {
	terms := study.Terms{Headroom: 0.2}
	sets, _ := settingsOn(t, terms, parsed(t, shortOfMembers))
	assert.Equal(t, "s.members=8", sets[0], "31.2/s takes eight members of 4/s")

	sets, text := settingsOn(t, terms, labtest.Parse(t, shortOfMembers, "s.members=7"))
	assert.Equal(t, "s.members=8", sets[0])
	assert.Contains(t, text, "The run passes, but with 20% more load")
}

func TestAQueueThatGrowsWithinItsLimitStillNeedsAFix(t *testing.T) {
	sets, text := settingsOn(t, study.Terms{}, labtest.Parse(t, shortOfMembers, "s.members=6"))
	assert.Equal(t, "s.members=7", sets[0])
	assert.Regexp(t, "The run passes, but .*growing", text)
}

// incident is a group of twelve on a log, with one spike. In six hours it has six million events.
func incident(t testing.TB, length time.Duration) lab.Scenario {
	return labtest.Parse(t, fmt.Sprintf(`
classes: [{name: order, kind: command, keys: 200000, key_order: uniform}]
subscribers: [{name: billing, role: slow, members: 12, service: 25ms, service_dist: lognormal, consume: {kind: log, partitions: 24}}]
phases:
  - {name: morning, duration: %v, rate: 260, arrivals: poisson}
  - {name: spike, duration: %v, rate: 800, arrivals: poisson}
  - {name: afternoon, duration: %v, rate: 260, arrivals: poisson}
expect: {billing: {age_p99: %v}}`, length/3, length/30, length*19/30, length/720))
}

func TestALongRunIsTriedOnItsSpikeAndProvedWhole(t *testing.T) {
	advice, err := study.Advise(t.Context(), incident(t, 10*time.Minute), nil)
	require.NoError(t, err)
	text := adviceText(t, advice)
	t.Log(text)
	assert.Regexp(t, `the part from [23]m\d+s to [45]m\d+s on three seeds`, text)
	require.NotEmpty(t, advice.Fixes)
	for _, fix := range advice.Fixes {
		assert.Equal(t, report.Pass, fix.Report.Verdict)
		assert.Equal(t, advice.Original.Total.Published, fix.Report.Total.Published)
	}
}

func TestEveryShapeOfLoadCanBeCutToItsSpikeAndMadeHeavier(t *testing.T) {
	longOnSim(t)
	var recorded []string
	for n := range 300 {
		recorded = append(recorded, fmt.Sprintf("{at: %dms}", 5*n))
	}
	for shape, phases := range map[string]string{
		"series": "{name: day, duration: 10m, series: [{at: 0s, rate: 170}, {at: 4m, rate: 500}, {at: 250s, rate: 170}]}",
		"ramp":   "{name: rise, duration: 4m, rate: 160, ramp_to: 180}, {name: spike, duration: 10s, rate: 500}, {name: fall, duration: 6m, rate: 180, ramp_to: 160}",
		"trace": "{name: waves, duration: 4m, rate: 180, oscillate: {low: 160, period: 10s}}, {name: spike, duration: 2s, burst: 2000, recorded: [" +
			strings.Join(recorded, ", ") + "]}, {name: calm, duration: 6m, rate: 170}",
	} {
		s := parsed(t, commands+"subscribers: [{name: s, role: slow, service: 4ms}]\nexpect: {s: {age_max: 5s}}\nphases: ["+phases+"]")
		sets, text := settingsOn(t, study.Terms{Headroom: 0.1}, s)
		assert.Equal(t, []string{"s.workers=2"}, sets, shape)
		assert.Contains(t, text, "and the part from", shape)
	}
}

// longOnSim leaves a test out of a -short run. The race detector makes sim over ten times
// slower, and shorter tests take it along the same paths.
func longOnSim(t *testing.T) {
	if testing.Short() {
		t.Skip("it simulates for long: run it without -short")
	}
}
