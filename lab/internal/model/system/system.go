// Package system joins the subscriptions that can affect one another, on one timeline.
// It owns what lies between them: stages, resends and shared resources.
package system

import (
	"fmt"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/subscription"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
)

// Config is what a driver decides about a system.
type Config struct {
	Log         *schedule.Log
	Subscribers []int // one or more of Sets
	Line        *timeline.Timeline

	// Equip fills in the driver's part of a subscription's Config.
	Equip func(*subscription.Config)

	// NewOutlet makes a way to an outside bus. It is nil for the built-in one.
	NewOutlet func() *Outlet
}

// System is a set of subscriptions. Its driver advances the timeline before each call.
type System struct {
	Config
	Subscriptions []*subscription.Subscription // as Subscribers

	plan     *schedule.Plan
	audience [][]*subscription.Subscription // by class, those that never block first
	stages   []*stage
	resender *resender // nil if nothing here is sent again
}

// New returns a system at the start of its run.
func New(cfg Config) (*System, error) {
	s := &System{Config: cfg, plan: cfg.Log.Plan}
	s.audience = make([][]*subscription.Subscription, len(s.plan.Classes))
	resources := map[string]member.Resource{}
	for _, r := range s.plan.Scenario.Resources {
		resources[r.Name] = member.NewResource(r, cfg.Line)
	}
	for _, index := range cfg.Subscribers {
		own := subscription.Config{Config: books.Config{Log: cfg.Log, Subscriber: index, Line: cfg.Line}}
		own.Resource = resources[s.plan.Subscribers[index].Uses]
		if limit := s.plan.Subscribers[index].RateLimit; limit > 0 {
			own.RateLimit = member.NewRateLimit(limit, cfg.Line)
		}
		if st := s.newStage(index); st != nil {
			if own.Ended, s.stages = st.ended, append(s.stages, st); len(st.onCompletion) > 0 {
				own.Output = st.publish
			}
		}
		cfg.Equip(&own)
		sub, err := subscription.New(own)
		if err != nil {
			return nil, fmt.Errorf("subscriber %q: %w", s.plan.Subscribers[index].Name, err)
		}
		s.Subscriptions = append(s.Subscriptions, sub)
	}
	s.gather(false)
	s.gather(true)
	return s, nil
}

func (s *System) gather(blocking bool) {
	for i, sub := range s.Subscriptions {
		for class, received := range s.plan.Receptions[s.Subscribers[i]].Classes {
			if !received || sub.Admission.CanBlock() != blocking {
				continue
			}
			if s.audience[class] = append(s.audience[class], sub); s.resender == nil && s.plan.Classes[class].Resend != nil {
				s.resender = newResender(s)
			}
		}
	}
}

func (s *System) newOutlet() *Outlet {
	if s.NewOutlet != nil {
		return s.NewOutlet()
	}
	return &s.NewSender().Outlet
}

// Deliver brings an event of the load to the subscriptions that never block.
func (s *System) Deliver(m *schedule.Message) {
	for _, sub := range s.audience[m.Class] {
		if sub.Admission.CanBlock() {
			return
		}
		if sub.Books.Takes(m) {
			sub.Arrive(m, nil)
		}
	}
}

// Sent says that the first send of an event of the load has returned.
func (s *System) Sent(m schedule.Message) {
	if s.resender != nil {
		s.resender.sent(m)
	}
}

// Resends reports whether the system needs to hear of what is Sent.
func (s *System) Resends() bool { return s.resender != nil }

// Idle reports whether nothing has work, or is waiting to be sent again.
func (s *System) Idle() bool {
	return !slices.ContainsFunc(s.Subscriptions, func(sub *subscription.Subscription) bool { return !sub.Idle() }) &&
		!slices.ContainsFunc(s.stages, func(st *stage) bool { return st.sending > 0 }) && !s.Awaiting()
}

// Awaiting reports whether a sender is waiting to send an event again, or a stage for a delay.
func (s *System) Awaiting() bool {
	return s.resender != nil && s.resender.awaiting() || slices.ContainsFunc(s.stages, (*stage).delaying)
}

// Stop ends the run. What a stage had yet to publish is then pending.
func (s *System) Stop() {
	s.Line.Stop()
	for _, sub := range s.Subscriptions {
		sub.Stop()
	}
	for _, st := range s.stages {
		st.leavePending()
	}
}

// LeavePending leaves an event whose send the run's end cut short with those that it had not reached.
func (s *System) LeavePending(m schedule.Message) {
	for _, sub := range s.audience[m.Class] {
		sub.Books.LeavePending(m)
	}
}
