package lab_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/telemetry"
	"github.com/pressurelab/pressurelab/lab/watch"
)

func TestPhasesWindowsAlertsAndModeChangesAreTelemetryEvents(t *testing.T) {
	s := labtest.Profile(t, "adaptive", "controlled.rate=1500")
	for clock, run := range map[string]func(*testing.T, lab.Scenario, ...lab.Option) *lab.Report{"sim": simulate, "real": labtest.TryVirtual} {
		t.Run(clock, func(t *testing.T) {
			hub, windows := telemetry.NewHub(), 0
			var heard []string
			hear := func(what any, from watch.Source) { heard = append(heard, fmt.Sprint(from.Phase, ": ", what)) }
			require.NoError(t, watch.PhaseStarted.Attach(hub, "phase", func(_ context.Context, span watch.Span, from watch.Source) { hear(span.Start, from) }))
			require.NoError(t, watch.AlertRaised.Attach(hub, "alert", func(_ context.Context, a report.Alert, from watch.Source) { hear(a.Name, from) }))
			require.NoError(t, watch.ModeChanged.Attach(hub, "mode", func(_ context.Context, m report.Transition, from watch.Source) { hear(m.Mode, from) }))
			require.NoError(t, watch.WindowClosed.Attach(hub, "window", func(context.Context, watch.Window, watch.Source) { windows++ }))

			r := run(t, s, lab.WithTelemetry(hub, 0))

			assert.Equal(t, []string{
				"baseline: 0s", "controlled: 5s", "controlled: SUBSCRIBER_FALLING_BEHIND", "controlled: controlled",
				"recovery: 1m5s", "recovery: normal", ": 1m25s",
			}, heard)
			assert.Equal(t, len(r.Windows), windows)
			assert.Nil(t, r.Telemetry)
		})
	}
}

// blockedHub has a window handler that does not return until it is released.
func blockedHub(t *testing.T) (hub *telemetry.Hub, release func()) {
	hub, released := telemetry.NewHub(), make(chan struct{})
	require.NoError(t, watch.WindowClosed.Attach(hub, "blocked", func(context.Context, watch.Window, watch.Source) { <-released }))
	return hub, func() { close(released) }
}

func TestAHandlerThatBlocksForTheWholeRunChangesNoFigure(t *testing.T) {
	s := labtest.Profile(t, "burst")
	unwatched := labtest.RunVirtual(t, s)

	synctest.Test(t, func(t *testing.T) {
		hub, release := blockedHub(t)
		defer release()
		began := time.Now()

		r, err := lab.Run(t.Context(), s, lab.WithTelemetry(hub, 4), lab.InVirtualTime())

		require.NoError(t, err)
		assert.Equal(t, s.Length()+time.Second, time.Since(began), "it waits one second for its telemetry, and no more")
		assert.Equal(t, unwatched.Total, r.Total)
		assert.Equal(t, unwatched.Checks, r.Checks)
		// Only the first phase's event was handled, of 50 windows and 4 phases.
		assert.Equal(t, &report.TelemetryDrops{Lost: 4, Rejected: int64(50 + 4 + len(r.Alerts) - 1 - 4)}, r.Telemetry)
	})
}

func TestTheSameHandlerStopsAnEmitterThatRunsItInline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub, release := blockedHub(t)
		time.AfterFunc(time.Minute, release)
		emitting := lab.WithHandler("reader", func(ctx context.Context, _ lab.Event) error {
			watch.WindowClosed.Emit(ctx, hub, watch.Window{}, watch.Source{})
			return nil
		})

		r, err := lab.Run(t.Context(), labtest.Parse(t, oneReader), emitting, lab.InVirtualTime())

		require.NoError(t, err)
		assert.Equal(t, report.NoProgress, r.Ending.Reason)
		assert.Zero(t, r.Total.Subscribers["reader"].Completed)
		time.Sleep(time.Minute)
	})
}
