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

func (s *store) openModel() {
	m := s.member
	s.model = modelStore{ids: map[record]struct{}{}, commit: m.timer(timeline.Commit, s.commitModelJob)}
	m.Store = func(*Member, Job) { m.Line.Set(&s.model.commit, m.Line.At+CommitTime) }
}

func (s *store) commitModelJob() {
	job, ids := s.job, s.model.ids
	for _, l := range job.Put {
		ids[recordOf(&l)] = struct{}{}
	}
	for _, l := range job.Remove {
		delete(ids, recordOf(&l))
	}
	result := JobResult{Stored: len(job.Put), Removed: true}
	for _, l := range job.Expected {
		_, found := ids[recordOf(&l)]
		result.Found = append(result.Found, found)
	}
	s.jobDone(result)
}
