package mailbox

import (
	"cmp"
	"slices"
	"time"
)

// Snapshot is a mailbox at one instant.
type Snapshot struct {
	Counts     // of all classes together
	Classes    map[string]Counts
	Controlled bool          // the mode
	Switches   int           // changes of mode so far
	Oldest     time.Duration // the age of the longest unserved update, waiting or in flight
	Bytes      int64         // the waiting messages' sizes, and an estimate of the queue's own
	StoreErr   error         // why the store's last write failed, or why it makes the handler fail

	Workers       int   // how many handlers may run at once
	Blocked       int   // calls of Put that wait for room
	DeadLetters   int   // commands, counted as Waiting, that DeadLetter has yet to take
	DeadLetterErr error // why not
	Unreadable    int   // records that the store had set aside when the mailbox opened
	SetAside      int   // records that it has set aside now, those included
	Kept          int   // failed messages, counted as Waiting, that it could not set aside or remove
	Unclassed     int64 // messages, counted as Offered and Rejected, that named no class of this mailbox
}

// Counts says where messages are. Offered and Replayed add up to the ten
// fields that follow them.
type Counts struct {
	Offered  int64 // put
	Replayed int64 // found in the store on opening, or put back

	Completed, Failed        int64
	Replaced, Sampled, Stale int64
	Evicted                  int64
	Rejected                 int64
	Uncertain                int64 // the store could not say whether it has them
	Waiting, Handling        int64 // after Shutdown, what was left over

	Stored int64 // synced to the store since opening
}

func (c *Counts) end(outcome outcome, n int) {
	if outcome == completed {
		c.Completed += int64(n)
	} else {
		c.Failed += int64(n)
	}
}

func (c *Counts) add(d Counts) {
	c.Offered += d.Offered
	c.Replayed += d.Replayed
	c.Completed += d.Completed
	c.Failed += d.Failed
	c.Replaced += d.Replaced
	c.Sampled += d.Sampled
	c.Stale += d.Stale
	c.Evicted += d.Evicted
	c.Rejected += d.Rejected
	c.Uncertain += d.Uncertain
	c.Waiting += d.Waiting
	c.Handling += d.Handling
	c.Stored += d.Stored
}

// Snapshot returns the counters, the queue and the mode, all of the same instant.
func (m *Mailbox[T]) Snapshot() Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	oldest := m.oldest(time.Since(m.epoch))
	unfinished := m.unfinished() // last, since it moves the counts
	s := Snapshot{
		Counts:     Counts{Offered: m.unclassed, Rejected: m.unclassed},
		Unclassed:  m.unclassed,
		Classes:    make(map[string]Counts, len(m.counts)),
		Controlled: m.queue.Controlled(),
		Oldest:     oldest,
		Bytes:      m.queue.Bytes() + m.express.bytes(),
		Workers:    m.config.Workers,
		Blocked:    len(m.blocked),
	}
	if m.meter != nil {
		s.Switches = m.meter.switches
	}
	if w := m.writer; w != nil {
		s.StoreErr = cmp.Or(w.ousted, w.putErr, w.removeErr, w.failures.refused.refusal, m.outage())
		s.Unreadable, s.SetAside = w.unreadable, len(w.claims.aside)
		s.Kept = len(w.failures.all()) - m.unwritten
	}
	s.DeadLetters, s.DeadLetterErr = len(m.deadLetters.line), m.deadLetters.refusal
	byClass := slices.Clone(m.counts)
	m.eachTicket(func(t *ticket[T], handling bool) {
		if handling {
			byClass[t.Item().Class].Handling++
		} else {
			byClass[t.Item().Class].Waiting++
			s.Bytes += int64(t.Item().Size)
		}
	})
	for _, message := range unfinished[:min(len(unfinished), m.config.BatchSize)] {
		counts := &byClass[m.classNamed(message.Class)]
		counts.Waiting--
		counts.Handling++
	}
	for i, counts := range byClass {
		counts.Waiting += int64(m.queue.ClassLen(i))
		s.Classes[m.config.Classes[i].Name] = counts
		s.add(counts)
	}
	return s
}

func (m *Mailbox[T]) oldest(now time.Duration) (age time.Duration) {
	if due, ok := m.queue.OldestDue(); ok {
		age = max(age, now-due)
	}
	m.eachTicket(func(t *ticket[T], _ bool) { age = max(age, now-t.Item().Due) })
	if rest := m.unfinished(); len(rest) > 0 {
		age = max(age, now-m.sinceEpoch(rest[0].At))
	} else if r := m.express.first; r != nil {
		age = max(age, now-m.sinceEpoch(r.messages[0].At))
	}
	return age
}
