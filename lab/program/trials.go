package program

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	driver "github.com/pressurelab/pressurelab/lab/internal/driver/program"
	"github.com/pressurelab/pressurelab/lab/report/trials"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

const (
	subscriber = "consumer"
	partitions = 6 // which two or three members share evenly

	// The trials share one machine, so a fast program is not given all that it could do.
	maxRate, maxBurst = 200, 10_000

	// aim is a little longer than clients wait between commits.
	aim = 6 * time.Second

	// drain is long, since a trial ends as soon as the program has finished or stands still.
	drain = 10 * time.Minute

	outage = 3 * time.Second
)

func (s sizing) scenario(name trials.Name) scenario.Scenario {
	plan := map[trials.Name]func() scenario.Scenario{
		trials.Steady: s.steady, trials.Backlog: s.backlog, trials.Kill: s.kill, trials.Deploy: s.deploy,
		trials.Freeze: s.freeze, trials.Disconnect: s.disconnect, trials.Outage: s.outage, trials.Poison: s.poison,
	}[name]()
	plan.Name, plan.Seed = string(name), new(uint64(1+slices.Index(trials.Names, name)))
	if s.Once || len(plan.Subscribers[0].Faults) == 0 && name != trials.Outage {
		plan.Subscribers[0].Guarantee.Delivery = scenario.ExactlyOnce
	}
	return plan
}

// base asks only that every event be done. How soon is for a scenario of the user's own.
func (s sizing) base(members int, phases ...scenario.Phase) scenario.Scenario {
	consumer := scenario.Subscriber{
		Name: subscriber, Members: members, Consume: &scenario.Consume{Kind: scenario.Log, Partitions: partitions},
		Guarantee: scenario.Guarantee{Order: scenario.Unordered},
	}
	if s.bus != "" && s.record.Partitions == 0 {
		consumer.Consume = &scenario.Consume{Kind: scenario.Queue}
	}
	if consumer.Service = cmp.Or(s.Service, 100*time.Millisecond); s.Done != "" {
		consumer.Service = s.member.Service()
	}
	for i := range phases {
		phases[i].Name, phases[i].Role = cmp.Or(phases[i].Name, "load"), scenario.Overload
	}
	return scenario.Scenario{
		Report: scenario.Brief, Drain: new(drain + 3*s.wait()),
		Classes: []scenario.Class{s.class}, Subscribers: []scenario.Subscriber{consumer}, Phases: phases,
	}
}

func with(s scenario.Scenario, description string, faults ...scenario.Fault) scenario.Scenario {
	s.Description, s.Subscribers[0].Faults = description, faults
	return s
}

// rate is what keeps so many members busy.
func (s sizing) rate(members float64) float64 {
	return min(math.Ceil(10*members*s.member.Capacity)/10, maxRate)
}

// work is how many events keep so many members busy for a time.
func (s sizing) work(members int, d time.Duration) int {
	return int(min(max(float64(members)*s.member.Capacity*d.Seconds(), float64(2*members)), maxBurst))
}

// atLeast lengthens a time until one member can do so many events in it.
func (s sizing) atLeast(d time.Duration, events int) time.Duration {
	return max(d, (time.Duration(events) * s.member.Service()).Round(time.Second))
}

func (s sizing) wait() time.Duration {
	return cmp.Or(s.Wait, driver.Patience(s.record.Timeout.Duration()))
}

func (s sizing) steady() scenario.Scenario {
	load := scenario.Phase{Duration: s.atLeast(10*time.Second, 10), Rate: s.rate(1)}
	return with(s.base(2, load), fmt.Sprintf("two members, %v events a second", load.Rate))
}

func (s sizing) backlog() scenario.Scenario {
	load := scenario.Phase{Duration: time.Second, Burst: s.work(1, time.Minute)}
	return with(s.base(1, load), fmt.Sprintf("a burst of %v of work", (time.Duration(load.Burst)*s.member.Service()).Round(100*time.Millisecond)))
}

// kill brings nobody back until all are dead. On Kafka the group would stand still from then
// until the first session had run out, and the later kills would find no work in hand.
func (s sizing) kill() scenario.Scenario {
	const members = 3
	back := s.atLeast(2*aim+3*time.Second, 4)
	if s.Done == "" {
		back -= aim // no line has to be held
	}
	plan := s.base(members, scenario.Phase{Duration: back + time.Second, Rate: s.rate(2), Burst: s.work(members, aim)})
	var kills []scenario.Fault
	for i := range members {
		at := time.Second + time.Duration(i)*300*time.Millisecond
		kills = append(kills, scenario.Fault{At: at, Crash: back - at, Aim: aim, Members: &scenario.Ordinals{i + 1}})
	}
	kills[members-1].Crash += *plan.Drain + time.Minute
	return with(plan, "SIGKILL to three members, of which two come back", kills...)
}

// deploy takes a new member to be ready when it has had the start-up that was measured.
func (s sizing) deploy() scenario.Scenario {
	startUp := s.member.StartUp.Duration().Truncate(100*time.Millisecond) + 200*time.Millisecond
	plan := s.base(2,
		scenario.Phase{Name: "before", Duration: time.Second, Rate: s.rate(1), Burst: 2 * partitions},
		scenario.Phase{Name: "deploy", Duration: s.atLeast(6*time.Second, 4) + 2*startUp, Rate: s.rate(1.5), Burst: s.work(3, 2*time.Second+startUp)})
	plan.Subscribers[0].StartUp, plan.Subscribers[0].Grace = startUp, new(cmp.Or(s.Grace, scenario.DefaultGrace))
	return with(plan, "a rolling update of two members, under load", scenario.Fault{At: time.Second, Deploy: &scenario.Deploy{}})
}

// interrupted has one member, so that nobody can do its work for it, and publishes more
// after the fault, which a member that only empties its buffer would not get.
func (s sizing) interrupted(d time.Duration) scenario.Scenario {
	return s.base(1,
		scenario.Phase{Name: "before", Duration: time.Second, Rate: s.rate(1), Burst: s.work(1, 2*time.Second)},
		scenario.Phase{Name: "fault", Duration: d, Burst: 1},
		scenario.Phase{Name: "after", Duration: 3 * time.Second, Rate: s.rate(0.5), Burst: partitions})
}

func (s sizing) freeze() scenario.Scenario {
	return with(s.interrupted(s.wait()), fmt.Sprintf("SIGSTOP for %v", s.wait()), scenario.Fault{At: time.Second, Stall: s.wait()})
}

func (s sizing) disconnect() scenario.Scenario {
	return with(s.interrupted(time.Second), "its connections cut for 1s", scenario.Fault{At: time.Second, Crash: time.Second, Layer: scenario.Connection})
}

func (s sizing) outage() scenario.Scenario {
	plan := s.interrupted(outage)
	plan.Phases[1].Rate, plan.Phases[1].Set = s.rate(0.5), map[string]string{subscriber + ".fail": "100%"}
	return with(plan, fmt.Sprintf("the downstream fails every call for %v", outage))
}

// poison has one member and one partition, so that every later event is behind it.
func (s sizing) poison() scenario.Scenario {
	plan := s.base(1, scenario.Phase{Duration: s.atLeast(4*time.Second, 8), Rate: s.rate(0.5), Burst: 2})
	if consume := plan.Subscribers[0].Consume; consume.Kind == scenario.Log {
		consume.Partitions = 1
	}
	return with(plan, "one event fails at every attempt", scenario.Fault{Poison: 1})
}
