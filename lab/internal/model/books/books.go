// Package books keeps one subscriber's accounts: the ledger, which follows each event, and
// the gauges, which measure windows and phases.
//
// The books are told that an event Arrived, was Taken, Began to be handled and Ended. They
// do not ask who tells them, and they decide nothing about a delivery.
package books

import (
	"math/big"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/meter"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/internal/model/waits"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Config says whose books to keep, and who follows them.
type Config struct {
	Log        *schedule.Log
	Subscriber int // in Plan.Subscribers
	Line       *timeline.Timeline
	Observer   Observer

	OutsideBus bool                // not the built-in one
	Envelopes  *schedule.Envelopes // then, what its events should be

	// Ended may be nil. It is told once of each event that could have been owed.
	Ended func(schedule.Message, ledger.Outcome)

	// Explain may be nil. It is asked now and then why events wait.
	Explain func(*waits.Look)
}

// Books are one subscriber's accounts.
type Books struct {
	Bus       Bus
	Incidents Incidents
	Members   Members

	cfg       Config
	plan      *schedule.Plan
	line      *timeline.Timeline
	declared  *scenario.Copy
	reception *schedule.Reception
	classes   []class
	shared    bool // among members, with consume
	unseen    bool // its backlog is in a bus that the lab cannot look into

	ledger      *ledger.Ledger
	gauges      *gauges
	waits       *waits.Profile
	nextLook    timeline.Timer
	history     history
	accounts    []report.Account // by class
	partitions  partitions
	poisons     []*poison
	firstPoison schedule.Ref
	effects     []big.Int // a bit for each ID, by stream
	repeats     uint32
	stragglers  []schedule.Message // that came after the run had stopped
	movedAt     time.Duration
}

// class is what the books do differently for one class.
type class struct {
	state, durable, byPublisher, resent bool
}

// New opens the books at the start of a run.
func New(cfg Config) *Books {
	plan := cfg.Log.Plan
	b := &Books{cfg: cfg, plan: plan, line: cfg.Line, declared: &plan.Subscribers[cfg.Subscriber], reception: &plan.Receptions[cfg.Subscriber]}
	b.Bus, b.Incidents = Bus{books: b}, Incidents{subscriber: b.declared.Name, line: b.line}
	b.shared = b.declared.Consume != nil
	b.unseen = cfg.OutsideBus && (b.shared || !b.declared.HasMailbox())
	for _, c := range plan.Classes {
		p := b.declared.Policy[c.Name]
		b.classes = append(b.classes, class{c.Kind == scenario.State, p.Use == scenario.Durable, p.Admit == scenario.ByPublisher, c.Resend != nil})
	}
	if c := b.declared.Consume; b.shared && c.Kind == scenario.Log {
		b.partitions = partitions{plan.NewPartitioner(c.Partitions, cfg.OutsideBus), make([]report.Partition, c.Partitions), make([]report.Partition, c.Partitions)}
	}
	if b.shared {
		name := func(index int) string { return plan.MemberName(cfg.Subscriber, index) }
		b.Members = Members{line: b.line, name: name, each: make([]memberGauges, plan.MostMembers(cfg.Subscriber))}
		if !b.declared.ReplacesMembers() {
			b.Members.named = len(b.Members.each)
		}
	}
	b.accounts, b.poisons = make([]report.Account, len(b.classes)), poisonsOf(b.declared.Faults)
	b.gauges, b.waits = newGauges(plan, cfg.Subscriber), waits.New(plan)
	b.nextLook.Ring = b.lookLater
	b.openLedger()
	b.openHistory()
	return b
}

func (b *Books) openLedger() {
	cfg := ledger.Config{Log: b.cfg.Log, Subscriber: b.cfg.Subscriber}
	cfg.Patient = b.cfg.OutsideBus && (b.shared || b.plan.Scenario.GuaranteeOf(b.declared.Subscriber).Delivery == scenario.AtLeastOnce)
	if b.unseen && (b.gauges.census != nil || b.partitions.partitioner != nil) {
		cfg.Awaited = b.awaited
	}
	if b.cfg.Ended != nil || b.partitions.partitioner != nil {
		cfg.Ended = b.gotOutcome
	}
	if b.partitions.partitioner != nil {
		cfg.Upcoming = b.partitions.partitioner.Prepare
	}
	if b.poisons != nil {
		cfg.Poisoned = b.picked
	}
	b.ledger = ledger.New(cfg)
}

func (b *Books) awaited(m schedule.Message, change int64) {
	if b.partitions.count(&m, change); change > 0 {
		b.gauges.census.Join(m.Scope)
	} else {
		b.gauges.census.Leave(m.Scope)
	}
}

func (b *Books) gotOutcome(m schedule.Message, outcome ledger.Outcome, arrived bool) {
	if b.line.Stopped() {
		return
	}
	if arrived {
		b.partitions.count(&m, -1)
	}
	if b.cfg.Ended != nil {
		b.cfg.Ended(m, outcome)
	}
}

// Census returns the count of what waits, which whoever keeps an event waiting must keep up.
func (b *Books) Census() *meter.Census { return b.gauges.census }

// Takes reports whether the built-in bus is to bring an event here.
func (b *Books) Takes(m *schedule.Message) bool {
	return b.reception.Classes[m.Class] && (len(b.reception.Away) == 0 || !b.reception.AwayAt(m.Due))
}

// Owe and NotOwed say whether a stage has completed the event before m, or never will.
func (b *Books) Owe(m schedule.Message)     { b.ledger.Owe(m) }
func (b *Books) NotOwed(m schedule.Message) { b.ledger.NotOwed(m) }

// Awaits reports whether the sender of an event has yet to hear that it is complete.
func (b *Books) Awaits(m schedule.Message) bool { return !b.ledger.Over(m) }

// GiveUp says that an event will not be sent again. Where a copy may still lie in a
// bus, the books wait for it until they close.
func (b *Books) GiveUp(m schedule.Message) {
	if !b.cfg.OutsideBus && !b.shared {
		b.ledger.GiveUp(m)
	}
}

// Violate records a breach.
func (b *Books) Violate(m schedule.Message, breach report.Breach) {
	b.ledger.Violate(b.line.Now, m, breach)
}

// Moved records a sign of life that is no step of a delivery.
func (b *Books) Moved() { b.movedAt = b.line.Now }

// LastMoved returns when an event last arrived or was handled, or something else Moved.
func (b *Books) LastMoved() time.Duration { return max(b.movedAt, b.Bus.heardAt) }

// Seen returns how many events of the load need not be waited for.
func (b *Books) Seen() int64 { return b.ledger.Seen(b.line.Now) }

// Outstanding returns the first published IDs that have no outcome.
func (b *Books) Outstanding(published uint32) []report.Range { return b.ledger.Outstanding(published) }
