package program

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/feed"
	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/internal/model/receipts"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

const (
	// Missing events are waited for a little longer than the broker's timeout, or for defaultWait if it tells none.
	waitMargin, defaultWait = 5 * time.Second, time.Minute

	// lostWait is for events that the broker will not deliver again, and that no call has failed for.
	lostWait = 10 * time.Second

	// dismissLimit is how long the processes have to exit when the run is over.
	dismissLimit = 5 * time.Second
)

// Patience is how long to wait for events, given a broker's timeout or zero.
func Patience(timeout time.Duration) time.Duration {
	if timeout == 0 {
		return defaultWait
	}
	return timeout + waitMargin
}

// patience needs the lock.
func (r *Run) patience() time.Duration {
	for _, p := range r.instances {
		r.timeout = max(r.timeout, p.route.Traffic().Session)
	}
	return cmp.Or(r.Wait, Patience(r.timeout))
}

// quietSince is when the lab last gave the program something to do, or it last got on.
func (r *Run) quietSince() time.Time {
	return slices.MaxFunc([]time.Time{r.events.progressAt, r.events.publishedAt, r.actedAt}, time.Time.Compare)
}

// Over implements [live.Program].
func (r *Run) Over() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	// Repeats may still be in a client's buffer, and follow at the pace of its work.
	rest := max(time.Second, 3*r.probes.latency)
	quiet, patience := time.Since(r.quietSince()), r.patience()+r.probes.latency+r.startUpLeft()
	if r.account.Rebalancing {
		r.rebalancedAt = time.Now()
	}
	switch inFault := slices.ContainsFunc(r.declared.Faults, r.underWay); {
	case r.orders > 0, r.firstCalls > 0:
		return false
	case len(r.events.open) == 0 && r.account.Backlog <= r.probes.leftOver:
		return time.Since(r.events.receiptAt) > rest && r.lookedAt.After(r.events.receiptAt) || quiet > patience
	case inFault:
		return false
	case quiet > patience:
		return time.Since(r.rebalancedAt) > waitMargin+rest || quiet > 2*patience
	case len(r.events.open) == 0 || quiet < rest:
		return false
	}
	wait := rest
	for _, e := range r.events.open {
		switch standing := e.standing(r.account); {
		case e.poison:
		case e.failure != "", standing.Held(), standing == feed.Unknown && r.account.Backlog > 0:
			return false
		default:
			wait = lostWait + rest
		}
	}
	return quiet > wait
}

// startUpLeft is the time that a new process may need, if there is one that has yet to give a receipt.
// A broker's timeout can be far shorter.
func (r *Run) startUpLeft() (longest time.Duration) {
	if !slices.ContainsFunc(r.instances, func(p *instance) bool { return p.end == "" && p.firstAt.IsZero() }) {
		return 0
	}
	for _, p := range r.instances {
		if !p.firstAt.IsZero() && p.firstAt.Before(r.epoch) {
			longest = max(longest, p.firstAt.Sub(p.startedAt))
		}
	}
	return 3 * longest
}

// underWay reports whether a fault is yet to end, and will do so within the run.
func (r *Run) underWay(f scenario.Fault) bool {
	end := f.At + f.Stall + f.Crash + f.Away
	return time.Since(r.epoch) < end && end < r.setup.Plan.Deadline
}

// TakeStock implements [live.Program].
func (r *Run) TakeStock(ctx context.Context, interrupted bool) ([]receipts.Missing, report.Program) {
	r.locked(func() {
		if r.stop(); len(r.events.open) > 0 {
			r.record.Waited = report.ToMillis(time.Since(r.quietSince()))
		}
	})
	if interrupted {
		r.dismiss(ctx, 0)
		return r.stock(func(*event) feed.Standing { return feed.Unknown }, false)
	}
	// The broker is asked first, since a program may delete its group as it goes.
	account, err := r.look(ctx)
	limit := dismissLimit
	if r.Measure {
		limit = startLimit
	}
	r.dismiss(ctx, limit)

	standing := func(e *event) feed.Standing { return e.standing(account) }
	var held int64
	if drainer, ok := r.feed.(feed.Drainer); ok {
		standing, held, err = r.drain(ctx, drainer)
	} else if after, err := r.look(ctx); err == nil {
		held = after.Backlog - r.probes.leftOver
	}
	r.locked(func() {
		if err != nil {
			r.trouble("the broker could not say what it still holds", err)
		} else if len(r.events.open) == 0 {
			r.record.Unacknowledged = max(0, held)
		}
	})
	return r.stock(standing, true)
}

func (r *Run) drain(ctx context.Context, drainer feed.Drainer) (standing func(*event) feed.Standing, held int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	found := map[schedule.Ref]bool{}
	err = drainer.Drain(ctx, func(m feed.Message) bool {
		refs := r.ids.in(append([]byte(m.ID+" "), m.Body...))
		for _, ref := range refs {
			if _, _, ofLoad := r.setup.Plan.Split(ref); ofLoad {
				found[ref] = true
			}
		}
		return len(refs) > 0
	})
	return func(e *event) feed.Standing {
		switch {
		case found[e.Ref()]:
			return feed.Waiting
		case err != nil || !e.stored:
			return feed.Unknown
		}
		return feed.Settled
	}, int64(len(found)), err
}

// stock gives each event that has no receipt its outcome. If the run did not come to its end,
// one that the broker has settled may only have been in hand.
func (r *Run) stock(standing func(*event) feed.Standing, ended bool) (missing []receipts.Missing, _ report.Program) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, ref := range slices.Sorted(maps.Keys(r.events.open)) {
		e := r.events.open[ref]
		m := receipts.Missing{Message: e.Message, Outcome: report.Unaccounted, Cause: e.failure}
		switch standing := standing(e); {
		case !ended:
		case e.poison:
			m.Outcome = report.Failed
			r.record.Poisoned++
		case e.late, standing.Held():
			m.Outcome = report.Pending
		case standing == feed.Unknown:
		case e.atLine:
			r.record.Unwitnessed++
		case e.failure != "":
			m.Outcome = report.Failed
		default:
			m.Outcome = report.Dropped
		}
		missing = append(missing, m)
		r.record.Missing = listed(r.record.Missing, report.Missing{
			ID: e.outgoing.ID, Event: uint64(ref), Published: r.at(e.publishedAt), Outcome: m.Outcome, Poison: e.poison, Member: e.member,
		})
	}
	r.patience() // which learns the timeout
	r.record.Timeout = report.ToMillis(r.timeout)
	r.record.Processes = list.Map(r.instances, r.recordOf)
	return missing, r.record
}

// dismiss ends every process, with SIGKILL after so long.
func (r *Run) dismiss(ctx context.Context, limit time.Duration) {
	r.stop()
	r.serving.Wait()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var dismissing sync.WaitGroup
	for _, m := range r.members {
		if p := m.current; p != nil {
			dismissing.Go(func() {
				m.signal(report.Stop, false)
				p.ReleaseOutput()
				p.Terminate()
				p.Thaw()
				select {
				case <-p.ended:
				case <-ctx.Done():
					m.signal(report.Kill, false)
					p.Kill()
					<-p.ended
				}
				p.release(ctx)
				r.locked(func() { p.end, m.current = report.Dismissed, nil })
			})
		}
	}
	dismissing.Wait()
	r.running.Wait()
}

// Close implements [live.Program].
func (r *Run) Close(ctx context.Context) error {
	r.dismiss(ctx, 0)
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	if err := r.feed.Close(ctx); err != nil {
		return fmt.Errorf("%s could not be removed from the broker: %s", r.layout.Topic, r.redact(err.Error()))
	}
	return nil
}
