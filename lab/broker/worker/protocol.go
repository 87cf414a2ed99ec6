package worker

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/driver/live"
	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// root is above every subject of the coordination:
//
//	root.pool.POOL.call     every worker of a pool answers
//	root.id.WORKER.hire     one worker
//	root.id.WORKER.RUN.*    one worker, while that run has it
//	root.inbox.*            the answers
const root = "pressurelab.workers"

// anyone is the pool of the workers that serve any run. Those that a run starts for
// itself are in a pool that has the run's ID.
const anyone = "anyone"

func poolSubject(pool string) string       { return root + ".pool." + pool }
func workerSubject(id string) string       { return root + ".id." + id }
func jobSubject(worker, run string) string { return workerSubject(worker) + "." + run }

// isInbox keeps a forged question from making a worker publish on another's subject.
func isInbox(subject string) bool { return strings.HasPrefix(subject, root+".inbox.") }

var isID = regexp.MustCompile(`^[A-Za-z0-9]{1,64}$`).MatchString

const (
	pollEvery   = 50 * time.Millisecond
	pollLimit   = time.Second     // then it is taken for lost, and made again
	answerLimit = 5 * time.Second // for a question that takes no work
	workLimit   = 2 * time.Minute // for setting up, and for closing the books; polling goes on meanwhile

	// absenceLimit is how long the server may say that a worker is not there. It is
	// time enough for the worker to reconnect.
	absenceLimit = time.Second

	// lease is how long a worker stays with a run that has stopped polling. The run
	// gives up first, at answerLimit.
	lease = 2 * answerLimit
)

type nothing struct{}

// The verbs, in the order of a run. It polls from the hire to the release.
const (
	call    verb[nothing, presence]          = "call"
	hire    verb[string, nothing]            = "hire" // takes the run's ID
	poll    verb[int, news]                  = "poll" // takes how many events the run has had
	host    verb[order, nothing]             = "host"
	tell    verb[nothing, reading]           = "time"
	start   verb[reading, nothing]           = "start" // takes the epoch, by the worker's clock
	stop    verb[uint32, []report.Stuck]     = "stop"  // takes how many were published
	settle  verb[books.Closing, *settlement] = "settle"
	release verb[nothing, nothing]           = "release"
)

// presence is a worker's answer to a call.
type presence struct {
	ID, Name string
	Busy     bool
}

// storage is where a run wants its durable classes kept. It is a choice among the
// places that a worker already knows, never an address.
type storage string

const (
	ownFile        storage = ""
	busJetStream   storage = "jetstream on the bus"
	otherJetStream storage = "jetstream elsewhere"
)

// order is all that a worker takes from a run.
type order struct {
	Scenario scenario.Scenario
	Traces   [][]scenario.Arrival // by phase
	Members  []int
	Storage  storage
}

// pack takes the traces out of a resolved scenario, and the name of every file.
// Rates, bodies and service times are then written in place.
func pack(s scenario.Scenario) order {
	s.Phases, s.Classes, s.Subscribers = slices.Clone(s.Phases), slices.Clone(s.Classes), slices.Clone(s.Subscribers)
	for i := range s.Classes {
		s.Classes[i].Body = ""
	}
	for i := range s.Subscribers {
		s.Subscribers[i].ServiceFile, s.Subscribers[i].ServiceColumn = "", ""
	}
	o := order{Scenario: s}
	for i := range s.Phases {
		phase := &s.Phases[i]
		o.Traces = append(o.Traces, phase.Recorded)
		phase.Trace, phase.Recorded = "", nil
		phase.Rates, phase.Column, phase.RatesAre = "", "", ""
	}
	return o
}

// unpack believes nothing of an order.
func (o order) unpack() (scenario.Scenario, error) {
	s := o.Scenario
	if len(o.Traces) != len(s.Phases) {
		return s, errors.New("the traces do not match the phases")
	}
	if slices.ContainsFunc(s.Classes, func(c scenario.Class) bool { return c.Body != "" }) {
		return s, errors.New("a class names a file, and a worker opens none for a run")
	}
	if slices.ContainsFunc(s.Subscribers, func(sub scenario.Subscriber) bool { return sub.ServiceFile != "" }) {
		return s, errors.New("a subscriber names a file, and a worker opens none for a run")
	}
	for i := range s.Phases {
		if s.Phases[i].Trace != "" || s.Phases[i].Rates != "" {
			return s, errors.New("a phase names a file, and a worker opens none for a run")
		}
		s.Phases[i].Recorded = o.Traces[i]
	}
	s, err := s.Resolve()
	if err != nil {
		return s, err
	}
	members, previous := len(s.Members()), -1
	for _, member := range o.Members {
		if member <= previous || member >= members {
			return s, fmt.Errorf("subscriber number %d is out of order, or not in the scenario", member)
		}
		previous = member
	}
	return s, checkApart(s)
}

// news is the answer to a poll.
type news struct {
	Status live.Status
	Events []event // the next that the run has not had
}

// settlement is what a worker hands in at the end.
type settlement struct {
	Results map[int]books.Result
	Traffic bus.Traffic
	Store   string // empty if it needed none
	Notes   []string
}
