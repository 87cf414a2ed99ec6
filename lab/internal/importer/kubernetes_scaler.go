package importer

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// A trigger is a KEDA scaler whose metric is a backlog.
type trigger struct {
	targets    []string // the names that its target goes by, of which the first given holds
	otherwise  float64
	activation string
	log        bool
}

var kafka = trigger{[]string{"lagThreshold"}, 10, "activationLagThreshold", true}

var triggers = map[string]trigger{
	"kafka": kafka, "apache-kafka": kafka,
	"azure-eventhub":   {[]string{"unprocessedEventThreshold"}, 64, "activationUnprocessedEventThreshold", true},
	"rabbitmq":         {[]string{"value", "queueLength"}, 20, "activationValue", false},
	"aws-sqs-queue":    {[]string{"queueLength"}, 5, "activationQueueLength", false},
	"azure-queue":      {[]string{"queueLength"}, 5, "activationQueueLength", false},
	"azure-servicebus": {[]string{"messageCount"}, 5, "activationMessageCount", false},
	"gcp-pubsub":       {[]string{"value", "subscriptionSize"}, 10, "activationValue", false},
	"nats-jetstream":   {[]string{"lagThreshold"}, 10, "activationLagThreshold", false},
	"pulsar":           {[]string{"msgBacklogThreshold"}, 10, "activationMsgBacklogThreshold", false},
	"redis":            {[]string{"listLength"}, 5, "activationListLength", false},
	"redis-streams":    {[]string{"lagCount", "streamLength"}, 5, "activationLagCount", false},
}

func (c *consumer) scaledObject(spec manifest) {
	spec.get("scaleTargetRef")
	a := &scenario.Autoscale{Min: new(spec.get("minReplicaCount").count(0)), Max: spec.get("maxReplicaCount").count(100)}
	if polling, cooldown := spec.get("pollingInterval"), spec.get("cooldownPeriod"); *a.Min == 0 {
		a.PollingInterval, a.CooldownPeriod = polling.seconds(30), new(cooldown.seconds(300))
	}
	advanced := spec.get("advanced")
	a.Behavior = behaviorOf(advanced.get("horizontalPodAutoscalerConfig", "behavior"))
	modified := slices.Contains(advanced.unread(), "scalingModifiers") // their formula and target replace the triggers' own
	for _, t := range spec.get("triggers").list() {
		if modified || a.Backlog+a.BacklogPerMember > 0 || !c.trigger(t, a) {
			c.notef("The trigger of type %s is not carried over: the lab scales on one backlog.", input.Quote(t.get("type").text()))
		}
	}
	c.noteUnread("the ScaledObject", slices.Concat(spec.unread(), advanced.unread()))
	c.scaleBy(a)
}

// trigger reports whether it has found a backlog to scale on.
func (c *consumer) trigger(m manifest, a *scenario.Autoscale) bool {
	kind, meta := strings.ToLower(m.get("type").text()), m.get("metadata")
	t, known := triggers[kind]
	switch mode, query := meta.get("mode"), meta.get("query").text(); {
	case kind == "prometheus" && backlogWords.MatchString(query) && !rateOrAge.MatchString(labelValues.ReplaceAllString(query, "")):
		t = trigger{[]string{"threshold"}, 0, "activationThreshold", strings.Contains(query, "kafka")}
		c.notef("The Prometheus query is taken to give the backlog, with no delay.")
	case kind == "redis-streams" && !meta.get("lagCount").exists() && meta.get("consumerGroup").exists():
		c.notef("Without lagCount, a Redis Streams trigger counts only the entries that members hold, so it may never see a backlog.")
		return false
	case !known || mode.exists() && !mode.is("QueueLength") && !mode.is("SubscriptionSize"):
		return false
	}
	target := meta.get(t.targets[0])
	for _, name := range t.targets[1:] {
		target = target.or(meta.get(name))
	}
	c.target(a, target.number(t.otherwise), m.get("metricType").is("Value"))
	if activation := int(meta.get(t.activation).number(0)); *a.Min == 0 {
		a.Activation = activation
	}
	if t.log {
		c.Consume.Kind, a.AllowIdle = scenario.Log, meta.get("allowIdleConsumers").flag(kind == "prometheus")
	}
	if kind == "rabbitmq" || kind == "redis" || kind == "redis-streams" || !meta.get("scaleOnInFlight").flag(true) {
		c.notef("This trigger may leave out what members hold, which the lab counts.")
	}
	c.noteUnread("the trigger", meta.unread())
	return true
}

// A metric of any name is taken for a backlog by the first words, unless it has one of the second.
var (
	backlogWords = regexp.MustCompile(`(?i)lag|backlog|queue|pending|undelivered|unacked|messages`)
	rateOrAge    = regexp.MustCompile(`(?i)(\b|_)(i?rate|increase|deriv|age|latency|[rq]ps|ms|(milli)?seconds)(\b|_)|per[-_]?sec|oldest`)
	labelValues  = regexp.MustCompile(`"[^"]*"|'[^']*'`)
)

func (c *consumer) hpa(spec manifest) {
	spec.get("scaleTargetRef")
	a := &scenario.Autoscale{Min: new(spec.get("minReplicas").count(1)), Max: spec.get("maxReplicas").count(0), Behavior: behaviorOf(spec.get("behavior"))}
	for _, m := range spec.get("metrics").list() {
		source := m.get("external").or(m.get("object")).or(m.get("pods"))
		name := source.get("metric", "name").or(source.get("metricName")).or(m.get("resource", "name")).text()
		average := source.get("target", "averageValue").or(source.get("targetAverageValue")).or(source.get("averageValue"))
		target := average.or(source.get("target", "value")).or(source.get("targetValue"))
		if a.Backlog+a.BacklogPerMember > 0 || !target.exists() || rateOrAge.MatchString(name) || !m.get("external").exists() && !backlogWords.MatchString(name) {
			c.notef("The metric %s is not carried over: the lab scales on one backlog.", input.Quote(name))
			continue
		}
		c.target(a, target.number(0), !average.exists())
		c.notef("The metric %s is taken to be the backlog, with no delay.", input.Quote(name))
		if strings.Contains(name, "kafka") {
			c.Consume.Kind, a.AllowIdle = scenario.Log, true
		}
	}
	c.noteUnread("the HorizontalPodAutoscaler", spec.unread())
	c.scaleBy(a)
}

func (c *consumer) target(a *scenario.Autoscale, target float64, inAll bool) {
	whole := int(max(1, math.Round(target)))
	if float64(whole) != target {
		c.notef("The target of %s is rounded to %d.", input.ShortNumber(target), whole)
	}
	if inAll {
		a.Backlog = whole
	} else {
		a.BacklogPerMember = whole
	}
}

func (c *consumer) scaleBy(a *scenario.Autoscale) {
	if a.Backlog+a.BacklogPerMember > 0 {
		c.Autoscale = a
		return
	}
	c.Members = max(1, *a.Min)
	c.notef("Nothing scales on a backlog, so the members stay at %d. For scaling on CPU, memory or a schedule, set members in each phase.", c.Members)
}

func (c *consumer) noteUnread(of string, fields []string) {
	if len(fields) > 0 {
		c.notef("These fields of %s are not carried over: %s.", of, strings.Join(fields, ", "))
	}
}

func behaviorOf(m manifest) *scenario.Behavior {
	if !m.exists() {
		return nil
	}
	b := &scenario.Behavior{ScaleUp: rulesOf(m.get("scaleUp")), ScaleDown: rulesOf(m.get("scaleDown"))}
	m.refuseUnread()
	return b
}

func rulesOf(m manifest) (rules scenario.ScalingRules) {
	if window := m.get("stabilizationWindowSeconds"); window.exists() {
		rules.StabilizationWindowSeconds = new(window.count(0))
	}
	if tolerance := m.get("tolerance"); tolerance.exists() {
		rules.Tolerance = new(tolerance.number(0))
	}
	rules.SelectPolicy = scenario.SelectPolicy(strings.ToLower(m.get("selectPolicy").text()))
	for _, p := range m.get("policies").list() {
		rules.Policies = append(rules.Policies, scenario.ScalingPolicy{
			Type: scenario.ScalingUnit(strings.ToLower(p.get("type").text())), Value: p.get("value").count(0), PeriodSeconds: p.get("periodSeconds").count(0),
		})
	}
	m.refuseUnread()
	return rules
}
