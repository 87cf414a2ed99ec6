package lab_test

// A user's code may refuse, hoard, panic or hang. The run must end, with the right verdict.

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/mailbox"
	"github.com/pressurelab/pressurelab/lab/report"
)

var errNoRoom = errors.New("no room")

func TestEventsThatPublishRefusedAreNotAQueue(t *testing.T) {
	s := labtest.Parse(t, oneReader, "steady.duration=5s", "expect={reader: {queue_max: 1, rejected: 50%}}")
	r := labtest.RunVirtual(t, s, withPublish(func(_ context.Context, b *directBus, e lab.Event) error {
		if e.ID%2 == 0 {
			return errNoRoom
		}
		b.subscribers[0].Deliver(e)
		return nil
	}))

	assert.Equal(t, report.Outcomes{Completed: 2500, Rejected: 2500}, r.Total.Subscribers["reader"].Outcomes)
	assert.Empty(t, r.Alerts)
	assert.Contains(t, strings.Join(r.Warnings, "\n"), "events rejected")
}

func TestABusThatRefusesEverythingDoesNotPassEvenBriefly(t *testing.T) {
	r := labtest.TryVirtual(t, labtest.Profile(t, "smoke"), withPublish(func(context.Context, *directBus, lab.Event) error { return errNoRoom }))

	assertFails(t, r, "work_done", "offered_load")
	assert.Contains(t, r.Unmet()[0].Detail, "no room")
}

func TestARefusalThatIsAlsoDeclaredDoesNotEndTheRunEarly(t *testing.T) {
	r := labtest.RunVirtual(t, labtest.Parse(t, oneReader, "expect.reader.rejected=50%"), withPublish(func(_ context.Context, b *directBus, e lab.Event) error {
		if e.ID > 500 {
			b.subscribers[0].Declare(lab.Shed(e, mailbox.Refused))
			return errNoRoom
		}
		time.AfterFunc(time.Duration(e.ID)*10*time.Millisecond, func() { b.subscribers[0].Deliver(e) })
		return nil
	}))

	assert.Equal(t, report.Outcomes{Completed: 500, Rejected: 500}, r.Total.Subscribers["reader"].Outcomes)
}

// closing replaces the Close of a bus.
type closing struct {
	directBus
	close func(*directBus)
}

func (b *closing) Close() error { b.close(&b.directBus); return nil }

func withClose(carry func(lab.Subscriber, lab.Event), close func(*directBus)) lab.Option {
	return lab.WithBus(func() *closing { return &closing{directBus{carry: carry}, close} })
}

func TestABusThatHoldsEventsUntilItIsClosedIsCaught(t *testing.T) {
	var hoard []lab.Event
	r := labtest.TryVirtual(t, labtest.Parse(t, tenKeys), withClose(func(s lab.Subscriber, e lab.Event) {
		if e.Key == "stock-0001" {
			s.Deliver(e)
		} else {
			hoard = append(hoard, e)
		}
	}, func(b *directBus) {
		for _, e := range hoard {
			b.subscribers[0].Deliver(e)
		}
	}))

	assertFails(t, r, "keeps_up", "healthy_isolation", "progress")
	assert.Equal(t, "the bus", r.Stuck[0].Who)
}

func TestAStarvedKeyIsStaleWhateverTheBusDeclares(t *testing.T) {
	s := labtest.Parse(t, tenKeys, "expect={reader: {staleness: 500ms}}")
	for name, loss := range map[string]func(lab.Event) lab.Loss{
		"replaced":   func(e lab.Event) lab.Loss { return lab.Shed(e, mailbox.Replaced) },
		"sampled":    func(e lab.Event) lab.Loss { return lab.Shed(e, mailbox.Sampled) },
		"dropped":    func(e lab.Event) lab.Loss { return lab.Loss{IDs: []uint64{e.ID}} },
		"as a count": func(lab.Event) lab.Loss { return lab.Loss{Outcome: bus.Replaced, Count: 1} },
	} {
		t.Run(name, func(t *testing.T) {
			assertFails(t, labtest.TryVirtual(t, s, withDirectBus(func(s lab.Subscriber, e lab.Event) {
				if e.Key == "stock-0001" && e.ID < 2900 {
					s.Declare(loss(e))
				} else {
					s.Deliver(e)
				}
			})), "expect:reader:staleness")
		})
	}
}

func TestABusMayCoalesceHintsButNotCommands(t *testing.T) {
	replace := at(7, func(s lab.Subscriber, e lab.Event) { s.Declare(lab.Shed(e, mailbox.Replaced)) })

	hints := labtest.RunVirtual(t, labtest.Parse(t, oneReader, "dashboard.share=0", "command.share=0"), replace)
	assert.EqualValues(t, 1, hints.Total.Subscribers["reader"].Replaced)
	assertFails(t, labtest.TryVirtual(t, labtest.Parse(t, oneReader, "dashboard.share=0", "hint.share=0"), replace), "durable_safety")
}

func TestAPublishThatPanicsOrExitsEndsTheRunAndSaysSo(t *testing.T) {
	for want, misbehave := range map[string]func(lab.Subscriber, lab.Event){
		"panic: nil map": func(lab.Subscriber, lab.Event) { panic("nil map") },
		"t.Fatal":        func(lab.Subscriber, lab.Event) { runtime.Goexit() },
	} {
		r := labtest.TryVirtual(t, labtest.Parse(t, tenKeys), at(5, misbehave))

		progress, _ := r.Check("progress")
		assert.Equal(t, report.Fail, progress.Verdict)
		assert.Contains(t, progress.Detail, want)
	}
}

func TestACloseThatExitsIsNotedAndOneThatHangsFailsTheRun(t *testing.T) {
	exited := labtest.RunVirtual(t, labtest.Parse(t, tenKeys), withClose(deliver, func(*directBus) { runtime.Goexit() }))
	assert.Contains(t, exited.Notes[0], "t.Fatal")

	synctest.Test(t, func(t *testing.T) {
		r, err := lab.Run(t.Context(), labtest.Parse(t, tenKeys), withClose(deliver, func(*directBus) { <-t.Context().Done() }), lab.InVirtualTime())
		require.NoError(t, err)
		assertFails(t, r, "progress")
	})
}

type stuckOnClose struct {
	forgetfulStore
	release <-chan struct{}
}

func (s stuckOnClose) Close() error { <-s.release; return nil }

func TestOpeningAndClosingHaveBounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, never := fieldCase(t, "full-disk"), t.Context().Done()

		_, err := lab.Run(t.Context(), s, lab.InVirtualTime(), lab.WithBus(func() lab.Bus { <-never; return nil }))
		assert.ErrorContains(t, err, "opening the bus: it did not return within 30s")

		r, err := lab.Run(t.Context(), s, lab.InVirtualTime(),
			lab.WithStore(func(context.Context, string) (mailbox.Store, error) { return stuckOnClose{release: never}, nil }))
		require.NoError(t, err)
		assert.Equal(t, []string{"closing the store: it did not return within 10s"}, r.Notes)
	})
}

// sloppyStore keeps every record but its data, and fails to load if it has an error.
type sloppyStore struct {
	forgetfulStore
	records []mailbox.Record
	loadErr error
}

func (s *sloppyStore) Put(_ context.Context, records []mailbox.Record) (int, error) {
	for _, record := range records {
		record.Data = nil
		s.records = append(s.records, record)
	}
	return len(records), nil
}

func (s *sloppyStore) Load(context.Context) ([]mailbox.Record, error) { return s.records, s.loadErr }

func TestAStoreMustGiveBackTheWholeCommand(t *testing.T) {
	run := func(store mailbox.Store) *lab.Report {
		return labtest.TryVirtual(t, fieldCase(t, "full-disk"), lab.WithStore(func(context.Context, string) (mailbox.Store, error) { return store, nil }))
	}

	assertFails(t, run(&sloppyStore{}), "durable_safety")
	assert.Contains(t, strings.Join(run(&sloppyStore{loadErr: errNoRoom}).Warnings, "\n"), "could not be written or checked")
}
