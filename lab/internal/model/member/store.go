package member

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/internal/rules/queue"
	"github.com/pressurelab/pressurelab/lab/report"
)

// Job is one piece of work for a member's store: a write, or reading it all back.
// Its slices stay as they are until JobDone.
type Job struct {
	Put, Remove []lease.Lease
	Load        bool
	Expected    []lease.Lease // what a Load should find, in order of ID
}

// JobResult is what came of a Job.
type JobResult struct {
	Stored   int   // the first so many of Put,
	TooLarge []int // but for these, in order
	Removed  bool
	Found    []bool // as Expected
	Err      error
}

func (r JobResult) fate(put int) queue.Fate {
	if _, skipped := slices.BinarySearch(r.TooLarge, put); put >= r.Stored || skipped {
		return queue.NotStored
	}
	return queue.Synced
}

// store is the lab's own note of what the store should hold. A store's word is
// not taken for it: the store is read back after its 1st, 2nd, 4th... write, at each
// phase's end, after a crash and when the run ends.
type store struct {
	member  *Member
	used    bool
	entries map[record]entry
	job     Job
	working bool
	began   time.Duration
	orphan  bool // the mailbox that asked for the job has crashed since
	writes  int

	loadWanted bool
	verified   bool // nothing has been put since the last reading
	reloading  bool
	early      []lease.Lease // to be offered once the store has been replayed

	crashCause string
	commit     timeline.Timer // of the model's own store; it has no Ring with a real one
}

// record is a lease's name in the store. Two whole words are quick to hash and to sort.
type record struct{ event, token uint64 }

func recordOf(l *lease.Lease) record {
	return record{uint64(l.ID)<<8 | uint64(l.Stream), uint64(l.Token)}
}

func (a record) compare(b record) int {
	if a.event != b.event {
		return cmp.Compare(a.event, b.event)
	}
	return cmp.Compare(a.token, b.token)
}

type entry struct {
	lease    lease.Lease // as it would be replayed
	readBack bool
}

func (s *store) open(m *Member) {
	s.member, s.used = m, slices.ContainsFunc(m.classes, func(c class) bool { return c.durable })
	if s.used && m.Store == nil {
		s.commit = m.timer(timeline.Commit, s.commitInModel)
		m.Store = func(*Member, Job) { m.Line.Set(&s.commit, m.Line.At+CommitTime) }
	}
}

// CommitTime is how long each job takes in the store of the sim clock and of virtual time, which never fails.
const CommitTime = 2 * time.Millisecond

func (s *store) commitInModel() {
	s.jobDone(JobResult{Stored: len(s.job.Put), Removed: true, Found: slices.Repeat([]bool{true}, len(s.job.Expected))})
}

func (s *store) has(l *lease.Lease) bool {
	_, ok := s.entries[recordOf(l)]
	return ok
}

// mark notes how far a lease has got, in case the store replays it.
func (s *store) mark(l *lease.Lease, kind lease.Kind) {
	if s.entries != nil {
		s.raise(l, kind)
	}
}

func (s *store) raise(l *lease.Lease, kind lease.Kind) {
	if !s.member.classes[l.Class].durable {
		return
	}
	if e, ok := s.entries[recordOf(l)]; ok {
		e.lease.Kind = max(e.lease.Kind, kind)
		s.entries[recordOf(l)] = e
	}
}

func (s *store) idle() bool { return !s.working && !s.reloading }

func (s *store) each(visit func(lease.Lease, lease.Place)) {
	for _, l := range s.early {
		visit(l, lease.InMailbox)
	}
	for _, e := range s.entries {
		if e.readBack {
			visit(e.lease, lease.InStore)
		} else {
			visit(e.lease, lease.InMailbox)
		}
	}
}

// wipe ends a lease that was in memory at a crash, unless it has another home.
func (s *store) wipe(l *lease.Lease) {
	switch m := s.member; {
	case s.has(l):
	case m.classes[l.Class].byPublisher: // still the publisher's to write
		s.early = append(s.early, *l)
	default:
		m.settle(l, lease.Ending{Outcome: ledger.Dropped, Cause: s.crashCause})
	}
}

func (s *store) crashed() {
	s.orphan = s.working
	s.reloading = len(s.entries) > 0 || len(s.early) > 0
	s.loadWanted = s.reloading
}

// CheckStore asks for the store to be read back.
func (m *Member) CheckStore() { m.store.loadWanted = m.store.loadWanted || len(m.store.entries) > 0 }

// HasJob reports whether the store is free, and there may be work for it.
func (m *Member) HasJob() bool {
	return m.store.used && !m.store.working && (m.queue.HasWrite() || m.store.loadWanted || m.Line.Stopped())
}

// StartJob gives the store that work.
func (m *Member) StartJob() {
	if m.HasJob() {
		m.store.startJob()
	}
}

// Flush is called once the timeline has stopped. A real store then gets its last jobs.
func (m *Member) Flush() {
	m.queue.RetryRemovals()
	for m.StartJob(); m.store.commit.Ring != nil && m.store.working; m.StartJob() {
		m.store.commitInModel()
	}
}

func (s *store) startJob() {
	m := s.member
	switch {
	case !s.loadWanted && s.planWrite():
	case s.loadWanted || m.Line.Stopped() && !s.verified && len(s.entries) > 0:
		s.planLoad()
	default:
		return
	}
	s.working, s.began = true, m.Line.Now
	m.Store(m, s.job)
}

func (s *store) planWrite() bool {
	m := s.member
	write, ok := m.queue.NextWrite()
	if !ok {
		return false
	}
	if s.job = (Job{Put: s.job.Put[:0], Remove: s.job.Remove[:0]}); s.entries == nil {
		s.entries = map[record]entry{}
	}
	for i := range write.Put {
		l := m.leaseOf(&write.Put[i])
		s.job.Put, s.entries[recordOf(&l)], s.verified = append(s.job.Put, l), entry{lease: l}, false
	}
	for i := range write.Remove {
		s.job.Remove = append(s.job.Remove, m.leaseOf(&write.Remove[i]))
	}
	return true
}

func (s *store) planLoad() {
	s.job, s.loadWanted = Job{Load: true, Expected: make([]lease.Lease, len(s.entries))}, false
	for i, r := range slices.SortedFunc(maps.Keys(s.entries), record.compare) {
		s.job.Expected[i] = s.entries[r].lease
	}
}

// StoreBusy returns when the job under way began.
func (m *Member) StoreBusy() (since time.Duration, busy bool) { return m.store.began, m.store.working }

// JobDone takes the result of a real store's job.
func (m *Member) JobDone(result JobResult) {
	m.Books.StoodStill(m.Line.Now - m.store.began)
	m.store.jobDone(result)
	m.Owner.Wake()
}

func (s *store) jobDone(result JobResult) {
	m := s.member
	if result.Err != nil {
		m.Books.StoreFailed(result.Err)
	}
	if s.job.Load {
		s.readBack(result)
	} else {
		s.written(result)
		m.Books.Moved()
	}
	s.working, s.orphan, s.job.Expected = false, false, nil
	if len(s.entries) == 0 {
		s.entries = nil // a map keeps its buckets
	}
}

func (s *store) written(result JobResult) {
	m := s.member
	for i := range s.job.Put {
		l := &s.job.Put[i]
		if result.fate(i) == queue.Synced {
			m.Books.Stored(l)
			continue
		}
		unstored := s.entries[recordOf(l)].lease
		if delete(s.entries, recordOf(l)); s.orphan && unstored.Kind != lease.Spent {
			s.wipe(l)
		}
	}
	for i := 0; result.Removed && i < len(s.job.Remove); i++ {
		delete(s.entries, recordOf(&s.job.Remove[i]))
	}
	if !s.orphan {
		m.queue.WrotePuts(m.Line.At, result.fate)
		m.queue.WroteRemovals(result.Removed)
	}
	if result.Stored > 0 {
		s.writes++
		s.loadWanted = s.loadWanted || s.writes&(s.writes-1) == 0
	}
}

func (s *store) readBack(result JobResult) {
	m := s.member
	s.verified = true
	replaying := s.reloading && !s.loadWanted
	for i, expected := range s.job.Expected {
		l, found := s.entries[recordOf(&expected)].lease, i < len(result.Found) && result.Found[i]
		s.entries[recordOf(&l)] = entry{lease: l, readBack: found}
		switch {
		case found && replaying:
			s.replay(l)
		case !found && (result.Err == nil || replaying):
			s.missing(l, result.Err == nil)
		}
	}
	if replaying {
		early := s.early
		s.early, s.reloading = nil, false
		slices.SortFunc(early, byID)
		for _, l := range early {
			m.receive(&l)
		}
	}
}

func (s *store) missing(l lease.Lease, forCertain bool) {
	m := s.member
	if delete(s.entries, recordOf(&l)); forCertain {
		m.Books.Violate(l.Message, report.NotStored)
	}
	if s.reloading {
		m.settle(&l, lease.Ending{Outcome: ledger.Dropped, Cause: "not in the store after a crash"})
	}
}

func (s *store) replay(l lease.Lease) {
	m := s.member
	m.Census.Join(l.Scope)
	var restored item
	m.pack(&restored, &l)
	m.queue.Restore(restored)
}

func byID(a, b lease.Lease) int { return recordOf(&a).compare(recordOf(&b)) }
