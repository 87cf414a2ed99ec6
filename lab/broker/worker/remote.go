package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/internal/driver/live"
	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
)

// remote is a hired worker as its run sees it: a live.Site.
type remote struct {
	fleet         *fleet
	name, subject string
	members       []int
	clock         clock // the run's own
	offset        offset
	settlement    *settlement // nil until the worker has handed in its books

	alive  context.Context // ends, with the reason, when the worker is given up for dead
	die    context.CancelCauseFunc
	status atomic.Pointer[live.Status]

	stopWatching context.CancelFunc
	watching     sync.WaitGroup
	events       int // how many have been replayed
}

func newRemote(f *fleet, p presence) *remote {
	r := &remote{fleet: f, name: p.Name, subject: jobSubject(p.ID, f.Run), clock: newClock(0)}
	r.status.Store(new(live.Status))
	r.alive, r.die = context.WithCancelCause(context.Background())
	var watching context.Context
	watching, r.stopWatching = context.WithCancel(r.alive)
	r.watching.Go(func() { r.watch(watching) })
	return r
}

// watch polls the worker, which tells each side that the other is there.
func (r *remote) watch(ctx context.Context) {
	var absent, silent time.Duration
	for watching := true; watching; watching = adapter.Pause(ctx, pollEvery) {
		// Each miss counts for a fixed time, or a run that was itself suspended for a
		// moment would wake to find its workers dead.
		switch _, err := r.poll(ctx); {
		case err == nil:
			absent, silent = 0, 0
		case errors.Is(err, context.DeadlineExceeded):
			silent += pollLimit
		default:
			absent += pollEvery
		}
		if absent >= absenceLimit {
			r.giveUp(errGone)
		} else if silent >= answerLimit {
			r.giveUp(errSilent)
		}
	}
}

func (r *remote) poll(ctx context.Context) (caughtUp bool, err error) {
	news, err := poll.ask(ctx, r.fleet.link, r.subject, pollLimit, r.events)
	if err != nil {
		return false, err
	}
	r.status.Store(&news.Status)
	r.events += len(news.Events)
	replay(news.Events, r.fleet.Plan, r.fleet.Observer)
	return len(news.Events) < eventsPerPoll, nil
}

// giveUp does not blame the worker for a silence that is the server's.
func (r *remote) giveUp(cause error) {
	if !r.fleet.link.IsConnected() {
		cause = errCutOff
	}
	r.die(cause)
}

var (
	errGone   = errors.New("it is no longer connected, or has left the run")
	errSilent = errors.New("it stopped answering")
	errCutOff = errors.New("the run lost its own connection to NATS")
)

// demand asks what the run cannot do without, so a worker that fails to answer is dead.
func demand[Q, A any](r *remote, v verb[Q, A], limit time.Duration, question Q) (A, error) {
	answer, err := v.ask(r.alive, r.fleet.link, r.subject, limit, question)
	switch {
	case err == nil:
		return answer, nil
	case errors.Is(err, nats.ErrNoResponders):
		err = errGone
	case errors.Is(err, context.DeadlineExceeded):
		err = errSilent
	}
	r.giveUp(err)
	return answer, context.Cause(r.alive)
}

func (r *remote) host(ctx context.Context, o order) {
	defer context.AfterFunc(ctx, func() { r.die(context.Cause(ctx)) })()
	o.Members = r.members
	_, _ = demand(r, host, workLimit, o) // every later demand tells of a failure
}

func (r *remote) compareClocks() (offset, error) {
	return estimate(r.clock.now, func() (reading, error) { return demand(r, tell, answerLimit, nothing{}) })
}

// Start gives the worker the epoch by its own clock, which corrects every age.
func (r *remote) Start(epoch time.Time) {
	_, _ = demand(r, start, answerLimit, r.clock.at(epoch)+reading(r.offset.ahead)) // Status tells of a failure
}

// Status calls a dead worker stuck, which ends the run.
func (r *remote) Status() live.Status {
	status := *r.status.Load()
	if r.alive.Err() != nil {
		status.Stuck = true
	}
	return status
}

func (r *remote) Stop(published uint32) []report.Stuck {
	parties, err := demand(r, stop, answerLimit, published)
	if err == nil {
		return parties
	}
	for _, name := range r.subscribers() {
		parties = append(parties, report.Stuck{
			Who: name, Doing: fmt.Sprintf("on worker %s, which died", r.name), Since: report.ToMillis(r.Status().Moved),
		})
	}
	return parties
}

func (r *remote) Close(closing books.Closing) map[int]books.Result {
	if later, err := r.compareClocks(); err == nil {
		r.offset = r.offset.covering(later)
	}
	s, err := demand(r, settle, workLimit, closing)
	if err == nil {
		err = s.check(r.fleet.Plan, r.members)
	}
	if err != nil {
		r.die(err)
		return lostResults(r.fleet.Plan, r.members, closing)
	}
	r.settlement = s
	return s.Results
}

// check makes sure of the shape that a report is built on.
func (s *settlement) check(plan *schedule.Plan, members []int) error {
	misfit := errors.New("its results do not fit the scenario")
	if s == nil || len(s.Results) != len(members) {
		return misfit
	}
	for _, member := range members {
		result := s.Results[member]
		if len(result.Phases) != len(plan.Phases) || len(result.Accounts) != len(plan.Classes) {
			return misfit
		}
		for _, stats := range append(result.Phases, result.Total) {
			if len(stats.Classes) != len(plan.Classes) || len(stats.Tenants) != len(plan.Scenario.Tenants) {
				return misfit
			}
		}
	}
	return nil
}

// release tells even a worker that seems dead, in case it is only slow. If that is
// not heard, the worker's lease runs out.
func (r *remote) release() {
	r.stopWatching()
	r.watching.Wait()
	// Closing the books closed the last windows.
	for range maxEvents / eventsPerPoll {
		if caughtUp, err := r.poll(r.alive); caughtUp || err != nil {
			break
		}
	}
	_, _ = release.ask(context.Background(), r.fleet.link, r.subject, absenceLimit, nothing{})
	r.die(nil)
}

func (r *remote) subscribers() []string {
	return list.Map(r.members, func(member int) string { return r.fleet.Plan.Subscribers[member].Name })
}
