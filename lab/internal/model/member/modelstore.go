package member

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
)

// CommitTime is how long each job takes in the store of the sim clock and of virtual time.
const CommitTime = 2 * time.Millisecond

// modelStore is a store in memory that never fails.
type modelStore struct {
	ids    map[record]struct{}
	commit timeline.Timer
}

func (m *Member) openModelStore() {
	m.store.model = modelStore{ids: map[record]struct{}{}, commit: m.timer(timeline.Commit, m.commitModelJob)}
	m.Store = func(*Member, Job) { m.Line.Set(&m.store.model.commit, m.Line.At+CommitTime) }
}

func (m *Member) commitModelJob() {
	job, ids := m.store.job, m.store.model.ids
	for _, l := range job.Put {
		ids[l.record()] = struct{}{}
	}
	for _, l := range job.Remove {
		delete(ids, l.record())
	}
	result := JobResult{Stored: len(job.Put), Removed: true}
	for _, l := range job.Expected {
		_, found := ids[l.record()]
		result.Found = append(result.Found, found)
	}
	m.jobDone(result)
}

func (m *Member) flushModelStore() {
	for m.store.model.ids != nil && m.store.working {
		m.commitModelJob()
		m.StartJob()
	}
}
