package live

import (
	"context"
	"fmt"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/usage"
	"github.com/pressurelab/pressurelab/lab/report"
)

const (
	watchEvery = 100 * time.Millisecond
	drainEvery = 10 * time.Millisecond
)

// ending is why and when a run is over.
type ending struct {
	reason report.Reason
	at     time.Duration
	detail string
	stuck  []report.Stuck // besides subscribers
}

// watch waits for the run to be over.
func (r *run) watch(ctx context.Context) ending {
	timer := time.NewTimer(never)
	defer timer.Stop()
	var quiet lull
	for {
		now := r.clock.now()
		r.passWindows(now)
		if end, over := r.examine(ctx, &quiet); over {
			return end
		}
		pause := watchEvery
		if now >= r.plan.Length {
			pause = drainEvery
		}
		// Waking just after the deadline lets what is due at it happen first, as on sim.
		sleep(ctx, timer, min(now+pause, r.window.End, r.plan.Deadline+1)-r.clock.now())
	}
}

// lull is a stretch in which no subscriber has moved.
type lull struct {
	since    time.Duration
	accepted int64         // what the bus had accepted when it began
	owedFrom time.Duration // when the bus was first seen to accept more
}

func (q *lull) follow(now time.Duration, status Status, accepted int64) {
	if status.Excused {
		*q = lull{since: now, accepted: accepted}
	} else if status.Moved > q.since {
		*q = lull{since: status.Moved, accepted: accepted}
	}
	if q.owedFrom == 0 && accepted > q.accepted {
		q.owedFrom = now
	}
}

func (r *run) examine(ctx context.Context, quiet *lull) (end ending, over bool) {
	// The publisher is asked first, so that Seen is never older than its count.
	publisher, status := r.publisher.progress(), Nobody
	for _, site := range r.sites {
		status = status.And(site.Status())
	}
	now, limit := r.clock.now(), r.plan.Scenario.SLO.Progress
	accepted := int64(publisher.published) - publisher.refused
	quiet.follow(now, status, accepted)
	drained := publisher.finished && status.Idle && now >= r.plan.Length

	end.at = now
	switch {
	case drained && status.Seen >= accepted:
		end.reason, end.at = report.Finished, max(r.plan.Length, status.Moved)
	case ctx.Err() != nil:
		end.reason = report.Interrupted
	case status.Stuck:
		end.reason = report.NoProgress
	case publisher.calling && now-max(publisher.calledAt, quiet.since) > limit:
		end.reason = report.NoProgress
	case quiet.owedFrom > 0 && !publisher.finished && publisher.calledAt-quiet.owedFrom > limit:
		end.reason = report.NoProgress
		end.stuck = []report.Stuck{{Who: "the bus", Doing: "accepting events and delivering none", Since: report.ToMillis(quiet.owedFrom)}}
	case drained && now-max(publisher.calledAt, quiet.since) > limit:
		// From outside, an event that was lost in silence looks just like a late one.
		end.reason, end.detail = report.Finished, fmt.Sprintf("events were still missing when nothing had come for %v", limit)
	case now > r.plan.Deadline:
		end.reason, end.at = report.DrainExpired, now-1
	case usage.HeapExceeds(r.MaxMemory):
		end.reason = report.MemoryLimit
	}
	if end.reason == report.NoProgress && publisher.calling && now-publisher.calledAt > watchEvery {
		id := uint64(publisher.published)
		end.stuck = append(end.stuck, report.Stuck{
			Who: "publisher", Doing: "in Publish", Since: report.ToMillis(publisher.calledAt),
			Waiting: status.Stuck, Outstanding: []report.Range{{First: id, Last: id}},
		})
	}
	return end, end.reason != ""
}
