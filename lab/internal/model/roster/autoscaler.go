package roster

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/scale"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// startAutoscaler has the backlog decide how many members are wanted.
func (r *Roster) startAutoscaler() {
	declared := r.declared.Autoscale
	autoscaler := scale.New(*declared, r.declared.Consume.Partitions, r.wanted)
	if r.every(declared.Period, autoscaler.Decide); *declared.Min == 0 {
		r.every(declared.PollingInterval, r.outOfStep(declared.PollingInterval, autoscaler.Poll))
	}
}

// outOfStep has a poll see the backlog of running members as it was a random moment earlier.
// Even arrivals are in step with the polls, which would find a busy member idle every time, and park it.
func (r *Roster) outOfStep(period time.Duration, poll func(time.Duration, scale.Status) int) func(time.Duration, scale.Status) int {
	random, seen := r.cfg.Plan.Random(schedule.ForPolls, r.cfg.Subscriber), int64(0)
	look := &timeline.Timer{Rank: timeline.Fault, Ring: func() { seen = r.Backlog.Unsettled() }}
	lookBefore := func(at time.Duration) { r.cfg.Line.Set(look, at-1-time.Duration(random.Int64N(int64(period/30)))) }
	lookBefore(period)
	return func(now time.Duration, s scale.Status) int {
		if lookBefore(now + period); s.Wanted > 0 {
			s.Backlog = seen
		}
		return poll(now, s)
	}
}

func (r *Roster) every(period time.Duration, decide func(time.Duration, scale.Status) int) {
	line, timer := r.cfg.Line, &timeline.Timer{Rank: timeline.Fault}
	timer.Ring = func() {
		line.Set(timer, line.At+period)
		status := scale.Status{Backlog: r.Backlog.Unsettled(), Wanted: r.wanted, Count: countOf(r.present())}
		if wanted := decide(line.At, status); wanted != r.wanted {
			r.cfg.Books.Scaled(r.wanted, wanted, status.Backlog)
			r.want(wanted, scenario.DefaultGrace)
			r.cfg.Wake()
		}
	}
	line.Set(timer, period)
}
