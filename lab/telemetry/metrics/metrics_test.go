package metrics_test

import (
	"context"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/mailbox"
	"github.com/pressurelab/pressurelab/lab/telemetry"
	"github.com/pressurelab/pressurelab/lab/telemetry/forwarder"
	"github.com/pressurelab/pressurelab/lab/telemetry/metrics"
)

func register(t *testing.T, collectors ...prometheus.Collector) *prometheus.Registry {
	registry := prometheus.NewPedanticRegistry()
	for _, c := range collectors {
		require.NoError(t, registry.Register(c))
	}
	return registry
}

// gather gives each sample under its name and its labels' values, without the prefix.
func gather(t *testing.T, registry *prometheus.Registry) map[string]float64 {
	families, err := registry.Gather()
	require.NoError(t, err)
	samples := map[string]float64{}
	for _, family := range families {
		for _, m := range family.Metric {
			name := strings.TrimPrefix(family.GetName(), "pressurelab_")
			for _, label := range m.Label {
				name += " " + label.GetValue()
			}
			samples[name] = m.GetCounter().GetValue() + m.GetGauge().GetValue() + m.GetHistogram().GetSampleSum()
		}
	}
	return samples
}

func assertSamples(t *testing.T, registry *prometheus.Registry, want map[string]float64) {
	t.Helper()
	got := gather(t, registry)
	for name, value := range want {
		if assert.Contains(t, got, name) {
			assert.Equal(t, value, got[name], name)
		}
	}
}

// open returns a mailbox whose handler takes a second, and fails for a negative value.
func open(t *testing.T, config mailbox.Config[int]) *mailbox.Mailbox[int] {
	config.Handle = func(_ context.Context, m mailbox.Message[int]) error {
		if time.Sleep(time.Second); m.Value < 0 {
			return errors.New("negative")
		}
		return nil
	}
	config.OnFail = func(mailbox.Message[int], error) {}
	box, err := mailbox.Open(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { box.Shutdown(context.Background()) })
	return box
}

func TestAScrapeSaysWhereAMailboxsMessagesAreAndHowOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		box := open(t, mailbox.Config[int]{
			Classes: []mailbox.Class{
				{Name: "order", Kind: mailbox.Command, Limit: 3, Always: true},
				{Name: "price", Kind: mailbox.State, Use: mailbox.Coalesce, Always: true},
			},
			Controller: &mailbox.Controller{Window: 700 * time.Millisecond, Enter: mailbox.Thresholds{Queue: 1}}, // before the first handling ends
		})
		registry := register(t, metrics.Mailbox("shop", box))
		for _, value := range []int{1, -1, 2, 3, 4} {
			box.Put(t.Context(), mailbox.Message[int]{Class: "order", Value: value})
			box.Put(t.Context(), mailbox.Message[int]{Class: "price", Key: "tea", Size: 1000})
			synctest.Wait()
		}
		time.Sleep(3500 * time.Millisecond)

		now := box.Snapshot()
		assert.Greater(t, now.Bytes, int64(1000))
		assertSamples(t, registry, map[string]float64{
			"mailbox_offered_messages_total order shop":         5,
			"mailbox_ended_messages_total order shop completed": 2,
			"mailbox_ended_messages_total order shop failed":    1,
			"mailbox_ended_messages_total order shop rejected":  1,
			"mailbox_handling_messages order shop":              1,
			"mailbox_ended_messages_total price shop replaced":  4,
			"mailbox_waiting_messages price shop":               1,
			"mailbox_message_age_seconds order shop":            1 + 2 + 3,
			"mailbox_message_age_seconds price shop":            0,
			"mailbox_oldest_age_seconds shop":                   3.5,
			"mailbox_waiting_bytes shop":                        float64(now.Bytes),
			"mailbox_controlled shop":                           1,
			"mailbox_mode_changes_total shop":                   1,
			"mailbox_workers shop":                              1,
			"mailbox_store_failing shop":                        0,
		})
	})
}

var tick = telemetry.NewEvent[int, int]("metrics.tick")

func TestAScrapeFollowsAForwarderThroughAStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub := telemetry.NewHub()
		require.NoError(t, tick.Attach(hub, "slow", func(context.Context, int, int) { time.Sleep(time.Second) }))
		f := forwarder.New(hub, "logs", forwarder.WithCapacity(4))
		registry := register(t, metrics.Forwarder(f))
		ctx, stop := context.WithCancel(t.Context())
		go f.Serve(ctx)
		require.NoError(t, f.WaitServed(ctx))
		for range 6 {
			forwarder.Send(f, tick, 0, 0)
		}
		time.Sleep(1500 * time.Millisecond)
		assertSamples(t, registry, map[string]float64{"forwarder_held_events logs": 3, "forwarder_capacity_events logs": 4})

		stop()
		time.Sleep(time.Second)
		for range 5 {
			forwarder.Send(f, tick, 0, 0)
		}
		assert.Equal(t, map[string]float64{
			"forwarder_ended_events_total logs handled":     1,
			"forwarder_ended_events_total logs rejected":    2,
			"forwarder_ended_events_total logs lost":        3,
			"forwarder_ended_events_total logs unavailable": 5,
			"forwarder_held_events logs":                    0,
			"forwarder_capacity_events logs":                0,
		}, gather(t, registry))
	})
}

func TestCollectorsShareARegistryUnderAnyNamesButNotTheSame(t *testing.T) {
	odd := mailbox.Config[int]{Classes: []mailbox.Class{{Name: "\xff", Kind: mailbox.Hint}, {Name: "a\n\"b", Kind: mailbox.Hint}}}
	registry := register(t, metrics.Mailbox("plain", open(t, mailbox.Config[int]{})), metrics.Mailbox("\xfe", open(t, odd)))
	assertSamples(t, registry, map[string]float64{`mailbox_waiting_messages "\xff" "\xfe"`: 0, "mailbox_waiting_messages  plain": 0})
	assert.Error(t, registry.Register(metrics.Mailbox("plain", open(t, odd))))
}

func TestTheNamesAreConventionalAndAreThoseOfTheManual(t *testing.T) {
	registry := register(t, metrics.Mailbox("shop", open(t, mailbox.Config[int]{})), metrics.Forwarder(forwarder.New(telemetry.NewHub(), "logs")))
	problems, err := testutil.GatherAndLint(registry)
	require.NoError(t, err)
	assert.Empty(t, problems)

	page, err := os.ReadFile("../../../docs/telemetry.md")
	require.NoError(t, err)
	families, err := registry.Gather()
	require.NoError(t, err)
	var names []string
	for _, family := range families {
		names = append(names, family.GetName())
		assert.Contains(t, string(page), "`"+strings.SplitN(family.GetName(), "_", 3)[2]+"`")
	}
	alerted := regexp.MustCompile(`pressurelab_\w+_\w+`).FindAllString(string(page), -1)
	require.NotEmpty(t, alerted)
	for _, name := range alerted {
		assert.Contains(t, names, strings.TrimSuffix(name, "_bucket"))
	}
}
