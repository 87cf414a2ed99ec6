package live

import (
	"context"
	"fmt"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/driver/interrupt"
	"github.com/pressurelab/pressurelab/lab/internal/driver/usage"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/report"
)

const (
	watchEvery = 100 * time.Millisecond
	drainEvery = 10 * time.Millisecond

	// refusalWait is for events whose Publish failed, and which some subscribers get all the same.
	refusalWait = time.Second

	// hiccup is the least that the watchdog must wake late to conclude that everything did.
	hiccup = 250 * time.Millisecond
)

// ending is why and when a run is over.
type ending struct {
	reason report.Reason
	at     time.Duration
	detail string
	behind bool
	stuck  []report.Stuck // besides subscribers

	silentFrom time.Duration // if it gave up on missing events
}

// watch waits for the run to be over.
func (r *run) watch(ctx context.Context) ending {
	var quiet quietPeriod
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
		wakeAt := min(now+pause, r.window.End)
		if now <= r.plan.Deadline {
			wakeAt = min(wakeAt, r.plan.Deadline+1)
		}
		asleepAt := r.clock.now()
		interrupt.Sleep(ctx, wakeAt-asleepAt)
		if late := r.clock.now() - max(wakeAt, asleepAt); late > hiccup {
			r.catchingUp = min(r.clock.now()+late, r.plan.Deadline+2*pauseLimit)
			r.stoodStill(max(wakeAt, asleepAt), late)
		}
	}
}

// stoodStill notes that the process did not run for a time. The publisher cannot tell
// that from a bus that blocks, if it was inside Publish.
func (r *run) stoodStill(from, lasting time.Duration) {
	for i, phase := range r.plan.Phases {
		if from < phase.End && from+lasting > phase.Start {
			r.pauses[i] = max(r.pauses[i], report.ToMillis(lasting))
		}
	}
}

// quietPeriod is an interval in which no subscriber has moved.
type quietPeriod struct {
	since    time.Duration
	accepted int64         // what the bus had accepted when it began
	owedFrom time.Duration // when the bus was first seen to accept more
}

func (q *quietPeriod) follow(now time.Duration, status Status, accepted int64) {
	if status.Excused {
		*q = quietPeriod{since: now, accepted: accepted}
	} else if status.Moved > q.since {
		*q = quietPeriod{since: status.Moved, accepted: accepted}
	}
	if q.owedFrom == 0 && accepted > q.accepted {
		q.owedFrom = now
	}
}

func (r *run) examine(ctx context.Context, quiet *quietPeriod) (end ending, over bool) {
	// The publisher is asked first, so that Seen is never older than its count.
	publisher, status := r.publisher.progress(), r.Local.Status()
	for _, site := range r.Remote {
		far := site.Status()
		far.Seen += publisher.refused // which it hears of only at the end
		status = status.And(far)
	}
	now, limit := r.clock.now(), r.plan.Scenario.SLO.Progress
	quiet.follow(now, status, int64(publisher.published)-publisher.refused)
	silence := now - max(publisher.at, quiet.since)
	drained := publisher.finished && status.Idle && now >= r.plan.Length

	end.at = now
	switch {
	case status.Paused > 0:
		end.reason, end.behind = report.Paused, true
		end.detail = fmt.Sprintf("the lab's process stood still for %v", status.Paused.Round(beatEvery))
	case drained && status.Seen >= int64(publisher.published) && (publisher.refused == 0 || silence > refusalWait):
		end.reason, end.at = report.Finished, max(r.plan.Length, status.Moved, status.Waited)
	case ctx.Err() != nil:
		end.reason = report.Interrupted
	case now < r.catchingUp:
	case status.Stuck, publisher.failure != nil, publisher.underWay && silence > limit:
		end.reason = report.NoProgress
	case quiet.owedFrom > 0 && !publisher.finished && publisher.acceptedAt-quiet.owedFrom > limit:
		end.reason, end.stuck = report.NoProgress, stuckBus("accepting events and delivering none", quiet.owedFrom)
	case drained && silence > limit:
		// From outside, an event that was lost in silence looks just like a late one.
		end.reason, end.detail = report.Finished, fmt.Sprintf("events were still missing when nothing had come for %v", limit)
		end.silentFrom = now - silence
	case now > r.plan.Deadline:
		end.reason, end.at = report.DrainExpired, now-1
		if drained && status.Seen >= int64(publisher.published) {
			end.reason = report.Finished
		}
	case usage.HeapExceeds(r.MaxMemory):
		end.reason = report.MemoryLimit
	}
	if end.reason == report.NoProgress && publisher.underWay && (now-publisher.at > watchEvery || publisher.failure != nil) {
		end.stuck = append(end.stuck, publisher.stuck(status.Stuck))
	}
	return end, end.reason != ""
}

func (p progress) stuck(onSomeoneElse bool) report.Stuck {
	doing, id := "in Publish", uint64(p.message.Ref())
	if p.failure != nil {
		doing, onSomeoneElse = ledger.Cause("in Publish ("+p.failure.Error()+")"), false
	}
	return report.Stuck{
		Who: "publisher", Outside: true, Doing: doing, Since: report.ToMillis(p.at),
		Waiting: onSomeoneElse, Outstanding: []report.Range{{First: id, Last: id}},
	}
}

func stuckBus(doing string, since time.Duration) []report.Stuck {
	return []report.Stuck{{Who: "the bus", Outside: true, Doing: doing, Since: report.ToMillis(since)}}
}
