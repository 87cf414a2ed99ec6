package importer_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/internal/importer"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func TestAScaledObjectAndItsDeploymentBecomeASubscriber(t *testing.T) {
	s, notes := imported(t, "kubernetes", sample(t, "kubernetes.yaml"))
	assert.Equal(t, scenario.Subscriber{
		Name: "billing", Role: scenario.Slow, Service: 100 * time.Millisecond, Members: 4, StartUp: 20 * time.Second, Grace: new(55 * time.Second),
		Consume: &scenario.Consume{Kind: scenario.Log, Partitions: 24},
		Autoscale: &scenario.Autoscale{Min: new(3), Max: 24, BacklogPerMember: 500, Behavior: &scenario.Behavior{ScaleDown: scenario.ScalingRules{
			StabilizationWindowSeconds: new(600), Policies: []scenario.ScalingPolicy{{Type: scenario.Percent, Value: 10, PeriodSeconds: 60}},
		}}},
		Faults: []scenario.Fault{{At: 5 * time.Minute, Deploy: &scenario.Deploy{Surge: &scenario.Amount{Share: 0.5}, Unavailable: &scenario.Amount{}}}},
	}, s.Subscribers[0])
	for _, left := range []string{`"cpu" is not carried over`, "not carried over: fallback", "bootstrapServers, consumerGroup, topic", "set consume.partitions"} {
		assert.Contains(t, notes, left)
	}
	assert.Contains(t, notes, `Add this line, with your own limit: expect: {"billing": {age_max: 1m}}`)
	assert.NotContains(t, notes, "example.com", "an address is no part of a scenario")
}

func TestManifestsMayComeInSeveralFilesInAnyOrder(t *testing.T) {
	want, _ := imported(t, "kubernetes", sample(t, "kubernetes.yaml"))
	deployment, scaler, _ := strings.Cut(sample(t, "kubernetes.yaml"), "---")
	var files []importer.File
	for _, text := range []string{scaler, "kind: Service", "{kind: Deployment, metadata: {name: other}}", deployment} {
		files = append(files, importer.File{Name: "f", Reader: strings.NewReader(text)})
	}
	got, err := importer.Read("kubernetes", files...)
	require.NoError(t, err)
	assert.Equal(t, want.Subscribers, got.Scenario.Subscribers)
}

func TestEachKindOfAutoscalerKeepsItsOwnDefaults(t *testing.T) {
	const (
		scaled = "{kind: ScaledObject, spec: {scaleTargetRef: {name: w}, triggers: [%s]}}"
		hpa    = `{"kind": "List", "items": [{"kind": "HorizontalPodAutoscaler", "spec": {"maxReplicas": 9, "metrics": [%s]}}]}`
	)
	parked := func(perMember, inAll, activation int) *scenario.Autoscale {
		return &scenario.Autoscale{
			Min: new(0), Max: 100, BacklogPerMember: perMember, Backlog: inAll, Activation: activation, PollingInterval: 30 * time.Second, CooldownPeriod: new(5 * time.Minute),
		}
	}
	for text, want := range map[string]*scenario.Autoscale{
		fmt.Sprintf(scaled, "{type: aws-sqs-queue}"): parked(5, 0, 0),
		fmt.Sprintf(scaled, "{type: rabbitmq, metricType: Value, metadata: {mode: QueueLength, value: '40', activationValue: '3'}}"): parked(0, 40, 3),
		fmt.Sprintf(scaled, "{type: rabbitmq, metadata: {mode: MessageRate, value: '40'}}"):                                          nil,
		fmt.Sprintf(hpa, `{"external": {"metric": {"name": "depth"}, "target": {"averageValue": "2k"}}}`):                            {Min: new(1), Max: 9, BacklogPerMember: 2000},
		fmt.Sprintf(hpa, `{"external": {"metricName": "depth", "targetValue": 30}}`):                                                 {Min: new(1), Max: 9, Backlog: 30},
		fmt.Sprintf(hpa, `{"resource": {"name": "cpu", "target": {"averageUtilization": 70}}}`):                                      nil,
	} {
		s, notes := imported(t, "kubernetes", text)
		assert.Equal(t, want, s.Subscribers[0].Autoscale, text)
		assert.Equal(t, want == nil, strings.Contains(notes, "Nothing scales on a backlog"), text)
	}
}

func TestOnlyAMetricThatCountsWhatWaitsIsTakenForTheBacklog(t *testing.T) {
	const (
		scaled = "{kind: ScaledObject, spec: {scaleTargetRef: {name: w}, triggers: [%s]}}"
		hpa    = "{kind: HorizontalPodAutoscaler, spec: {maxReplicas: 9, metrics: [{external: {metric: {name: '%s'}, target: {averageValue: 5}}}]}}"
	)
	query := func(q string) string {
		return fmt.Sprintf(scaled, "{type: prometheus, metadata: {threshold: 5, query: '"+q+"'}}")
	}
	for text, want := range map[string]bool{
		query(`sum(rabbitmq_queue_messages{queue="exchange-rate"})`):                  true,
		query("sum(rate(messages_total[2m]))"):                                        false,
		query("max(kafka_consumergroup_lag_seconds)"):                                 false,
		fmt.Sprintf(hpa, "pubsub|subscription|num_undelivered_messages"):              true,
		fmt.Sprintf(hpa, "pubsub|subscription|oldest_unacked_message_age"):            false,
		fmt.Sprintf(hpa, "requests-per-second"):                                       false,
		fmt.Sprintf(scaled, "{type: redis-streams, metadata: {consumerGroup: g}}"):    false,
		fmt.Sprintf(scaled, "{type: kafka}], advanced: {scalingModifiers: {}}, x: ["): false,
	} {
		s, _ := imported(t, "kubernetes", text)
		assert.Equal(t, want, s.Subscribers[0].Autoscale != nil, text)
	}
}

func TestAnAnnotationThatChangesAnAutoscalerIsNamed(t *testing.T) {
	_, notes := imported(t, "kubernetes", sample(t, "kubernetes.yaml",
		"name: billing-scaler", "annotations: {owner: payments, autoscaling.keda.sh/paused-replicas: '1'}"))
	assert.Regexp(t, `annotations are not carried over: "?autoscaling.keda.sh/paused-replicas`, notes)
}

func TestAManifestThatCannotBeUsedNamesItsLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"kind: Service":   "there is no ScaledObject",
		"kind: ScaledJob": "a job for each event",
		sample(t, "kubernetes.yaml", `"500"`, "${LAG}"):                          `f:53: spec.triggers.metadata.lagThreshold is "${LAG}"`,
		sample(t, "kubernetes.yaml", "replicas: 4", "replicas: {{ .Values.n }}"): "import what helm template prints",
		sample(t, "kubernetes.yaml", "scaleDown", "scalDown"):                    "has no field scalDown",
		sample(t, "kubernetes.yaml", "---\n", ""):                                "is given twice",
		sample(t, "kubernetes.yaml", "Count: 3", "Count: 30"):                    "30 is above the max of 24",
		sample(t, "kubernetes.yaml") + "---\nkind: ScaledObject":                 "there are 2 autoscalers",
		strings.Repeat("#", 1<<20+1):                                             "past the limit of 1.0 MiB",
	} {
		_, err := importer.Read("kubernetes", importer.File{Name: "f", Reader: strings.NewReader(text)})
		assert.ErrorContains(t, err, want)
	}
}
