package system

import (
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// stage publishes the classes that are from one subscriber.
type stage struct {
	*System
	onCompletion, onFailure map[uint8][]*route // by the stream that they follow
	routes                  []*route
	outlet                  *Outlet
	sending                 int // events in the outlet for which no worker waits
}

// route is one stream out of a stage. Its events wait in it for their class's delay.
type route struct {
	stream  uint8
	delayed timeline.Delay[schedule.Message]
}

// newStage returns nil for a subscriber that publishes nothing.
func (s *System) newStage(subscriber int) *stage {
	st := &stage{System: s, onCompletion: map[uint8][]*route{}, onFailure: map[uint8][]*route{}}
	for i, stream := range s.plan.Streams {
		if i == 0 || stream.Producer != subscriber {
			continue
		}
		class, on := &s.plan.Classes[stream.Class], st.onCompletion
		if class.On == scenario.OnFailure {
			on = st.onFailure
		}
		r := &route{stream: uint8(i)}
		r.delayed.Length = class.Delay
		r.delayed.Timer = timeline.Timer{Rank: timeline.Timeout, Ring: func() { r.delayed.Release(s.Line, st.sendNow) }}
		on[stream.Parent], st.routes = append(on[stream.Parent], r), append(st.routes, r)
	}
	if len(st.routes) == 0 {
		return nil
	}
	st.outlet = s.newOutlet()
	return st
}

// ended tells the next subscribers whether they are owed what follows an event. What
// follows a failure is sent from here, since it may be the bus that gives the event up.
func (st *stage) ended(m schedule.Message, outcome ledger.Outcome) {
	for _, r := range st.onCompletion[m.Stream] {
		st.owe(st.plan.On(r.stream, m), outcome == ledger.Completed)
	}
	for _, r := range st.onFailure[m.Stream] {
		failed := outcome == ledger.Failed
		if st.owe(st.plan.On(r.stream, m), failed); failed {
			st.send(r, m)
		}
	}
}

func (st *stage) owe(m schedule.Message, owed bool) {
	for _, sub := range st.audience[m.Class] {
		if owed {
			sub.Books.Owe(m)
		} else {
			sub.Books.NotOwed(m)
		}
	}
}

// publish releases the worker when all that has no delay is sent.
func (st *stage) publish(completed []schedule.Message, worker *member.Batch) {
	last, lastRoute := -1, (*route)(nil)
	for i, m := range completed {
		for _, r := range st.onCompletion[m.Stream] {
			if r.delayed.Length == 0 {
				last, lastRoute = i, r
			}
		}
	}
	for i, m := range completed {
		for _, r := range st.onCompletion[m.Stream] {
			if i == last && r == lastRoute {
				st.outlet.Send(st.plan.On(r.stream, m), worker)
			} else {
				st.send(r, m)
			}
		}
	}
	if last < 0 {
		worker.Release()
	}
}

func (st *stage) send(r *route, parent schedule.Message) {
	if m := st.plan.On(r.stream, parent); r.delayed.Length == 0 {
		st.sendNow(m)
	} else {
		r.delayed.Add(st.Line, m)
	}
}

func (st *stage) sendNow(m schedule.Message) {
	st.sending++
	st.outlet.Send(m, st)
}

// Release implements backlog.Sender.
func (st *stage) Release() { st.sending-- }

// delaying reports whether some event waits for its delay to pass.
func (st *stage) delaying() bool {
	return slices.ContainsFunc(st.routes, func(r *route) bool { return r.delayed.Len() > 0 })
}

// leavePending ends, once the run has stopped, the events that may not have got through.
func (st *stage) leavePending() {
	for send := range st.outlet.queue.Iter() {
		st.LeavePending(send.message)
	}
	for _, r := range st.routes {
		for m := range r.delayed.All {
			st.LeavePending(m)
		}
	}
}
