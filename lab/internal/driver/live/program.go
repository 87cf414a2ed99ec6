package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/model/receipts"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
)

// ProgramOpener makes a user's program the members of one subscriber, for one run.
type ProgramOpener func(context.Context, ProgramSetup) (Program, error)

// ProgramSetup is what a program is told about its run.
type ProgramSetup struct {
	Plan       *schedule.Plan
	Subscriber int // in Plan.Subscribers
	Bus        bus.Bus
}

// Program is a user's processes and their topic on the broker. A run calls Ready, Begin,
// TakeStock and Close once each, or Close at any point before it begins.
type Program interface {
	receipts.Processes

	// Ready returns once the members that have been started are reading.
	Ready(context.Context, Witness) error
	Begin(epoch time.Time)
	Publish(context.Context, schedule.Message, bus.Event) error

	// Over reports whether there is no use in waiting for more. It returns at once.
	Over() bool

	// TakeStock ends the processes. If the run was cut short, it does so at once.
	TakeStock(ctx context.Context, cutShort bool) ([]receipts.Missing, report.Program)
	Close(context.Context) error
}

// Witness takes what a program's members are seen to do, from any goroutine.
type Witness interface {
	// Done takes a line's word for an event.
	Done(member int, m schedule.Message)

	// Handle returns when a call has taken effect. Otherwise the error is a *receipts.Failure,
	// ErrStopped, or that of ctx, which ends when the caller goes.
	Handle(ctx context.Context, member int, events []schedule.Message) error

	Gone(member int) // follows Stop
	Note(what string)
}

// ErrStopped says that the run ended before a call did.
var ErrStopped = errors.New("the run has stopped")

// programClient joins a program to its subscriber.
type programClient struct {
	Program
	sub *subscriber
}

func (l *Local) openProgram(s *subscriber) (*programClient, error) {
	program, err := l.Programs[s.index](l.lifetime, ProgramSetup{Plan: l.Log.Plan, Subscriber: s.index, Bus: l.Bus})
	if err != nil {
		return nil, err
	}
	l.programs = append(l.programs, &programClient{program, s})
	return l.programs[len(l.programs)-1], nil
}

func (l *Local) awaitPrograms(ctx context.Context) error {
	starting, ctx := errgroup.WithContext(ctx)
	for _, p := range l.programs {
		starting.Go(func() error {
			err := p.Ready(ctx, p)
			if err != nil && len(l.programs) > 1 {
				return fmt.Errorf("%s: %w", p.sub.Name(), err)
			}
			return err
		})
	}
	return starting.Wait()
}

// offer gives an event to each program that takes it, and to the bus if anyone else does.
func (l *Local) offer(ctx context.Context, m schedule.Message) error {
	e, receptions := l.envelopes.Event(m), l.Log.Plan.Receptions
	for _, p := range l.programs {
		if receptions[p.sub.index].Classes[m.Class] {
			if err := p.Publish(ctx, m, e); err != nil {
				return err
			}
		}
	}
	if len(l.programs) > 0 && !slices.ContainsFunc(l.subscribers, func(s *subscriber) bool { return s.program == nil && receptions[s.index].Classes[m.Class] }) {
		return nil
	}
	return l.Bus.Publish(ctx, e)
}

func (p *programClient) Done(member int, m schedule.Message) {
	p.sub.host.do(func() { p.sub.Receipts.Call(member, []schedule.Message{m}, func(*receipts.Failure) {}) })
}

func (p *programClient) Handle(ctx context.Context, member int, events []schedule.Message) error {
	s, answer, hangUp := p.sub, make(chan *receipts.Failure, 1), func() {}
	s.host.do(func() { hangUp = s.Receipts.Call(member, events, func(f *receipts.Failure) { answer <- f }) })
	var gone error
	select {
	case failure := <-answer:
		answer <- failure
	case <-ctx.Done():
		s.host.do(hangUp)
		gone = ctx.Err()
	case <-s.local.lifetime.Done():
	}
	if len(answer) == 0 {
		return ErrStopped
	}
	if failure := <-answer; failure != nil { // the call may have ended just as its caller went
		return cmp.Or[error](gone, failure)
	}
	return nil
}

func (p *programClient) Gone(member int) { p.sub.host.do(func() { p.sub.Receipts.Gone(member) }) }

func (p *programClient) Note(what string) {
	p.sub.host.do(func() { p.sub.Books.Incidents.Note(what) })
}

// status leaves it to the program to say when silence has lasted long enough.
func (p *programClient) status(idle, awaiting bool) Status {
	if !p.Over() {
		return Status{Moved: p.sub.Books.LastMoved(), Excused: true}
	}
	return Status{Idle: idle, Seen: math.MaxInt64, Moved: p.sub.Books.LastMoved(), Excused: awaiting, Waited: p.sub.host.line.Now}
}

// finishPrograms comes between Stop and the closing of the bus.
func (l *Local) finishPrograms(reason report.Reason) (records []report.Program, notes []string) {
	cutShort := reason != report.Finished && reason != report.DrainExpired
	for _, p := range l.programs {
		missing, record := p.TakeStock(l.patience, cutShort)
		var doubt error
		if slices.ContainsFunc(missing, func(m receipts.Missing) bool { return m.Outcome == report.Unaccounted }) {
			doubt = errors.New(cmp.Or(record.Trouble, "it has no account of some events"))
		}
		p.sub.host.do(func() { p.sub.Receipts.TakeStock(missing, doubt) })
		records = append(records, record)
	}
	return records, l.closePrograms(l.patience)
}

func (l *Local) closePrograms(ctx context.Context) (notes []string) {
	for _, p := range l.programs {
		if err := p.Close(ctx); err != nil {
			notes = append(notes, err.Error())
		}
	}
	return notes
}
