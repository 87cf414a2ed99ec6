package sim

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/backlog"
	"github.com/pressurelab/pressurelab/lab/internal/model/books"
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
	line     timeline.Timeline
	blocking bool     // it can block the publishers, so they are on its timeline
	names    []string // of the copies that it stands for, if nothing tells them apart
	notices  notices
	_        [64]byte // so that no two timelines share a cache line
}

func (s *simulation) openSets() (*schedule.Log, error) {
	var blocking, all []int
	members := [][]int{}
	for _, found := range system.Sets(s.plan) {
		first, last := found.Subscribers[0], len(s.sets)-1
		switch declared := &s.plan.Subscribers[first]; {
		case slices.ContainsFunc(found.Subscribers, func(i int) bool { return backlog.Blocks(s.plan.Subscribers[i].Subscriber) }):
			blocking = append(blocking, found.Subscribers...)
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
	if slices.Sort(blocking); len(blocking) > 0 {
		s.sets, members = slices.Insert(s.sets, 0, &set{blocking: true}), slices.Insert(members, 0, blocking)
	}
	log := schedule.NewLog(s.plan, s.plan.Readers(all)+1)
	for i, set := range s.sets {
		var err error
		set.System, err = system.New(system.Config{
			Log: log, Subscribers: members[i], Line: &set.line, Equip: func(cfg *subscription.Config) { cfg.Observer = &set.notices },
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
	return declared.ServiceDist == scenario.Fixed && declared.MeasuredService() == nil && (declared.Retry == nil || declared.Retry.Jitter == 0) && !namesACopy(plan.Scenario.Expect) &&
		!slices.ContainsFunc(declared.Faults, func(f scenario.Fault) bool { return f.Members != nil }) &&
		!slices.ContainsFunc(plan.Phases, func(p schedule.Phase) bool {
			return p.Settings.Subscribers[declared.Index].Fail > 0 || namesACopy(p.Expect)
		})
}

// run takes an interval of the load.
func (s *set) run(sendings []sending, until time.Duration) {
	for i := range sendings {
		s.line.CatchUp(sendings[i].at)
		s.Deliver(&sendings[i].message)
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

func (s *set) close(closing books.Closing, results []books.Result) {
	for i, sub := range s.Subscriptions {
		results[s.Subscribers[i]] = sub.Close(closing)
	}
	for i := 1; i < len(s.names); i++ {
		results[s.Subscribers[0]+i] = results[s.Subscribers[0]].As(s.names[i])
	}
}

// notices keeps what a set has to tell an observer, until its turn comes.
type notices []notice

type notice struct {
	subscriber string
	tell       func(o books.Observer, subscriber string)
}

func (*notices) PhaseStarted(int) {}

func (n *notices) WindowClosed(subscriber string, w schedule.Window, sample report.Sample) {
	*n = append(*n, notice{subscriber, func(o books.Observer, name string) { o.WindowClosed(name, w, sample) }})
}

func (n *notices) AlertRaised(alert report.Alert) {
	*n = append(*n, notice{alert.Subscriber, func(o books.Observer, name string) { alert.Subscriber = name; o.AlertRaised(alert) }})
}

func (n *notices) ModeChanged(change report.Transition) {
	*n = append(*n, notice{change.Subscriber, func(o books.Observer, name string) { change.Subscriber = name; o.ModeChanged(change) }})
}

func (n *notices) tell(o books.Observer, copies []string) {
	for _, notice := range *n {
		notice.tell(o, notice.subscriber)
		for i := 1; i < len(copies); i++ {
			notice.tell(o, copies[i])
		}
	}
	*n = (*n)[:0]
}
