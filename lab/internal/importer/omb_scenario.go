package importer

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

// scenario lays out so many of a workload's topics, each with its share of the rate.
func (w workload) scenario(topics int) Import {
	s := scenario.Scenario{Name: w.Name, Payload: new(scenario.Size(w.Size)), Phases: w.phases(topics)}
	s.Publishers = int(min(int64(topics)*int64(w.Producers), maxPublishers))
	for t := 1; t <= topics; t++ {
		class, topic, prefix := w.class("message"), []string(nil), ""
		if topics > 1 {
			class = w.class(fmt.Sprint("message-", t))
			class.Topic = fmt.Sprint("topic-", t)
			topic, prefix = []string{class.Topic}, class.Topic+"-"
		}
		s.Classes = append(s.Classes, class)
		for n := 1; n <= w.Subscriptions; n++ {
			s.Subscribers = append(s.Subscribers, w.subscriber(fmt.Sprint(prefix, "sub", n), topic))
		}
	}
	im := Import{Scenario: s}
	w.noteLeftOut(&im, topics)
	return im
}

func (w workload) class(name string) scenario.Class {
	class := scenario.Class{Name: name, Kind: scenario.Command}
	switch w.KeyDistributor {
	case "KEY_ROUND_ROBIN":
		class.Keys = ombKeys
	case "RANDOM_NANO":
		class.Keys, class.KeyOrder = ombKeys, scenario.Uniform
	}
	return class
}

func (w workload) subscriber(name string, topics []string) scenario.Subscriber {
	sub := scenario.Subscriber{
		Name: name, Topics: topics, Members: w.Consumers,
		Consume: &scenario.Consume{Kind: scenario.Log, Partitions: w.Partitions},
	}
	if w.BacklogGB > 0 {
		sub.Role, sub.Faults = scenario.Slow, []scenario.Fault{{At: minutes(w.Warmup), Stall: w.pause()}}
	}
	return sub
}

func minutes(n int) time.Duration { return time.Duration(n) * time.Minute }

func (w workload) pause() time.Duration { return time.Duration(w.backlogSeconds()) * time.Second }

func (w workload) phases(topics int) (phases []scenario.Phase) {
	rate := float64(cmp.Or(w.Rate, ombStartRate)) * float64(topics) / float64(w.Topics)
	if w.Warmup > 0 {
		phases = append(phases, scenario.Phase{Name: "warmup", Duration: minutes(w.Warmup), Rate: rate})
	}
	test := scenario.Phase{Name: "test", Duration: minutes(w.Test), Rate: rate}
	if w.BacklogGB > 0 {
		phases = append(phases, scenario.Phase{Name: "backlog", Role: scenario.Overload, Duration: w.pause(), Rate: rate})
		test.Role = scenario.Recovery
	}
	return append(phases, test)
}

func (w workload) noteLeftOut(im *Import, topics int) {
	im.notef("The driver is not in a workload, so each subscription is a log: for a queue, replace its consume with {kind: queue}.")
	im.notef("The benchmark's consumers do no work, and these take no time: set their service to your own.")
	if topics < w.Topics {
		im.notef("All %s topics would pass the lab's limits, so this has %d of them, each at its own rate.", humanize.Comma(int64(w.Topics)), topics)
	}
	if im.Scenario.Publishers/topics < w.Producers {
		im.notef("The producers are more than the limit, so %d publishers share their load.", maxPublishers)
	}
	if w.Rate == 0 {
		im.notef("producerRate 0 asks for a search, which starts at the rate below. Run: pressure search --scenario FILE --vary test.rate=1000..1000000")
	}
	if w.flatOut {
		im.notef("A producerRate of 10,000,000 or more means as fast as possible, and the rate below stands in for it. To find the highest that holds, run: pressure search --scenario FILE --vary test.rate=1000..1000000")
	}
	if w.BacklogGB > 0 {
		im.notef("A stall of %v builds the backlog of %d GB. It is drained within the test phase, where the benchmark would add time for that.", w.pause(), w.BacklogGB)
	}
	if len(w.ignored) > 0 {
		im.notef("These fields are not carried over: %s.", strings.Join(w.ignored, ", "))
	}
}
