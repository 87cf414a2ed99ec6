// Package receipts is the backlog of a subscriber whose members are processes of a user's
// program. The broker lends to them unseen. What the lab learns is what they did, and it
// enters each such receipt in the books as a delivery that one of its own members handles.
package receipts

import (
	"cmp"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/model/backlog"
	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/roster"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/waits"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Processes is a driver's way to a program. Nothing in it may block or call the model.
type Processes interface {
	Start(member int)
	Stop(member int, grace time.Duration) // Gone follows
	Kill(member int, aim time.Duration)
	Freeze(member int, frozen bool)
	Disconnect(member int, cut bool)

	Witness() report.Witness
	Backlog() int64 // as the broker last told it
}

// Backlog passes the roster's requests on to a program, and the program's receipts to the books.
type Backlog struct {
	backlog.Empty // the roster's own members are lent nothing
	cfg           roster.Config
	roster        *roster.Roster
	processes     Processes
	declared      *scenario.Copy
	members       []memberState
	calls         calls
}

// memberState counts what is under way for one member, since several may overlap.
type memberState struct {
	calls, stops, stalls, cuts int
	outUntil                   time.Duration // after a kill
}

// New returns a backlog with no process running, for the roster that was made with cfg.
func New(cfg roster.Config, r *roster.Roster, processes Processes) *Backlog {
	b := &Backlog{cfg: cfg, roster: r, processes: processes, declared: &cfg.Plan.Subscribers[cfg.Subscriber]}
	b.members = make([]memberState, cfg.Plan.MostMembers(cfg.Subscriber))
	b.calls.open(b)
	return b
}

// Join starts a member's process, unless that is running.
func (b *Backlog) Join(member int) { b.processes.Start(member) }

// Unsettled is what an autoscaler sees.
func (b *Backlog) Unsettled() int64 { return b.processes.Backlog() }

// Withdraw sends SIGTERM, and SIGKILL after the grace. The member is then held until its process has Gone.
func (b *Backlog) Withdraw(member int) {
	b.members[member].stops++
	b.processes.Stop(member, *cmp.Or(b.declared.Grace, new(scenario.DefaultGrace)))
}

// Held is not zero while a process that was told to stop is still running.
func (b *Backlog) Held(member int) int { return b.members[member].stops }

// Gone says that such a process has ended.
func (b *Backlog) Gone(member int) {
	if m := &b.members[member]; m.stops > 0 {
		m.stops--
		b.roster.Wake(member)
	}
}

// Impose implements [roster.Program]: a crash is SIGKILL, a stall is SIGSTOP, and a crash of the connection a cut.
func (b *Backlog) Impose(member int, f scenario.Fault) (over func()) {
	var (
		count *int
		set   func(member int, on bool)
	)
	switch {
	case f.Stall > 0 && f.Layer != scenario.Connection:
		count, set = &b.members[member].stalls, b.processes.Freeze
	case f.Crash > 0 && f.Layer == scenario.Connection:
		count, set = &b.members[member].cuts, b.processes.Disconnect
	case f.Crash > 0:
		b.processes.Kill(member, f.Aim)
		b.members[member].outUntil = b.cfg.Line.Now + f.Aim + backlog.Takeover(b.declared.Consume)
		return nil
	default:
		return nil
	}
	if *count++; *count == 1 {
		set(member, true)
	}
	return func() {
		if *count--; *count == 0 {
			set(member, false)
		}
	}
}

// Each visits the events of the calls under way.
func (b *Backlog) Each(visit func(schedule.Message)) {
	for _, c := range b.calls.all {
		c.handler.Each(func(h lease.Holding) { visit(h.Message) })
	}
}

// Explain takes a process to be at work, since the lab cannot see what it waits for. One that
// was killed stays out for as long as the broker may wait for it.
func (b *Backlog) Explain(look *waits.Look) {
	look.Idleness = waits.Capacity
	for _, m := range b.members {
		if m.stalls > 0 {
			look.Frozen(b.declared.Workers)
		} else if m.cuts > 0 || b.cfg.Line.Now < m.outUntil {
			look.Absent(waits.Crash, b.declared.Workers)
		}
	}
}

// Missing is an event that had no receipt when the run ended, with the outcome that the
// broker's account gives it.
type Missing struct {
	schedule.Message
	Outcome report.Outcome // pending, dropped, failed or unaccounted
	Cause   string         // why its last call failed
}

// TakeStock enters the missing events in stopped books. doubt says why some are unaccounted, if any are.
func (b *Backlog) TakeStock(missing []Missing, doubt error) {
	for _, c := range b.calls.all {
		c.abandon() // the broker's account stands for what was under way
	}
	var held []uint64
	dropped := bus.Loss{Outcome: bus.Dropped, Cause: "acknowledged and never done"}
	for _, m := range missing {
		switch m.Outcome {
		case report.Pending:
			held = append(held, uint64(m.Ref()))
		case report.Dropped:
			dropped.IDs = append(dropped.IDs, uint64(m.Ref()))
		case report.Failed:
			b.cfg.Books.Expect(m.Message, ledger.Failed, m.Cause)
		}
	}
	b.cfg.Books.Bus.Remaining(held, doubt)
	b.cfg.Books.Bus.Declare(dropped, nil, nil)
}
