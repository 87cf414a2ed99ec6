package compare_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/compare"
)

const shop = `
classes: [{name: order, kind: command}]
subscribers: [{name: billing, service: 1ms}, {name: archive, role: slow, service: 1ms}]
phases: [{name: load, duration: 10s, rate: 100}]
expect: {billing: {failed: 0, completed: 100%, age_max: 10ms}}
drain: 10m`

func simulated(t *testing.T, yaml string, settings ...string) *report.Report {
	t.Helper()
	r, err := lab.Simulate(t.Context(), labtest.Parse(t, yaml, settings...))
	require.NoError(t, err)
	return r
}

func shopWith(t *testing.T, settings ...string) *compare.Comparison {
	t.Helper()
	return compare.Reports(simulated(t, shop), simulated(t, shop, settings...), nil)
}

func TestDroppingAnExpectationHidesNeitherItNorAFewFailedCommands(t *testing.T) {
	c := shopWith(t, "expect=null", "billing.fail=0.5%", "load.expect={billing: {failed: 1%}}")

	require.Equal(t, report.Pass, c.NewVerdict)
	assert.Equal(t, report.Fail, c.Verdict())
	assert.Regexp(t, `expect:billing:failed +pass \(0 events\) +- +missing`, text(t, c))
	assert.Regexp(t, `(?s)Worse by more than the tolerance.*billing/order +failed +0 +[1-9] `, text(t, c))
}

func TestACheckThatWentMissingIsNeverNoRegression(t *testing.T) {
	for _, setting := range []string{"expect.billing.age_max=null", "report=brief"} {
		assert.Equal(t, report.Inconclusive, shopWith(t, setting).Verdict(), setting)
	}
	renamed := strings.NewReplacer("billing", "a", "archive", "b", "expect: {billing", "# ").Replace(shop)
	c := compare.Reports(simulated(t, shop, "expect=null"), simulated(t, renamed), nil)
	assert.Equal(t, report.Inconclusive, c.Verdict())
	assert.Contains(t, text(t, c), "No subscriber is in both")
}

func TestACheckThatNeitherRunCouldDecideIsNeverNoRegression(t *testing.T) {
	few := func(service string) *report.Report {
		return simulated(t, shop, "expect=null", "slo.healthy_age_p99=100ms", "load.rate=5", "billing.service="+service)
	}
	c := compare.Reports(few("90ms"), few("110ms"), nil)
	require.Equal(t, []report.Verdict{report.Inconclusive, report.Inconclusive}, []report.Verdict{c.OldVerdict, c.NewVerdict})
	assert.Equal(t, compare.Inconclusive, c.Headline())
}

func TestALooserLimitHidesNoMissOfTheOldOne(t *testing.T) {
	c := shopWith(t, "billing.faults=[{at: 1s, stall: 20ms}]", "expect.billing.age_max=1s")
	assert.Equal(t, report.Fail, c.Verdict())
	assert.Contains(t, text(t, c), "passes only because its limit went from 10 ms to 1,000 ms")

	assert.Equal(t, report.Pass, shopWith(t, "expect.billing.age_max=1s").Verdict(), "the old limit is still met")
	assert.Equal(t, report.Pass, shopWith(t, "expect.billing.age_max=1s", "load.rate=50").Verdict(), "100% of a smaller load")
}

func TestAnotherSubscribersLongerDrainChangesNothingForThisOne(t *testing.T) {
	c := shopWith(t, "archive.service=25ms")

	require.True(t, c.Regressed())
	for _, move := range c.Moves {
		assert.Equal(t, "archive", move.Subscriber, move)
	}
}

func TestJSONSaysWhatTheTextDoes(t *testing.T) {
	var b strings.Builder
	require.NoError(t, shopWith(t, "expect.billing.age_max=null", "archive.service=2ms").WriteJSON(&b))
	var saved map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(b.String()), &saved))

	assert.JSONEq(t, `"inconclusive"`, string(saved["verdict"]))
	assert.JSONEq(t, `[]`, string(saved["machine"]))
	assert.JSONEq(t, `[{"path": "expect.billing.age_max", "old": "10ms", "new": ""}, {"path": "subscribers.archive.service", "old": "1ms", "new": "2ms"}]`, string(saved["scenario"]))
	assert.Regexp(t, `(?s)"name": "expect:billing:age_max",\s+"old": \{[^}]*\}\s*\},\s+"verdict": "inconclusive",\s+"missing": true`, string(saved["checks"]))
	assert.Regexp(t, `"subscriber": "archive",\s+"figure": "age_max",\s+"regressed": false,\s+"unit": "ms",\s+"old": 1,\s+"new": 2\s`, string(saved["moves"]))
}

func TestTheCureOfAProfileIsAFixThoughItHasAPrice(t *testing.T) {
	for profile, cure := range map[string]string{"pipeline": "archive.buffer.limit=2500", "shared-pool": "reports.workers=3"} {
		run := func(settings ...string) *report.Report {
			r, err := lab.Simulate(t.Context(), labtest.Profile(t, profile, settings...))
			require.NoError(t, err)
			return r
		}
		before, after := run(), run(cure)
		c := compare.Reports(before, after, nil)
		assert.Equal(t, report.Pass, c.Verdict(), profile)
		assert.Regexp(t, `(?s)What the fix costs.*queue_max.*\nFIXED\n$`, text(t, c))

		chosen := compare.Tolerances{compare.QueueMax: {Amount: 10}}
		assert.Equal(t, compare.Regressed, compare.Reports(before, after, chosen).Headline(), "a tolerance that was asked for still holds")
	}
}

func TestNeitherAnIdleChangeNorALooserLimitFixesAFailure(t *testing.T) {
	const stall = "billing.faults=[{at: 1s, stall: 500ms}]"
	before := simulated(t, shop, stall)
	for _, settings := range [][]string{
		{"archive.workers=2"},
		{"expect.billing.age_max=1s", "billing.role=slow"},
		{"expect=null", "slo.healthy_age_p99=1s"},
	} {
		c := compare.Reports(before, simulated(t, shop, append(settings, stall)...), nil)
		assert.Equal(t, compare.StillFails, c.Headline(), text(t, c))
		assert.Equal(t, report.Fail, c.Verdict())
	}
}

func TestARecoveryThatNeverCameIsNotATime(t *testing.T) {
	const spike = `
classes: [{name: order, kind: command}]
subscribers: [{name: s, role: slow, service: 10ms}]
phases: [{name: overload, duration: 10s, rate: 190}, {name: recovery, duration: 20s, rate: 10}]`
	soon, never := simulated(t, spike), simulated(t, spike, "recovery.rate=90")

	worse := compare.Reports(soon, never, nil)
	assert.Regexp(t, `(?s)Worse by more than the tolerance.* recovery +[\d,]+ ms +never +-\n`, text(t, worse))
	assert.Regexp(t, ` recovery +never +[\d,]+ ms +-\n`, text(t, compare.Reports(never, soon, nil)))
	var saved strings.Builder
	require.NoError(t, worse.WriteJSON(&saved))
	assert.Regexp(t, `"figure": "recovery",\s+"regressed": true,\s+"unit": "ms",\s+"old": \d+,\s+"new": null`, saved.String())
}

func TestAnAutoscalerThatCostsMoreIsARegression(t *testing.T) {
	const scaled = `
classes: [{name: order, kind: command}]
subscribers: [{name: worker, service: 1ms, autoscale: {min: 2, max: 9, backlog_per_member: 50}}]
phases: [{name: load, duration: 100s, rate: 10}]`
	c := compare.Reports(simulated(t, scaled), simulated(t, scaled, "worker.autoscale.min=3"), nil)
	assert.Equal(t, report.Fail, c.Verdict())
	assert.Regexp(t, `member_seconds +200 +300 `, text(t, c))

	fixed := func(members string) *report.Report {
		return simulated(t, scaled, "worker.autoscale=null", "worker.members="+members)
	}
	assert.Equal(t, report.Pass, compare.Reports(fixed("2"), fixed("3"), nil).Verdict(), "members that the author chose")
}

func TestAnEasierScenarioFixesNothing(t *testing.T) {
	for _, c := range []struct {
		harm, change string
		want         compare.Headline
	}{
		{"load.rate=2000", "load.rate=20", compare.StillFails},
		{"load.burst=500", "load.burst=0", compare.StillFails},
		{"phases=[{name: load, duration: 10s, rate: 950, arrivals: poisson}]", "load.arrivals=even", compare.StillFails},
		{"load.set={billing.fail: 50%}", "load.set=null", compare.StillFails},
		{"billing.faults=[{at: 1s, stall: 500ms}]", "billing.faults=null", compare.StillFails},
		{"billing.faults=[{at: 1s, stall: 500ms}]", "billing.faults.1.stall=1ms", compare.StillFails},
		{"billing.service=20ms", "billing.service=1ms", compare.Fixed},
	} {
		got := compare.Reports(simulated(t, shop, c.harm), simulated(t, shop, c.harm, c.change), nil)
		assert.Equal(t, c.want, got.Headline(), text(t, got))
		assert.Equal(t, c.want != compare.Fixed, strings.Contains(text(t, got), "not shown to be fixed"), c.change)
	}
}

func TestALongerRunFixesNothingByDilution(t *testing.T) {
	const stalled = `
classes: [{name: job, kind: command}]
subscribers: [{name: w, members: 2, service: 1ms, consume: {kind: log, session: 20s}, faults: [{at: 5s, crash: 1s, members: [1]}]}]
phases: [{name: load, duration: 1m, rate: 5}]
expect: {w: {age_p99: 10s}}`
	before := simulated(t, stalled)
	c := compare.Reports(before, simulated(t, stalled, "load.duration=1h"), nil)
	assert.Equal(t, compare.StillFails, c.Headline())
	assert.Contains(t, text(t, c), "too few for a p99 to see")

	c = compare.Reports(before, simulated(t, stalled, "load.duration=1h", "w.consume.session=6s"), nil)
	assert.Equal(t, compare.Fixed, c.Headline(), text(t, c))
}

func TestANewNameHidesNoDilution(t *testing.T) {
	const stalled = `
classes: [{name: order, kind: command}]
subscribers: [{name: a, service: 1ms, faults: [{at: 1s, stall: 500ms}]}, {name: b, service: 1ms}]
phases: [{name: load, duration: 10s, rate: 100}]`
	for _, renaming := range []string{"a.name=z", "a.count=2"} {
		c := compare.Reports(simulated(t, stalled), simulated(t, stalled, "load.duration=100s", renaming), nil)
		assert.Equal(t, compare.StillFails, c.Headline(), renaming)
		assert.Contains(t, text(t, c), "too few for a p99 to see")
	}
}

func TestAGentlerDeployIsAFix(t *testing.T) {
	const deployed = `
classes: [{name: job, kind: command}]
subscribers: [{name: w, members: 4, service: 100ms, start_up: 40s, consume: {prefetch: 1}, faults: [{at: 20s, deploy: {surge: 1, unavailable: 50%}}]}]
phases: [{name: load, duration: 4m, rate: 35}]
slo: {healthy_age_p99: 5s}`
	c := compare.Reports(simulated(t, deployed), simulated(t, deployed, "w.faults.1.deploy.unavailable=0"), nil)
	assert.Equal(t, compare.Fixed, c.Headline(), text(t, c))
}

func TestAWeakerGuaranteeFixesNothing(t *testing.T) {
	const devices = `
classes: [{name: reading, kind: state, keys: 50}]
subscribers: [{name: a, service: 1ms}, {name: b, service: 1ms}]
phases: [{name: load, duration: 10s, rate: 100}]`
	for _, c := range []struct {
		harm   []string
		waiver string
	}{
		{[]string{"a.fail=20%"}, "a.guarantee.delivery=at_most_once"},
		{[]string{"a.fail=20%"}, "guarantee.delivery=at_most_once"},
		{[]string{"a.consume.kind=queue", "a.fail=20%", "a.consume.nack_delay=900ms", "a.role=slow", "expect.a.queue_max=999", "a.guarantee.order=key"}, "a.guarantee.order=none"},
		{[]string{"a.consume.kind=log", "a.consume.commit_every=1s", "a.consume.session=1s", "a.role=slow", "a.faults=[{at: 1500ms, crash: 1s}]", "a.guarantee.delivery=exactly_once"}, "a.guarantee.delivery=at_least_once"},
	} {
		got := compare.Reports(simulated(t, devices, c.harm...), simulated(t, devices, append(c.harm, c.waiver)...), nil)
		require.Equal(t, []report.Verdict{report.Fail, report.Pass}, []report.Verdict{got.OldVerdict, got.NewVerdict}, text(t, got))
		assert.Equal(t, compare.StillFails, got.Headline(), c.waiver)
		assert.Contains(t, text(t, got), "a weaker guarantee for a")
	}

	renamed := compare.Reports(simulated(t, devices, "a.fail=20%"), simulated(t, devices, "a.fail=20%", "a.guarantee.delivery=at_most_once", "a.name=c"), nil)
	assert.Equal(t, compare.StillFails, renamed.Headline(), "under another name")

	cured := compare.Reports(simulated(t, devices, "a.fail=20%"), simulated(t, devices, "b.guarantee.delivery=at_most_once"), nil)
	assert.Equal(t, compare.Fixed, cured.Headline(), "another subscriber's guarantee had no part in it")
}

func TestAWeakerGuaranteeHidesNoNewHarm(t *testing.T) {
	const devices = `
classes: [{name: reading, kind: state}]
subscribers: [{name: a, service: 1ms}, {name: b, service: 1ms}]
phases: [{name: load, duration: 10s, rate: 200}]`
	log := []string{"a.consume={kind: log, session: 10ms, commit_every: 30ms}", "a.guarantee.delivery=exactly_once"}
	pool := []string{"reading.keys=3", "a.members=4", "a.service=5ms", "a.service_dist=exponential"}
	const crash = "a.faults=[{at: 1010ms, crash: 10ms}]"
	for _, c := range []struct {
		both         []string
		harm, waiver string
		want         compare.Headline
	}{
		{nil, "a.fail=0.3%", "guarantee.delivery=at_most_once", compare.Inconclusive},
		{pool, "a.faults=[{at: 9980ms, stall: 40ms, members: [1, 2]}]", "a.guarantee.order=none", compare.Inconclusive},
		{log, crash, "a.guarantee.delivery=at_least_once", compare.Regressed},
		{log, crash, "expect.a.duplicates=10", compare.Regressed},
	} {
		before, harmed := simulated(t, devices, c.both...), append(c.both, c.harm)
		require.Equal(t, report.Fail, simulated(t, devices, harmed...).Verdict, c.harm)
		got := compare.Reports(before, simulated(t, devices, append(harmed, c.waiver)...), nil)
		require.Equal(t, []report.Verdict{report.Pass, report.Pass}, []report.Verdict{got.OldVerdict, got.NewVerdict}, text(t, got))
		assert.Equal(t, c.want, got.Headline(), text(t, got))
	}

	unused := compare.Reports(simulated(t, devices), simulated(t, devices, "guarantee.delivery=at_most_once"), nil)
	assert.Equal(t, compare.NoRegression, unused.Headline(), "nothing was lost")
}

func TestRemovingWhoFailedFixesNothing(t *testing.T) {
	const pair = `
classes: [{name: order, kind: command}]
subscribers: [{name: a, service: 1ms, fail: 1%}, {name: b, service: 1ms}]
phases: [{name: load, duration: 10s, rate: 100}]`
	before := simulated(t, pair)
	removed := compare.Reports(before, simulated(t, pair, "subscribers.1=null"), nil)
	assert.Equal(t, compare.StillFails, removed.Headline())
	assert.Contains(t, text(t, removed), "no subscriber a")

	assert.Equal(t, compare.Fixed, compare.Reports(before, simulated(t, pair, "a.fail=0", "a.name=c"), nil).Headline(), "cured and renamed")
}

func TestCallingCommandsHintsFixesNothing(t *testing.T) {
	const two = `
classes: [{name: order, kind: command, topic: orders}, {name: refund, kind: command, topic: refunds}]
subscribers: [{name: a, topics: [orders], service: 1ms}, {name: b, topics: [refunds], service: 1ms}]
phases: [{name: load, duration: 10s, rate: 200}]`
	const harm = "a.fail=0.5%"
	after := simulated(t, two, harm, "order.kind=hint")
	require.Equal(t, report.Pass, after.Verdict)
	assert.Equal(t, compare.StillFails, compare.Reports(simulated(t, two, harm), after, nil).Headline())
	assert.Equal(t, compare.Regressed, compare.Reports(simulated(t, two), after, nil).Headline())
}

func TestPromisingLessForAClassFixesNothing(t *testing.T) {
	const two = `
classes: [{name: reading, kind: state, keys: 200, share: 1, topic: readings}, {name: status, kind: state, share: 1, topic: statuses}]
subscribers: [{name: a, topics: [readings], service: 1ms}, {name: b, topics: [statuses], service: 1ms}]
phases: [{name: load, duration: 10s, rate: 100}]`
	const harm = "a.fail=1.5%"
	healthy, harmed := simulated(t, two), simulated(t, two, harm)
	require.Equal(t, report.Fail, harmed.Verdict)
	for _, settings := range [][]string{{harm, "reading.kind=hint"}, {harm, "reading.kind=hint", "reading.name=tick"}} {
		after := simulated(t, two, settings...)
		require.Equal(t, report.Pass, after.Verdict)
		assert.Equal(t, compare.StillFails, compare.Reports(harmed, after, nil).Headline(), settings)
		assert.Equal(t, compare.Inconclusive, compare.Reports(healthy, after, nil).Headline(), settings)
	}
}

func TestASmallerShareOfCommandsFixesNothing(t *testing.T) {
	const mixed = `
classes: [{name: order, kind: command, share: 50, topic: orders}, {name: tick, kind: hint, share: 50, topic: ticks}]
subscribers: [{name: a, topics: [orders], service: 15ms}, {name: b, topics: [ticks], service: 1ms}]
phases: [{name: load, duration: 10s, rate: 200}]`
	c := compare.Reports(simulated(t, mixed), simulated(t, mixed, "order.share=5"), nil)
	require.Equal(t, []report.Verdict{report.Fail, report.Pass}, []report.Verdict{c.OldVerdict, c.NewVerdict})
	assert.Equal(t, compare.StillFails, c.Headline())
	assert.Contains(t, text(t, c), "fewer events of the kind command")

	barely := simulated(t, mixed, "a.role=slow", "a.service=11ms")
	c = compare.Reports(barely, simulated(t, mixed, "a.role=slow", "a.service=11ms", "order.share=41"), nil)
	require.Equal(t, []report.Verdict{report.Fail, report.Pass}, []report.Verdict{c.OldVerdict, c.NewVerdict})
	assert.Equal(t, compare.StillFails, c.Headline(), "by less than another seed might")
}

func TestMovingLoadToAnothersClassFixesNothing(t *testing.T) {
	const two = `
classes: [{name: mine, kind: hint, share: 50, topic: mine}, {name: yours, kind: command, share: 50, topic: yours}]
subscribers: [{name: a, topics: [mine], service: 15ms}, {name: b, topics: [yours], service: 1ms}]
phases: [{name: load, duration: 10s, rate: 200}]`
	for _, kind := range []string{"mine.kind=hint", "mine.kind=command"} {
		before := simulated(t, two, kind)
		c := compare.Reports(before, simulated(t, two, kind, "mine.share=5"), nil)
		assert.Equal(t, compare.StillFails, c.Headline(), kind)
		assert.Contains(t, text(t, c), "fewer events for a")
	}
	harder := simulated(t, two, "mine.kind=command", "mine.share=100", "a.workers=3")
	assert.Equal(t, compare.Fixed, compare.Reports(simulated(t, two, "mine.kind=command"), harder, nil).Headline(), "only b has less to do")
}

func TestARenamedClassIsNotTakenForANewOneBeforeIt(t *testing.T) {
	const mixed = `
classes: [{name: order, kind: command, share: 50, topic: orders}, {name: tick, kind: hint, share: 50, topic: ticks}]
subscribers: [{name: a, topics: [orders], service: 15ms, workers: 2}, {name: b, topics: [ticks], service: 1ms, fail: 5%}]
phases: [{name: load, duration: 10s, rate: 200}]`
	after := simulated(t, mixed, `classes=[{name: beat, kind: hint, share: 50, topic: ticks}, {name: purchase, kind: command, share: 50, topic: orders}]`)
	assert.Equal(t, compare.NoRegression, compare.Reports(simulated(t, mixed), after, nil).Headline())
	assert.Equal(t, compare.Fixed, compare.Reports(simulated(t, mixed, "a.workers=1"), after, nil).Headline())
}

func TestAnAckDeadlinesRepeatsCountOnlyAgainstAWrittenGuarantee(t *testing.T) {
	const overrunning = `
classes: [{name: charge, kind: command}]
subscribers: [{name: w, role: slow, service: 30ms, workers: 2, retry: {ack_deadline: 20ms}}]
phases: [{name: load, duration: 20s, rate: 10}]`
	asked := simulated(t, overrunning)

	c := compare.Reports(asked, simulated(t, overrunning, "expect.w.dropped=0"), nil)
	assert.Equal(t, compare.NoRegression, c.Headline(), text(t, c))

	c = compare.Reports(simulated(t, overrunning, "guarantee.delivery=exactly_once"), asked, nil)
	assert.Equal(t, compare.StillFails, c.Headline(), text(t, c))
}
