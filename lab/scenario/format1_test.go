package scenario_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	sc "github.com/pressurelab/pressurelab/lab/scenario"
)

const (
	format1 = "../../testdata/format1/scenario.yaml"
	ms      = time.Millisecond
	second  = time.Second
)

func TestAScenarioOfFormat1OpensWhole(t *testing.T) {
	got, err := sc.Load(format1)
	require.NoError(t, err)

	none := &sc.Amount{}
	assert.Equal(t, sc.Scenario{
		Format: 1, Name: "format 1", Description: "Every field that format 1 has.", Seed: new(uint64(42)),
		Window: 500 * ms, Payload: new(sc.Size(1024)), Topic: "shop.events", Report: sc.Full, Drain: new(time.Minute),
		BusOptions: sc.BusOptions{
			PendingMessages: 65536, PendingBytes: 8 << 20, SocketBuffer: 64 << 10,
			ServerPendingBytes: 16e6, WriteDeadline: 2 * second, QoS: new(1),
		},
		Classes: []sc.Class{
			{Name: "price", Kind: sc.State, Share: 70, Keys: 50, KeyName: "product", KeyOrder: sc.Zipf, Deletes: 0.01},
			{Name: "typing", Kind: sc.Hint, Share: 20, Keys: 10, KeyName: "chat", KeyOrder: sc.Uniform},
			{Name: "order", Kind: sc.Command, Share: 10},
		},
		Tenants: []sc.Tenant{{Name: "acme", Share: 3}, {Name: "globex", Share: 1}},
		Subscribers: []sc.Subscriber{{
			Name: "cache", Count: 2, Service: 2 * ms, ServiceDist: sc.Exponential, Workers: 4,
			Batch: &sc.Batch{Size: 8, Wait: 5 * ms}, BusOptions: sc.BusOptions{PendingMessages: 1000},
		}, {
			Name: "search", Role: sc.Slow, Service: 2 * ms,
			Policy: map[string]sc.Policy{
				"price":  {Use: sc.Coalesce, Order: sc.Busiest, MaxWait: 5 * second},
				"typing": {Use: sc.Sample, KeepOneIn: 4, TTL: 250 * ms},
				"order":  {Use: sc.Durable, Always: true, Admit: sc.ByPublisher, Limit: 5000},
			},
			Controller: &sc.Controller{
				Kind:  sc.Adaptive,
				Enter: sc.Thresholds{AgeP99: 400 * ms, Windows: 2, Queue: 500},
				Leave: sc.Thresholds{AgeP99: 100 * ms, Windows: 3, Queue: 50},
			},
			Budgets: map[string]float64{"acme": 900, "globex": 300},
			Fail:    0.01, Retry: &sc.Retry{Attempts: 4, Backoff: 10 * ms, AckDeadline: 30 * second},
		}, {
			Name: "audit", Role: sc.Slow,
			Buffer: &sc.Buffer{Limit: 10000, OnFull: sc.Disconnect, Wait: 50 * ms, Reconnect: second},
			Faults: []sc.Fault{{At: 500 * ms, Stall: 100 * ms, Layer: sc.Handler}, {At: 40 * second, Crash: 100 * ms}},
		}},
		Phases: []sc.Phase{
			{Name: "warmup", Duration: second, Rate: 100, RampTo: new(200.0), Control: new(false)},
			{Name: "baseline", Duration: 2 * second, Rate: 200, Arrivals: sc.Poisson},
			{Name: "replay", Duration: 2 * second, Burst: 120, Trace: "arrivals.csv", Recorded: []sc.Arrival{
				{At: 0, Class: "price", Key: "sku-1"},
				{At: 12500 * time.Microsecond, Class: "typing", Key: "chat-7"},
				{At: 250 * ms, Class: "order"},
				{At: 250 * ms, Class: "price", Key: "sku-2"},
				{At: 731250 * time.Microsecond},
				{At: 1500 * ms, Class: "price", Key: "sku-1"},
			}},
			{Name: "inline", Duration: second, Burst: 120, Recorded: []sc.Arrival{{At: 100 * ms, Class: "price", Key: "sku-9"}}},
			{Name: "spike", Role: sc.Overload, Duration: 2 * second, Rate: 1000, Burst: 200, Oscillate: &sc.Oscillation{Low: 600, Period: second}},
			{
				Name: "controlled", Duration: 6 * second, Rate: 1000,
				Set:    map[string]string{"search.service": "2.5ms", "cache.workers": "8", "search.fail": "0", "typing.share": "30"},
				Expect: sc.Expect{"search/order": {Rejected: none}},
			},
			{Name: "recovery", Duration: 8 * second, Rate: 100},
		},
		SLO: sc.SLO{
			HealthyAgeP99: 200 * ms, Settle: new(3 * second), ControlledAgeP99: second, ControlledStaleness: 8 * second,
			Recovery: sc.RecoverySLO{Within: 6 * second, Queue: 50, AgeP99: 150 * ms}, Progress: 20 * second,
		},
		Expect: sc.Expect{
			"cache":         {AgeP99: new(200 * ms), AgeMax: new(second), QueueMax: new(500), Completed: &sc.Amount{Share: 1}, Pending: none, Duplicates: none},
			"search/price":  {Staleness: new(10 * second), Replaced: &sc.Amount{Share: 0.9}, Unaccounted: &sc.Amount{Count: 1}},
			"search/globex": {Failed: &sc.Amount{Count: 5}, Sampled: &sc.Amount{Share: 0.25}, Stale: &sc.Amount{Share: 0.25}, Rejected: &sc.Amount{Share: 0.1}, Dropped: none},
		},
	}, got)
}

func TestAReportsScenarioOpensWithoutItsTrace(t *testing.T) {
	s, err := sc.Load(format1)
	require.NoError(t, err)
	s = resolved(t, s)
	data, err := json.Marshal(s)
	require.NoError(t, err)

	beside, err := sc.Parse(format1, data)
	require.NoError(t, err)
	assert.Equal(t, s, beside, "as a file beside the trace")

	require.NoFileExists(t, s.Phases[2].Trace)
	var back sc.Scenario
	require.NoError(t, json.Unmarshal(data, &back))
	s.Phases[2].Recorded = nil
	assert.Equal(t, s, back)
}

func TestACloneSharesNothing(t *testing.T) {
	s, err := sc.Load(format1)
	require.NoError(t, err)
	clone := s.Clone()
	require.Equal(t, s, clone)

	*clone.Seed, *clone.BusOptions.QoS = 0, 0
	clone.Classes[0].Keys = 0
	clone.Subscribers[1].Controller.Enter.Queue = 0
	clone.Subscribers[2].Faults[0].At = 0
	clone.Phases[2].Recorded[0].Key = ""
	clone.Phases[5].Expect["search/order"].Rejected.Count = 1
	clear(clone.Subscribers[1].Policy)

	fresh, err := sc.Load(format1)
	require.NoError(t, err)
	assert.Equal(t, fresh, s)
}
