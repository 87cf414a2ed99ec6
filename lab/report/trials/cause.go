package trials

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
)

func (t Trial) program() report.Program { return t.Report.Programs[0] }

func (t Trial) signalled(is func(report.Process, report.Signal) bool) bool {
	return slices.ContainsFunc(t.program().Processes, func(p report.Process) bool {
		return slices.ContainsFunc(p.Signals, func(s report.Signal) bool { return is(p, s) })
	})
}

func (t Trial) reached(kind report.SignalKind) bool {
	return t.signalled(func(_ report.Process, s report.Signal) bool { return s.Kind == kind && s.Reached })
}

// doubt says why a trial has shown nothing, if that is so.
func (t Trial) doubt() (cause, remedy string) {
	p, load := t.program(), report.ToMillis(t.Report.Scenario.Length())
	const again = "Run it alone."
	switch {
	case t.Report.Ending.Reason == report.Interrupted:
		return "it was interrupted", ""
	case t.Report.Ending.Reason == report.DrainExpired:
		return "the program was still at work when the time ran out, far slower than it was measured", again
	case t.Verdict == report.Inconclusive && p.Unwitnessed > 0:
		return were(p.Unwitnessed) + " in hand at a kill, and then acknowledged with no line: skipped as a repeat, or lost",
			"If it records an ID before the work, that loses messages. If it records one with or after the work, " +
				"have it print the line for a repeat too. The stand-in, in place of --done, tells the two apart."
	case t.Verdict != report.Pass:
	case t.Name == Kill && !t.reached(report.Kill):
		return "no kill found work in hand",
			"See that every member reads, and that the command's own processes do: a signal does not reach into a container."
	case t.Name == Deploy && !t.signalled(func(p report.Process, s report.Signal) bool { return p.End == report.Stopped && s.At < load }):
		return "no member was stopped under load", again
	case t.Name == Freeze && !t.signalled(func(_ report.Process, s report.Signal) bool { return s.Kind == report.Thaw }):
		return "no member was running when it was to be frozen", again
	case t.Name == Disconnect && !t.reached(report.Cut):
		return "the program had no connection that the lab could cut", "Have it connect to PRESSURE_URL, and use a broker without TLS."
	case t.Name == Outage && p.FailedCalls == 0, t.Name == Poison && p.Poisoned == 0:
		return "the program made no call that the stand-in could fail", again
	}
	return "", ""
}

// explain puts what failed into words, and names the habit behind the worst of it.
func (t *Trial) explain() {
	p, a := t.program(), t.Report.Conservation[0]
	var causes []string
	found := func(finding finding, holds bool, format string, args ...any) {
		if !holds || t.Verdict != report.Fail {
			return
		}
		if causes = append(causes, fmt.Sprintf(format, args...)); t.Habit == "" {
			t.Habit, t.Remedy = finding.habit(*t)
		}
	}
	failed := func(check string) bool {
		return slices.ContainsFunc(t.Report.Checks, func(c report.Check) bool { return c.Name == check && c.Verdict == report.Fail })
	}
	gaveUp, waited := a.Failed-p.Poisoned, p.Waited.Duration().Round(time.Second)
	found(unacknowledged, failed("acknowledged"), "%s done, and none was ever acknowledged", were(a.Completed))
	found(overran, failed("exit_in_grace"), "a member had not exited when its grace ran out, and was killed")
	found(lost, a.Dropped > 0, "%s acknowledged and never done", were(a.Dropped))
	found(givenUp, gaveUp > 0, "%s given up after a call had failed", were(gaveUp))
	found(stuck, t.Stuck > 0, "%s never done, and still in the broker after a wait of %v", were(t.Stuck), waited)
	found(lost, a.Unaccounted > p.Unwitnessed, "%s never done, and the broker cannot say whether it has them", were(a.Unaccounted-p.Unwitnessed))
	found(repeated, failed("no_duplicates"), "%s for work that had already been done", layout.Quantity(float64(t.Repeated), "receipts"))
	t.Cause = strings.Join(causes, "; ")
	if unmet := t.Report.Unmet(); t.Cause == "" && len(unmet) > 0 {
		t.Cause, t.Remedy = cmp.Or(unmet[0].Detail, unmet[0].String()), unmet[0].Advice()
	}
}

func were(events int64) string {
	if events == 1 {
		return "1 event was"
	}
	return layout.Count(events) + " events were"
}

// finding is a way in which a trial fails.
type finding int

const (
	lost finding = iota
	givenUp
	stuck
	repeated
	overran
	unacknowledged
)

// crashLoop is how many exits are more than a mishap.
const crashLoop = 5

func (f finding) habit(t Trial) (habit, remedy string) {
	broker := t.program().Broker
	switch {
	case f == unacknowledged:
		return "forgetting to acknowledge, so that the broker gives everything out again", acknowledgeAfter[broker]
	case f == overran:
		return "catching SIGTERM and working on, or draining a large buffer first",
			"On SIGTERM take no more messages, finish those in hand, and exit. Give --grace if yours is longer."
	case f == lost && t.Name == Deploy:
		return "acknowledging before the work, and exiting with some of it undone", acknowledgeAfter[broker]
	case f == lost && (t.Name == Steady || t.Name == Backlog):
		return "acknowledging messages that it then skips or sheds, or printing no receipt for some", acknowledgeAfter[broker]
	case f == lost:
		return acknowledgesEarly[broker], acknowledgeAfter[broker]
	case f == givenUp:
		return "acknowledging a message whose handling failed, or using up its attempts at once",
			"Leave a failed message unacknowledged, or retry it with pauses that outlast a short outage."
	case f == repeated && t.Name != Steady && t.Name != Backlog:
		return "doing the work again when a message is delivered again", "Record the ID together with the work, and skip an ID that is recorded."
	case f == repeated:
		return holdsTooLong[broker], holdLess[broker]
	case t.Name == Poison:
		return "trying one message without end, while the rest wait behind it", "Limit the attempts, and then move the message to a dead-letter queue."
	case len(list.Filter(t.program().Processes, func(p report.Process) bool { return p.End == report.Exited })) >= crashLoop:
		return "exiting again each time that it is started", "See its output for why."
	case broker == report.RedisStreams:
		return "reading only new entries: Redis never delivers a pending one again by itself",
			"Call XAUTOCLAIM in a loop, with an idle time longer than a read takes to finish. If that is longer than the wait, give --wait."
	case t.Name == Freeze || t.Name == Disconnect:
		return "not reading again once its connection or its place in the group is lost",
			"Reconnect and subscribe again, or exit so that it is restarted."
	}
	return "leaving a message neither done nor handed back",
		"Hand back what cannot be finished, and see that every member reads on after an error. If it was only slow, give --wait."
}

var (
	acknowledgesEarly = map[report.Broker]string{
		report.Kafka:        "committing an offset before its work is done: librdkafka's automatic offset store, a thread pool behind auto-commit, kafka-go's ReadMessage",
		report.RabbitMQ:     "auto_ack, or acknowledging before the work is done",
		report.JetStream:    "acknowledging before the work is done: AckNone, AckAll with parallel handlers, a callback that hands it on and acknowledges; or MaxDeliver 1",
		report.RedisStreams: "XACK before the work is done, reading with NOACK, or recording an ID as seen before its work",
	}
	acknowledgeAfter = map[report.Broker]string{
		report.Kafka:        "Store or commit an offset only when its record and all before it are done. In librdkafka, set enable.auto.offset.store=false.",
		report.RabbitMQ:     "Turn auto_ack off, acknowledge each message after its work, and set a prefetch.",
		report.JetStream:    "Use explicit acknowledgement, and acknowledge each message after its work.",
		report.RedisStreams: "Send XACK for each entry after its work.",
	}
	holdsTooLong = map[report.Broker]string{
		report.Kafka:        "taking longer over a poll than the group waits, so that its partitions move",
		report.RabbitMQ:     "handing back messages that it has done, or blocking for so long that its connection is closed",
		report.JetStream:    "taking more messages than it can finish within AckWait",
		report.RedisStreams: "claiming or rereading entries that a live consumer is still working through",
	}
	holdLess = map[report.Broker]string{
		report.Kafka:        "Lower max.poll.records, or raise max.poll.interval.ms.",
		report.RabbitMQ:     "Acknowledge each message once it is done, and keep heartbeats going meanwhile.",
		report.JetStream:    "Lower the buffer (PullMaxMessages in nats.go), or raise AckWait.",
		report.RedisStreams: "Read fewer at a time, or claim only after a longer idle time.",
	}
)
