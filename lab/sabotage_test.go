package lab_test

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/report"
)

// tenKeys has IDs 1 to 3,000, and key N has those that end in N.
const tenKeys = `
classes: [{name: price, kind: state, keys: 10, key_name: stock}]
subscribers: [{name: reader}]
phases: [{name: steady, duration: 3s, rate: 1000}]`

// at makes a bus that is honest except with one ID.
func at(id uint64, misbehave func(lab.Subscriber, lab.Event)) lab.Option {
	return withDirectBus(func(s lab.Subscriber, e lab.Event) {
		if e.ID == id {
			misbehave(s, e)
		} else {
			s.Deliver(e)
		}
	})
}

func lose(lab.Subscriber, lab.Event) {}

func TestAnHonestBusPasses(t *testing.T) {
	r := labtest.RunVirtual(t, labtest.Parse(t, tenKeys), withDirectBus(deliver))

	assert.Equal(t, report.Outcomes{Completed: 3000}, r.Conservation[0].Outcomes)
}

func TestABusThatLosesOneEventInAHundredThousandIsCaught(t *testing.T) {
	r := labtest.TryVirtual(t, labtest.Parse(t, tenKeys, "steady.rate=5000", "steady.duration=20s"), at(54_321, lose))

	assertFails(t, r, "conservation")
	assert.Equal(t, report.Outcomes{Completed: 99_999, Unaccounted: 1}, r.Conservation[0].Outcomes)
	assert.Equal(t, ids(54_321, 54_321), r.Losses[0].IDs)
}

func TestABusThatRepeatsAnEventIsCaught(t *testing.T) {
	for name, later := range map[string]uint64{"at once": 7, "long after it ended": 2900} {
		t.Run(name, func(t *testing.T) {
			var seventh lab.Event
			r := labtest.TryVirtual(t, labtest.Parse(t, tenKeys), withDirectBus(func(s lab.Subscriber, e lab.Event) {
				if s.Deliver(e); e.ID == 7 {
					seventh = e
				}
				if e.ID == later {
					s.Deliver(seventh)
				}
			}))

			assertFails(t, r, "no_duplicates")
			assert.EqualValues(t, 1, r.Conservation[0].Duplicates)
			assert.Equal(t, ids(7, 7), r.Violations[0].IDs)
		})
	}
}

func TestABusThatSwapsTwoEventsOfAKeyIsCaught(t *testing.T) {
	swapWith := func(overtaker uint64) *lab.Report {
		var held lab.Event
		return labtest.TryVirtual(t, labtest.Parse(t, tenKeys), withDirectBus(func(s lab.Subscriber, e lab.Event) {
			if e.ID == 13 {
				held = e
				return
			}
			if s.Deliver(e); e.ID == overtaker {
				s.Deliver(held)
			}
		}))
	}

	sameKey := swapWith(23)
	assertFails(t, sameKey, "order")
	assert.Equal(t, "stock-0003", sameKey.Violations[0].FirstKey)
	assertFails(t, swapWith(22))
}

func TestABusThatLosesAKeysLastValueIsCaughtEvenIfItOwnsUp(t *testing.T) {
	declare := func(s lab.Subscriber, e lab.Event) { s.Declare(lab.Loss{IDs: []uint64{e.ID}}) }

	last := labtest.TryVirtual(t, labtest.Parse(t, tenKeys), at(2995, declare))
	assertFails(t, last, "final_state")
	assert.EqualValues(t, 2994, last.Violations[0].From)
	assertFails(t, labtest.TryVirtual(t, labtest.Parse(t, tenKeys), at(2985, declare)))
}

func TestABusThatCorruptsAnEventIsCaught(t *testing.T) {
	for name, corrupt := range map[string]func(*lab.Event){
		"a bit of its payload": func(e *lab.Event) { e.Payload = bytes.Clone(e.Payload); e.Payload[50] ^= 1 },
		"its payload in place": func(e *lab.Event) { e.Payload[0] ^= 1 },
		"its length":           func(e *lab.Event) { e.Payload = e.Payload[:99] },
		"its key":              func(e *lab.Event) { e.Key = "stock-0001" },
		"its due time":         func(e *lab.Event) { e.Due += time.Second },
	} {
		t.Run(name, func(t *testing.T) {
			r := labtest.TryVirtual(t, labtest.Parse(t, tenKeys), at(42, func(s lab.Subscriber, e lab.Event) {
				corrupt(&e)
				s.Deliver(e)
			}))

			assertFails(t, r, "integrity")
			assert.Equal(t, ids(42, 42), r.Violations[0].IDs)
		})
	}
}

func TestABusThatBlocksEveryoneBehindOneSubscriberIsCaught(t *testing.T) {
	r := labtest.TryVirtual(t, labtest.Parse(t, `
subscribers: [{name: slow, role: slow, service: 2ms}, {name: prompt}]
phases: [{name: steady, duration: 5s, rate: 1000}]`), withQueueBus(64, nil))

	assertFails(t, r, "keeps_up", "offered_load", "healthy_isolation")
	assert.InDelta(t, 9800, float64(r.Total.PublisherBlocked), 200)
	assert.Equal(t, "slow", r.Alerts[0].Subscriber, "the one at fault is named first")
}

func TestABusThatDeclaresALossAndDeliversItIsCaught(t *testing.T) {
	r := labtest.TryVirtual(t, labtest.Parse(t, tenKeys), at(5, func(s lab.Subscriber, e lab.Event) {
		s.Declare(lab.Loss{IDs: []uint64{e.ID}})
		s.Deliver(e)
	}))

	assertFails(t, r, "conservation")
	assert.Equal(t, report.Contradicted, r.Violations[0].Breach)
}

func TestDeclaredLossesStandBesideThoseObserved(t *testing.T) {
	s := fieldCase(t, "spike")
	s.Subscribers[0].Buffer = nil
	// Each ID from 257 on is withheld, and owned up to in some way.
	run := func(declare func(lab.Subscriber, lab.Event)) *lab.Report {
		return labtest.TryVirtual(t, s, withDirectBus(func(s lab.Subscriber, e lab.Event) {
			if e.ID <= 256 {
				s.Deliver(e)
			} else {
				declare(s, e)
			}
		}))
	}
	t.Run("by ID", func(t *testing.T) {
		r := run(func(s lab.Subscriber, e lab.Event) {
			s.Declare(lab.Loss{Outcome: bus.Rejected, Cause: "full", IDs: []uint64{e.ID}})
		})
		assert.Equal(t, []report.Declaration{{Subscriber: "reader", ByID: 744, Observed: 744}}, r.Declared)
		assert.Equal(t, report.Outcomes{Completed: 256, Rejected: 744}, r.Conservation[0].Outcomes)
	})
	t.Run("as a count, which the ledger turns into IDs", func(t *testing.T) {
		r := run(func(s lab.Subscriber, _ lab.Event) { s.Declare(lab.Loss{Cause: "full", Count: 1}) })
		assert.Equal(t, []report.Declaration{{Subscriber: "reader", ByCount: 744, Observed: 744}}, r.Declared)
		assert.Equal(t, report.Outcomes{Completed: 256, Dropped: 744}, r.Conservation[0].Outcomes)
		assert.Equal(t, ids(257, 1000), r.Losses[0].IDs)
	})
	t.Run("as a count that falls short", func(t *testing.T) {
		r := run(func(s lab.Subscriber, e lab.Event) { s.Declare(lab.Loss{Count: int(e.ID % 2)}) })
		assert.Equal(t, report.Outcomes{Completed: 256, Dropped: 372, Unaccounted: 372}, r.Conservation[0].Outcomes)
	})
}

func TestABestEffortBusMayLoseWhatTheScenarioToleratesButNoCommand(t *testing.T) {
	const tolerant = `
classes: [{name: news, kind: hint}]
subscribers: [{name: reader}]
phases: [{name: steady, duration: 1s, rate: 1000}]
expect: {reader: {unaccounted: 1}}`
	assertFails(t, labtest.TryVirtual(t, labtest.Parse(t, tolerant), at(9, lose)))

	mixed := labtest.Parse(t, tolerant)
	mixed.Classes = nil
	lost := false
	r := labtest.TryVirtual(t, mixed, withDirectBus(func(s lab.Subscriber, e lab.Event) {
		if e.Class != "command" || lost {
			s.Deliver(e)
		}
		lost = lost || e.Class == "command"
	}))
	assertFails(t, r, "conservation", "durable_safety")
}

func TestMessagesOfNoEventAreCountedAndHarmless(t *testing.T) {
	r := labtest.RunVirtual(t, labtest.Parse(t, tenKeys, "steady.duration=1m"), at(1, func(s lab.Subscriber, e lab.Event) {
		s.Deliver(e)
		s.Foreign()
		for _, id := range []uint64{0, 59_000, 1 << 40} {
			s.Deliver(lab.Event{ID: id})
		}
	}))

	assert.EqualValues(t, 4, r.Total.Subscribers["reader"].Foreign)
}

// publishing replaces the Publish of a bus.
type publishing struct {
	directBus
	publish func(context.Context, *directBus, lab.Event) error
}

func (b *publishing) Publish(ctx context.Context, e lab.Event) error {
	return b.publish(ctx, &b.directBus, e)
}

func withPublish(publish func(context.Context, *directBus, lab.Event) error) lab.Option {
	return lab.WithBus(func() *publishing { return &publishing{publish: publish} })
}

func TestAPublishThatFailsIsARejectionForThoseWhoNeverSawIt(t *testing.T) {
	r := labtest.RunVirtual(t, labtest.Parse(t, tenKeys, "reader.count=2", "expect={reader: {rejected: 10}}"), withPublish(func(_ context.Context, b *directBus, e lab.Event) error {
		if b.subscribers[0].Deliver(e); e.ID > 2990 {
			return errors.New("no room")
		}
		b.subscribers[1].Deliver(e)
		return nil
	}))

	assert.Equal(t, report.Outcomes{Completed: 3000}, r.Conservation[0].Outcomes)
	assert.Equal(t, report.Outcomes{Completed: 2990, Rejected: 10}, r.Conservation[1].Outcomes)
	assert.Equal(t, "Publish failed: no room", r.Losses[0].Cause)
}

func TestAPublishThatNeverReturnsEndsTheRun(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	r, err := lab.Run(t.Context(), labtest.Parse(t, tenKeys, "slo.progress=300ms"),
		withPublish(func(context.Context, *directBus, lab.Event) error {
			<-release
			return nil
		}))

	require.NoError(t, err)
	assert.Equal(t, report.NoProgress, r.Ending.Reason)
	assert.Equal(t, "publisher", r.Stuck[0].Who)
	assert.False(t, r.Stuck[0].Waiting)
	assert.Equal(t, ids(1, 1), r.Stuck[1].Outstanding)
	assert.Contains(t, r.Stacks, "sabotage_test.go")
}

func TestABusThatAcceptsAndDeliversNothingEndsTheRun(t *testing.T) {
	r := labtest.TryVirtual(t, labtest.Parse(t, tenKeys, "steady.duration=1h", "steady.rate=10"), withDirectBus(lose))

	assert.Equal(t, report.NoProgress, r.Ending.Reason)
	assert.Equal(t, "the bus", r.Stuck[0].Who)
	assert.InDelta(t, 10_000, float64(r.Ending.At), 500)
}
