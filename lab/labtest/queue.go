package labtest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// TestQueue checks an adapter against the contract of [bus.Queue], as a queue and as
// a log. Each subtest calls open for a fresh bus, and closes it.
//
// An adapter says what it cannot do by returning errors.ErrUnsupported from
// CreateGroup or Subscribe, and the subtests that need it are skipped. It must support
// one of the two kinds. [TestBus] checks its plain subscribers.
func TestQueue(t *testing.T, open func(t *testing.T) bus.Queue) {
	t.Helper()
	refused := 0
	for _, kind := range queueKinds {
		t.Run(string(kind), func(t *testing.T) {
			if err := tryQueue(open(t), kind, queuePatience, checkUnused); errors.Is(err, errors.ErrUnsupported) {
				refused++
				t.Skip(err)
			}
			for _, promise := range promisesOf(kind) {
				t.Run(promise.name, func(t *testing.T) {
					conclude(t, tryQueue(open(t), kind, queuePatience, promise.check), errors.ErrUnsupported)
				})
			}
		})
	}
	if refused == len(queueKinds) {
		t.Error("CreateGroup supports neither a queue nor a log, so nothing was checked")
	}
}

const (
	queuePatience = 30 * time.Second

	// queueLinger is how long a wrong delivery is given to show itself.
	queueLinger = 200 * time.Millisecond
)

var queueKinds = []scenario.ConsumeKind{scenario.Queue, scenario.Log}

type queuePromise struct {
	name  string
	only  scenario.ConsumeKind // or both
	check func(*queueTrial)
}

var queuePromises = []queuePromise{
	{"a group that is never used closes", "", checkUnused},
	{"events wait whole for a member", "", checkWaiting},
	{"members share the events and get each once", "", checkSharing},
	{"a member holds no more than its prefetch", "", checkPrefetch},
	{"each group gets every event of its topics and no other", "", checkGroupsApart},
	{"a plain subscriber gets what a group gets", "", checkBesideSubscriber},
	{"what a leaving member had not acknowledged goes to another", "", checkLeaving},
	{"what a crashed member held comes again", "", checkCrash},
	{"what was acknowledged on receipt is gone after a crash", "", checkAckBefore},
	{"Remaining names what waits and what was not acknowledged", "", checkRemaining},
	{"a full buffer declares the oldest dropped", "", checkOverflow(scenario.DropOldest, bus.Dropped)},

	{"a full buffer declares the newest dropped", scenario.Queue, checkOverflow(scenario.DropNewest, bus.Dropped)},
	{"a full buffer rejects the newest", scenario.Queue, checkOverflow(scenario.RejectNewest, bus.Rejected)},
	{"a refused event comes again", scenario.Queue, checkNack(0)},
	{"a refused event waits for nack_delay", scenario.Queue, checkNack(300 * time.Millisecond)},
	{"an event that has had its attempts is dead-lettered", scenario.Queue, checkAttempts},
	{"an event comes again after ack_wait, and a late ack counts", scenario.Queue, checkAckWait},
	{"attempts that time out count too", scenario.Queue, checkAttemptsTimeOut},
	{"members together hold no more than max_unacked", scenario.Queue, checkMaxUnacked},

	{"a crash repeats what was not committed", scenario.Log, checkCommitEvery},
	{"a member that passes poll_limit loses its partitions", scenario.Log, checkPollLimit},
}

func promisesOf(kind scenario.ConsumeKind) []queuePromise {
	return slices.DeleteFunc(slices.Clone(queuePromises), func(p queuePromise) bool { return p.only != "" && p.only != kind })
}

func checkUnused(q *queueTrial) {
	q.group(scenario.Consume{})
}

func checkWaiting(q *queueTrial) {
	g := q.group(scenario.Consume{Prefetch: 3})
	q.publish(bus.Event{Scenario: "a run", Topic: busTopic, ID: 1, Class: "état", Tenant: "租户", Key: `a "b".*/#`, Sequence: 1, Payload: []byte{0, 255}})
	q.publish(bus.Event{Topic: busTopic, ID: 1 << 40, Class: "état", Key: "gone", Sequence: 1 << 33, Due: 100*time.Hour + 1, Delete: true})
	g.join()
	g.ack(1, 1<<40)
}

func checkSharing(q *queueTrial) {
	g := q.group(scenario.Consume{Prefetch: 2, Partitions: 6})
	members := []*queueMember{g.join(), g.join(), g.join()}
	g.awaitAssignment()
	ids := q.send(120)
	q.await("each of three members to get an event while the others are busy", func() bool {
		return !slices.ContainsFunc(members, func(m *queueMember) bool { return m.held == 0 })
	})
	g.ack(ids...)
	g.expectNothing("every event was acknowledged")
}

func checkPrefetch(q *queueTrial) {
	g := q.group(scenario.Consume{Prefetch: 3})
	ids := q.send(10)
	m := g.join()
	// A log's poll may bring less than it could, and the next waits for it.
	q.await("the member to hold its prefetch", func() bool { return m.held >= 3 || q.kind == scenario.Log && m.held > 0 })
	q.sleep(queueLinger) // each offer is checked against the prefetch as it comes
	g.ack(ids...)
}

func checkGroupsApart(q *queueTrial) {
	const odd = "Zürich *.> +/# [a]"
	one, both := q.group(scenario.Consume{}, "a"), q.group(scenario.Consume{}, "a", odd)
	other := q.group(scenario.Consume{}, "a.b")
	for i, topic := range []string{"a", odd, "a.b", "a"} {
		q.publish(bus.Event{Topic: topic, ID: uint64(i + 1)})
	}
	for g, ids := range map[*queueGroup][]uint64{one: {1, 4}, both: {1, 2, 4}, other: {3}} {
		g.join()
		g.ack(ids...)
		g.expectNothing("every event of its topics was acknowledged")
	}
}

func checkBesideSubscriber(q *queueTrial) {
	g := q.group(scenario.Consume{})
	q.subscribe(busTopic)
	ids := q.send(4)
	q.awaitDeliveries()
	g.join()
	g.ack(ids...)
}

func checkLeaving(q *queueTrial) {
	g := q.group(scenario.Consume{Prefetch: 2})
	q.send(4)
	first := g.join()
	done := g.next()
	done.settle(bus.Ack)
	g.next()
	first.end(context.Canceled)
	g.join()
	g.ack(without([]uint64{1, 2, 3, 4}, done.ID)...)
	g.expectNothing("every event was acknowledged")
}

func checkCrash(q *queueTrial) {
	g := q.groupThatNoticesCrashes(scenario.Consume{Prefetch: 2})
	ids := q.send(2)
	first := g.join()
	g.next()
	first.end(bus.ErrCrashed)
	first.rejoin()
	g.ack(ids...)
}

func checkAckBefore(q *queueTrial) {
	g := q.groupThatNoticesCrashes(scenario.Consume{Ack: scenario.AckBefore})
	first := g.join()
	q.send(1)
	g.next().acknowledgeOnReceipt()
	q.sleep(time.Second) // for the ack to reach the broker
	first.end(bus.ErrCrashed)
	first.rejoin()
	g.ack(q.send(1)...)
	g.expectRemaining()
}

func checkRemaining(q *queueTrial) {
	g, untouched := q.group(scenario.Consume{Prefetch: 2}), q.optionalGroup(scenario.Consume{})
	ids := q.send(300)
	g.join()
	done := g.next()
	done.settle(bus.Ack)
	g.next()
	g.expectRemaining(without(ids, done.ID)...)
	if untouched != nil {
		untouched.expectRemaining(ids...)
	}
}

func checkOverflow(onFull scenario.Overflow, outcome bus.Outcome) func(*queueTrial) {
	return func(q *queueTrial) {
		const limit = 5
		g, err := q.createGroup(scenario.Consume{}, &scenario.Buffer{Limit: limit, OnFull: onFull})
		q.fail(err)
		g.mayLose = []bus.Outcome{outcome}
		if outcome == bus.Rejected {
			q.refused = g.takeRefusal
		}
		ids := q.send(4 * limit)
		kept, lost := ids[:limit], ids[limit:]
		if onFull == scenario.DropOldest {
			lost, kept = ids[:3*limit], ids[3*limit:]
		}
		g.awaitLosses(lost...)
		g.join()
		g.ack(kept...)
		g.expectRemaining()
		g.awaitLosses(lost...)
	}
}

func checkNack(delay time.Duration) func(*queueTrial) {
	return func(q *queueTrial) {
		g := q.group(scenario.Consume{NackDelay: delay})
		g.join()
		q.send(1)
		for range 3 {
			d := g.next()
			refused := time.Now()
			d.settle(bus.Nack)
			g.awaitAgain(refused, delay, "nack_delay")
		}
		g.ack(1)
		g.expectNothing("the event was acknowledged")
	}
}

func checkAttempts(q *queueTrial) {
	g := q.group(scenario.Consume{Attempts: 3})
	g.mayLose = []bus.Outcome{bus.DeadLettered}
	g.join()
	q.send(1)
	for range 3 {
		g.next().settle(bus.Nack)
	}
	g.expectNothing("the event had its 3 attempts")
	g.awaitLosses(1)
	g.ack(q.send(1)...)
	g.expectRemaining()
}

func checkAckWait(q *queueTrial) {
	const wait = time.Second
	g := q.group(scenario.Consume{Prefetch: 2, AckWait: wait})
	g.join()
	published := time.Now()
	q.send(1)
	late := g.next()
	g.awaitAgain(published, wait, "ack_wait")
	late.settle(bus.Ack)
	g.expectRemaining()
}

func checkAttemptsTimeOut(q *queueTrial) {
	g := q.group(scenario.Consume{Prefetch: 3, Attempts: 2, AckWait: 200 * time.Millisecond})
	g.mayLose = []bus.Outcome{bus.DeadLettered}
	g.join()
	q.send(1)
	g.next()
	g.next()
	g.awaitLosses(1)
	g.expectNothing("the event had its 2 attempts")
	g.expectRemaining()
}

func checkMaxUnacked(q *queueTrial) {
	g := q.group(scenario.Consume{Prefetch: 5, MaxUnacked: 1})
	g.join()
	g.join()
	ids := q.send(4)
	first := g.next()
	g.expectNothing("max_unacked is 1, and an event is unacknowledged")
	first.settle(bus.Ack)
	g.ack(without(ids, first.ID)...)
}

func checkCommitEvery(q *queueTrial) {
	g := q.groupThatNoticesCrashes(scenario.Consume{CommitEvery: time.Hour})
	first := g.join()
	ids := q.send(3)
	g.ack(ids...)
	first.end(bus.ErrCrashed)
	first.rejoin()
	g.ack(ids...)
}

func checkPollLimit(q *queueTrial) {
	g := q.group(scenario.Consume{PollLimit: time.Second})
	g.join()
	q.send(1)
	stuck := g.next()
	g.join()
	g.ack(1)
	stuck.settle(bus.Ack)
	g.ack(q.send(1)...)
}

func without(ids []uint64, others ...uint64) []uint64 {
	return slices.DeleteFunc(slices.Clone(ids), func(id uint64) bool { return slices.Contains(others, id) })
}

// brief lists the first few of many IDs.
func brief(ids []uint64) string {
	if len(ids) > 8 {
		return fmt.Sprintf("%v and %d more", ids[:8], len(ids)-8)
	}
	return fmt.Sprint(ids)
}
