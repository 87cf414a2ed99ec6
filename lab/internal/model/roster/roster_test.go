package roster_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/internal/model/backlog"
	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/modeltest"
	"github.com/pressurelab/pressurelab/lab/internal/model/roster"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/report"
)

const ms = time.Millisecond

// group is a roster before a queue of 40 events of 10 ms each. It starts with one member, and has room for three.
type group struct {
	*roster.Roster
	line  timeline.Timeline
	books *books.Books
}

func newGroup(t *testing.T) *group {
	log, load := modeltest.Load(t, `
window: 1s
classes: [{name: job, kind: command}]
subscribers: [{name: s, members: 1, service: 10ms, consume: {prefetch: 4}}]
phases: [{name: load, duration: 1s, burst: 40}, {name: more, duration: 1s, rate: 0, set: {s.members: 3}}]`)
	g := new(group)
	g.books = books.New(books.Config{Log: log, Line: &g.line, Observer: books.Unobserved{}})
	var err error
	g.Roster, err = roster.New(roster.Config{Plan: log.Plan, Line: &g.line, Books: g.books, Wake: g.dispatch})
	require.NoError(t, err)
	cfg := backlog.Config{Consume: *log.Plan.Subscribers[0].Consume, MostMembers: 3, Line: &g.line, Books: g.books, Offer: g.Offer, Wake: g.dispatch}
	g.Backlog = backlog.NewQueue(cfg)
	admission := backlog.NewAdmission(cfg, g.Backlog, nil)
	for _, m := range load {
		l := &lease.Lease{Message: m}
		g.books.Arrived(l)
		admission.Admit(l, nil, false)
	}
	g.dispatch()
	return g
}

func (g *group) dispatch() {
	for g.Work(); g.Backlog.Lend(); {
		g.Work()
	}
}

// at makes a request of the roster in mid-run.
func (g *group) at(when time.Duration, request func()) {
	g.line.CatchUp(when)
	request()
	g.dispatch()
}

// finish returns each member's completions, when the last was, and how many deliveries were repeats.
func (g *group) finish(t *testing.T) (completed [3]int64, last report.Millis, repeats int64) {
	g.line.CatchUp(time.Second)
	total := g.books.Close(books.Closing{At: time.Second, Publication: ledger.Publication{Published: 40}}, books.Inventory{}).Total
	require.Equal(t, report.Outcomes{Completed: 40}, total.Outcomes)
	return [3]int64{total.Members["s-1"].Completed, total.Members["s-2"].Completed, total.Members["s-3"].Completed}, total.AgeEnd.Max, total.Duplicates
}

func TestAMemberIsMadeWhenItIsStartedAndTakesItsShare(t *testing.T) {
	g := newGroup(t)
	g.at(100*ms, func() {
		assert.Nil(t, g.Member(2))
		g.Start(2)
	})
	assert.Equal(t, roster.In, g.State(2))

	completed, last, repeats := g.finish(t)

	assert.Equal(t, [3]int64{25, 0, 15}, completed)
	assert.EqualValues(t, 250, last)
	assert.Zero(t, repeats)
	assert.Nil(t, g.Member(1), "nobody asked for it")
}

func TestAStoppedMemberFinishesWhatItHasBegunHandsBackTheRestAndIsFreed(t *testing.T) {
	g := newGroup(t)
	g.at(0, func() { g.Start(1) })
	g.at(25*ms, func() { g.Stop(1, 0) })
	assert.Equal(t, roster.Leaving, g.State(1))
	g.line.CatchUp(30 * ms)
	assert.Equal(t, roster.Gone, g.State(1))
	assert.Nil(t, g.Member(1))

	completed, _, repeats := g.finish(t)

	assert.Equal(t, [3]int64{37, 3, 0}, completed)
	assert.Zero(t, repeats)
}

func TestAKilledMemberLosesAllThatItHeldAndStaysOutUntilItIsRestarted(t *testing.T) {
	g := newGroup(t)
	var restart func()
	g.at(25*ms, func() { restart = g.Kill(0, "killed") })
	assert.Equal(t, roster.Starting, g.State(0))
	g.at(100*ms, restart)

	_, last, repeats := g.finish(t)

	assert.EqualValues(t, 100+38*10, last)
	assert.EqualValues(t, 1, repeats, "the one that it had begun")
}

func TestAMemberThatIsStartedWhileItIsPausedHoldsItsPrefetchUntilItResumes(t *testing.T) {
	g := newGroup(t)
	var resume func()
	g.at(10*ms, func() { resume = g.Pause(1, 500*ms) })
	g.at(20*ms, func() { g.Start(1) })
	g.at(500*ms, resume)

	completed, last, _ := g.finish(t)

	assert.Equal(t, [3]int64{36, 4, 0}, completed)
	assert.EqualValues(t, 540, last)
}
