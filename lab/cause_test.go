package lab_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func TestCausesThatAnExpertWouldSign(t *testing.T) {
	const (
		commands = "classes: [{name: job, kind: command}]\n"
		steady   = "phases: [{name: load, duration: 20s, rate: 200}]\n"
	)
	for name, c := range map[string]struct {
		scenario string
		causes   string // of the check that fails last, as KIND:CULPRIT
		says     string
	}{
		"a restart does not erase an overload": {commands + `
subscribers: [{name: w, role: slow, members: 2, service: 25ms, consume: {kind: log, eager: true, rebalance: 5s}, faults: [{at: 2m, away: 45s, members: [1]}]}]
phases: [{name: calm, duration: 1m, rate: 40}, {name: spike, duration: 3m, rate: 120}, {name: after, duration: 6m, rate: 40}]
expect: {w: {age_p99: 30s}}`, "[capacity:w rebalance:w away:w]", `busy from 60 s to 24\d s.*; also, a restart took away w-1 from 120 s to 165 s`},

		"every attempt falls inside an outage": {commands + `
subscribers: [{name: w, role: slow, service: 2ms, consume: {attempts: 5}}]
phases: [{name: before, duration: 5s, rate: 100}, {name: outage, duration: 500ms, rate: 100, set: {w.fail: 100%}}, {name: after, duration: 15s, rate: 100}]
expect: {w: {failed: 0}}`, "[failures:w]", `all 5 attempts at 49 events of w fell inside outage.*Raise consume.nack_delay`},

		"a window is full of retries": {commands + `
subscribers: [{name: w, service: 1ms, fail: 5%, consume: {max_unacked: 200, nack_delay: 1h}}]
phases: [{name: load, duration: 60s, rate: 200}]`, "[window:w retry_delay:w]", `full of events that waited for a retry.*Lower consume.nack_delay`},

		"a batch fails together": {commands + steady + `
subscribers: [{name: w, role: slow, service: 10ms, batch: {size: 10, wait: 100ms}, consume: {attempts: 3}, faults: [{at: 5s, poison: 1}]}]
expect: {w: {failed: 1}}`, "[batch:w poison:w]", `fails together, so 9 sound events failed with the poison of ID 1001`},

		"a slow class holds the workers": {`
classes: [{name: quick, kind: command, share: 95}, {name: export, kind: command, share: 5}]
subscribers: [{name: w, role: slow, workers: 4, service: 200ms, service_of: {export: 2m}}]
phases: [{name: load, duration: 20m, rate: 2}]
expect: {w/quick: {age_p99: 30s}}`, "[slow_class:w]", `the class export took 9\d% of the time of the workers`},

		"one key is more than a partition can do": {`
classes: [{name: whale, kind: command, keys: 1, key_name: acme}, {name: rest, kind: command, keys: 5000}]
subscribers: [{name: w, members: 6, service: 10ms, consume: {kind: log}}]
phases: [{name: load, duration: 20s, rate: 300}]`, "[hot_key:w]", `the key acme\S* had about [45]\d% .*no number of members helps`},

		"members need partitions": {commands + `
subscribers: [{name: w, role: slow, members: 4, service: 250ms, consume: {kind: log, partitions: 4}}]
phases: [{name: load, duration: 2m, rate: 24}]
expect: {w: {age_p99: 10s}}`, "[capacity:w]", `Raise consume.partitions and add members`},

		"copies hold a pool together": {commands + steady + `
resources: [{name: db, slots: 4}]
subscribers: [{name: checkout, service: 1ms, uses: db}, {name: reports, role: slow, count: 4, workers: 4, service: 20ms, uses: db}]
drain: 2m
expect: {checkout: {age_p99: 100ms}}`, "[resource:reports]", `reports held the slots of db`},

		"a crash repeats what was not committed": {commands + steady + `
subscribers: [{name: w, role: slow, members: 2, service: 1ms, consume: {kind: log, commit_every: 5s, session: 6s}, faults: [{at: 8s, crash: 1s, members: [1]}]}]
expect: {w: {duplicates: 0}}`, "[crash:w]", `crashed at 8 s, between commits that are 5,000 ms apart.*consume.commit_every`},

		"a stall is the cause long after it has ended": {commands + `
subscribers: [{name: w, role: slow, service: 4500us, service_dist: exponential, faults: [{at: 5s, stall: 5s}]}]
phases: [{name: early, duration: 20s, rate: 200, arrivals: poisson}, {name: late, duration: 60s, rate: 200, arrivals: poisson, expect: {w: {age_p99: 2s}}}]`,
			"[stall:w]", `a stall stopped w from 5 s to 10 s`},
	} {
		t.Run(name, func(t *testing.T) {
			examine := func(t *testing.T, r *lab.Report) {
				require.Equal(t, report.Fail, r.Verdict)
				unmet := r.Unmet()
				last := unmet[len(unmet)-1]
				assert.Equal(t, c.causes, fmt.Sprint(kindsOf(last)), last.Explain())
				assert.Regexp(t, c.says, last.Cause+" "+last.Remedy)
			}
			onBothClocks(t, labtest.Parse(t, c.scenario), examine)
		})
	}
}

func TestACeilingJustBelowTheWorkersComesBeforeThem(t *testing.T) {
	for want, c := range map[string]struct{ settings, rest string }{
		`^resource .*Give db more slots.$`:       {"uses: db", "resources: [{name: db, slots: 8}]"},
		`^rate_limit `:                           {"rate_limit: 40/s", ""},
		`^window `:                               {"consume: {max_unacked: 8}", ""},
		`^link `:                                 {"link: {bandwidth: 175kB/s}, consume: {prefetch: 4}", "payload: 50kB"},
		`^capacity .*Give db more slots and add`: {"uses: db", "resources: [{name: db, slots: 12}]"},
		`^capacity .*Raise consume.max_unacked and add`: {"consume: {max_unacked: 12}", ""},
	} {
		r, err := lab.Simulate(t.Context(), labtest.Parse(t, `
classes: [{name: job, kind: command}]
subscribers: [{name: w, members: 12, service: 200ms, `+c.settings+`}]
phases: [{name: load, duration: 20s, rate: 100}]
expect: {w: {age_p99: 2s}}
`+c.rest))
		require.NoError(t, err)
		check, _ := r.Check("expect:w:age_p99")
		require.NotEmpty(t, check.Causes)
		assert.Regexp(t, want, fmt.Sprint(check.Causes[0].Kind, " ", check.Cause, " ", check.Remedy))
	}
}

func TestTheCausesOfProduction(t *testing.T) {
	longOnSim(t)
	for want, s := range map[string]lab.Scenario{
		`^\[autoscaler:worker\] the autoscaler of worker had as few as 3 members.*45,000 ms to start`: labtest.Profile(t, "autoscale"),
		`^\[capacity:worker.*its autoscaler at 6 members.*Raise autoscale.max`:                        labtest.Profile(t, "autoscale", "worker.autoscale.max=6"),
		`^\[grace:worker\] .*grace of 10,000 ms ran out`:                                              labtest.Profile(t, "deploy"),
		`^\[grace:w\] .*2 events that they held ran out of attempts`: production(t, "members: 2, service: 20s, grace: 5s, consume: {attempts: 1}, faults: [{at: 10s, deploy: {}}]",
			load("duration: 1m, burst: 4")),
		`^\[crash:w\] .*crashed, and 2 events`: production(t, "members: 2, service: 20s, consume: {attempts: 1, ack_wait: 25s}, faults: [{at: 10s, crash: 1s}]",
			load("duration: 1m, burst: 4")),
		`^\[prefetch:w\] members of w left, and 14 events`: production(t, "members: 2, service: 1s, consume: {attempts: 1, prefetch: 10}, faults: [{at: 3s, deploy: {}}]",
			load("duration: 1m, burst: 20")),
		`^\[start_up:w\] .*unavailable: 0`: production(t, "members: 2, service: 10ms, start_up: 10s, faults: [{at: 5s, deploy: {surge: 0, unavailable: 1}}]",
			load("duration: 60s, rate: 150"), "expect={w: {age_p99: 1s}}"),
		`^\[slowdown:w\] db slowed down.*fewer workers`: production(t, "service: 10ms, uses: db, workers: 32",
			"resources: [{name: db, slots: 64, slowdown: {8: 1, 16: 3, 32: 10}}]\n"+load("duration: 20s, rate: 600, burst: 2000")),
		`^\[resource:w\] sms had no room.*rate_limit to no more than 10/s`: production(t, "workers: 20, service: 100ms, uses: sms, consume: {attempts: 3, nack_delay: 1s}",
			"resources: [{name: sms, rate: 10/s, when_full: fail}]\n"+load("duration: 1s, burst: 1000")),
		`^\[retry_delay:r\] the class again is held back for 30,000 ms`: labtest.Parse(t, `
classes: [{name: job, kind: command, topic: jobs}, {name: again, kind: command, topic: retry, from: w, on: failure, delay: 30s}]
subscribers: [{name: w, topics: [jobs], fail: 10%, consume: {attempts: 1}}, {name: r, role: slow, topics: [retry], consume: {}}]
phases: [{name: load, duration: 1m, rate: 50}]
expect: {r: {age_p99: 10s}}
drain: 2m`),
		`^\[keys:w\] .*completed (20|19.\d) events/s`: production(t, "members: 8, service: 100ms, consume: {fifo: true}", "classes: [{name: command, keys: 2}]\n"+load("duration: 20s, rate: 50")),
		`^\[prefetch:w\] a prefetch of 50,000`: production(t, "service: 1ms, consume: {prefetch: 50000}",
			"payload: 20kB\nexpect: {w: {held_bytes: 512MB}}\n"+load("duration: 1s, burst: 50000")),
	} {
		c := simulate(t, s).Unmet()[0]
		assert.Regexp(t, want, fmt.Sprint(kindsOf(c), " ", c.Cause, " ", c.Remedy))
	}
}

func TestABottleneckBehindAnotherIsNamedOnlyIfItWouldDoHarm(t *testing.T) {
	for slots, want := range map[int]string{
		1: `^\[rate_limit:w resource:w\] .*the slots of db would let through only 50 events/s of the 80 that came in load`,
		2: `^\[rate_limit:w\] `,
	} {
		s := production(t, "workers: 4, service: 20ms, rate_limit: 20/s, uses: db",
			fmt.Sprintf("resources: [{name: db, slots: %d}]\n", slots)+load("duration: 10s, rate: 80"), "expect={w: {age_p99: 1s}}")
		c := check(t, simulate(t, s), "expect:w:age_p99")
		assert.Regexp(t, want, fmt.Sprint(kindsOf(c), " ", c.Cause))
	}
}

func TestNoRemedyAsksForASettingThatIsAlreadyAsFarAsItGoes(t *testing.T) {
	const steady, late = "phases: [{name: load, duration: 20s, rate: 30}]\n", "expect: {w: {age_p99: 1s}}\n"
	for want, c := range map[string]struct{ subscriber, rest string }{
		"Raise consume.ack_wait, so":   {"members: 80, service: 1s, consume: {prefetch: 1, ack_wait: 900ms}", "expect: {w: {duplicates: 0}}"},
		"Raise consume.poll_limit, so": {"members: 2, service: 2s, consume: {kind: log, prefetch: 1, poll_limit: 1s}", "expect: {w: {duplicates: 0}}"},
		"Send smaller payloads.":       {"service: 1ms, consume: {prefetch: 1}", "payload: 20kB\nexpect: {w: {held_bytes: 1kB}}"},
		"Run fewer members of w, or":   {"members: 4, service: 50ms, uses: db", late + "resources: [{name: db, slots: 8, slowdown: {1: 1, 2: 6}}]"},
		"Have it back sooner.":         {"service: 50ms, autoscale: {min: 2, max: 2, backlog: 9}, faults: [{at: 2s, away: 10s, members: [1]}]", late},
		"Lower start_up, or add":       {"members: 1, service: 50ms, start_up: 9s, faults: [{at: 19s, deploy: {unavailable: 0}}]", late},
		"Set rate_limit to no more than 10/s": {"count: 2, service: 1ms, uses: db, rate_limit: 20/s",
			"expect: {w: {failed: 0}}\nresources: [{name: db, rate: 20/s, when_full: fail}]"},
	} {
		s := production(t, c.subscriber, steady+c.rest)
		if s.Subscribers[0].StartUp > 0 { // so that there is a member to wait for
			s.Phases[0].Set = map[string]string{"w.members": "2"}
			s.Phases = slices.Insert(s.Phases, 0, scenario.Phase{Name: "before", Duration: time.Second})
		}
		unmet := simulate(t, s).Unmet()
		require.NotEmpty(t, unmet, want)
		assert.Contains(t, unmet[len(unmet)-1].Remedy, want, unmet[len(unmet)-1].Explain())
	}
}

// Such a bus brings each event at the one instant at which the worker is free.
func TestASubscriberThatFallsBehindInAnotherBusIsBusyAndTheBusIsNotBlamed(t *testing.T) {
	s := production(t, "service: 25ms", load("duration: 8s, rate: 60"), "expect={w: {age_p99: 1s}}")
	r := labtest.TryVirtual(t, s, withQueueBus(1000, nil))
	assert.Equal(t, []string{"capacity:w"}, kindsOf(check(t, r, "expect:w:age_p99")))
}

func TestEventsThatWaitForAKilledMemberAreLateBecauseOfTheGrace(t *testing.T) {
	for _, consume := range []string{"{ack_wait: 5m}", "{kind: log, prefetch: 1, session: 4m}"} {
		s := production(t, "members: 12, service: 60s, consume: "+consume+", faults: [{at: 3m, deploy: {}}]",
			load("duration: 15m, rate: 0.05"), "expect={w: {age_max: 4m}}", "slo.progress=10m")
		c := check(t, simulate(t, s), "expect:w:age_max")
		assert.Regexp(t, `^\[grace:w.*grace of 30,000 ms ran out.*Raise grace`, fmt.Sprint(kindsOf(c), " ", c.Cause, " ", c.Remedy), consume)
	}
}

func kindsOf(c report.Check) (kinds []string) {
	for _, cause := range c.Causes {
		kinds = append(kinds, string(cause.Kind)+":"+cause.Culprit)
	}
	return kinds
}

func TestTheUpsAndDownsOfARandomLoadRaiseNoAlert(t *testing.T) {
	longOnSim(t)
	for _, subscriber := range []string{"members: 12, service: 1s, consume: {kind: log, partitions: 24}", "service: 83ms"} {
		s := labtest.Parse(t, `
classes: [{name: job, kind: command}]
subscribers: [{name: w, role: slow, service_dist: lognormal, `+subscriber+`}]
phases: [{name: load, duration: 3h, rate: 6.6, arrivals: poisson}]`)
		assert.Empty(t, simulate(t, s).Alerts, "at 55% of capacity")

		require.NoError(t, s.Set("load.rate", "15"))
		require.NoError(t, s.Set("load.duration", "5m"))
		assert.Len(t, simulate(t, s).Alerts, 1, "at 125% of capacity")
	}
}

func TestACheckObservesTheSameWhetherItPassesOrFails(t *testing.T) {
	for _, subscriber := range []string{"service: 8ms", "service: 1ms, faults: [{at: 9s, stall: 5s}]", "service: 1ms, faults: [{at: 1s, stall: 12s}]"} {
		for limit, name := range map[string]string{"slo.healthy_age_p99": "healthy_isolation", "expect.w.age_p99": "expect:w:age_p99", "expect.w.age_max": "expect:w:age_max"} {
			under := func(value string) report.Check {
				return check(t, simulate(t, jobs(t, subscriber, "duration: 10s, rate: 200", "w.role=healthy", limit+"="+value)), name)
			}
			tight, loose := under("10ms"), under("1m")
			assert.Equal(t, report.Fail, tight.Verdict, "%s, %s", subscriber, name)
			assert.Equal(t, tight.Observed, loose.Observed, "%s, %s", subscriber, name)
		}
	}
}
