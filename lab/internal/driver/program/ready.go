package program

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/driver/interrupt"
	"github.com/pressurelab/pressurelab/lab/internal/driver/live"
	"github.com/pressurelab/pressurelab/lab/internal/feed"
	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
)

const (
	probeEvery = 50 * time.Millisecond

	// hintAfter is when a slow start is first explained, and startLimit when it is given up.
	hintAfter, startLimit = 5 * time.Second, 30 * time.Second

	// declareTime is how long a program that has connected is given to make its own topic.
	declareTime = 1500 * time.Millisecond

	// shareLimit is how long a member that has connected is waited for, when others do all the work.
	shareLimit = 15 * time.Second

	// commitLimit is a little longer than clients wait between commits.
	commitLimit = 7 * time.Second

	// lastCallTime is how long after one call for a probe another may follow.
	lastCallTime = time.Second
)

// startUp follows a program until it reads. It holds the run's lock, except while it waits.
type startUp struct {
	*Run
	began, providedAt, takenAt time.Time
	answeredAt                 time.Time // by the broker
	hinted                     bool
	missing                    bool // the topic, since before the first process started
}

// Ready implements [live.Program].
func (r *Run) Ready(ctx context.Context, books live.Witness) error {
	var alone bool // the scenario starts with no member, so one is borrowed
	r.locked(func() { alone = len(r.members) == 0 })
	if alone {
		r.Start(0)
		defer r.Stop(0, startLimit)
	}
	account, _ := r.look(ctx) // step asks again, and reports a failure
	r.mu.Lock()
	defer r.mu.Unlock()
	r.books = books
	for _, m := range r.members {
		r.serving.Go(m.serve)
	}
	s := &startUp{Run: r, began: time.Now(), answeredAt: time.Now(), missing: account.TopicMissing}
	round, err := s.probe(ctx)
	if err == nil {
		err = s.settle(ctx, round)
	}
	if err == nil && r.Measure {
		err = s.measure(ctx)
	}
	return err
}

// step waits a moment and asks the broker again. It fails if the program is not going to read.
func (s *startUp) step(ctx context.Context) (err error) {
	s.unlocked(func() {
		interrupt.Sleep(ctx, probeEvery)
		_, err = s.look(ctx)
	})
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err == nil:
		s.answeredAt = time.Now()
	case time.Since(s.answeredAt) > askLimit+hintAfter: // a new group's coordinator takes a moment
		return fmt.Errorf("cannot ask the broker about the group: %w", err)
	}
	if s.Loaded != nil && len(s.instances) >= len(s.members) && !slices.ContainsFunc(s.instances, s.loading) {
		s.Loaded()
	}
	if s.missing && !s.account.TopicMissing { // one member has made it, and another may have found it half made
		s.missing, s.providedAt = false, time.Now()
	}
	if !s.account.TopicMissing || !s.connectedFor(declareTime) && s.exited() == nil {
		return s.examine()
	}
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	s.unlocked(func() { err = s.feed.Provide(ctx) })
	s.missing, s.providedAt = false, time.Now()
	return err
}

// exited returns a process that has ended, unless that may have been for want of its topic.
func (s *startUp) exited() *instance {
	p, _ := list.Find(s.instances, func(p *instance) bool { return p.end == report.Exited && p.startedAt.After(s.providedAt) })
	return p
}

func (s *startUp) loading(p *instance) bool { return p.firstAt.IsZero() && !s.hasBeenConnected(p, 0) }

// connectedFor reports whether some process has been connected for so long. One whose
// connections the lab cannot see is taken to have connected after a usual start.
func (s *startUp) connectedFor(d time.Duration) bool {
	return slices.ContainsFunc(s.instances, func(p *instance) bool { return s.hasBeenConnected(p, d) })
}

func (s *startUp) hasBeenConnected(p *instance, d time.Duration) bool {
	if p.connectedAt.IsZero() && (p.route.Traffic().Opened > 0 || time.Since(p.startedAt) > 2*hintAfter+s.StartUp) {
		p.connectedAt = time.Now()
	}
	return !p.connectedAt.IsZero() && time.Since(p.connectedAt) >= d
}

// probe returns the round that showed every partition to be read, after the last member had joined.
// A group that starts at the end skips earlier probes, so a round that goes unanswered is sent again.
func (s *startUp) probe(ctx context.Context) (round []*probe, err error) {
	var final bool
	for patience := time.Second; ; {
		if err := s.step(ctx); err != nil {
			return nil, err
		}
		var count int
		reading, answered := s.account.Joined || s.connectedFor(2*time.Second), !slices.ContainsFunc(round, (*probe).unanswered)
		switch {
		case s.account.TopicMissing || s.account.Rebalancing || !reading:
			final = false
			continue
		case answered && final:
			return round, nil
		case answered:
			count = max(s.lanes(), len(s.members))
		case min(time.Since(round[0].sentAt), time.Since(s.probes.answeredAt)) > patience:
			count, patience = len(round), min(2*patience, 8*time.Second)
		default:
			continue
		}
		if s.probes.latency == 0 {
			count = 1 // which is enough to wait with
		} else {
			final = s.allRead()
		}
		if round, err = s.sendProbes(ctx, count); err != nil {
			return nil, err
		}
	}
}

// allRead reports whether every member has given a receipt, or has had time enough to join.
func (s *startUp) allRead() bool {
	byMember := list.Partition(s.instances, func(p *instance) *member { return p.member })
	return !slices.ContainsFunc(byMember, func(all []*instance) bool {
		p := all[len(all)-1]
		return p.end != "" || p.firstAt.IsZero() && !s.hasBeenConnected(p, shareLimit)
	})
}

// settle waits for the group to have a place in each partition. Without one, a member that
// took over would start at the end, as it never would in a group that has run for a while.
func (s *startUp) settle(ctx context.Context, round []*probe) (err error) {
	held := func(p *probe) bool { return s.account.Standing(p.position).Held() }
	for began, done := time.Now(), false; !done; {
		if err := s.step(ctx); err != nil {
			return err
		}
		done = !slices.ContainsFunc(round, held) && (s.Done != nil || time.Since(s.probes.answeredAt) > lastCallTime) || time.Since(began) > commitLimit
	}
	s.probes.leftOver = s.account.Backlog
	if _, byQueue := s.feed.(feed.Drainer); !byQueue && !s.account.Joined {
		return s.explain(round[0].by, errors.New("does its work outside the group, so the broker cannot say what it has acknowledged: "+s.useGroup(round[0].by)))
	}
	// Probes that it never acknowledged are repeated by the broker, which the run will show.
	if err := s.learnReceipt(); err != nil && !slices.ContainsFunc(round, held) {
		return s.explain(round[0].by, err)
	}
	return nil
}

// measure doubles a batch of probes until its second half takes a second. The first half
// would count the time that a client takes to notice them.
func (s *startUp) measure(ctx context.Context) error {
	const most = 4096
	for count := 2; ; count *= 2 {
		batch, err := s.sendProbes(ctx, count)
		for waiting := true; waiting && err == nil; err = s.step(ctx) {
			waiting = slices.ContainsFunc(batch, (*probe).unanswered)
		}
		if err != nil {
			return err
		}
		slices.SortFunc(batch, func(a, b *probe) int { return a.answeredAt.Compare(b.answeredAt) })
		if took := batch[count-1].answeredAt.Sub(batch[count/2-1].answeredAt); took >= time.Second || count == most {
			s.record.Capacity = float64(count/2) / max(took, time.Millisecond).Seconds()
			return nil
		}
	}
}
