package member

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/rules/queue"
)

// Job is one piece of work for a member's store: a write, or reading it all back.
// Its slices stay as they are until JobDone.
type Job struct {
	Put, Remove []Lease
	Load        bool
	Expected    []Lease // what a Load should find, in order of ID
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

// storeTracker is the lab's own note of what the store should hold. A store's word is
// not taken for it: the store is read back after its 1st, 2nd, 4th... write, at each
// phase's end, after a crash and when the run ends.
type storeTracker struct {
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
	early      []Lease // to be offered once the store has been replayed

	model modelStore
}

// record is a lease's name in the store. Two whole words are quick to hash and to sort.
type record struct{ event, token uint64 }

func (l *Lease) record() record { return record{uint64(l.ID)<<8 | uint64(l.Stream), uint64(l.Token)} }

func (a record) compare(b record) int {
	if a.event != b.event {
		return cmp.Compare(a.event, b.event)
	}
	return cmp.Compare(a.token, b.token)
}

type entry struct {
	lease    Lease // as it would be replayed
	readBack bool
}

func (m *Member) openStore() {
	m.store.used = slices.ContainsFunc(m.classes, func(c class) bool { return c.durable })
	if m.store.used && m.Store == nil {
		m.openModelStore()
	}
}

func (s *storeTracker) has(l *Lease) bool {
	_, ok := s.entries[l.record()]
	return ok
}

// mark notes how far a lease has got, in case the store replays it.
func (m *Member) mark(l *Lease, kind Kind) {
	if len(m.store.entries) > 0 && m.classes[l.Class].durable {
		m.store.mark(l, kind)
	}
}

func (s *storeTracker) mark(l *Lease, kind Kind) {
	if e, ok := s.entries[l.record()]; ok {
		e.lease.Kind = max(e.lease.Kind, kind)
		s.entries[l.record()] = e
	}
}

func (s *storeTracker) idle() bool { return !s.working && !s.reloading }

func (s *storeTracker) crashed() {
	s.orphan = s.working
	s.reloading = len(s.entries) > 0 || len(s.early) > 0
	s.loadWanted = s.reloading
}

// CheckStore asks for the store to be read back.
func (m *Member) CheckStore() { m.store.loadWanted = m.store.loadWanted || len(m.store.entries) > 0 }

// StartJob gives the store work, if there is some and none is under way. An owner
// calls it when an instant's moves are over, so that they share one commit.
func (m *Member) StartJob() {
	if s := &m.store; s.used && !s.working && (m.queue.HasWrite() || s.loadWanted || m.Line.Stopped()) {
		m.startJob()
	}
}

func (m *Member) startJob() {
	s := &m.store
	switch {
	case !s.loadWanted && m.planWrite():
	case s.loadWanted || m.Line.Stopped() && !s.verified && len(s.entries) > 0:
		s.planLoad()
	default:
		return
	}
	s.working, s.began = true, m.Line.Now
	m.Store(m, s.job)
}

func (m *Member) planWrite() bool {
	write, ok := m.queue.NextWrite()
	if !ok {
		return false
	}
	s := &m.store
	if s.job = (Job{Put: s.job.Put[:0], Remove: s.job.Remove[:0]}); s.entries == nil {
		s.entries = map[record]entry{}
	}
	for i := range write.Put {
		l := m.leaseOf(&write.Put[i])
		s.job.Put, s.entries[l.record()], s.verified = append(s.job.Put, l), entry{lease: l}, false
	}
	for i := range write.Remove {
		s.job.Remove = append(s.job.Remove, m.leaseOf(&write.Remove[i]))
	}
	return true
}

func (s *storeTracker) planLoad() {
	s.job, s.loadWanted = Job{Load: true, Expected: make([]Lease, len(s.entries))}, false
	for i, r := range slices.SortedFunc(maps.Keys(s.entries), record.compare) {
		s.job.Expected[i] = s.entries[r].lease
	}
}

// StoreBusy returns when the job under way began.
func (m *Member) StoreBusy() (since time.Duration, busy bool) { return m.store.began, m.store.working }

// JobDone takes the result of a real store's job.
func (m *Member) JobDone(result JobResult) {
	m.Owner.StoodStill(m.Line.Now - m.store.began)
	m.jobDone(result)
	m.Owner.Wake()
}

func (m *Member) jobDone(result JobResult) {
	s := &m.store
	if result.Err != nil {
		m.Owner.StoreFailed(result.Err)
	}
	if s.job.Load {
		m.readBack(result)
	} else {
		m.written(result)
		m.moved = m.Line.Now
	}
	s.working, s.orphan, s.job.Expected = false, false, nil
	if len(s.entries) == 0 {
		s.entries = nil // a map keeps its buckets
	}
}

func (m *Member) written(result JobResult) {
	s := &m.store
	for i := range s.job.Put {
		l := &s.job.Put[i]
		if result.fate(i) == queue.Synced {
			m.Owner.Stored(l)
			continue
		}
		unstored := s.entries[l.record()].lease
		if delete(s.entries, l.record()); s.orphan && unstored.Kind != Spent {
			m.wipe(l)
		}
	}
	for i := 0; result.Removed && i < len(s.job.Remove); i++ {
		delete(s.entries, s.job.Remove[i].record())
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

func (m *Member) readBack(result JobResult) {
	s := &m.store
	s.verified = true
	replaying := s.reloading && !s.loadWanted
	for i, expected := range s.job.Expected {
		l, found := s.entries[expected.record()].lease, i < len(result.Found) && result.Found[i]
		s.entries[l.record()] = entry{lease: l, readBack: found}
		switch {
		case found && replaying:
			m.replay(l)
		case !found && (result.Err == nil || replaying):
			m.missing(l, result.Err == nil)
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

func (m *Member) missing(l Lease, forCertain bool) {
	if delete(m.store.entries, l.record()); forCertain {
		m.Owner.NotStored(&l)
	}
	if m.store.reloading {
		m.settle(&l, Ending{Outcome: ledger.Dropped, Cause: "not in the store after a crash"})
	}
}

func (m *Member) replay(l Lease) {
	m.Census.Join(l.Scope)
	var restored item
	m.pack(&restored, &l)
	m.queue.Restore(m.Line.At, restored)
}

func byID(a, b Lease) int { return a.record().compare(b.record()) }
