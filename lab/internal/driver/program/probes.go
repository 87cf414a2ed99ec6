package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/feed"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

// probes are events from before the run, which are in no books. They are numbered after the load's.
type probes struct {
	all        []*probe
	answeredAt time.Time     // the latest
	latency    time.Duration // the shortest from publishing one to its receipt; zero until there is one
	leftOver   int64         // the broker's backlog when the run began
	failure    error         // to start a process

	// What came in place of a receipt, for explaining its absence.
	withoutID, unmatched, strayCall string
}

type probe struct {
	partition  int
	position   feed.Position
	sentAt     time.Time
	answeredAt time.Time
	by         *instance // the first to answer
	routes     []string  // one for each receipt of that process
}

func (p *probe) unanswered() bool { return p.by == nil }

func (r *Run) probeRef(index int) schedule.Ref {
	return schedule.Ref(r.setup.Plan.Events) + schedule.Ref(index+1)
}

// sendProbes publishes so many, to each partition in turn.
func (s *startUp) sendProbes(ctx context.Context, count int) (round []*probe, err error) {
	var messages []feed.Message
	for i := range count {
		p, ref := &probe{partition: i % s.lanes(), sentAt: time.Now()}, s.probeRef(len(s.probes.all))
		round, s.probes.all = append(round, p), append(s.probes.all, p)
		messages = append(messages, s.message(s.bodies.sample, ref, s.ids.of(ref), p.partition))
	}
	var positions []feed.Position
	s.unlocked(func() { positions, err = s.publish(ctx, messages) })
	if err != nil {
		return nil, fmt.Errorf("cannot publish: %w", err)
	}
	for i, position := range positions {
		round[i].position = position
	}
	return round, nil
}

// answerProbe takes a receipt that is for no event of the load. The lock is held.
func (r *Run) answerProbe(by *instance, ref schedule.Ref, route string) {
	index := uint64(ref) - uint64(r.setup.Plan.Events) - 1
	if index >= uint64(len(r.probes.all)) {
		return
	}
	p, now := r.probes.all[index], time.Now()
	if p.unanswered() {
		p.by, p.answeredAt = by, now
		r.probes.latency = min(cmp.Or(r.probes.latency, now.Sub(p.sentAt)), now.Sub(p.sentAt))
	}
	if p.by == by {
		p.routes = listed(p.routes, route)
	}
	by.heard(now)
	r.probes.answeredAt, r.events.readers[p.partition] = now, by
}

// learnReceipt finds which call to the stand-in counts: the last of the probe that made most.
// It refuses a witness that counts each event twice. The lock is held.
func (r *Run) learnReceipt() error {
	answered := slices.DeleteFunc(slices.Clone(r.probes.all), (*probe).unanswered)
	routes := slices.MaxFunc(answered, func(a, b *probe) int { return len(a.routes) - len(b.routes) }).routes
	last := routes[len(routes)-1]
	once := slices.ContainsFunc(answered, func(p *probe) bool {
		first := slices.Index(p.routes, last)
		return first >= 0 && !slices.Contains(p.routes[first+1:], last)
	})
	if r.Done == nil {
		r.record.Receipt = last
	}
	switch {
	case once:
	case r.Done == nil:
		return fmt.Errorf("makes the call %s more than once for every event, so the lab cannot tell which is the work: give --done", last)
	default:
		return errors.New("prints more than one line that matches --done for every event: make it match only the line that follows the work")
	}
	return nil
}
