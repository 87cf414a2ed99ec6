package station

import "time"

// CommitTime is how long each job takes in the store of the sim clock and of virtual time.
const CommitTime = 2 * time.Millisecond

// modelStore is a store in memory that never fails.
type modelStore struct {
	used   bool
	ids    map[uint32]struct{}
	commit alarm
}

func (s *Station) openVault() {
	s.vault.model = modelStore{
		used: s.NeedsStore() && !s.cfg.Store, ids: map[uint32]struct{}{},
		commit: alarm{rank: commitRank, ring: s.commitModelJob},
	}
}

func (s *Station) startModelJob() {
	if !s.vault.model.used || s.stopped {
		return
	}
	if s.NextJob() != nil {
		s.alarms.set(&s.vault.model.commit, s.at+CommitTime)
	}
}

func (s *Station) commitModelJob() {
	job, ids := s.vault.job, s.vault.model.ids
	for _, m := range job.Put {
		ids[m.ID] = struct{}{}
	}
	for _, m := range job.Remove {
		delete(ids, m.ID)
	}
	result := JobResult{Stored: len(job.Put), Removed: true}
	for _, m := range job.Expected {
		_, found := ids[m.ID]
		result.Found = append(result.Found, found)
	}
	s.jobDone(result)
}

func (s *Station) flushModelStore() {
	for s.vault.model.used {
		if s.NextJob() == nil && !s.vault.working {
			return
		}
		s.commitModelJob()
	}
}
