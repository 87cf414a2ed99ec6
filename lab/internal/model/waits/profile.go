package waits

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
)

// looksPerWindow is about how often arrivals bring a look.
const looksPerWindow = 16

// Profile divides a subscriber's backlog among the reasons for it.
//
// Long after a stall, the events that wait do so for a busy worker, and yet the stall is
// why. So the backlog is kept as a stack of layers, each of the reasons that held while it
// grew. It shrinks from the top, where the ups and downs of chance cancel out.
type Profile struct {
	plan *schedule.Plan

	look                         Look
	lookedAt, lookAt, calmLookAt time.Duration
	looks                        int
	seen                         Tally // in this window, by the time that each look stands for
	inHand, mostHeld             float64
	keys                         keys

	layers       []Tally
	stack        Tally   // their sum
	pace         float64 // the events a second that the workers could begin, as last seen
	exposure     Tally   // for how many milliseconds each has held the backlog up
	periods      [reasons]period
	phase, total harm
}

// harm is what each reason did over a span.
type harm struct {
	weight  Tally // time waited, counted for more the older the events were
	longest Tally // the most milliseconds that it added to an age
}

// period is when a reason built up backlog, leaving out the times that are slight beside its worst.
type period struct {
	from, until, began time.Duration
	height, earlier    float64 // the most since it began, and before that
}

// New returns an empty profile.
func New(plan *schedule.Plan) *Profile { return &Profile{plan: plan} }

// Due reports whether it is time for an arrival to bring a look, given the queue that it finds.
func (p *Profile) Due(at time.Duration, queue int64) bool {
	return at >= p.lookAt && (queue >= calmQueue || at >= p.calmLookAt)
}

// While the queue is shorter than calmQueue, looks come calmFactor times as seldom.
const calmQueue, calmFactor = 32, 4

// Look has explain say how things stand, given how many events no worker has.
func (p *Profile) Look(at time.Duration, queue int64, explain func(*Look)) {
	l := &p.look
	*l = Look{Idleness: Bus, bound: l.bound[:0]}
	explain(l)
	l.finish(float64(queue))
	p.seen.spread(float64(l.events.sum()*float64(max(1, at-p.lookedAt))), &l.events)
	p.inHand, p.mostHeld = l.inHand, max(p.mostHeld, l.inHand)
	p.looks++
	p.lookedAt, p.lookAt, p.calmLookAt = at, at+p.Step(), at+calmFactor*p.Step()
}

// SampleKey counts the key of an event that arrives while others wait for their partitions.
func (p *Profile) SampleKey(m *schedule.Message) {
	if p.look.events[Partitions] >= fewEvents && !p.plan.Keyless(*m) {
		p.keys.count(*m)
	}
}

// Step is the time to the next look. The golden ratio keeps looks from falling into step with an even load.
func (p *Profile) Step() time.Duration {
	_, uneven := math.Modf(float64(p.looks) * math.Phi)
	return time.Duration((0.5 + uneven) * float64(p.plan.Scenario.Window/looksPerWindow))
}

// fewEvents may wait by chance.
const fewEvents = 8

// Figures are a window's own measurements.
type Figures struct {
	Queue, QueueMax int64
	Arrived, Begun  int64 // events, the first time
	Oldest          time.Duration
}

// Waited reports whether anything did in this window, given the longest queue.
func (p *Profile) Waited(queueMax int64) bool {
	return queueMax > 0 || p.mostHeld > 0 || len(p.layers) > 0
}

// CloseWindow follows a look at the window's end.
func (p *Profile) CloseWindow(w schedule.Window, f Figures) {
	if p.seen.sum() == 0 { // a queue that came and went between two looks
		p.seen[Capacity] = 1
	}
	var seen Tally
	seen.spread(1, &p.seen)
	p.exposure.spread(float64(report.ToMillis(w.End-w.Start)), &seen)
	// Where the workers were seldom at new work, the looks cannot tell how much they could do.
	length, lost := (w.End - w.Start).Seconds(), math.Inf(1)
	if seen[Capacity] > 0.25 {
		p.pace = float64(f.Begun) / seen[Capacity] / length
		lost = p.pace * length * (1 - seen[Capacity])
	}
	growth := max(0, float64(f.QueueMax)+p.mostHeld-p.stack.sum())
	if f.Begun < fewEvents { // which says little of the pace
		lost = max(lost, float64(growth*(1-seen[Capacity])))
	}
	p.prolong(float64(p.pace*length), growth, &seen)
	p.grow(growth, lost, &seen)
	p.charge(w, f, &seen)
	p.shrink(p.stack.sum() - float64(f.Queue) - p.inHand)
	for r := range p.periods {
		if p.stack[r] <= math.Sqrt(float64(f.Arrived)) {
			period := &p.periods[r]
			period.height, period.earlier = 0, max(period.earlier, period.height)
		}
	}
	p.seen, p.mostHeld = Tally{}, p.inHand
}

// prolong makes over to a hindrance the old backlog that the workers would have worked off
// without it, given how many events they could have begun.
func (p *Profile) prolong(could, growth float64, seen *Tally) {
	var hindrances Tally
	for _, r := range takeWorkers {
		hindrances[r] = seen[r]
	}
	events := float64(could*hindrances.sum()) - growth
	for i := len(p.layers) - 1; i >= 0 && events > 0; i-- {
		var others Tally
		for r, amount := range p.layers[i] {
			if hindrances[r] == 0 {
				others[r] = amount
			}
		}
		taken := min(events, others.sum())
		for _, t := range []*Tally{&p.layers[i], &p.stack} {
			t.spread(-taken, &others)
			t.spread(taken, &hindrances)
		}
		events -= taken
	}
}

// grow adds a layer. As much of it as the workers would have done, had they all been at new
// work, goes to what kept them from it. The rest is lack of capacity.
func (p *Profile) grow(events, lost float64, seen *Tally) {
	if events == 0 {
		return
	}
	hindrances := *seen
	hindrances[Capacity] = 0
	hindered := min(events, lost)
	layer := Tally{Capacity: events - hindered}
	layer.spread(hindered, &hindrances)
	p.stack.spread(events, &layer)
	if top := len(p.layers) - 1; top >= 0 && chief(&p.layers[top]) == chief(&layer) {
		p.layers[top].spread(events, &layer)
	} else {
		p.layers = append(p.layers, layer)
	}
}

func chief(t *Tally) int { return slices.Index(t[:], slices.Max(t[:])) }

func (p *Profile) shrink(events float64) {
	const rounding = 1e-6
	for events > rounding && len(p.layers) > 0 {
		top := &p.layers[len(p.layers)-1]
		layer := *top
		taken := min(events, layer.sum())
		p.stack.spread(-taken, &layer)
		top.spread(-taken, &layer)
		if events -= taken; top.sum() < rounding {
			p.layers = p.layers[:len(p.layers)-1]
		}
	}
	if len(p.layers) == 0 {
		p.stack = Tally{}
	}
}

// charge shares a window's harm among the layers. Workers that a setting keeps idle take
// their share first, since they could have worked off a backlog of any origin.
func (p *Profile) charge(w schedule.Window, f Figures, seen *Tally) {
	shares := Tally{Prefetch: seen[Prefetch], Window: seen[Window]}
	shares.spread(1-shares.sum(), &p.stack)
	events, age, length := p.stack.sum(), float64(report.ToMillis(f.Oldest)), float64(report.ToMillis(w.End-w.Start))
	for r, share := range shares {
		if share <= 0 {
			continue
		}
		// The oldest event may be old for one reason alone. No other can have added more than it lasted.
		most := p.exposure[r]
		if Reason(r) == Capacity && f.Begun > 0 {
			most = share * events / float64(f.Begun) * length
		}
		added := min(float64(share*age), most)
		for _, h := range []*harm{&p.phase, &p.total} {
			h.weight[r] += float64(share * events * length * min(age, most))
			h.longest[r] = max(h.longest[r], added)
		}
		if Reason(r) != Capacity || f.Arrived > 0 {
			p.periods[r].note(w, float64(share*events))
		}
	}
}

func (p *period) note(w schedule.Window, height float64) {
	const slight = 4 // times less
	if height <= p.height {
		return
	}
	if p.height == 0 {
		p.began = w.Start
	}
	if p.height = height; height > slight*p.earlier {
		p.from = p.began
	}
	if slight*height >= p.earlier {
		p.until = w.End
	}
}

// ClosePhase returns the waits of the phase that has ended, and Total those of the run.
func (p *Profile) ClosePhase() []report.Wait {
	defer func() { p.phase = harm{} }()
	return p.list(&p.phase)
}

func (p *Profile) Total() []report.Wait { return p.list(&p.total) }

// list leaves out what never added a millisecond.
func (p *Profile) list(h *harm) (waits []report.Wait) {
	for r, weight := range h.weight {
		if h.longest[r] < 1 || weight == 0 {
			continue
		}
		wait := report.Wait{
			Kind: kinds[r], Share: math.Round(1000*weight/h.weight.sum()) / 1000, Longest: report.Millis(math.Round(h.longest[r])),
			From: report.ToMillis(p.periods[r].from), Until: report.ToMillis(p.periods[r].until),
		}
		if m, share := p.keys.commonest(); Reason(r) == Partitions && share > 0 {
			wait.Key, wait.KeyShare = p.plan.Key(m), math.Round(100*share)/100
		}
		waits = append(waits, wait)
	}
	slices.SortStableFunc(waits, func(a, b report.Wait) int { return cmp.Compare(b.Share, a.Share) })
	return waits
}
