package pressurelab_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/labtest/generate"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func TestEveryEventOfAnyScenarioEndsExactlyOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := simulate(t, generate.Scenario(t))

		requireSoundBooks(t, r)
		require.NoError(t, r.Verify())
	})
}

func TestEveryEventOfAnySystemEndsExactlyOnceOnBothClocks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := generate.Anything(t)
		if _, err := s.Resolve(); err != nil {
			t.Skip(err)
		}
		text, err := json.Marshal(s)
		require.NoError(t, err)
		t.Logf("%s", text)
		sim := simulate(t, s)
		requireSoundBooks(t, sim)
		require.NoError(t, sim.Verify())

		rapid.SyncTest(t, func(t *rapid.T) {
			real, err := lab.Run(t.Context(), s, lab.InVirtualTime())
			require.NoError(t, err)
			requireSoundBooks(t, real)
			require.NoError(t, real.Verify())
			require.NotEqual(t, report.NoProgress, real.Ending.Reason, "%v", real.Stuck)
		})
	})
}

func TestBothDriversEndEveryEventOfAnyScenarioAlike(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := generate.Scenario(t)
		rapid.SyncTest(t, func(t *rapid.T) {
			real, err := lab.Run(t.Context(), s, lab.InVirtualTime())
			require.NoError(t, err)

			requireSoundBooks(t, real)
			require.Equal(t, simulate(t, s).Conservation, real.Conservation)
		})
	})
}

func TestAHandlerThatTakesItsServiceTimeLeavesSoundBooks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := generate.Scenario(t)
		options := []lab.Option{lab.InVirtualTime()}
		for _, sub := range s.Subscribers {
			options = append(options, lab.WithHandler(sub.Name, func(context.Context, lab.Event) error {
				time.Sleep(sub.Service)
				return nil
			}))
		}
		rapid.SyncTest(t, func(t *rapid.T) {
			r, err := lab.Run(t.Context(), s, options...)

			require.NoError(t, err)
			requireSoundBooks(t, r)
			require.NoError(t, r.Verify())
		})
	})
}

// The handler keeps its own account, so this does not take the ledger's word.
func TestAHandlerSeesEachKeyInOrderAndEndsOnItsFinalValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := generate.Scenario(t)
		subject := generate.Subscriber(t, "subject", s)
		subject.Fail, subject.Retry, subject.Buffer, subject.Budgets, subject.Count = 0, nil, nil, nil, 0
		subject.Faults = slices.DeleteFunc(subject.Faults, func(f scenario.Fault) bool { return f.Crash > 0 })
		subject.Policy["state"] = scenario.Policy{Use: scenario.Coalesce}
		s.Subscribers, s.Drain = []scenario.Subscriber{{Name: "witness"}, subject}, new(time.Hour)
		for i := range s.Phases {
			s.Phases[i].Set = nil
		}

		rapid.SyncTest(t, func(t *rapid.T) {
			var mu sync.Mutex
			view := func(last map[string]lab.Event, service time.Duration) lab.Handler {
				return func(_ context.Context, e lab.Event) error {
					time.Sleep(service)
					mu.Lock()
					defer mu.Unlock()
					if e.Class == "state" && e.Sequence <= last[e.Key].Sequence {
						return errors.New("out of order")
					} else if e.Class == "state" {
						last[e.Key] = e
					}
					return nil
				}
			}
			published, handled := map[string]lab.Event{}, map[string]lab.Event{}
			r, err := lab.Run(t.Context(), s, lab.InVirtualTime(),
				lab.WithHandler("witness", view(published, 0)), lab.WithHandler("subject", view(handled, subject.Service)))

			require.NoError(t, err)
			requireSoundBooks(t, r)
			require.Zero(t, r.Total.Subscribers["subject"].Failed)
			require.Equal(t, published, handled)
		})
	})
}

func requireSoundBooks(t *rapid.T, r *lab.Report) {
	for _, row := range r.Conservation {
		require.Equal(t, row.Published, row.Sum(), "%+v", row)
		require.Zero(t, row.Unaccounted, "%+v", row)
		if row.Class == "command" {
			require.Zero(t, row.Replaced+row.Sampled+row.Stale, "%+v", row)
		}
	}
	members := r.Scenario.Members()
	for _, v := range r.Violations {
		row, _ := r.Account(v.Subscriber, v.Class)
		sub := members[slices.IndexFunc(members, func(c scenario.Copy) bool { return c.Name == v.Subscriber })].Subscriber
		crashes := slices.ContainsFunc(sub.Faults, func(f scenario.Fault) bool { return f.Crash > 0 })
		may := map[report.Breach]bool{
			// Only a loss, a failure, a repeat or a lack of order may cost a key its final value.
			report.LostFinalValue: row.Dropped+row.Failed+row.Duplicates > 0 || r.Scenario.GuaranteeOf(sub).Order == scenario.Unordered,
			// A member that comes back replays what it had stored, though its log has dropped that and gone on.
			report.OutOfOrder: crashes && sub.Consume != nil && sub.Buffer != nil && row.DurableAdmitted > 0,
		}
		require.True(t, may[v.Breach], "%v", v)
	}
}
