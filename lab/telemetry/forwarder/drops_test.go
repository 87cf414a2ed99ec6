package forwarder_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/telemetry"
	"github.com/pressurelab/pressurelab/lab/telemetry/forwarder"
)

func TestCountsBelongToTheNameOnItsHub(t *testing.T) {
	withRig(t, 1, func(t *testing.T, r *rig) {
		namesake := forwarder.New(r.hub, "jobs", forwarder.WithCapacity(100))
		stop := r.serve()
		r.block(1)
		assert.Equal(t, forwarder.ErrCapacityExceeded, forwarder.Send(namesake, job, 2, nil), "the capacity is the incarnation's")
		_ = stop()

		assert.Equal(t, forwarder.Drops{Rejected: 1, Lost: 1}, r.Totals())
		assert.Equal(t, r.Totals(), namesake.Totals())
		assert.Zero(t, forwarder.New(r.hub, "other").Totals())
		assert.Zero(t, forwarder.New(telemetry.NewHub(), "jobs").Totals())
	})
}

func TestCountsWaitUnreportedUntilAStartingIncarnationReportsAllThree(t *testing.T) {
	withRig(t, 2, func(t *testing.T, r *rig) {
		stop := r.serve()
		release := r.block(0)
		r.fill()
		_ = stop()
		for n := range 3 {
			require.Error(t, r.send(n))
		}
		release()

		want := forwarder.Drops{Rejected: 1, Lost: 2, Unavailable: 3}
		assert.Empty(t, r.reports.atRest(), "neither a start with no drops nor a stopped incarnation reports")
		assert.Equal(t, want, r.Unreported())

		r.serve()
		assert.Equal(t, []forwarder.Drops{want}, r.reports.atRest())
		assert.Zero(t, r.Unreported())
		assert.Equal(t, want, r.Totals())
	})
}

func TestDropsThatComeTogetherAreOneReportWhichAFullQueueDoesNotKeepOut(t *testing.T) {
	withRig(t, 2, func(t *testing.T, r *rig) {
		r.serve()
		release := r.block(1)
		r.block(2)
		for n := range 50 {
			require.Error(t, r.send(n))
		}
		release()
		assert.Equal(t, []forwarder.Drops{{Rejected: 50}}, r.reports.atRest(), "it comes before the event that was waiting")
	})
}

func TestAReportTakesAwayOnlyTheCountsThatItCarries(t *testing.T) {
	withRig(t, 2, func(t *testing.T, r *rig) {
		reading := make(gate)
		require.NoError(t, forwarder.Dropped.Attach(r.hub, "slow", func(context.Context, forwarder.Drops, forwarder.Source) { reading.pass() }))
		require.Error(t, r.send(0))
		r.serve()

		assert.Equal(t, 2, r.fill(), "the report in hand holds no slot")
		assert.Equal(t, forwarder.Drops{Rejected: 1}, r.Unreported())
		close(reading)
		assert.Equal(t, []forwarder.Drops{{Unavailable: 1}, {Rejected: 1}}, r.reports.atRest())
	})
}

func TestReportsIgnoreRoutes(t *testing.T) {
	withRig(t, 1, func(t *testing.T, r *rig) {
		elsewhere := forwarder.New(r.hub, "elsewhere")
		require.NoError(t, elsewhere.Route(forwarder.Dropped.Name()))
		require.Error(t, r.send(0))
		r.serve()
		assert.Equal(t, []forwarder.Drops{{Unavailable: 1}}, r.reports.atRest())
		assert.Zero(t, elsewhere.Totals())
	})
}

func TestAHandlerOfReportsThatCausesDropsCannotStarveTheEvents(t *testing.T) {
	withRig(t, 2, func(t *testing.T, r *rig) {
		require.NoError(t, forwarder.Dropped.Attach(r.hub, "flood", func(context.Context, forwarder.Drops, forwarder.Source) {
			if r.Handled() < 10 {
				r.fill()
			}
		}))
		require.Error(t, r.send(0))
		r.serve()
		assert.Len(t, r.began.atRest(), 11)
	})
}
