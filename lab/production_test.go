package lab_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
	"github.com/pressurelab/pressurelab/lab/study"
)

// production reads a scenario whose subscriber w is slow, with one class of commands unless it gives its own.
func production(t *testing.T, subscriber, rest string, settings ...string) lab.Scenario {
	t.Helper()
	if !strings.Contains(rest, "classes:") {
		rest += "\nclasses: [{name: command}]"
	}
	s, err := scenario.Parse("production", []byte("drain: 10m\nsubscribers: [{name: w, role: slow, "+subscriber+"}]\n"+rest))
	require.NoError(t, err)
	for _, setting := range settings {
		path, value, _ := strings.Cut(setting, "=")
		require.NoError(t, s.Set(path, value))
	}
	return s
}

func load(fields string) string { return "phases: [{name: load, " + fields + "}]\n" }

func TestAHandlerKeepsThePercentilesThatItWasGiven(t *testing.T) {
	r := simulate(t, production(t, "workers: 100, service_percentiles: {p50: 15ms, p95: 70ms, p99: 250ms}", load("duration: 100s, rate: 1000")))
	handler := r.Total.Subscribers["w"].Handler
	assert.InEpsilonSlice(t, []float64{15, 70, 250}, []float64{float64(handler.P50), float64(handler.P95), float64(handler.P99)}, 0.03)
	assert.InEpsilon(t, 30.6, float64(handler.Mean), 0.02)
	assert.LessOrEqual(t, handler.Max, report.Millis(500))
	assert.Contains(t, r.Notes, `a handling by "w" has a mean of 30.7ms, which follows from min 7.5ms, p50 15ms, p99 250ms and max 500ms`)
}

func TestScalingOnLagSawsUpAndDownAndCostsTwiceWhatAHigherMinimumDoes(t *testing.T) {
	longOnSim(t)
	onBothClocks(t, labtest.Profile(t, "autoscale"), func(t *testing.T, r *lab.Report) {
		var scalings [][2]int
		for _, s := range r.Scalings[:6] {
			scalings = append(scalings, [2]int{int(s.At / 1000), s.To})
		}
		assert.Equal(t, [][2]int{{135, 6}, {150, 12}, {165, 24}, {180, 30}, {525, 3}, {540, 6}}, scalings)
		assert.InDelta(t, 8*70, r.Scalings[0].Backlog, 5)
		assert.Equal(t, [2]int{24, 3}, [2]int{r.Windows[170].Subscribers["worker"].Members, r.Windows[170].Subscribers["worker"].MembersReady})

		stats := r.Total.Subscribers["worker"]
		assert.InEpsilon(t, 48_000, float64(stats.AgeEnd.Max), 0.05)
		assert.InEpsilon(t, 33_930, stats.MemberSeconds, 0.05)
		assert.Equal(t, 30, stats.MembersMax)
		assertFails(t, r, "expect:worker:age_p99")
	})

	r := simulate(t, labtest.Profile(t, "autoscale", "worker.autoscale.min=11"))
	assertFails(t, r)
	assert.Empty(t, r.Scalings)
	assert.EqualValues(t, 100, r.Total.Subscribers["worker"].AgeEnd.Max)
	assert.EqualValues(t, 16_500, r.Total.Subscribers["worker"].MemberSeconds)
}

func TestAParkedSubscriberIsWokenByAPollAndParkedAfterItsCooldown(t *testing.T) {
	s := production(t, "service: 10ms, start_up: 20s, autoscale: {min: 0, max: 5, backlog_per_member: 1000}",
		"phases: [{name: night, duration: 40s, rate: 0}, {name: job, duration: 10m, burst: 10}, {name: last, duration: 1s, burst: 1}]", "drain=null")
	onBothClocks(t, s, func(t *testing.T, r *lab.Report) {
		assertFails(t, r)
		assert.Equal(t, []report.Scaling{
			{At: 60_000, Subscriber: "w", To: 1, Backlog: 10}, {At: 360_000, Subscriber: "w", From: 1}, {At: 660_000, Subscriber: "w", To: 1, Backlog: 1},
		}, r.Scalings)
		assert.EqualValues(t, 300, r.Total.Subscribers["w"].MemberSeconds)
		assert.EqualValues(t, 11, r.Total.Subscribers["w"].Completed)
	})
}

func TestAMemberThatIsBusyMostOfTheTimeIsNotParked(t *testing.T) {
	s := production(t, "members: 1, service: 90ms, autoscale: {min: 0, max: 5, backlog_per_member: 100}", load("duration: 12m, rate: 10"))
	assert.Empty(t, simulate(t, s).Scalings, "every poll falls just before an arrival")
}

func TestALogScalesOnWhatIsNotCommittedAndNoFurtherThanItsPartitions(t *testing.T) {
	peak := func(settings ...string) int {
		s := production(t, "service: 1ms, consume: {kind: log, partitions: 4}, autoscale: {max: 20, backlog_per_member: 50}", load("duration: 2m, rate: 100"), settings...)
		return simulate(t, s).Total.Subscribers["w"].MembersMax
	}
	assert.Equal(t, 1, peak())
	assert.Equal(t, 4, peak("w.consume.commit_every=11s"))
	assert.Equal(t, 900/50, peak("w.consume.commit_every=11s", "w.autoscale.allow_idle=true"), "the decision at 75 s comes 9 s after a commit")
}

func TestADeployKillsWhatOutlastsTheGrace(t *testing.T) {
	onBothClocks(t, labtest.Profile(t, "deploy"), func(t *testing.T, r *lab.Report) {
		assert.Equal(t, report.Fail, r.Verdict)
		require.NotEmpty(t, r.Losses)
		for _, loss := range r.Losses {
			assert.Equal(t, report.Dropped, loss.Outcome)
			assert.Equal(t, "killed when its grace ran out", loss.Cause)
			assert.NotEmpty(t, loss.IDs)
		}
	})
	assertFails(t, simulate(t, labtest.Profile(t, "deploy", "worker.grace=25s")))

	r := simulate(t, labtest.Profile(t, "deploy", "worker.consume.ack=after"))
	assertFails(t, r)
	assert.Positive(t, r.Total.Subscribers["worker"].Duplicates, "what was killed is done again")
}

func TestADeployReplacesEveryMemberAtItsPace(t *testing.T) {
	for deploy, want := range map[string]struct{ most, fewestReady, seconds int }{
		"{}":                            {13, 8, 20},
		"{surge: 1, unavailable: 0}":    {11, 10, 100},
		"{surge: 0, unavailable: 100%}": {10, 0, 10},
	} {
		s := production(t, "members: 10, start_up: 10s, faults: [{at: 5s, deploy: "+deploy+"}]", load("duration: 2m, rate: 10"))
		onBothClocks(t, s, func(t *testing.T, r *lab.Report) {
			assertFails(t, r)
			fewest := 10
			for _, w := range r.Windows {
				fewest = min(fewest, w.Subscribers["w"].MembersReady)
			}
			assert.Equal(t, want.fewestReady, fewest, deploy)
			assert.Equal(t, want.most, r.Total.Subscribers["w"].MembersMax, deploy)
			assert.Equal(t, []report.Incident{{Subscriber: "w", At: 5000, Until: report.Millis(5+want.seconds) * 1000, What: "deploy", Kind: report.Deployed}}, r.Incidents)
		})
	}
}

func TestAFaultFindsItsMemberAfterADeploy(t *testing.T) {
	s := production(t, "members: 1, faults: [{at: 1s, deploy: {}}, {at: 5s, crash: 3s, members: [1]}]", load("duration: 10s, rate: 10"))
	assert.EqualValues(t, 3000, simulate(t, s).Total.Subscribers["w"].AgeEnd.Max)
}

func TestAPhasesMembersStartUpAndHaveOnlyAGraceThatIsWritten(t *testing.T) {
	const phases = "phases: [{name: two, duration: 1s, burst: 2, set: {w.members: 2}}, {name: one, duration: 2m, rate: 0}, {name: more, duration: 1m, rate: 0, set: {w.members: 3}}]"
	r := simulate(t, production(t, "members: 1, service: 1m, start_up: 20s, consume: {ack: before}", phases))
	assertFails(t, r)
	assert.EqualValues(t, 181+60+2*60, r.Total.Subscribers["w"].MemberSeconds)
	assert.Equal(t, []int{1, 3}, []int{r.Windows[139].Subscribers["w"].MembersReady, r.Windows[141].Subscribers["w"].MembersReady})

	r = simulate(t, production(t, "members: 1, service: 1m, grace: 5s, consume: {ack: before}", phases))
	assert.EqualValues(t, 1, r.Total.Subscribers["w"].Dropped)
}

func TestADatabaseThatSlowsWhenPressedDoesMoreForFewerWorkers(t *testing.T) {
	s := func(workers string) lab.Scenario {
		return production(t, "service: 10ms, uses: db, workers: "+workers,
			"resources: [{name: db, slots: 64, slowdown: {8: 1, 16: 3, 32: 10}}]\n"+load("duration: 20s, rate: 600, burst: 2000"))
	}
	onBothClocks(t, s("32"), func(t *testing.T, r *lab.Report) {
		assert.InEpsilon(t, 320, r.Windows[19].Subscribers["w"].CompletionRate, 0.01)
		assert.Greater(t, r.Phases[0].Subscribers["w"].QueueEnd, int64(7000))
	})
	r := simulate(t, s("8"))
	assertFails(t, r)
	assert.InEpsilon(t, 800, r.Windows[5].Subscribers["w"].CompletionRate, 0.01)
	assert.InEpsilon(t, 600, simulate(t, s("12")).Windows[5].Subscribers["w"].CompletionRate, 0.01, "half way between two points")

	own := labtest.TryVirtual(t, s("32"), lab.WithHandler("w", func(context.Context, lab.Event) error {
		time.Sleep(10 * time.Millisecond)
		return nil
	}))
	assert.InEpsilon(t, 320, own.Windows[19].Subscribers["w"].CompletionRate, 0.01, "a handler of one's own is slowed too")
}

func TestAResourceThatRefusesTheExcessNeedsARateLimit(t *testing.T) {
	s := func(settings ...string) lab.Scenario {
		return production(t, "workers: 20, service: 100ms, uses: sms, consume: {attempts: 3, nack_delay: 1s}",
			"resources: [{name: sms, rate: 10/s, when_full: fail}]\n"+load("duration: 1s, burst: 1000"), settings...)
	}
	onBothClocks(t, s(), func(t *testing.T, r *lab.Report) {
		stats := r.Total.Subscribers["w"]
		assert.EqualValues(t, 30, stats.Completed, "a second's worth at each attempt")
		assert.EqualValues(t, 970, stats.Failed)
		assert.EqualValues(t, 990+980+970, stats.CallsRefused)
	})
	for _, cure := range []string{"w.rate_limit=10/s", "sms.when_full=wait"} {
		onBothClocks(t, s(cure), func(t *testing.T, r *lab.Report) {
			assertFails(t, r)
			assert.EqualValues(t, 1000, r.Total.Subscribers["w"].Completed)
			assert.InEpsilon(t, 100_000, float64(r.Ending.At), 0.02)
		})
	}
}

func TestAFIFOQueueDoesNoMoreAtOnceThanItHasKeys(t *testing.T) {
	s := func(settings ...string) lab.Scenario {
		return production(t, "members: 8, service: 100ms, consume: {fifo: true}", "classes: [{name: command, keys: 2}]\n"+load("duration: 20s, rate: 50"), settings...)
	}
	onBothClocks(t, s(), func(t *testing.T, r *lab.Report) {
		assert.InEpsilon(t, 20*20, r.Phases[0].Subscribers["w"].Completed, 0.01)
		assert.EqualValues(t, 1000, r.Total.Subscribers["w"].Completed)
	})
	r := simulate(t, s("command.kind=state", "w.fail=30%", "w.consume.nack_delay=50ms", "w.consume.prefetch=5"))
	assert.Empty(t, r.Violations, "an event that is tried again keeps its place")
	assert.EqualValues(t, 1000, simulate(t, s("command.keys=null")).Phases[0].Subscribers["w"].Started)
}

func TestAPrefetchDecidesHowMuchAMemberHolds(t *testing.T) {
	s := func(prefetch string) lab.Scenario {
		return production(t, "service: 1ms, consume: {prefetch: "+prefetch+"}", "payload: 20kB\nexpect: {w: {held_bytes: 512MB}}\n"+load("duration: 1s, burst: 50000"))
	}
	r := simulate(t, s("50000"))
	assertFails(t, r, "expect:w:held_bytes")
	assert.EqualValues(t, 1e9, r.Total.Subscribers["w"].HeldBytes)

	r = simulate(t, s("100"))
	assertFails(t, r)
	assert.EqualValues(t, 2e6, r.Total.Subscribers["w"].HeldBytes)
}

func TestARetryTopicCarriesWhatFailed(t *testing.T) {
	s := func(settings ...string) lab.Scenario {
		return production(t, "service: 1ms, fail: 10%, consume: {attempts: 1}}, {name: again, topics: [retries], members: 1, service: 1ms",
			"classes: [{name: command}, {name: late, kind: command, from: w, on: failure, delay: 30s, topic: retries}]\n"+load("duration: 20s, rate: 200"), settings...)
	}
	onBothClocks(t, s("drain=null"), func(t *testing.T, r *lab.Report) {
		assertFails(t, r)
		again := r.Total.Subscribers["again"]
		assert.Equal(t, r.Total.Subscribers["w"].Failed, again.Completed)
		assert.InEpsilon(t, 400, again.Completed, 0.15)
		assert.InEpsilon(t, 30_000, float64(again.AgeEnd.P50), 0.01)
	})
	assertFails(t, simulate(t, s("again.fail=50%", "again.consume.attempts=1")), "work_done")
	onBothClocks(t, s("drain=1s"), func(t *testing.T, r *lab.Report) {
		assert.Equal(t, r.Total.Subscribers["w"].Failed, r.Total.Subscribers["again"].Pending, "what waits for its delay is not lost")
		assert.Equal(t, report.Fail, r.Verdict)
	})
}

func TestABatchMayTakeTimeForEachEventAndFailInPart(t *testing.T) {
	s := func(settings ...string) lab.Scenario {
		return production(t, "service: 5ms, batch: {size: 10, wait: 1s, per_event: 2ms}, faults: [{at: 0s, poison: 1}]", load("duration: 1s, burst: 100"), settings...)
	}
	stats := simulate(t, s()).Total.Subscribers["w"]
	assert.EqualValues(t, 25, stats.Handler.Max)
	assert.EqualValues(t, 10, stats.Failed)
	onBothClocks(t, s("w.batch.partial=true", "w.retry={mode: in_place}"), func(t *testing.T, r *lab.Report) {
		assert.EqualValues(t, 1, r.Total.Subscribers["w"].Failed)
		assert.EqualValues(t, 102, r.Total.Subscribers["w"].Deliveries)
	})
}

func TestADayHidesASpikeThatALimitOverFiveMinutesFinds(t *testing.T) {
	longOnSim(t)
	s := func(settings ...string) lab.Scenario {
		return production(t, "service: 200ms", "window: 1m\nexpect: {w: {age_p99: 30s}}\n"+
			"phases: [{name: before, duration: 12h, rate: 1}, {name: spike, duration: 12h, rate: 1, burst: 484}]", settings...)
	}
	r := simulate(t, s())
	assertFails(t, r)
	assert.EqualValues(t, 97_000, r.Total.Subscribers["w"].AgeEnd.Max)

	r = simulate(t, s("expect.w.over=5m"))
	assertFails(t, r, "expect:w:age_p99")
	worst := r.Total.Subscribers["w"].WorstSpan
	assert.InEpsilon(t, 96_000, float64(worst.AgeP99), 0.01)
	assert.InDelta(t, 12*3600+97, worst.To.Duration().Seconds(), 300)

	assertFails(t, simulate(t, s("before.expect.w/command={age_p99: 1s, over: 5m}")))
	assertFails(t, simulate(t, s("spike.expect.w/command={age_p99: 90s, over: 5m}")), "expect:w/command:age_p99@spike")
}

func TestEveryRunSaysHowItReadItsRates(t *testing.T) {
	t.Chdir(t.TempDir())
	rows := "time_s,sent\n"
	for i := range 12 {
		rows += fmt.Sprint(i*300, ",60\n")
	}
	require.NoError(t, os.WriteFile("sent.csv", []byte(rows), 0o644))
	onBothClocks(t, production(t, "service: 1ms", load("rates: sent.csv, rates_are: counts")), func(t *testing.T, r *lab.Report) {
		assert.EqualValues(t, 720, r.Total.Published)
		assert.Contains(t, r.Notes, `phase "load" read "sent.csv" as 12 points, as counts of the events in each 5m: 720 events in all`)
	})
}

func TestASearchFindsTheLowestMinimumThatHolds(t *testing.T) {
	longOnSim(t)
	limit, err := study.Search(t.Context(), lab.Simulate, labtest.Profile(t, "autoscale", "sale.duration=5m"), study.Range{Path: "worker.autoscale.min", Low: "3", High: "12"})
	require.NoError(t, err)
	require.NotNil(t, limit.Failing)
	assert.Equal(t, limit.Failing.Number+1, limit.Passing.Number)
	assert.Equal(t, report.Fail, limit.Failing.Report.Verdict)
	assert.Equal(t, report.Pass, limit.Passing.Report.Verdict)
}
