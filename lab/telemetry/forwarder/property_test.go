package forwarder_test

import (
	"context"
	"maps"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pressurelab/pressurelab/lab/telemetry"
	"github.com/pressurelab/pressurelab/lab/telemetry/forwarder"
)

// model is what one forwarder name should do, written as plainly as possible.
type model struct {
	real     *forwarder.Forwarder
	stop     func() error // nil while no incarnation runs
	capacity int
	held     []gate // a gate for each taken slot; at rest the first is shut
	sent     uint64
	handled  uint64
	drops    forwarder.Drops
	reports  journal[forwarder.Drops]
}

func (m *model) offer(g gate) error {
	m.sent++
	switch {
	case m.stop == nil:
		m.drops.Unavailable++
		return forwarder.ErrUnavailable
	case len(m.held) == m.capacity:
		m.drops.Rejected++
		return forwarder.ErrCapacityExceeded
	}
	m.held = append(m.held, g)
	return nil
}

// machine drives two forwarders on one hub, beside their models.
type machine struct {
	hub    *telemetry.Hub
	models map[string]*model
	routes map[string]*model
	shut   []gate
}

var (
	names    = rapid.SampledFrom([]string{"a", "b"})
	prefixes = []string{"test.job.done", "test.job", "test", ""} // those that cover job, longest first
)

func (s *machine) pick(t *rapid.T) *model { return s.models[names.Draw(t, "name")] }

func (s *machine) send(t *rapid.T, g gate) {
	m := s.pick(t)
	require.Equal(t, m.offer(g), forwarder.Send(m.real, job, 0, g))
}

func (s *machine) block(t *rapid.T) {
	g := make(gate)
	s.shut = append(s.shut, g)
	s.send(t, g)
}

// release opens any gate: one in hand, one still queued, or one that a stop abandoned.
func (s *machine) release(t *rapid.T) {
	if len(s.shut) == 0 {
		t.Skip("no gate is shut")
	}
	i := rapid.IntRange(0, len(s.shut)-1).Draw(t, "gate")
	close(s.shut[i])
	s.shut = slices.Delete(s.shut, i, i+1)
}

func (s *machine) emit(t *rapid.T) {
	if i := slices.IndexFunc(prefixes, func(p string) bool { return s.routes[p] != nil }); i >= 0 {
		_ = s.routes[prefixes[i]].offer(nil)
	}
	job.Emit(t.Context(), s.hub, 0, nil)
}

func (s *machine) halt(t *rapid.T, m *model) {
	if m.stop != nil {
		require.Equal(t, context.Canceled, m.stop())
		m.drops.Lost += uint64(len(m.held))
		m.stop, m.held = nil, nil
	}
}

func (s *machine) restart(t *rapid.T) {
	m := s.pick(t)
	s.halt(t, m)
	m.capacity = rapid.IntRange(1, 5).Draw(t, "capacity")
	m.stop = serve(t.Context(), forwarder.New(s.hub, m.real.String(), forwarder.WithCapacity(m.capacity)))
}

func (s *machine) reroute(t *rapid.T) {
	prefix := rapid.SampledFrom(prefixes).Draw(t, "prefix")
	if rapid.Bool().Draw(t, "remove") {
		require.Equal(t, s.routes[prefix] != nil, forwarder.Unroute(s.hub, prefix))
		delete(s.routes, prefix)
		return
	}
	s.routes[prefix] = s.pick(t)
	require.NoError(t, s.routes[prefix].real.Route(prefix))
}

func (s *machine) check(t *rapid.T) {
	synctest.Wait()
	for _, name := range slices.Sorted(maps.Keys(s.models)) {
		m := s.models[name]
		for len(m.held) > 0 && !slices.Contains(s.shut, m.held[0]) {
			m.held = m.held[1:]
			m.handled++
		}
		told := sum(append(m.reports.atRest(), m.real.Unreported()))
		require.Equal(t, m.drops, told, "%s: the reports plus the unreported counts", name)
		require.Equal(t, m.drops, m.real.Totals(), name)
		require.Equal(t, m.handled, m.real.Handled(), name)
		require.Equal(t, m.sent, m.real.Handled()+told.Rejected+told.Unavailable+told.Lost+uint64(len(m.held)), name)
		if m.stop != nil && len(m.held) == 0 {
			require.Zero(t, m.real.Unreported(), "%s is idle, so it has had time to report", name)
		}
	}
}

func sum(reports []forwarder.Drops) (total forwarder.Drops) {
	for _, d := range reports {
		total.Rejected += d.Rejected
		total.Lost += d.Lost
		total.Unavailable += d.Unavailable
	}
	return total
}

func TestEverySendEndsInExactlyOneWayWhateverHappens(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			hub := telemetry.NewHub()
			s := &machine{hub: hub, routes: map[string]*model{}, models: map[string]*model{
				"a": {real: forwarder.New(hub, "a")},
				"b": {real: forwarder.New(hub, "b")},
			}}
			require.NoError(t, job.Attach(hub, "jobs", func(_ context.Context, _ int, g gate) { g.pass() }))
			require.NoError(t, forwarder.Dropped.Attach(hub, "reports", func(_ context.Context, d forwarder.Drops, from forwarder.Source) {
				s.models[from.Forwarder].reports.add(d)
			}))
			defer func() {
				for _, g := range s.shut {
					close(g)
				}
			}()

			s.restart(t)
			t.Repeat(map[string]func(*rapid.T){
				"send":    func(t *rapid.T) { s.send(t, nil) },
				"block":   s.block,
				"release": s.release,
				"emit":    s.emit,
				"stop":    func(t *rapid.T) { s.halt(t, s.pick(t)) },
				"restart": s.restart,
				"reroute": s.reroute,
				"":        s.check,
			})
			for _, m := range s.models {
				s.halt(t, m)
			}
			s.check(t)
		})
	})
}
