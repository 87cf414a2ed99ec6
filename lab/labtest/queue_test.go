package labtest

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// flaw is the one thing that a toyQueue does wrong.
type flaw string

// toyQueue is a queue and a log with every setting, moved by a ticker.
type toyQueue struct {
	directBus
	flaw    flaw
	ticking sync.WaitGroup

	mu     sync.Mutex
	groups map[string]*toyGroup
}

type toyGroup struct {
	bus.Group
	flaw    flaw
	jobs    []*toyJob
	members []*toyMember
}

type toyMember struct {
	bus.Member
	ctx        context.Context
	held       int
	since      time.Time // when it was last given an event
	partitions []int
}

type toyJob struct {
	bus.Event
	holder     *toyMember
	due        time.Time // when it may be given out again
	deliveries int
	done       bool // and not committed
}

func (q *toyQueue) CreateGroup(ctx context.Context, g bus.Group) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	group := &toyGroup{Group: g, flaw: q.flaw}
	q.groups[g.Name] = group
	q.ticking.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			q.mu.Lock()
			group.dismiss()
			group.deliver(&q.mu)
			q.mu.Unlock()
		}
	})
	return nil
}

func (q *toyQueue) Join(ctx context.Context, m bus.Member) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	g := q.groups[m.Group]
	g.members = append(g.members, &toyMember{Member: m, ctx: ctx})
	return nil
}

func (q *toyQueue) Publish(ctx context.Context, e bus.Event) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, g := range q.groups {
		if slices.Contains(g.Topics, e.Topic) || q.flaw == "ignores topics" {
			g.add(e)
		}
	}
	if q.flaw == "forgets plain subscribers" {
		return nil
	}
	return q.directBus.Publish(ctx, e)
}

func (g *toyGroup) add(e bus.Event) {
	if g.flaw == "keeps nothing for an empty group" && len(g.members) == 0 {
		return
	}
	if g.flaw == "strips the tenant" {
		e.Tenant = ""
	}
	job := &toyJob{Event: e}
	g.jobs = append(g.jobs, job)
	switch {
	case g.Buffer == nil || len(g.jobs) <= g.Buffer.Limit:
	case g.Buffer.OnFull == scenario.RejectNewest:
		g.lose(job, bus.Rejected)
	case g.Buffer.OnFull == scenario.DropNewest || g.flaw == "drops the wrong end":
		g.lose(job, bus.Dropped)
	default:
		g.lose(g.jobs[0], bus.Dropped)
	}
}

func (g *toyGroup) remove(job *toyJob) {
	g.jobs = slices.DeleteFunc(g.jobs, func(j *toyJob) bool { return j == job })
}

func (g *toyGroup) lose(job *toyJob, outcome bus.Outcome) {
	g.remove(job)
	if g.flaw != "loses in silence" {
		g.Declare(bus.Loss{Outcome: outcome, IDs: []uint64{job.ID}})
	}
}

// dismiss takes back what members that are gone or stuck hold, and spreads the partitions.
func (g *toyGroup) dismiss() {
	g.members = slices.DeleteFunc(g.members, func(m *toyMember) bool {
		crashed := errors.Is(context.Cause(m.ctx), bus.ErrCrashed)
		stuck := g.Consume.PollLimit > 0 && m.held > 0 && time.Since(m.since) > g.Consume.PollLimit && g.flaw != "ignores poll_limit"
		if m.ctx.Err() == nil && !stuck {
			return false
		}
		for _, job := range slices.Clone(g.jobs) {
			switch {
			case job.holder != m:
			case job.done && (!crashed || g.flaw == "commits in a crash"),
				crashed && g.flaw == "loses what a crashed member held",
				!crashed && g.flaw == "loses what a leaving member held":
				g.remove(job)
			default:
				*job = toyJob{Event: job.Event, deliveries: job.deliveries}
			}
		}
		return true
	})
	for i, m := range g.members {
		var share []int
		for p := range g.Consume.Partitions {
			if p%len(g.members) == i || g.flaw == "gives a partition to every member" {
				share = append(share, p)
			}
		}
		if !slices.Equal(share, m.partitions) {
			m.partitions = share
			m.Assigned(share)
		}
	}
}

func (g *toyGroup) deliver(mu *sync.Mutex) {
	c, jobs := g.Consume, slices.Clone(g.jobs)
	if g.flaw == "delivers the newest first" {
		slices.Reverse(jobs)
	}
	unacked := 0
	for _, job := range jobs {
		if c.MaxUnacked > 0 && unacked >= c.MaxUnacked && g.flaw != "ignores max_unacked" {
			return
		}
		unacked++
		if job.holder != nil && (c.AckWait == 0 || g.flaw == "ignores ack_wait") || time.Now().Before(job.due) {
			continue
		}
		if c.Attempts > 0 && job.deliveries >= c.Attempts && g.flaw != "ignores attempts" {
			g.lose(job, bus.DeadLettered)
			continue
		}
		g.offer(job, mu)
	}
}

func (g *toyGroup) offer(job *toyJob, mu *sync.Mutex) {
	partition := bus.Partition(job.Event, cmp.Or(g.Consume.Partitions, 1))
	at := slices.IndexFunc(g.members, func(m *toyMember) bool {
		return (m.held < g.Consume.Prefetch || g.flaw == "ignores prefetch") &&
			(g.Consume.Kind == scenario.Queue || slices.Contains(m.partitions, partition))
	})
	if at < 0 || at > 0 && g.flaw == "serves only its first member" {
		return
	}
	m := g.members[at]
	m.held, m.since = m.held+1, time.Now()
	job.holder, job.due, job.deliveries = m, time.Now().Add(g.Consume.AckWait), job.deliveries+1
	if g.flaw == "acknowledges early" {
		g.remove(job)
	}
	m.Offer(bus.Delivery{Event: job.Event, Partition: partition, Settle: func(s bus.Settlement) error {
		mu.Lock()
		defer mu.Unlock()
		m.held--
		g.settle(job, s)
		return nil
	}})
}

func (g *toyGroup) settle(job *toyJob, s bus.Settlement) {
	switch {
	case g.flaw == "ignores acks":
	case s == bus.Nack && g.flaw == "gives up at the first nack":
		g.lose(job, bus.DeadLettered)
	case s == bus.Nack && g.flaw == "ignores nack_delay":
		job.holder = nil
	case s == bus.Nack && g.flaw != "takes a nack for an ack":
		job.holder, job.due = nil, time.Now().Add(g.Consume.NackDelay)
	case g.Consume.CommitEvery > 0:
		job.done = true
	default:
		g.remove(job)
	}
}

func (q *toyQueue) Remaining(_ context.Context, group string) (ids []uint64, _ error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, job := range q.groups[group].jobs {
		if job.deliveries == 0 || q.flaw != "names only what was never delivered" {
			ids = append(ids, job.ID)
		}
	}
	return ids, nil
}

func (q *toyQueue) Close() error {
	q.ticking.Wait()
	return nil
}

func tryToy(t *testing.T, kind scenario.ConsumeKind, f flaw, promise queuePromise) (err error) {
	synctest.Test(t, func(*testing.T) {
		err = tryQueue(&toyQueue{flaw: f, groups: map[string]*toyGroup{}}, kind, 3*time.Second, promise.check)
	})
	return err
}

func TestASoundQueueAndASoundLogKeepEveryPromise(t *testing.T) {
	t.Parallel()
	for _, kind := range queueKinds {
		for _, promise := range promisesOf(kind) {
			assert.NoError(t, tryToy(t, kind, "", promise), "%s: %s", kind, promise.name)
		}
	}
}

func TestASabotagedQueueBreaksThePromiseThatItsFlawConcerns(t *testing.T) {
	t.Parallel()
	const queue, log = scenario.Queue, scenario.Log
	for _, c := range []struct {
		kind           scenario.ConsumeKind
		flaw           flaw
		promise, words string
	}{
		{queue, "keeps nothing for an empty group", "events wait whole for a member", "to be offered events [1 "},
		{queue, "strips the tenant", "events wait whole for a member", "with Tenant"},
		{queue, "serves only its first member", "members share the events and get each once", "each of three members"},
		{queue, "ignores prefetch", "a member holds no more than its prefetch", "while it held its prefetch of 3"},
		{queue, "ignores topics", "each group gets every event of its topics and no other", "not published to it"},
		{queue, "forgets plain subscribers", "a plain subscriber gets what a group gets", "did not get event 1"},
		{queue, "loses what a leaving member held", "what a leaving member had not acknowledged goes to another", "to be offered events [2"},
		{queue, "loses what a crashed member held", "what a crashed member held comes again", "to be offered events [1 2]"},
		{queue, "acknowledges early", "what a crashed member held comes again", "to be offered events [1 2]"},
		{queue, "ignores acks", "what was acknowledged on receipt is gone after a crash", "got event 1 again"},
		{queue, "ignores acks", "Remaining names what waits and what was not acknowledged", "named [1]"},
		{queue, "names only what was never delivered", "Remaining names what waits and what was not acknowledged", "left out [2"},
		{queue, "drops the wrong end", "a full buffer declares the oldest dropped", "want [1 2 3"},
		{queue, "loses in silence", "a full buffer rejects the newest", "to be declared lost"},
		{queue, "loses in silence", "attempts that time out count too", "to be declared lost"},
		{queue, "takes a nack for an ack", "a refused event comes again", "to come again"},
		{queue, "ignores nack_delay", "a refused event waits for nack_delay", "nack_delay is 300ms"},
		{queue, "ignores attempts", "an event that has had its attempts is dead-lettered", "had its 3 attempts"},
		{queue, "ignores ack_wait", "an event comes again after ack_wait, and a late ack counts", "to come again"},
		{queue, "ignores max_unacked", "members together hold no more than max_unacked", "max_unacked is 1"},
		{log, "gives a partition to every member", "members share the events and get each once", "each partition to have one member"},
		{log, "delivers the newest first", "members share the events and get each once", "of the same key"},
		{log, "acknowledges early", "what a crashed member held comes again", "to be offered events [1 2]"},
		{log, "commits in a crash", "a crash repeats what was not committed", "to be offered events [1 2 3]"},
		{log, "ignores poll_limit", "a member that passes poll_limit loses its partitions", "to be offered events [1]"},
	} {
		t.Run("a "+string(c.kind)+" that "+string(c.flaw), func(t *testing.T) {
			at := slices.IndexFunc(queuePromises, func(p queuePromise) bool { return p.name == c.promise })
			assert.ErrorContains(t, tryToy(t, c.kind, c.flaw, queuePromises[at]), c.words)
		})
	}
}

func TestARunCatchesASabotagedQueueByTheRightCheck(t *testing.T) {
	t.Parallel()
	const system = `
classes: [{name: job, kind: command, keys: 20, topic: jobs}, {name: tip, kind: hint, topic: tips}]
subscribers:
  - {name: w, role: slow, topics: [jobs], members: 2, service: 30ms, fail: 5%, consume: {prefetch: 5, attempts: 5}, faults: [{at: 1s, crash: 1s, members: [1]}]}
  - {name: other, role: slow, topics: [tips], consume: {prefetch: 5}}
phases: [{name: overload, duration: 3s, rate: 160}]`
	for _, c := range []struct {
		kind   string
		flaw   flaw
		failed []string
	}{
		{"queue", "", nil},
		{"log", "", nil},
		{"queue", "acknowledges early", []string{"conservation", "durable_safety"}},
		{"queue", "loses what a crashed member held", []string{"conservation", "durable_safety"}},
		{"log", "gives a partition to every member", []string{"order"}},
		{"queue", "gives up at the first nack", []string{"durable_safety"}},
		{"queue", "ignores topics", []string{"integrity"}},
	} {
		t.Run("a "+c.kind+" that "+string(c.flaw), func(t *testing.T) {
			r := TryVirtual(t, Parse(t, system, "w.consume.kind="+c.kind),
				lab.WithBus(func() *toyQueue { return &toyQueue{flaw: c.flaw, groups: map[string]*toyGroup{}} }))

			var failed []string
			for _, check := range r.Unmet() {
				failed = append(failed, check.Name)
			}
			assert.Equal(t, c.failed, failed, explain(r))
		})
	}
}
