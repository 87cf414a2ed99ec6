package study_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
	"github.com/pressurelab/pressurelab/lab/study"
)

func parsed(t *testing.T, text string) lab.Scenario {
	t.Helper()
	s, err := scenario.Parse("test.yaml", []byte(text))
	require.NoError(t, err)
	return s
}

func adviceText(t *testing.T, advice *study.Advice) string {
	t.Helper()
	var text strings.Builder
	require.NoError(t, advice.WriteText(&text))
	return text.String()
}

// offLimits matches the settings that advice must leave. A subscriber may be named "service".
const offLimits = `((^|\.)(rate|burst|scale|share|duration|drain|batch\.size|faults?|fail|slo|expect|guarantee|role|report)|\.service)(\.|$)`

// advised tries each fix as a user would, and holds it to what advice promises.
func advised(t *testing.T, s lab.Scenario) (text string) {
	t.Helper()
	advice, err := study.Advise(t.Context(), s, nil)
	require.NoError(t, err)
	text = adviceText(t, advice)
	require.Equal(t, report.Fail, advice.Original.Verdict, text)
	t.Log(text)

	was := advice.Original.Scenario
	for _, fix := range advice.Fixes {
		fixed := s
		for _, setting := range fix.Set {
			path, value, _ := strings.Cut(setting, "=")
			require.NoError(t, fixed.Set(path, value))
			if !strings.Contains(path, ".deploy.") {
				assert.NotRegexp(t, offLimits, path)
			}
		}
		for seed := range uint64(3) {
			fixed.Seed = new(*was.Seed + seed)
			r, err := lab.Simulate(t.Context(), fixed)
			require.NoError(t, err)
			assert.Equal(t, report.Pass, r.Verdict, "%v, seed %d", fix.Set, *fixed.Seed)
		}
	}
	return text
}

const (
	commands   = "classes: [{name: command}]\n"
	overloaded = "phases: [{name: steady, duration: 5s, rate: 450}]\n"
)

func TestAdviceFollowsTheCause(t *testing.T) {
	for name, c := range map[string]struct{ scenario, want string }{
		"the fewest workers that keep up": {
			commands + overloaded + "subscribers: [{name: s, service: 10ms}]",
			"--set s.workers=5\n    cost: 5 workers for s, up from 1\n"},
		"a policy, with what it sheds": {
			overloaded + "classes: [{name: state, keys: 3}]\nsubscribers: [{name: s, service: 10ms}]",
			`--set s.policy.state.use=coalesce\n.*; 1,7\d\d updates coalesced`},
		"a buffer that holds the burst": {
			commands + "phases: [{name: spike, duration: 1s, burst: 16}]\nsubscribers: [{name: s, role: slow, service: 10ms, buffer: {limit: 3}}]",
			"--set s.buffer.limit=15\n"},
		"a store for what a crash would lose": {
			commands + overloaded + "subscribers: [{name: s, role: slow, service: 1ms, faults: [{at: 1s, crash: 1s}]}]",
			"--set s.policy.command.use=durable --set s.policy.command.admit=publisher\n"},
		"retries for a handler that fails": {
			commands + overloaded + "subscribers: [{name: s, fail: 1%}]\nexpect: {s: {failed: 0}}",
			"--set s.retry.attempts=3\n"},
		"the subscriber that blocks the publisher, not the one that suffers": {
			commands + overloaded + "subscribers: [{name: well}, {name: s, role: slow, service: 10ms, buffer: {limit: 10, on_full: block}}]",
			"--set s.workers=5\n"},
		"a pair, where one change is not enough": {
			commands + overloaded + "subscribers: [{name: s, service: 10ms, fail: 1%}]\nexpect: {s: {failed: 0}}",
			"--set s.retry.attempts=3 --set s.workers=5\n|--set s.workers=5 --set s.retry.attempts=3\n"},
		"each of many subscribers gets what it needs": {
			commands + overloaded + "subscribers: [{name: a, service: 4ms}, {name: b, service: 6ms}, {name: c, service: 8ms}, {name: d, service: 10ms}, {name: e, service: 12ms}, {name: f}]",
			"--set a.workers=2 --set b.workers=3 --set c.workers=4 --set d.workers=5 --set e.workers=6\n"},
		"workers that a phase takes away stay away": {
			commands + "subscribers: [{name: s, service: 10ms, workers: 5}]\nphases: [{name: p, duration: 5s, rate: 450, set: {s.workers: 3}}]",
			"--set s.workers=7 --set p.set.s.workers=5\n"},
		"a name is quoted for the shell": {
			commands + overloaded + `subscribers: [{name: "it's $HOME", service: 10ms}]`,
			`--set 'it'\\''s \$HOME.workers=5'`},
		"a name that a flag cannot hold": {
			commands + overloaded + `subscribers: [{name: "a=b", service: 10ms}]`,
			"--set subscribers.1.workers=5\n"},
	} {
		t.Run(name, func(t *testing.T) { assert.Regexp(t, c.want, advised(t, parsed(t, c.scenario))) })
	}
}

func TestAFixHoldsOnThreeSeedsThoughOneWouldTakeLess(t *testing.T) {
	for seed := range 6 {
		s := parsed(t, commands+fmt.Sprintln("seed:", 3*seed)+`
subscribers: [{name: s, service: 20ms, service_dist: exponential}]
phases: [{name: steady, duration: 2s, rate: 400, arrivals: poisson}]
slo: {healthy_age_p99: 130ms}`)
		assert.Contains(t, advised(t, s), "--set s.workers=")
	}
}

func TestAdviceNeverShedsACommand(t *testing.T) {
	// Dropping the oldest would free the publisher.
	text := advised(t, parsed(t, commands+overloaded+"subscribers: [{name: well}, {name: s, role: slow, service: 10ms, buffer: {limit: 10, on_full: block}}]"))
	assert.NotRegexp(t, "drop|reject", text)
}

func TestWithNoFixAdviceSaysWhatCameClosest(t *testing.T) {
	s := parsed(t, commands+"subscribers: [{name: s, service: 200ms}]\nphases: [{name: steady, duration: 5s, rate: 50}]\nslo: {healthy_age_p99: 100ms}")
	assert.Regexp(t, `(?s)No change.*--set s.workers=10\n.*still: healthy_isolation fail: observed 200 ms, limit 100 ms.*fixes=0 .*FAIL`, advised(t, s))

	require.NoError(t, s.Set("s.workers", "10"))
	assert.NotContains(t, advised(t, s), "closest", "nothing helps")
}

func TestAScenarioThatPassesNeedsNoAdvice(t *testing.T) {
	advice, err := study.Advise(t.Context(), parsed(t, overloaded+"subscribers: [{name: s}]"), nil)
	require.NoError(t, err)
	assert.Equal(t, "The scenario passes as it is, so there is nothing to change.\n\nfixes=0 runs=1 PASS\n", adviceText(t, advice))
}

func TestAdviceIsTheSameOnAnyNumberOfCores(t *testing.T) {
	s := parsed(t, overloaded+"subscribers: [{name: s, service: 10ms}]")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	alone := advised(t, s)
	runtime.GOMAXPROCS(8)
	assert.Equal(t, alone, advised(t, s))
}

func TestInterruptedAdviceGivesOnlyWhatItProved(t *testing.T) {
	s := parsed(t, commands+overloaded+"subscribers: [{name: s, service: 10ms}]")
	for after, want := range map[int]report.Verdict{1: report.Inconclusive, 3: report.Inconclusive, 4: report.Pass} {
		ctx, interrupt := context.WithCancel(t.Context())
		runs := 0
		advice, err := study.Advise(ctx, s, func([]string, report.Verdict) {
			if runs++; runs == after {
				interrupt()
			}
		})
		interrupt()

		require.NoError(t, err)
		assert.Equal(t, want, advice.Verdict(), adviceText(t, advice))
		assert.Contains(t, adviceText(t, advice), "interrupted")
	}
}

func TestAdviceDoesNotTakeALuckyCrashForACure(t *testing.T) {
	advice, err := study.Advise(t.Context(), labtest.Parse(t, `
classes: [{name: job, kind: command}]
subscribers: [{name: w, members: 2, service: 5ms, consume: {ack: before}, faults: [{at: 5002ms, crash: 1s, members: [1]}]}]
phases: [{name: load, duration: 20s, rate: 150}]`), nil)

	require.NoError(t, err)
	require.Len(t, advice.Fixes, 1)
	assert.Equal(t, []string{"w.consume.ack=after"}, advice.Fixes[0].Set)
}

func TestAdviceLeavesAloneAHealthySubscriberWhoseNameTheFindingsUse(t *testing.T) {
	s := parsed(t, commands+overloaded+"subscribers: [{name: store}, {name: events}, {name: queue}, {name: s, role: slow, service: 1s}]")
	_, err := study.Advise(t.Context(), s, func(set []string, _ report.Verdict) {
		assert.NotRegexp(t, "store|events|queue", strings.Join(set, " "))
	})
	require.NoError(t, err)
}

func TestASettingWithNoRoomLeftIsPassedOver(t *testing.T) {
	s := parsed(t, overloaded+"classes: [{name: command, resend: {timeout: 1s, budget: 1%}}]\nsubscribers: [{name: s, service: 10ms}]")
	assert.Contains(t, advised(t, s), "--set s.workers=5\n")
}
