package live

import (
	"math"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/report"
)

// Site is a place where some of a run's subscribers live: this process, or another.
// A run calls Start, then Status from time to time, then Stop and Close once each.
// None of them may wait without a bound.
type Site interface {
	// Start makes epoch the instant from which the run's times count.
	Start(epoch time.Time)

	// Status returns at once, even if with news that is a little old.
	Status() Status

	// Stop ends the handling and lets blocked senders go. It names the subscribers
	// that have published events outstanding.
	Stop(published uint32) []report.Stuck

	// Close closes the books, and returns them by index in Plan.Subscribers.
	Close(books.Closing) map[int]books.Result
}

// Status is how a site's subscribers are getting on.
type Status struct {
	Idle    bool          // none has work
	Seen    int64         // the fewest events that any has been given, or told are lost
	Moved   time.Duration // the last sign of life
	Waited  time.Duration // until when a program was waited for
	Excused bool          // a declared fault or service time is under way
	Paused  time.Duration // for how long its process stood still, if that spoilt the run
	Stuck   bool          // a handler or a store has not returned within the progress limit
}

// Nobody is the status of a site with no subscribers.
var Nobody = Status{Idle: true, Seen: math.MaxInt64}

// And is the status of two groups of subscribers together.
func (s Status) And(other Status) Status {
	return Status{
		Idle: s.Idle && other.Idle, Seen: min(s.Seen, other.Seen), Moved: max(s.Moved, other.Moved), Waited: max(s.Waited, other.Waited),
		Excused: s.Excused || other.Excused, Stuck: s.Stuck || other.Stuck, Paused: max(s.Paused, other.Paused),
	}
}
