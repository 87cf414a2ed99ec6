package report

import (
	"math"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// stages divides the age at the end of a pipeline among the subscribers on the way.
func (v *view) stages() (stages []Stage) {
	if !slices.ContainsFunc(v.Scenario.Classes, func(c scenario.Class) bool { return c.From != "" }) {
		return nil
	}
	ages := map[string]Millis{}
	for _, m := range v.members {
		stats := v.Total.Subscribers[m.Name]
		if len(v.producersOf(m))+len(v.consumersOf(m.Name)) == 0 || stats.AgeEnd.Count == 0 {
			continue
		}
		var inherited Millis
		for _, c := range v.Scenario.Classes {
			before := v.Total.Subscribers[c.From].AgeEnd.Mean
			if c.From == "" {
				before = v.publisherWait()
			}
			if n := stats.Classes[c.Name].Published; n > 0 {
				inherited += Millis(before * Millis(n) / Millis(v.Total.Owed(m.Name)))
			}
		}
		stage := Stage{Subscriber: m.Name, QueueMax: stats.QueueMax, Adds: ToMillis(max(0, stats.AgeEnd.Mean-inherited).Duration())}
		if end := v.oldestEnd(m.Name, ages); end > 0 {
			stage.Share = math.Round(float64(stage.Adds/end)*1000) / 1000
		}
		stages = append(stages, stage)
	}
	return stages
}

// publisherWait is the mean time from when an event was due until its Publish began. A
// report from before phases had Sent counts it in its first stage.
func (v *view) publisherWait() Millis {
	if len(v.Phases) == 0 || v.Phases[0].Sent == nil || v.Total.Published == 0 {
		return 0
	}
	return max(0, v.Total.PublisherLag.Mean-v.Total.PublisherBlocked/Millis(v.Total.Published))
}

// oldestEnd is the highest mean age at or after a subscriber.
func (v *view) oldestEnd(name string, known map[string]Millis) Millis {
	if _, ok := known[name]; !ok {
		known[name] = v.Total.Subscribers[name].AgeEnd.Mean
		for _, next := range v.consumersOf(name) {
			known[name] = max(known[name], v.oldestEnd(next.Name, known))
		}
	}
	return known[name]
}

// consumersOf lists who receives what a stage publishes, or the load if the name is empty.
func (v *view) consumersOf(stage string) []scenario.Copy {
	classes := list.Filter(v.Scenario.Classes, func(c scenario.Class) bool { return c.From == stage })
	if len(classes) == 0 {
		return nil
	}
	return list.Filter(v.members, func(m scenario.Copy) bool {
		return slices.ContainsFunc(classes, func(c scenario.Class) bool { return v.Scenario.Receives(m.Subscriber, c) })
	})
}

// producersOf names the stages that a subscriber receives from.
func (v *view) producersOf(m scenario.Copy) []string {
	passedOn := list.Filter(v.Scenario.Classes, func(c scenario.Class) bool { return c.From != "" && v.Scenario.Receives(m.Subscriber, c) })
	return list.Unique(list.Map(passedOn, func(c scenario.Class) string { return c.From }))
}
