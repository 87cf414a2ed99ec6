package sim

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/subscription"
	"github.com/pressurelab/pressurelab/lab/internal/model/system"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// set is a system on a timeline of its own.
type set struct {
	*system.System
	line  timeline.Timeline
	front bool     // it can block the publishers, so they are on its timeline
	names []string // of the copies that it stands for, if nothing tells them apart
	news  news
	_     [64]byte // so that no two timelines share a cache line
}

func (s *simulation) openSets() (*schedule.Log, error) {
	var front, all []int
	members := [][]int{}
	for _, found := range system.Sets(s.plan) {
		first, last := found.Subscribers[0], len(s.sets)-1
		switch declared := &s.plan.Subscribers[first]; {
		case slices.ContainsFunc(found.Subscribers, func(i int) bool { return subscription.Blocks(s.plan.Subscribers[i].Subscriber) }):
			front = append(front, found.Subscribers...)
		case found.Tie == "" && s.plan.Receptions[first].Ordinal > 1 && s.sets[last].names != nil:
			s.sets[last].names = append(s.sets[last].names, declared.Name)
			continue
		default:
			s.sets, members = append(s.sets, new(set)), append(members, found.Subscribers)
			if found.Tie == "" && declared.Count > 1 && alike(s.plan, declared) {
				s.sets[last+1].names = []string{declared.Name}
			}
		}
		all = append(all, found.Subscribers...)
	}
	if slices.Sort(front); len(front) > 0 {
		s.sets, members = slices.Insert(s.sets, 0, &set{front: true}), slices.Insert(members, 0, front)
	}
	log := schedule.NewLog(s.plan, s.plan.Readers(all)+1)
	for i, set := range s.sets {
		var err error
		set.System, err = system.New(system.Config{
			Log: log, Subscribers: members[i], Line: &set.line, Equip: func(cfg *subscription.Config) { cfg.Observer = &set.news },
		})
		if err != nil {
			return nil, err
		}
	}
	return log, nil
}

// alike reports whether every copy of a subscriber must fare the same: none draws a random
// number, and no fault or limit picks one out.
func alike(plan *schedule.Plan, declared *scenario.Copy) bool {
	namesACopy := func(expect scenario.Expect) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(expect)), func(who string) bool { return strings.HasPrefix(who, declared.Group+"-") })
	}
	return declared.ServiceDist == scenario.Fixed && (declared.Retry == nil || declared.Retry.Jitter == 0) && !namesACopy(plan.Scenario.Expect) &&
		!slices.ContainsFunc(declared.Faults, func(f scenario.Fault) bool { return f.Members != nil }) &&
		!slices.ContainsFunc(plan.Phases, func(p schedule.Phase) bool {
			return p.Settings.Subscribers[declared.Index].Fail > 0 || namesACopy(p.Expect)
		})
}

// live takes a stretch of the load.
func (s *set) live(sendings []sending, until time.Duration) {
	for i := range sendings {
		s.line.CatchUp(sendings[i].at)
		s.Deliver(sendings[i].message)
		s.Sent(sendings[i].message)
	}
	s.line.CatchUp(until)
}

// work goes on until the set is idle, but not past a horizon.
func (s *set) work(horizon time.Duration) {
	for !s.Idle() && s.line.Now < horizon {
		s.line.CatchUp(min(s.line.Next(), horizon))
	}
}

func (s *set) close(closing subscription.Closing, results []subscription.Result) {
	for i, sub := range s.Subscriptions {
		results[s.Subscribers[i]] = sub.Close(closing)
	}
	for i := 1; i < len(s.names); i++ {
		results[s.Subscribers[0]+i] = results[s.Subscribers[0]].As(s.names[i])
	}
}

// news keeps what a set has to tell an observer, until its turn comes.
type news []item

type item struct {
	subscriber string
	tell       func(o subscription.Observer, subscriber string)
}

func (*news) PhaseStarted(int) {}

func (n *news) WindowClosed(subscriber string, w schedule.Window, sample report.Sample) {
	*n = append(*n, item{subscriber, func(o subscription.Observer, name string) { o.WindowClosed(name, w, sample) }})
}

func (n *news) AlertRaised(alert report.Alert) {
	*n = append(*n, item{alert.Subscriber, func(o subscription.Observer, name string) { alert.Subscriber = name; o.AlertRaised(alert) }})
}

func (n *news) ModeChanged(change report.Transition) {
	*n = append(*n, item{change.Subscriber, func(o subscription.Observer, name string) { change.Subscriber = name; o.ModeChanged(change) }})
}

func (n *news) tell(o subscription.Observer, copies []string) {
	for _, item := range *n {
		item.tell(o, item.subscriber)
		for i := 1; i < len(copies); i++ {
			item.tell(o, copies[i])
		}
	}
	*n = (*n)[:0]
}
