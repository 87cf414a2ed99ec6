package books_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/modeltest"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/report"
)

const ms = time.Millisecond

// witness tells the books of work that is done somewhere else, with no member and no backlog.
type witness struct {
	*books.Books
	line timeline.Timeline
	load []schedule.Message
}

func newWitness(t *testing.T) *witness {
	log, load := modeltest.Load(t, `
window: 1s
classes: [{name: job, kind: command}]
subscribers: [{name: s, members: 2}]
phases: [{name: load, duration: 1s, burst: 4}]`)
	w := &witness{load: load}
	w.Books = books.New(books.Config{Log: log, Line: &w.line, Observer: books.Unobserved{}, OutsideBus: true})
	return w
}

// receipt says that a member has just spent 10 ms on an event.
func (w *witness) receipt(at time.Duration, member int, id uint32, outcome ledger.Outcome) {
	w.line.CatchUp(at - 10*ms)
	l := &lease.Lease{Message: w.load[id-1]}
	if !w.Arrived(l) {
		return
	}
	owedSince, first := w.Taken(l)
	w.Began(l, first)
	w.line.CatchUp(at)
	w.Handled(10*ms, 1)
	if w.Ended(l, lease.Ending{Outcome: outcome, Handled: true, OwedSince: owedSince}) {
		w.Members.Credit(member)
	}
}

func (w *witness) close() books.Result {
	w.line.Stop()
	return w.Close(books.Closing{At: time.Second, Publication: ledger.Publication{Published: 4}}, books.Inventory{})
}

func TestReceiptsAloneGiveCountsAndAges(t *testing.T) {
	w := newWitness(t)
	w.receipt(20*ms, 0, 1, ledger.Completed)
	w.receipt(40*ms, 1, 2, ledger.Completed)
	w.receipt(60*ms, 0, 3, ledger.Completed)
	w.receipt(80*ms, 0, 4, ledger.Completed)

	total := w.close().Total

	assert.Equal(t, report.Outcomes{Completed: 4}, total.Outcomes)
	assert.EqualValues(t, []report.Millis{40, 50, 80, 10}, []report.Millis{total.AgeStart.Mean, total.AgeEnd.Mean, total.AgeEnd.Max, total.Handler.Max})
	assert.Equal(t, []int64{3, 1}, []int64{total.Members["s-1"].Completed, total.Members["s-2"].Completed})
}

func TestASecondReceiptIsADuplicateAndNoSecondCompletion(t *testing.T) {
	w := newWitness(t)
	w.receipt(20*ms, 0, 1, ledger.Completed)
	w.receipt(40*ms, 1, 1, ledger.Completed)

	result := w.close()

	assert.Equal(t, []int64{1, 1, 0}, []int64{result.Total.Completed, result.Total.Duplicates, result.Total.Members["s-2"].Completed})
	require.Len(t, result.Repeats, 1)
	assert.Equal(t, []report.Range{{First: 1, Last: 1}}, result.Repeats[0].IDs)
}

func TestWithoutAReceiptOnlyTheBusCanAccountForAnEvent(t *testing.T) {
	w := newWitness(t)
	w.receipt(20*ms, 0, 1, ledger.Returned)
	w.receipt(40*ms, 1, 1, ledger.Completed)
	w.Bus.Remaining([]uint64{2}, nil)
	w.Expect(w.load[2], ledger.Dropped, "acknowledged and never done")

	result := w.close()

	assert.Equal(t, report.Outcomes{Completed: 1, Pending: 1, Dropped: 1, Unaccounted: 1}, result.Total.Outcomes)
	ids := map[report.Outcome]uint64{}
	for _, loss := range result.Losses {
		ids[loss.Outcome] = loss.IDs[0].First
	}
	assert.Equal(t, map[report.Outcome]uint64{report.Pending: 2, report.Dropped: 3, report.Unaccounted: 4}, ids)
}

func TestAnEventThatArrivedAndThatNobodyCanShowIsMisplaced(t *testing.T) {
	w := newWitness(t)
	w.Arrived(&lease.Lease{Message: w.load[0]})

	violations := w.close().Violations

	require.Len(t, violations, 1)
	assert.Equal(t, report.Misplaced, violations[0].Breach)
}
