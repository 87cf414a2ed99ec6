package forwarder_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/telemetry"
	"github.com/pressurelab/pressurelab/lab/telemetry/forwarder"
)

// destinations emits an event and lists where it went: "inline", or the names of
// the forwarders, none of them served, that counted it.
func destinations(t *testing.T, hub *telemetry.Hub, name string, forwarders ...*forwarder.Forwarder) (went []string) {
	event := telemetry.NewEvent[int, int](name)
	require.NoError(t, event.Attach(hub, "probe", func(context.Context, int, int) { went = append(went, "inline") }))
	defer hub.Detach("probe")
	before := map[string]forwarder.Drops{}
	for _, f := range forwarders {
		before[f.String()] = f.Totals()
	}
	event.Emit(t.Context(), hub, 0, 0)
	for _, f := range forwarders {
		if f.Totals() != before[f.String()] {
			went = append(went, f.String())
		}
	}
	return went
}

func TestPrefixesMatchWholeSegmentsAndTheLongestWins(t *testing.T) {
	hub := telemetry.NewHub()
	var forwarders []*forwarder.Forwarder
	for _, prefix := range []string{"http.request", "http", "http.request.done"} {
		f := forwarder.New(hub, prefix)
		require.NoError(t, f.Route(prefix))
		forwarders = append(forwarders, f)
	}
	for name, want := range map[string]string{
		"http":                   "http",
		"http.requests":          "http",
		"http.request.start":     "http.request",
		"http.request.done":      "http.request.done",
		"http.request.done.late": "http.request.done",
		"https.request":          "inline",
		"htt":                    "inline",
		"grpc.http":              "inline",
	} {
		assert.Equal(t, []string{want}, destinations(t, hub, name, forwarders...), name)
	}
}

func TestARouteCanBeReplacedAndRemoved(t *testing.T) {
	hub := telemetry.NewHub()
	all, first, second := forwarder.New(hub, "all"), forwarder.New(hub, "first"), forwarder.New(hub, "second")
	went := func() []string { return destinations(t, hub, "db.query", all, first, second) }
	require.NoError(t, all.Route(""))
	require.NoError(t, first.Route("db"))
	require.NoError(t, second.Route("db"))
	assert.Equal(t, []string{"second"}, went())

	assert.False(t, forwarder.Unroute(hub, "db.query"))
	assert.True(t, forwarder.Unroute(hub, "db"))
	assert.Equal(t, []string{"all"}, went())

	assert.True(t, forwarder.Unroute(hub, ""))
	assert.Equal(t, []string{"inline"}, went())
}

func TestAMalformedPrefixIsRefused(t *testing.T) {
	f := forwarder.New(telemetry.NewHub(), "logs")
	for _, prefix := range []string{"http.", "http.*", "*", " http", "."} {
		assert.ErrorContains(t, f.Route(prefix), "is not a name", prefix)
	}
}

func TestARefusedRoutedEventIsCountedAndNeverRunsInline(t *testing.T) {
	withRig(t, 1, func(t *testing.T, r *rig) {
		require.NoError(t, r.Route("test.job"))
		job.Emit(t.Context(), r.hub, 1, nil)
		r.serve()
		release := r.block(2)
		job.Emit(t.Context(), r.hub, 3, nil)
		release()
		job.Emit(t.Context(), r.hub, 4, nil)

		assert.Equal(t, []int{2, 4}, r.began.atRest())
		assert.Equal(t, forwarder.Drops{Unavailable: 1, Rejected: 1}, r.Totals())
	})
}

func TestSpansIgnoreRoutes(t *testing.T) {
	withRig(t, 1, func(t *testing.T, r *rig) {
		span := telemetry.NewSpan[int]("test.span")
		var seen []string
		require.NoError(t, span.Start.Attach(r.hub, "start", func(context.Context, telemetry.SpanStart, int) { seen = append(seen, "start") }))
		require.NoError(t, span.Stop.Attach(r.hub, "stop", func(context.Context, telemetry.SpanStop, int) { seen = append(seen, "stop") }))
		require.NoError(t, r.Route("test"))

		require.NoError(t, span.Run(t.Context(), r.hub, 0, func(context.Context) error { return nil }))
		assert.Panics(t, func() { _ = span.Run(t.Context(), r.hub, 0, func(context.Context) error { panic("boom") }) })

		assert.Equal(t, []string{"start", "stop", "start"}, seen)
		assert.Zero(t, r.Totals())
	})
}

func TestARetiredNameLosesItsRoutesAndStartsAfresh(t *testing.T) {
	withRig(t, 1, func(t *testing.T, r *rig) {
		require.NoError(t, r.Route("test"))
		require.Error(t, r.send(1))
		stop := r.serve()
		assert.ErrorIs(t, r.Retire(), forwarder.ErrAlreadyServed)
		_ = stop()
		require.NoError(t, r.Retire())

		assert.Equal(t, []string{"inline"}, destinations(t, r.hub, "test.retired", r.Forwarder))
		assert.ErrorIs(t, r.Serve(t.Context()), forwarder.ErrRetired)
		assert.ErrorIs(t, r.WaitServed(t.Context()), forwarder.ErrRetired)
		assert.ErrorIs(t, r.Route("test"), forwarder.ErrRetired)
		assert.Equal(t, forwarder.Drops{Unavailable: 1}, r.Totals())

		fresh := forwarder.New(r.hub, "jobs")
		assert.Zero(t, fresh.Totals())
		require.NoError(t, r.Retire(), "a second time, which must leave the new holder of the name alone")
		serve(t.Context(), fresh)
		assert.NoError(t, forwarder.Send(forwarder.New(r.hub, "jobs"), job, 2, nil))
	})
}
