package lab_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// patient is one subscriber of a sound scenario, with a class of its own, and is what a harm is done to.
type patient struct {
	*rand.Rand
	*scenario.Subscriber
	s    *lab.Scenario
	rate float64 // of its events
}

const soundLength = 40 * time.Second

// sound draws up to three subscribers, each at a third to two thirds of its capacity.
func sound(seed uint64) (s *lab.Scenario, patients []patient) {
	random := rand.New(rand.NewPCG(seed, 0))
	s = &lab.Scenario{Seed: &seed, Expect: scenario.Expect{}, Subscribers: make([]scenario.Subscriber, 1+random.IntN(3))}
	rate := float64(60 + random.IntN(60))
	for i := range s.Subscribers {
		name, sub := string(rune('a'+i)), &s.Subscribers[i]
		*sub = scenario.Subscriber{Name: name, Role: scenario.Slow, Topics: []string{name}, Workers: 1 + random.IntN(3)}
		sub.ServiceDist = []scenario.Distribution{scenario.Fixed, scenario.Exponential, scenario.Lognormal}[random.IntN(3)]
		switch members := 2 + random.IntN(3); random.IntN(3) {
		case 0:
			sub.Members, sub.Consume = members, &scenario.Consume{Kind: scenario.Queue, Prefetch: sub.Workers * (1 + random.IntN(2))}
		case 1:
			sub.Members, sub.Workers = members, 1
			sub.Consume = &scenario.Consume{Kind: scenario.Log, Partitions: members * (1 + random.IntN(3)), Session: 6 * time.Second}
		}
		own := rate / float64(len(s.Subscribers))
		sub.Service = min(50*time.Millisecond, time.Duration((1+random.Float64())/3*float64(sub.Workers*max(1, sub.Members))/own*float64(time.Second)))
		s.Classes = append(s.Classes, scenario.Class{Name: name + "-job", Kind: scenario.Command, Topic: name, Share: 1, Keys: 1000, KeyOrder: scenario.Uniform})
		s.Expect[name] = scenario.Limits{AgeP99: new(time.Second)}
		patients = append(patients, patient{random, sub, s, own})
	}
	arrivals := []scenario.Arrivals{scenario.Even, scenario.Poisson}[random.IntN(2)]
	for _, name := range []string{"first", "second", "third", "fourth"} {
		s.Phases = append(s.Phases, scenario.Phase{Name: name, Duration: soundLength / 4, Rate: rate, Arrivals: arrivals, Set: map[string]string{}})
	}
	return s, patients
}

func (p patient) seconds(least, most float64) time.Duration {
	return time.Duration((least + p.Float64()*(most-least)) * float64(time.Second)).Round(time.Millisecond)
}

// timeFor is the time for each event at which so many workers have this much more to do than they can.
func (p patient) timeFor(workers int, least, most float64) time.Duration {
	return time.Duration(float64(p.seconds(least, most)) * float64(workers) / p.rate).Round(time.Microsecond)
}

func (p patient) all() int { return p.Workers * max(1, p.Members) }

func (p patient) is(kind scenario.ConsumeKind) bool {
	return p.Consume != nil && p.Consume.Kind == kind
}

// strike adds a fault, of its first member if it has members.
func (p patient) strike(f scenario.Fault) {
	if f.At = p.seconds(2, 28); p.Consume != nil && f.Poison == 0 && f.Members == nil {
		f.Members = &scenario.Ordinals{1}
	}
	p.Faults = append(p.Faults, f)
}

// A harm is done only where it can be.
type harm struct {
	kind report.CauseKind
	can  func(patient) bool
	do   func(patient)
}

func anyone(patient) bool     { return true }
func onAQueue(p patient) bool { return p.is(scenario.Queue) }
func onALog(p patient) bool   { return p.is(scenario.Log) }

var harms = []harm{
	{report.CauseCapacity, anyone, func(p patient) {
		p.s.Phases[p.IntN(3)].Set[p.Name+".service"] = p.timeFor(p.all(), 1.4, 2.5).String()
	}},
	{report.CauseStall, anyone, func(p patient) { p.strike(scenario.Fault{Stall: p.seconds(2, 8)}) }},
	{report.CauseCrash, onALog, func(p patient) { p.strike(scenario.Fault{Crash: p.seconds(1, 5)}) }},
	{report.CauseAway, onAQueue, func(p patient) {
		p.strike(scenario.Fault{Away: p.seconds(5, 10), Members: new(scenario.Ordinals{1, 2, 3, 4}[:max(2, p.Members)-p.IntN(2)])})
	}},
	{report.CauseRebalance, onALog, func(p patient) {
		p.Consume.Eager, p.Consume.Rebalance = p.IntN(2) == 0, p.seconds(2, 5)
		p.strike(scenario.Fault{Away: 100 * time.Millisecond})
	}},
	{report.CauseHotKey, func(p patient) bool { return onALog(p) && p.rate*p.Service.Seconds() > 1.2 }, func(p patient) {
		p.s.Classes[p.Name[0]-'a'].Keys = 1
	}},
	{report.CausePartitions, func(p patient) bool { return onALog(p) && p.rate*p.Service.Seconds() > 1.1 }, func(p patient) { p.Consume.Partitions = 1 }},
	{report.CauseWindow, onAQueue, func(p patient) { p.Consume.MaxUnacked = 1 }},
	{report.CausePrefetch, func(p patient) bool { return onAQueue(p) && p.Workers > 1 }, func(p patient) { p.Consume.Prefetch = 1 }},
	{report.CauseRetryDelay, anyone, func(p patient) {
		if p.Fail = 0.04; onAQueue(p) {
			p.Consume.NackDelay = p.seconds(2, 5)
		} else {
			p.Retry = &scenario.Retry{Attempts: 10, Backoff: p.seconds(1.5, 3)}
		}
	}},
	{report.CauseFailures, anyone, func(p patient) {
		if p.s.Phases[p.IntN(3)].Set[p.Name+".fail"] = "85%"; p.Consume == nil && p.Retry == nil {
			p.Retry = &scenario.Retry{Attempts: 100}
		}
	}},
	{report.CausePoison, onALog, func(p patient) { p.strike(scenario.Fault{Poison: 1}) }},
	{report.CauseResource, func(p patient) bool { return p.all() > 1 }, func(p patient) {
		p.Uses, p.s.Resources = p.Name+"-db", append(p.s.Resources, scenario.Resource{Name: p.Name + "-db", Slots: 1})
	}},
	{report.CauseSlowdown, func(p patient) bool { return p.all() > 1 }, func(p patient) {
		p.Uses, p.s.Resources = p.Name+"-api", append(p.s.Resources, scenario.Resource{Name: p.Name + "-api", Slots: 100, Slowdown: map[int]float64{1: 1, 2: 6}})
	}},
	{report.CauseRateLimit, anyone, func(p patient) { p.RateLimit = p.rate * (0.5 + 0.3*p.Float64()) }},
	{report.CauseKeys, onAQueue, func(p patient) { p.Consume.FIFO, p.s.Classes[p.Name[0]-'a'].Keys = true, 1 }},
	{report.CauseAutoscaler, onAQueue, func(p patient) {
		p.Autoscale, p.Members, p.StartUp = &scenario.Autoscale{Min: new(1), Max: 20, BacklogPerMember: 20}, 0, p.seconds(0, 10)
	}},
	{report.CauseLink, anyone, func(p patient) {
		p.Link = &scenario.Link{Bandwidth: scenario.Bandwidth(100 * p.rate * (0.5 + 0.3*p.Float64()) / float64(max(1, p.Members)))}
	}},
	{report.CauseBatch, func(p patient) bool { return p.Consume == nil }, func(p patient) {
		p.Batch = &scenario.Batch{Size: 1000, Wait: p.seconds(2, 4)}
	}},
	{report.CauseSlowClass, func(p patient) bool { return !onALog(p) }, func(p patient) {
		class := &p.s.Classes[p.Name[0]-'a']
		class.Share, p.ServiceOf = 0.995, map[string]time.Duration{p.Name + "-export": 200 * p.timeFor(p.all(), 1.5, 2.5)}
		p.s.Classes = append(p.s.Classes, scenario.Class{Name: p.Name + "-export", Kind: scenario.Command, Topic: p.Name, Share: 0.005})
	}},
}

// injury is one harm done to one subscriber.
type injury struct {
	harm    *harm
	patient int
}

func (i injury) String() string { return fmt.Sprintf("%s:%c", i.harm.kind, 'a'+i.patient) }

// undoes reports whether an injury writes over the settings of an earlier one, which then is not in the run.
// A subscriber uses only one resource.
func (i injury) undoes(earlier injury) bool {
	ofResource := func(i injury) bool { return i.harm.kind == report.CauseResource || i.harm.kind == report.CauseSlowdown }
	return i == earlier || i.patient == earlier.patient && ofResource(i) && ofResource(earlier)
}

// absorbs reports whether an injury's remedy cures another as well. That of a slow batch is a
// shorter wait, which leaves the batches, and they make light of a slow handler.
func (i injury) absorbs(t *testing.T, other injury, s lab.Scenario) bool {
	if i.harm.kind != report.CauseBatch {
		return false
	}
	s.Subscribers[i.patient].Batch.Wait = 100 * time.Millisecond
	return other.check(simulate(t, s)).Verdict == report.Pass
}

// injured draws a harm's own numbers from its place, so that it is the same alone and beside another.
func injured(seed uint64, injuries ...injury) lab.Scenario {
	s, patients := sound(seed)
	for _, i := range injuries {
		p := patients[i.patient]
		p.Rand = rand.New(rand.NewPCG(seed, uint64(len(i.String())*int(i.harm.kind[2]))))
		i.harm.do(p)
	}
	return *s
}

func drawInjury(random *rand.Rand, patients []patient) injury {
	for {
		if i := (injury{&harms[random.IntN(len(harms))], random.IntN(len(patients))}); i.harm.can(patients[i.patient]) {
			return i
		}
	}
}

// check is that of the patient's limit on age.
func (i injury) check(r *lab.Report) report.Check {
	c, _ := r.Check(fmt.Sprintf("expect:%c:age_p99", 'a'+i.patient))
	return c
}

var (
	scenariosForCauses = flag.Int("causes", 60, "how many scenarios the properties of causes draw")
	firstSeedForCauses = flag.Uint64("causes-from", 0, "the seed of the first of them")
)

func TestTheCauseIsTheHarmThatWasDone(t *testing.T) {
	longOnSim(t)
	var alone, first, pairs, both, harmless int
	for n := range uint64(*scenariosForCauses) {
		seed := *firstSeedForCauses + n
		s, patients := sound(seed)
		if simulate(t, *s).Verdict != report.Pass {
			continue
		}
		random := rand.New(rand.NewPCG(seed, 1))
		var harmful []injury
		for range 2 {
			i := drawInjury(random, patients)
			c := i.check(simulate(t, injured(seed, i)))
			if c.Verdict != report.Fail {
				continue
			}
			alone, harmful = alone+1, append(harmful, i)
			if kinds := kindsOf(c); len(kinds) > 0 && kinds[0] == i.String() {
				first++
			} else {
				t.Logf("seed %d: %v read as %v", seed, i, kinds)
			}
			for _, cause := range c.Causes {
				if cause.Kind != i.harm.kind {
					assert.NotContains(t, cause.Detail, "with nothing else in the way", "seed %d: %v has no second bottleneck behind it", seed, i)
				}
			}
		}
		// Each of the two fails the run with the other cured, so each must be named, even if the other hides it.
		if len(harmful) < 2 || harmful[1].undoes(harmful[0]) {
			continue
		}
		r, err := lab.Simulate(t.Context(), injured(seed, harmful...))
		if err != nil { // the two do not go together
			continue
		}
		switch unnamed := slices.IndexFunc(harmful, func(i injury) bool { return !slices.Contains(kindsOf(i.check(r)), i.String()) }); {
		case unnamed < 0:
			pairs, both = pairs+1, both+1
		case harmful[1-unnamed].absorbs(t, harmful[unnamed], injured(seed, harmful...)):
			harmless++
		default:
			pairs++
			t.Logf("seed %d: %v read as %v", seed, harmful, kindsOf(harmful[0].check(r)))
		}
	}
	t.Logf("one harm: the first cause in %d of %d runs that failed", first, alone)
	t.Logf("two harms: both named in %d of %d; in %d more, the one not named did no harm", both, pairs, harmless)
	require.Greater(t, pairs, *scenariosForCauses/2)
	assert.GreaterOrEqual(t, 100*first, 95*alone)
	assert.GreaterOrEqual(t, 100*both, 95*pairs)
}

// remedies turns what a remedy may ask for into settings.
var remedies = map[string]func(scenario.Subscriber) string{
	`[Aa]dd members`:               func(s scenario.Subscriber) string { return fmt.Sprint("members=", 2*s.Members) },
	`Add workers`:                  func(s scenario.Subscriber) string { return fmt.Sprint("workers=", 2*s.Workers) },
	`[Rr]aise consume.partitions`:  func(s scenario.Subscriber) string { return fmt.Sprint("consume.partitions=", 2*s.Consume.Partitions) },
	`[Rr]aise consume.prefetch`:    func(s scenario.Subscriber) string { return fmt.Sprint("consume.prefetch=", 2*s.Consume.Prefetch) },
	`[Ll]ower consume.prefetch`:    func(s scenario.Subscriber) string { return fmt.Sprint("consume.prefetch=", s.Consume.Prefetch/2) },
	`[Rr]aise consume.max_unacked`: func(s scenario.Subscriber) string { return fmt.Sprint("consume.max_unacked=", 2*s.Consume.MaxUnacked) },
	`Lower consume.nack_delay`:     func(s scenario.Subscriber) string { return fmt.Sprint("consume.nack_delay=", s.Consume.NackDelay/2) },
	`Lower consume.session`:        func(s scenario.Subscriber) string { return fmt.Sprint("consume.session=", s.Consume.Session/2) },
	`Lower retry.backoff`:          func(s scenario.Subscriber) string { return fmt.Sprint("retry.backoff=", s.Retry.Backoff/2) },
	`Lower batch.wait`:             func(s scenario.Subscriber) string { return fmt.Sprint("batch.wait=", s.Batch.Wait/2) },
	`raise link.bandwidth`: func(s scenario.Subscriber) string {
		return fmt.Sprint("link.bandwidth=", 2*int64(s.Link.Bandwidth), "B/s")
	},
	`Set consume.eager to false`: func(scenario.Subscriber) string { return "consume.eager=false" },
	`Raise rate_limit`:           func(s scenario.Subscriber) string { return fmt.Sprint("rate_limit=", 2*s.RateLimit) },
	`[Rr]aise autoscale.min`:     func(s scenario.Subscriber) string { return fmt.Sprint("autoscale.min=", 2**s.Autoscale.Min) },
	`Set consume.attempts`:       func(scenario.Subscriber) string { return "consume.attempts=3" },
}

func TestNoRemedyNamesAChangeThatLeavesTheRunAsItWas(t *testing.T) {
	longOnSim(t)
	tried := map[string]bool{}
	for n := range uint64(*scenariosForCauses) {
		seed := *firstSeedForCauses + n
		_, patients := sound(seed)
		i := drawInjury(rand.New(rand.NewPCG(seed, 2)), patients)
		r := simulate(t, injured(seed, i))
		sub := r.Scenario.Subscribers[i.patient]
		c, _ := r.Check("expect:" + sub.Name + ":age_p99")
		for _, cause := range c.Causes {
			for _, named := range regexp.MustCompile(`\b(consume|retry|batch|link)\.[a-z_]+`).FindAllString(cause.Remedy, -1) {
				assert.Contains(t, strings.Join(slices.Collect(maps.Keys(remedies)), " "), named, "this test cannot try that")
			}
			changed := injured(seed, i)
			for _, words := range slices.Sorted(maps.Keys(remedies)) {
				if !regexp.MustCompile(words).MatchString(cause.Remedy) {
					continue
				}
				if !strings.Contains(cause.Remedy, "with them") { // otherwise they go together
					changed = injured(seed, i)
				}
				path, value, _ := strings.Cut(remedies[words](sub), "=")
				require.NoError(t, changed.Set(sub.Name+"."+path, value))
				if tried[words] = true; strings.Contains(cause.Remedy, "with them") && path == "members" {
					continue
				}
				assert.NotEqual(t, r.Total.Subscribers[sub.Name].AgeEnd, simulate(t, changed).Total.Subscribers[sub.Name].AgeEnd,
					"seed %d, %v: %s", seed, i, cause.Remedy)
			}
		}
	}
	assert.Greater(t, len(tried), len(remedies)/2)
}
