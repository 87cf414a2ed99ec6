package station

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
)

// Job is one piece of work for a subscriber's store: a write, or reading it all back.
type Job struct {
	Put, Remove []schedule.Message
	Load        bool
	Expected    []schedule.Message // what a Load should find, in order of ID
}

// JobResult is what came of a Job.
type JobResult struct {
	Stored  int // the first so many of Put
	Removed bool
	Found   []bool // as Expected
	Err     error
}

// vault is the lab's own note of what the store should hold. A store's word is not
// taken for it: the store is read back after its 1st, 2nd, 4th... write, at each
// phase's end, after a crash and when the run ends.
type vault struct {
	entries map[uint32]entry
	job     Job
	working bool
	began   time.Duration
	orphan  bool // the mailbox that asked for the job has crashed since
	writes  int

	loadWanted bool
	verified   bool // nothing has been put since the last reading
	reloading  bool
	early      []schedule.Message  // to be offered once the store has been replayed
	replays    map[uint32]struct{} // replayed, and handed over once before

	model modelStore
}

type entry struct {
	message  schedule.Message
	readBack bool
}

func (v *vault) has(id uint32) bool {
	_, ok := v.entries[id]
	return ok
}

func (v *vault) idle() bool { return !v.working && !v.reloading }

func (v *vault) crashed() {
	v.orphan, v.replays = v.working, nil
	v.reloading = len(v.entries) > 0 || len(v.early) > 0
	v.loadWanted = v.reloading
}

// NeedsStore reports whether any of the subscriber's classes is durable.
func (s *Station) NeedsStore() bool {
	return slices.ContainsFunc(s.classes, func(c class) bool { return c.durable })
}

// NextJob returns work for the store, unless there is none or some is under way.
// The job is the station's, and stays as it is until JobDone.
func (s *Station) NextJob() *Job {
	v := &s.vault
	switch {
	case v.working:
		return nil
	case !v.loadWanted && s.planWrite():
	case v.loadWanted || s.stopped && !v.verified && len(v.entries) > 0:
		v.planLoad()
	default:
		return nil
	}
	v.working, v.began = true, s.now
	return &v.job
}

func (s *Station) planWrite() bool {
	write, ok := s.queue.NextWrite()
	if !ok {
		return false
	}
	v := &s.vault
	if v.job = (Job{Put: v.job.Put[:0], Remove: v.job.Remove[:0]}); v.entries == nil {
		v.entries = map[uint32]entry{}
	}
	for i := range write.Put {
		m := messageOf(&write.Put[i])
		v.job.Put, v.entries[m.ID], v.verified = append(v.job.Put, m), entry{message: m}, false
	}
	for i := range write.Remove {
		v.job.Remove = append(v.job.Remove, messageOf(&write.Remove[i]))
	}
	return true
}

func (v *vault) planLoad() {
	v.job, v.loadWanted = Job{Load: true}, false
	for _, id := range slices.Sorted(maps.Keys(v.entries)) {
		v.job.Expected = append(v.job.Expected, v.entries[id].message)
	}
}

// StoreBusy returns when the job under way began.
func (s *Station) StoreBusy() (since time.Duration, busy bool) { return s.vault.began, s.vault.working }

// JobDone takes the result of the last NextJob.
func (s *Station) JobDone(now time.Duration, result JobResult) {
	s.Advance(now)
	s.gauges.stoodStill(now - s.vault.began)
	s.jobDone(result)
	s.dispatch()
}

func (s *Station) jobDone(result JobResult) {
	v := &s.vault
	if result.Err != nil {
		s.Note(s.now, "store: "+result.Err.Error())
		s.gauges.phase.storeErrors++
	}
	if v.job.Load {
		s.readBack(result)
	} else {
		s.written(result)
		s.history.lastMoved = s.now
	}
	v.working, v.orphan, v.job.Expected = false, false, nil
	if len(v.entries) == 0 {
		v.entries = nil // a map keeps its buckets
	}
}

func (s *Station) written(result JobResult) {
	v := &s.vault
	for i, m := range v.job.Put {
		if i < result.Stored {
			s.admitted(m)
			continue
		}
		delete(v.entries, m.ID)
		if v.orphan && !s.ledger.Ended(m.ID) {
			s.wipe(m)
		}
	}
	for i := 0; result.Removed && i < len(v.job.Remove); i++ {
		delete(v.entries, v.job.Remove[i].ID)
	}
	if !v.orphan {
		s.queue.Wrote(s.at, result.Stored, result.Removed)
	}
	if result.Stored > 0 {
		v.writes++
		v.loadWanted = v.loadWanted || v.writes&(v.writes-1) == 0
	}
}

func (s *Station) readBack(result JobResult) {
	v := &s.vault
	v.verified = true
	replaying := v.reloading && !v.loadWanted
	for i, m := range v.job.Expected {
		id, found := m.ID, i < len(result.Found) && result.Found[i]
		v.entries[id] = entry{message: m, readBack: found}
		switch {
		case found && replaying:
			s.replay(m)
		case !found && (result.Err == nil || replaying):
			delete(v.entries, id)
			if result.Err == nil {
				s.ledger.Violate(s.now, m, report.NotStored)
			}
			if v.reloading && !s.ledger.Ended(id) {
				s.end(m, ledger.Dropped, "not in the store after a crash")
			}
		}
	}
	if replaying {
		early := v.early
		v.early, v.reloading = nil, false
		slices.SortFunc(early, byID)
		for _, m := range early {
			s.offer(m)
		}
	}
}

func (s *Station) replay(m schedule.Message) {
	if s.ledger.Started(m) || s.ledger.Ended(m.ID) {
		if s.vault.replays == nil {
			s.vault.replays = map[uint32]struct{}{}
		}
		s.vault.replays[m.ID] = struct{}{}
	}
	s.joinedQueue(m)
	var restored item
	s.pack(&restored, m)
	s.queue.Restore(s.at, restored)
}

func byID(a, b schedule.Message) int { return cmp.Compare(a.ID, b.ID) }
