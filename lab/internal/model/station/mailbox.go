package station

import (
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/rules/control"
	"github.com/pressurelab/pressurelab/lab/internal/rules/queue"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// The lab's mailbox is the core of the public one, keyed by lane and holding IDs.
type (
	mailbox = queue.Queue[uint32, uint32]
	item    = queue.Item[uint32, uint32]
	ticket  = queue.Ticket[uint32, uint32]
)

// class is what a station does differently for one class.
type class struct {
	state       bool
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
	orders = map[scenario.Order]queue.Order{scenario.Busiest: queue.Busiest}

	sheddings = [...]struct {
		outcome ledger.Outcome
		cause   string
	}{
		queue.Replaced:        {outcome: ledger.Replaced},
		queue.Sampled:         {outcome: ledger.Sampled},
		queue.Stale:           {outcome: ledger.Stale},
		queue.RefusedByPolicy: {ledger.Rejected, "refused by its policy"},
		queue.OverBudget:      {ledger.Rejected, "over its tenant's budget"},
		queue.StoreRefused:    {ledger.Rejected, "refused by the store"},
	}
)

// openMailbox gives the station an empty mailbox in normal mode.
func (s *Station) openMailbox() (err error) {
	cfg := queue.Config[uint32, uint32]{
		Switched:   s.member.Controller != nil,
		Concurrent: s.MaxWorkers() > 1 || s.member.Batch != nil || s.member.Retry != nil,
		Hash:       func(lane uint32) uint32 { return lane }, // lanes are consecutive
		Shed: func(it *item, why queue.Reason) {
			s.leftQueue(it.Tenant)
			s.end(messageOf(it), sheddings[why].outcome, sheddings[why].cause)
		},
	}
	s.classes = s.classes[:0]
	for _, c := range s.plan.Classes {
		p := s.member.Policy[c.Name]
		always := p.Always || p.Admit == scenario.ByPublisher
		s.classes = append(s.classes, class{
			state:   c.Kind == scenario.State,
			durable: p.Use == scenario.Durable, byPublisher: p.Admit == scenario.ByPublisher,
			exposed: c.Kind == scenario.Command && p.Use == scenario.Durable && cfg.Switched && !always,
		})
		cfg.Classes = append(cfg.Classes, queue.Class{Name: c.Name, Kind: kinds[c.Kind], Policy: queue.Policy{
			Use: uses[p.Use], Always: always, Limit: p.Limit,
			Order: orders[p.Order], MaxWait: p.MaxWait, KeepOneIn: p.KeepOneIn, TTL: p.TTL,
		}})
	}
	if len(s.member.Budgets) > 0 {
		for _, tenant := range s.plan.Scenario.Tenants {
			cfg.Budgets = append(cfg.Budgets, s.member.Budgets[tenant.Name])
		}
	}
	if c := s.member.Controller; c != nil {
		s.controller = control.New(control.Config{
			Adaptive: c.Kind == scenario.Adaptive, Enter: control.Thresholds(c.Enter), Leave: control.Thresholds(c.Leave),
		})
	}
	s.queue, err = queue.New(cfg)
	return err
}

// AdmitsFromPublisher reports whether a class skips the bus on its way here.
func (s *Station) AdmitsFromPublisher(class uint8) bool { return s.classes[class].byPublisher }

// offer gives a message to the mailbox, once that has what the store held.
func (s *Station) offer(m schedule.Message) {
	if s.vault.reloading {
		s.vault.early = append(s.vault.early, m)
		return
	}
	s.joinedQueue(m)
	s.pack(s.queue.Draft(), m)
	s.queue.Offer(s.at)
}

func (s *Station) pack(it *item, m schedule.Message) {
	it.Value, it.Key, it.Seq, it.Due = m.ID, m.Lane, uint64(m.Seq), m.Due
	it.Size, it.Class, it.Tenant = int32(*s.plan.Scenario.Payload), uint16(m.Class), uint16(m.Tenant)
}

func messageOf(it *item) schedule.Message {
	return schedule.Message{
		ID: it.Value, Seq: uint32(it.Seq), Due: it.Due,
		Scope: schedule.Scope{Lane: it.Key, Class: uint8(it.Class), Tenant: uint8(it.Tenant)},
	}
}
