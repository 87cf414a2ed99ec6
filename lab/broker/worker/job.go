package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pressurelab/pressurelab/lab/broker/natsbus"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/driver/launch"
	"github.com/pressurelab/pressurelab/lab/internal/driver/live"
	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/system"
	"github.com/pressurelab/pressurelab/lab/report"
)

// stragglerLimit is how long a stopped worker waits for events that were published
// and have not come. Without it they would be unaccounted for being a moment late.
const stragglerLimit = 500 * time.Millisecond

var errReleased = errors.New("the run let it go")

// stage is how far a job has got. Each step is taken once, in this order.
type stage int

const (
	hired stage = iota
	hosting
	running
	stopped
	over
)

// job is a worker's part in one run.
type job struct {
	*worker
	run    string
	ctx    context.Context
	end    context.CancelCauseFunc
	expiry *time.Timer
	verbs  []*nats.Subscription
	clock  clock
	outbox outbox
	polled atomic.Pointer[live.Local] // the site, while it is running

	mu     sync.Mutex // held for a step
	stage  stage
	epoch  time.Time
	site   *live.Local
	bus    bus.Bus
	stores *launch.Stores
}

func newJob(ctx context.Context, w *worker, run string) *job {
	j := &job{worker: w, run: run, clock: newClock(w.clockError), epoch: time.Now()}
	j.ctx, j.end = context.WithCancelCause(ctx)
	j.expiry = time.AfterFunc(w.lease, func() { j.end(fmt.Errorf("the run was silent for %v", w.lease)) })

	answer(j, poll, j.poll)
	answer(j, tell, func(nothing) (reading, error) { return j.clock.now(), nil })
	answer(j, host, step(j, hired, j.host))
	answer(j, start, step(j, hosting, j.start))
	answer(j, stop, step(j, running, j.stop))
	answer(j, settle, step(j, stopped, j.settle))
	answer(j, release, func(nothing) (nothing, error) {
		j.end(errReleased)
		return nothing{}, nil
	})
	return j
}

func answer[Q, A any](j *job, v verb[Q, A], respond func(Q) (A, error)) {
	sub, err := v.answer(j.link, jobSubject(j.id, j.run), respond)
	if err != nil {
		j.end(err)
		return
	}
	j.verbs = append(j.verbs, sub)
}

// step allows take at one stage alone, and moves on to the next if it succeeds.
func step[Q, A any](j *job, from stage, take func(Q) (A, error)) func(Q) (A, error) {
	return func(question Q) (answer A, err error) {
		j.mu.Lock()
		defer j.mu.Unlock()
		if j.stage != from {
			return answer, errors.New("that step is out of turn")
		}
		if answer, err = take(question); err == nil {
			j.stage++
		}
		return answer, err
	}
}

// serve waits for the job to end, gives up whatever it still holds, and says why.
func (j *job) serve() error {
	<-j.ctx.Done()
	j.expiry.Stop()
	for _, sub := range j.verbs {
		_ = sub.Unsubscribe() // fails only on a closed connection
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.stage == hosting || j.stage == running {
		j.site.Stop(0)
	}
	if j.stage != hired && j.stage != over {
		j.close(books.Closing{At: min(time.Since(j.epoch).Abs(), j.site.Log.Plan.Deadline)})
	}
	j.stage = over
	return context.Cause(j.ctx)
}

func (j *job) poll(had int) (n news, _ error) {
	j.expiry.Reset(j.lease)
	// Closing the books can hold a subscriber's lock for longer than a poll may take.
	if site := j.polled.Load(); site != nil {
		n.Status = site.Status()
	}
	n.Events = j.outbox.after(had)
	return n, nil
}

func (j *job) host(o order) (_ nothing, err error) {
	s, err := o.unpack()
	if err != nil {
		return nothing{}, err
	}
	plan := schedule.NewPlan(s)
	for _, set := range system.Sets(plan) {
		hosts := func(i int) bool { _, here := slices.BinarySearch(o.Members, i); return here }
		if slices.ContainsFunc(set.Subscribers, func(i int) bool { return hosts(i) != hosts(set.Subscribers[0]) }) {
			return nothing{}, fmt.Errorf("%s cannot be shared by two workers", set.Tie)
		}
	}
	if j.stores, err = j.openStores(plan, o); err != nil {
		return nothing{}, err
	}
	if j.bus, err = natsbus.Opener(j.URL)(j.ctx, plan.Setup(j.run)); err != nil {
		return nothing{}, errors.Join(err, j.stores.Close())
	}
	j.site, err = live.NewLocal(j.ctx, live.Hosting{
		Log: schedule.NewLog(plan, plan.Readers(o.Members)), Subscribers: o.Members, Run: j.run,
		Observer: &j.outbox, Bus: j.bus, Stores: j.stores.BySubscriber,
	})
	if err != nil {
		return nothing{}, errors.Join(err, j.bus.Close(), j.stores.Close())
	}
	return nothing{}, nil
}

// start, stop and settle check their numbers, since a subscription works through all
// the time and all the IDs that it is told of.
func (j *job) start(epoch reading) (nothing, error) {
	if time.Since(j.clock.when(epoch)).Abs() > workLimit {
		return nothing{}, errors.New("the run's start is far from now")
	}
	j.epoch = j.clock.when(epoch)
	j.site.Start(j.epoch)
	j.polled.Store(j.site)
	return nothing{}, nil
}

var errNotPlanned = errors.New("that is beyond the run's schedule")

func (j *job) stop(published uint32) ([]report.Stuck, error) {
	if published > j.site.Log.Plan.Events {
		return nil, errNotPlanned
	}
	j.polled.Store(nil)
	return j.site.Stop(published), nil
}

func (j *job) settle(closing books.Closing) (*settlement, error) {
	if closing.Published > j.site.Log.Plan.Events || closing.At < 0 || closing.At > time.Since(j.epoch)+workLimit {
		return nil, errNotPlanned
	}
	for limit := time.Now().Add(stragglerLimit); j.site.Status().Seen < int64(closing.Published) && time.Now().Before(limit); {
		time.Sleep(time.Millisecond)
	}
	return j.close(closing), nil
}

// close closes the bus first, so that what its client still holds counts as pending.
func (j *job) close(closing books.Closing) *settlement {
	s := &settlement{Notes: j.stores.Notes}
	if err := j.bus.Close(); err != nil {
		s.Notes = append(s.Notes, "closing the bus: "+err.Error())
	}
	s.Results, s.Traffic = j.site.Close(closing), j.bus.(bus.Wired).Traffic()
	if err := j.stores.Close(); err != nil {
		s.Notes = append(s.Notes, "closing the store: "+err.Error())
	}
	if len(j.stores.BySubscriber) > 0 {
		s.Store = j.stores.Description
	}
	return s
}
