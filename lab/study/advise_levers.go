package study

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// leversOf lists all that advice may change. Load, service times, the sizes of
// batches, faults (but for how a deploy is made), links, limits and guarantees are left out on purpose.
// Levers that answer one cause come before those that only add capacity.
func leversOf(given, s lab.Scenario) levers {
	var first, last levers
	for i, class := range s.Classes {
		if class.Resend != nil {
			receivers := namesOf(s, func(sub scenario.Subscriber) bool { return s.Receives(sub, class) })
			first = append(first, resendLevers(ownerAt(s, "classes", i, class.Name, "resend.attempts", receivers), *class.Resend)...)
		}
	}
	for i, sub := range s.Subscribers {
		t := tuning{ownerAt(s, "subscribers", i, sub.Name, "workers", []string{sub.Name}), i, s, sub, given.Subscribers[i]}
		first = slices.Concat(first, t.consume(), t.retry(), t.production(), t.controller().against(ofLoad...), t.policies().against(ofLoad...), t.buffers())
		last = append(last, t.capacity()...)
	}
	for i, pool := range s.Resources {
		users := namesOf(s, func(sub scenario.Subscriber) bool { return sub.Uses == pool.Name })
		o := ownerAt(s, "resources", i, pool.Name, "slots", users)
		last.addIf(pool.Slots > 0, o.more("slots", pool.Slots, "NEW slots in WHO, up from OLD").buying(machines).against(report.CauseResource))
		last.addIf(len(pool.Slowdown) > 0, o.fewer("slots", pool.Slots, "the slots of WHO fall from OLD to NEW").against(report.CauseSlowdown))
	}
	return append(first, last...)
}

func namesOf(s lab.Scenario, match func(scenario.Subscriber) bool) []string {
	return list.Map(list.Filter(s.Subscribers, match), func(sub scenario.Subscriber) string { return sub.Name })
}

func resendLevers(o owner, r scenario.Resend) []*lever {
	shares := slices.DeleteFunc([]float64{20, 10, 5, 2, 1}, func(percent float64) bool { return r.Budget > 0 && percent >= 100*r.Budget })
	return []*lever{
		o.number("resend.budget", 100*r.Budget, shares, func(x float64) string { return whole(x) + "%" }, "senders of WHO resend at most NEW of what they send").
			against(report.CauseRepeats),
		o.timeout("resend.timeout", r.Timeout, "senders of WHO wait NEW before they resend, up from OLD").against(report.CauseRepeats),
	}
}

// A tuning makes the levers of one subscriber.
type tuning struct {
	owner
	index        int // in s.Subscribers
	s            lab.Scenario
	sub, written scenario.Subscriber // with its defaults, and without
}

// levers leaves out those that do not apply.
type levers []*lever

func (all *levers) addIf(applies bool, l *lever) {
	if applies {
		*all = append(*all, l)
	}
}

// sparing takes away the rungs that would change a kept path, and then the levers that have none.
func (all levers) sparing(s lab.Scenario, kept []string) levers {
	isKept := func(setting string) bool {
		path, _, _ := strings.Cut(setting, "=")
		return slices.ContainsFunc(kept, func(kept string) bool {
			path, _ := s.Canonical(path) // every lever's path is sound
			return strings.HasPrefix(path+".", kept+".") || strings.HasPrefix(kept, path+".")
		})
	}
	return slices.DeleteFunc(all, func(l *lever) bool {
		l.rungs = list.Filter(l.rungs, func(to float64) bool { return !slices.ContainsFunc(plan{{l, to}}.settings(), isKept) })
		return len(l.rungs) == 0
	})
}

func (all levers) against(kinds ...report.CauseKind) levers {
	for _, l := range all {
		l.against(kinds...)
	}
	return all
}

// fewerMembers has rungs only where a resource slows down. They begin where it does the most
// work, since a number above that may pass and still never clear its backlog.
func (t tuning) fewerMembers(field string, from int, takes string) *lever {
	l := t.fewer(field, from, takes).against(report.CauseSlowdown)
	used, slows := list.Find(t.s.Resources, func(r scenario.Resource) bool { return r.Name == t.sub.Uses && len(r.Slowdown) > 0 })
	if !slows {
		l.rungs = nil
		return l
	}
	curve := used.Slowdown
	peak := slices.MaxFunc(slices.Sorted(maps.Keys(curve)), func(a, b int) int { return cmp.Compare(float64(a)/curve[a], float64(b)/curve[b]) })
	if best := max(1, peak/t.sub.Workers); best < from {
		l.rungs = append([]float64{float64(best)}, t.fewer(field, best, takes).rungs...)
	}
	return l
}

func (t tuning) crashes() bool {
	return slices.ContainsFunc(t.sub.Faults, func(f scenario.Fault) bool { return f.Crash > 0 })
}

// saw reports whether the figures of the subscriber, or of any copy, show something.
func (t tuning) saw(sign func(report.Stats) bool) func(*lab.Report) bool {
	return func(r *lab.Report) bool {
		return slices.ContainsFunc(r.Scenario.Members(), func(m scenario.Copy) bool {
			return m.Group == t.sub.Name && sign(r.Total.Subscribers[m.Name])
		})
	}
}

func repeats(s report.Stats) bool { return s.Duplicates > 0 }

func failures(s report.Stats) bool { return s.Failed > 0 }

func unmet(names ...string) func(*lab.Report) bool {
	return func(r *lab.Report) bool {
		return slices.ContainsFunc(r.Unmet(), func(c report.Check) bool { return isOneOf(c, names...) })
	}
}

// ofLoad are the causes that less work, or more workers, may answer.
var ofLoad = []report.CauseKind{
	report.CauseCapacity, report.CauseSlowClass, report.CauseAutoscaler, report.CauseStartUp, report.CauseAway,
	report.CauseRebalance, report.CauseCrash, report.CauseFailures,
}

// share returns a need, given what the workers in all are to be divided by.
func (t tuning) share(among func(scenario.Subscriber) int) func(trial) float64 {
	return func(tried trial) float64 {
		return tried.need[t.sub.Name] / float64(max(1, among(tried.report.Scenario.Subscribers[t.index])))
	}
}

func (t tuning) capacity() (all levers) {
	each := ""
	if t.sub.Members > 1 || t.sub.Count > 1 {
		each = "each of "
	}
	all.addIf(t.sub.Uses != "", t.fewer("workers", t.sub.Workers, "workers for "+each+"WHO fall from OLD to NEW").inPhases(t.s, t.sub, "workers").
		against(report.CauseResource, report.CauseSlowdown))

	workers := t.more("workers", t.sub.Workers, "NEW workers for "+each+"WHO, up from OLD").inPhases(t.s, t.sub, "workers").buying(concurrency).against(ofLoad...)
	workers.need = t.share(func(sub scenario.Subscriber) int { return sub.Members })
	c := t.sub.Consume
	if c == nil {
		return append(all, workers)
	}
	all.addIf(t.sub.Autoscale == nil, t.fewerMembers("members", t.sub.Members, "the members of WHO fall from OLD to NEW").inPhases(t.s, t.sub, "members"))
	members := t.more("members", t.sub.Members, "NEW members of WHO, up from OLD").inPhases(t.s, t.sub, "members").buying(machines).against(ofLoad...)
	members.need = t.share(func(sub scenario.Subscriber) int { return sub.Workers })

	// A worker with no event to hold, or a member with no partition, would stand idle.
	if written := t.written.Consume; written != nil && written.Prefetch > 0 {
		workers.along(t.morePrefetch())
	}
	if t.sub.Autoscale != nil {
		return slices.Concat(all, t.scaling(), levers{workers})
	}
	if c.Kind != scenario.Log {
		return append(all, members, workers)
	}
	partitions := t.morePartitions()
	partitions.rungs = upTo(partitions.from, 16*max(partitions.from, members.from*workers.from))
	// The member with most partitions sets the pace, so only a number that lowers that most is of use.
	most := func(members float64) float64 { return math.Ceil(partitions.from / members) }
	members.rungs = slices.DeleteFunc(members.rungs, func(n float64) bool { return n <= partitions.from })
	for n := partitions.from; n > members.from; n-- {
		if most(n) < most(n-1) {
			members.rungs = slices.Insert(members.rungs, 0, n)
		}
	}
	members.along(partitions).against(report.CausePartitions)
	all = append(all, members)
	all.addIf(c.Partitions > t.sub.Members*t.sub.Workers, workers.against(report.CausePartitions))
	return append(all, partitions.against(report.CausePartitions))
}

func (t tuning) morePartitions() *lever {
	return t.more("consume.partitions", t.sub.Consume.Partitions, "NEW partitions for WHO, up from OLD, which moves keys between them and cannot be undone").buying(machines)
}

func (t tuning) morePrefetch() *lever {
	return t.more("consume.prefetch", t.sub.Consume.Prefetch, "each member of WHO holds NEW events, up from OLD")
}

// leastSession is the shortest that Kafka's brokers allow unless they are told otherwise.
const leastSession = 6 * time.Second

func (t tuning) consume() (all levers) {
	c := t.sub.Consume
	if c == nil {
		return nil
	}
	isLog := c.Kind == scenario.Log
	all.addIf(c.Ack == scenario.AckBefore, t.toggle("consume.ack", "after", "WHO acknowledges after handling, so a crash repeats events").
		against(report.CauseCrash, report.CauseGrace))
	attempts := []float64{5, 2}
	if t.sub.Fail > 0 { // an event that is not poison must not run out of them
		attempts = []float64{20, 10, 5}
	}
	all.addIf(poison(t.sub) > 0 && (c.Attempts == 0 || float64(c.Attempts) > attempts[0]),
		t.number("consume.attempts", 0, attempts, whole, "WHO needs somewhere for events that fail NEW times").against(report.CausePoison))
	all.addIf(!isLog, t.delay("consume.nack_delay", c.NackDelay, "an event that WHO refuses comes back after NEW, up from OLD").
		only(t.saw(func(s report.Stats) bool { return failures(s) || poison(t.sub) > 0 })).against(report.CauseFailures, report.CausePoison))
	all.addIf(c.Attempts > 0, t.attempts("consume.attempts", c.Attempts, "up to NEW deliveries of an event to WHO, up from OLD"))
	all.addIf(true, t.fewer("consume.prefetch", c.Prefetch, "a prefetch of NEW for WHO, down from OLD, so more trips to the broker").
		against(report.CausePrefetch, report.CauseRepeats, report.CauseStall))
	all.addIf(c.AckWait > 0, t.timeout("consume.ack_wait", c.AckWait, "what a crashed member of WHO held waits NEW, up from OLD").only(t.saw(repeats)).against(report.CauseRepeats))
	all.addIf(c.AckWait > 0 && t.crashes(), t.shorter("consume.ack_wait", c.AckWait, "WHO must acknowledge within NEW, down from OLD").against(report.CauseCrash))
	all.addIf(isLog, t.timeout("consume.poll_limit", c.PollLimit, "a hung member of WHO is noticed after NEW, up from OLD").only(t.saw(repeats)).against(report.CauseRepeats))
	if isLog && t.crashes() {
		session := t.shorter("consume.session", c.Session, "a member of WHO that is silent for NEW is taken for dead, down from OLD")
		if c.Session > leastSession {
			session.rungs = append(slices.DeleteFunc(session.rungs, func(d float64) bool { return d <= float64(leastSession) }), float64(leastSession))
		}
		all = append(all, session.against(report.CauseCrash))
	}
	all.addIf(c.Eager, t.toggle("consume.eager", "false", "WHO's clients must rebalance cooperatively").against(report.CauseRebalance))
	all.addIf(c.CommitEvery > 0, t.toggle("consume.commit_every", "null", "WHO commits after each poll").only(t.saw(repeats)).against(report.CauseCrash, report.CauseRepeats))
	all.addIf(c.MaxUnacked > 0, t.more("consume.max_unacked", c.MaxUnacked, "NEW unacknowledged events at WHO, up from OLD").against(report.CauseWindow))
	all.addIf(c.NackDelay > 0, t.shorter("consume.nack_delay", c.NackDelay, "an event that WHO refuses comes back after NEW, down from OLD").
		against(report.CauseWindow, report.CauseRetryDelay))
	all.addIf(c.Prefetch < t.sub.Workers || t.sub.Link != nil || t.sub.Batch != nil || len(t.sub.Policy) > 0 || isLog && t.sub.Workers > 1,
		t.morePrefetch().against(report.CauseLink, report.CausePrefetch, report.CauseCapacity))
	return all
}

// attempts stops short of a number that stands for no limit.
func (t tuning) attempts(field string, from int, takes string) *lever {
	l := t.more(field, from, takes).only(t.saw(failures)).against(report.CauseFailures, report.CauseCrash, report.CauseGrace, report.CausePrefetch)
	l.rungs = upTo(l.from, max(20, 2*l.from))
	return l
}

func (t tuning) retry() (all levers) {
	r := t.sub.Retry
	if r == nil {
		all.addIf(t.sub.Consume == nil, t.number("retry.attempts", 1, []float64{3, 5, 10}, whole, "WHO tries an event up to NEW times").
			only(t.saw(failures)).against(report.CauseFailures))
		return all
	}
	all.addIf(r.Mode == scenario.InPlace, t.toggle("retry.mode", "requeue", "WHO goes on to other events while one waits to be tried again").against(report.CauseRetryDelay))
	all.addIf(r.AckDeadline > 0, t.timeout("retry.ack_deadline", r.AckDeadline, "a hung handling at WHO is noticed after NEW, up from OLD").against(report.CauseRepeats))
	all.addIf(r.Backoff > 0, t.shorter("retry.backoff", r.Backoff, "WHO tries again after NEW, down from OLD").against(report.CauseRetryDelay))
	all.addIf(true, t.delay("retry.backoff", r.Backoff, "WHO tries again after NEW, up from OLD").only(t.saw(failures)).against(report.CauseFailures))
	return append(all, t.attempts("retry.attempts", r.Attempts, "WHO tries an event up to NEW times, up from OLD"))
}

func (t tuning) controller() (all levers) {
	c := t.sub.Controller
	if c == nil {
		return nil
	}
	if c.Kind != scenario.Adaptive {
		all.addIf(true, t.toggle("controller.kind", "adaptive", "WHO keeps its policies on until the load is below its capacity").only(unmet("stability", "controlled_age", "controlled_staleness")))
	}
	all.addIf(true, t.toggle("controller", "null", "WHO's policies are always on"))
	return all
}

// policies never offers one that would lose a command, or the newest value of a key.
func (t tuning) policies() (all levers) {
	kinds := map[scenario.Kind]bool{}
	var coalesce, expire, sample []string // for every class that has no policy
	for _, class := range t.s.Classes {
		if !t.s.Receives(t.sub, class) || strings.Contains(class.Name, "=") { // --set would cut its path there
			continue
		}
		kinds[class.Kind] = true
		p, at := t.sub.Policy[class.Name], "policy."+class.Name
		plain := p.Use == "" || p.Use == scenario.Pass
		switch class.Kind {
		case scenario.State:
			if plain {
				coalesce = append(coalesce, at+".use=coalesce")
			}
			all.addIf(plain, t.choice(at, "WHO sees only the newest waiting value of each key", []string{at + ".use=coalesce"}))
			all.addIf(p.Order == scenario.Busiest, t.toggle(at+".order", "oldest", "WHO's busiest keys wait their turn").only(unmet("staleness", "controlled_staleness")))
		case scenario.Hint:
			if plain && p.TTL == 0 {
				expire, sample = append(expire, at+".ttl=250ms"), append(sample, at+".use=sample")
			}
			ttl := t.shorter(at+".ttl", p.TTL, "hints older than NEW are not handled by WHO")
			if p.TTL == 0 {
				ttl.rungs = times(float64(time.Millisecond), 5000, 1000, 250, 50)
			}
			all.addIf(true, ttl)
			thin := t.more(at+".keep_one_in", max(1, p.KeepOneIn), "WHO handles one hint in NEW")
			if thin.rungs = upTo(thin.from, 16*thin.from); plain {
				thin.also(func(float64) ([]string, string) { return []string{t.path + at + ".use=sample"}, "" })
			}
			all.addIf(plain || p.Use == scenario.Sample, thin)
		}
		if class.Kind != scenario.Hint && t.sub.Consume == nil && (plain || p.Use == scenario.Durable) {
			store := []string{at + ".use=durable"}
			if t.sub.Controller != nil {
				store = append(store, at+".always=true")
			}
			safety := map[scenario.Kind]string{scenario.Command: "durable_safety", scenario.State: "final_state"}[class.Kind]
			all.addIf(true, t.choice(at, "a synced write to a store before WHO accepts each event", store, append(slices.Clip(store), at+".admit=publisher")).
				only(unmet(safety)).against(report.CauseCrash))
		}
	}
	all.addIf(len(coalesce)+len(expire) > 1, t.choice("policy", "WHO sees only the newest of its state and hints", slices.Concat(coalesce, expire), slices.Concat(coalesce, expire, sample)))
	all.addIf(kinds[scenario.Command] && len(kinds) > 1 && !t.sub.CommandsFirst,
		t.toggle("commands_first", "true", "at WHO, other events wait behind commands").only(unmet("expect")))
	return all
}

func (t tuning) buffers() (all levers) {
	if b := t.sub.Buffer; b != nil {
		all.addIf(true, t.more("buffer.limit", b.Limit, "room for NEW events at WHO, up from OLD"))
		all[0].rungs = upTo(all[0].from, max(1e7, 1024*all[0].from))
		all.addIf(b.OnFull == scenario.Block, t.toggle("buffer.on_full", "drop_oldest", "WHO's full buffer drops its oldest events"))
		all.addIf(b.OnFull != scenario.Block && b.Wait == 0 && b.Reconnect == 0, t.toggle("buffer.on_full", "block", "senders wait while WHO's buffer is full"))
	}
	if b := t.sub.Bound; b != nil {
		all.addIf(b.Events > 0, t.more("bound.events", b.Events, "room for NEW events at WHO, up from OLD"))
		all.addIf(b.Bytes > 0, t.more("bound.bytes", int(b.Bytes), "room for NEW bytes at WHO, up from OLD"))
		all.addIf(b.WhenFull != scenario.ShedOldest, t.toggle("bound.when_full", "shed_oldest", "hints make way in WHO's full mailbox"))
	}
	all.against(report.CauseBuffer, report.CauseBlocking)
	if b := t.sub.Batch; b != nil {
		all.addIf(!b.Partial, t.toggle("batch.partial", "true", "WHO must tell which events of a batch failed").only(t.saw(failures)).against(report.CauseBatch, report.CauseFailures))
		all.addIf(b.Wait > 0, t.shorter("batch.wait", b.Wait, "WHO waits NEW for a batch to fill, down from OLD, so its batches are smaller").against(report.CauseBatch))
	}
	return all
}
