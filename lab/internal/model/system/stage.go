package system

import (
	"github.com/pressurelab/pressurelab/lab/internal/model/backlog"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

// stage publishes the classes that are from one subscriber.
type stage struct {
	*System
	children map[uint8][]uint8 // streams, by their parent
	outlet   Outlet
}

// newStage returns nil for a subscriber that publishes nothing.
func (s *System) newStage(subscriber int) *stage {
	children := map[uint8][]uint8{}
	for i, stream := range s.plan.Streams {
		if i > 0 && stream.Producer == subscriber {
			children[stream.Parent] = append(children[stream.Parent], uint8(i))
		}
	}
	if len(children) == 0 {
		return nil
	}
	return &stage{s, children, s.newOutlet()}
}

// ended tells the next subscribers whether they are owed what follows an event.
func (st *stage) ended(m schedule.Message, outcome ledger.Outcome) {
	for _, stream := range st.children[m.Stream] {
		child := st.plan.On(stream, m)
		for _, sub := range st.audience[child.Class] {
			if outcome == ledger.Completed {
				sub.Books.Owe(child)
			} else {
				sub.Books.NotOwed(child)
			}
		}
	}
}

// publish releases the worker when all is sent.
func (st *stage) publish(completed []schedule.Message, worker *member.Batch) {
	for i, m := range completed {
		streams := st.children[m.Stream]
		for j, stream := range streams {
			var done backlog.Sender
			if i == len(completed)-1 && j == len(streams)-1 {
				done = worker
			}
			st.outlet.Send(st.plan.On(stream, m), done)
		}
	}
}
