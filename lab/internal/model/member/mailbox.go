package member

import (
	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/rules/queue"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// The lab's mailbox is the core of the public one, keyed by lane.
type (
	mailbox = queue.Queue[uint32, label]
	item    = queue.Item[uint32, label]
	ticket  = queue.Ticket[uint32, label]
)

// label is the part of a lease for which an item has no field.
type label struct {
	id, token uint32
	stream    uint8
	kind      lease.Kind
	partition uint16
}

// sweepStep is how much of a backlog is put under new policies at a time.
const sweepStep = 4096

// class is what a member does differently for one class.
type class struct {
	durable     bool
	byPublisher bool
	exposed     bool // commands meant for the store, which normal mode keeps only in memory
}

var (
	kinds = map[scenario.Kind]queue.Kind{
		scenario.State: queue.State, scenario.Hint: queue.Hint, scenario.Command: queue.Command,
	}
	uses = map[scenario.Use]queue.Use{
		scenario.Sample: queue.Sample, scenario.Coalesce: queue.Coalesce,
		scenario.Reject: queue.Reject, scenario.Durable: queue.Durable,
	}
	whenFull = map[scenario.WhenFull]queue.WhenFull{scenario.Wait: queue.Wait, scenario.ShedOldest: queue.ShedOldest}
	orders   = map[scenario.Order]queue.Order{scenario.Busiest: queue.Busiest}

	sheddings = [...]lease.Ending{
		queue.Replaced:        {Outcome: ledger.Replaced},
		queue.Sampled:         {Outcome: ledger.Sampled},
		queue.Stale:           {Outcome: ledger.Stale},
		queue.RefusedByPolicy: {Outcome: ledger.Declined, Cause: "refused by its policy"},
		queue.OverBudget:      {Outcome: ledger.Declined, Cause: "over its tenant's budget"},
		queue.StoreRefused:    {Outcome: ledger.Rejected, Cause: "refused by the store"},
		queue.Full:            {Outcome: ledger.Declined, Cause: "mailbox full"},
		queue.Evicted:         {Outcome: ledger.Dropped, Cause: "evicted from a full mailbox"},
	}
)

func always(p scenario.Policy) bool { return p.Always || p.Admit == scenario.ByPublisher }

func (m *Member) classify() {
	for _, c := range m.Plan.Classes {
		p := m.declared.Policy[c.Name]
		m.classes = append(m.classes, class{
			durable: p.Use == scenario.Durable, byPublisher: p.Admit == scenario.ByPublisher,
			exposed: c.Kind == scenario.Command && p.Use == scenario.Durable && m.declared.Controller != nil && !always(p),
		})
	}
}

// openMailbox gives the member an empty mailbox in normal mode.
func (m *Member) openMailbox() (err error) {
	cfg := queue.Config[uint32, label]{
		Switched:   m.declared.Controller != nil,
		Concurrent: m.Plan.MostWorkers(m.Subscriber) > 1 || m.declared.Batch != nil || m.declared.Retry != nil,
		Hash:       func(lane uint32) uint32 { return lane }, // lanes are consecutive
		Shed:       func(it *item, why queue.Reason) { m.shed(m.unpack(it, &m.lent), sheddings[why]) },

		CommandsFirst: m.declared.CommandsFirst,
	}
	if b := m.declared.Bound; b != nil {
		cfg.Bound = queue.Bound{Bytes: int64(b.Bytes), Items: b.Events, WhenFull: whenFull[b.WhenFull]}
	}
	for i, c := range m.Plan.Classes {
		p := m.declared.Policy[c.Name]
		cfg.Classes = append(cfg.Classes, queue.Class{Name: c.Name, Kind: kinds[c.Kind], Keyed: m.Plan.Keyed(uint8(i)), Policy: queue.Policy{
			Use: uses[p.Use], Always: always(p), Limit: p.Limit,
			Order: orders[p.Order], MaxWait: p.MaxWait, KeepOneIn: p.KeepOneIn, TTL: p.TTL,
		}})
	}
	if len(m.declared.Budgets) > 0 {
		for _, tenant := range m.Plan.Scenario.Tenants {
			cfg.Budgets = append(cfg.Budgets, m.declared.Budgets[tenant.Name])
		}
	}
	m.queue, err = queue.New(cfg)
	return err
}

// Offer gives the member a lease. It goes no further than the mailbox until Work is called.
func (m *Member) Offer(l *lease.Lease) {
	if m.link == nil || m.classes[l.Class].byPublisher {
		m.receive(l)
	} else {
		m.link.send(l)
	}
}

func (m *Member) receive(l *lease.Lease) {
	if m.store.reloading {
		m.store.early = append(m.store.early, *l)
		return
	}
	m.Census.Join(l.Scope)
	m.pack(m.queue.Draft(), l)
	m.queue.Offer(m.Line.At)
}

// MustWait reports whether the mailbox's bound holds back the sender of a lease.
func (m *Member) MustWait(l *lease.Lease) bool {
	m.pack(m.queue.Draft(), l)
	return m.queue.MustWait(m.Line.At) || m.link.len() > 0
}

// DropOldest loses the earliest event that waits, if there is one that may be lost.
func (m *Member) DropOldest(cause string) bool {
	return m.dropOldest(lease.Ending{Outcome: ledger.Dropped, Cause: cause})
}

func (m *Member) dropOldest(ending lease.Ending) bool {
	if oldest, ok := m.queue.DropOldest(); ok {
		m.shed(m.unpack(&oldest, &m.lent), ending)
		return true
	}
	if m.link == nil || m.link.waiting.Len() < 2 {
		return false
	}
	m.shed(new(m.link.waiting.Remove(1)), ending)
	return true
}

func (m *Member) shed(l *lease.Lease, ending lease.Ending) {
	m.Census.Leave(l.Scope)
	m.settle(l, ending)
}

// Switch changes the mailbox's mode. Sweep must then be called until it has finished.
func (m *Member) Switch(controlled bool) { m.queue.Switch(controlled) }

// Sweep applies the policies to some of the backlog, and reports whether that was all.
func (m *Member) Sweep() bool { return m.queue.Sweep(m.Line.At, sweepStep) }

// Queued returns how many events are in the mailbox, or wait to cross the link.
func (m *Member) Queued() int {
	if m.link != nil {
		return m.queue.Len() + m.link.waiting.Len()
	}
	return m.queue.Len()
}

// Bytes returns the mailbox's memory.
func (m *Member) Bytes() int64 { return m.queue.Bytes() }

// Payload returns the size of the events that the member holds, those in progress included.
func (m *Member) Payload() int64 { return m.queue.Held() }

// InMemoryOnly reports whether an event was meant for the store and is not in it.
func (m *Member) InMemoryOnly(l *lease.Lease) bool {
	return m.classes[l.Class].exposed && !m.store.has(l)
}

func (m *Member) pack(it *item, l *lease.Lease) {
	it.Value, it.Key, it.Seq, it.Due = label{l.ID, l.Token, l.Stream, l.Kind, l.Partition}, l.Lane+m.firstKey(l.Stream), uint64(l.Seq), l.Due
	it.Size, it.Class, it.Tenant = m.Plan.Size(&l.Message), uint16(l.Class), uint16(l.Tenant)
}

func (m *Member) unpack(it *item, l *lease.Lease) *lease.Lease {
	l.ID, l.Token, l.Stream, l.Kind, l.Partition = it.Value.id, it.Value.token, it.Value.stream, it.Value.kind, it.Value.partition
	l.Lane, l.Seq, l.Due, l.Class, l.Tenant = it.Key-m.firstKey(l.Stream), uint32(it.Seq), it.Due, uint8(it.Class), uint8(it.Tenant)
	return l
}

func (m *Member) leaseOf(it *item) lease.Lease { return *m.unpack(it, new(lease.Lease)) }

// firstKey gives each stream keys of its own.
func (m *Member) firstKey(stream uint8) uint32 { return uint32(stream) * uint32(m.Plan.Lanes) }
