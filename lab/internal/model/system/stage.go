package system

import (
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/subscription"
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

func (st *stage) Ended(m schedule.Message, completed bool) {
	for _, stream := range st.children[m.Stream] {
		child := st.plan.On(stream, m)
		for _, sub := range st.audience[child.Class] {
			if completed {
				sub.Owe(child)
			} else {
				sub.Waive(child)
			}
		}
	}
}

func (st *stage) Publish(completed []schedule.Message, worker subscription.Sender) {
	for i, m := range completed {
		streams := st.children[m.Stream]
		for j, stream := range streams {
			var done subscription.Sender
			if i == len(completed)-1 && j == len(streams)-1 {
				done = worker
			}
			st.outlet.Send(st.plan.On(stream, m), done)
		}
	}
}
