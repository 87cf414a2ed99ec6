package importer

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/internal/input/document"
	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// guessedService stands in for the handler's time, which no manifest has.
const guessedService = 100 * time.Millisecond

// A consumer is a workload and what scales it, on its way to being a subscriber.
type consumer struct {
	*Import
	scenario.Subscriber
}

func readKubernetes(files []File) (im Import, err error) {
	r := &reading{read: map[*document.Node]bool{}}
	objects, err := readManifests(files, r)
	if err != nil {
		return im, err
	}
	scaler, workload, err := pair(objects)
	if err != nil {
		return im, errors.Join(append(r.errs, err)...)
	}
	c := consumer{&im, scenario.Subscriber{
		Name: cmp.Or(workload.get("metadata", "name").text(), targetOf(scaler), "consumer"),
		Role: scenario.Slow, Service: guessedService, Consume: &scenario.Consume{Kind: scenario.Queue},
	}}
	im.notef("The handler's time and the load are in no manifest, so service, workers and the phases are guesses: set them to your own, with service_percentiles and rates if you have them.")
	im.notef("Nothing limits how long an event may wait, so a run can pass with waits of minutes. Add this line, with your own limit: expect: {%q: {age_max: 1m}}", c.Name)
	if scaler.get("kind").is("ScaledObject") {
		c.scaledObject(scaler.get("spec"))
	} else if scaler.exists() {
		c.hpa(scaler.get("spec"))
	}
	// Some annotations pause an autoscaler, and autoscaling/v1 keeps its metrics and behavior in others.
	c.noteUnread("the autoscaler's annotations", slices.DeleteFunc(scaler.get("metadata", "annotations").unread(), func(name string) bool {
		return !strings.Contains(name, "autoscaling.")
	}))
	if workload.exists() {
		c.workload(workload)
	} else {
		im.notef("The workload %s is not in the files, so start_up, grace and a deploy are not carried over.", input.Quote(c.Name))
	}
	im.Scenario = c.scenario()
	return im, errors.Join(r.errs...)
}

func targetOf(scaler manifest) string {
	target := scaler.get("spec", "scaleTargetRef")
	return target.get("name").or(target.get("deploymentName")).text()
}

// pair finds the one autoscaler and its workload. Either may be missing.
func pair(objects []manifest) (scaler, workload manifest, err error) {
	ofKind := func(kinds ...string) []manifest {
		return list.Filter(objects, func(m manifest) bool { return slices.ContainsFunc(kinds, m.get("kind").is) })
	}
	scalers, workloads := ofKind("ScaledObject"), ofKind("Deployment", "StatefulSet")
	for _, hpa := range ofKind("HorizontalPodAutoscaler") {
		// KEDA makes an HPA of each ScaledObject, and kubectl lists both.
		if !slices.ContainsFunc(ofKind("ScaledObject"), func(m manifest) bool { return targetOf(m) == targetOf(hpa) }) {
			scalers = append(scalers, hpa)
		}
	}
	several := func(what string, found []manifest) error {
		names := list.Map(found[:min(len(found), 8)], func(m manifest) string { return input.Quote(m.get("metadata", "name").text()) })
		return fmt.Errorf("there are %d %s (%s); give the files of one consumer", len(found), what, strings.Join(names, ", "))
	}
	if len(scalers) == 1 {
		scaler = scalers[0]
		workloads = slices.DeleteFunc(workloads, func(m manifest) bool { return m.get("metadata", "name").text() != targetOf(scaler) })
	}
	switch {
	case len(scalers) > 1:
		err = several("autoscalers", scalers)
	case len(workloads) > 1:
		err = several("workloads", workloads)
	case len(workloads) == 1:
		workload = workloads[0]
	case len(ofKind("ScaledJob")) > 0 && !scaler.exists():
		err = errors.New("a ScaledJob starts a job for each event, which the lab does not model; describe it as members with a start_up")
	case !scaler.exists():
		err = errors.New("there is no ScaledObject, HorizontalPodAutoscaler or Deployment; give their YAML or JSON, as kubectl get -o yaml prints it")
	}
	return scaler, workload, err
}

func (c *consumer) workload(m manifest) {
	spec := m.get("spec")
	if replicas := spec.get("replicas"); c.Autoscale == nil {
		c.Members = max(1, cmp.Or(c.Members, replicas.count(1)))
	} else if n := replicas.count(0); n > *c.Autoscale.Min {
		c.Members = min(n, c.Autoscale.Max)
	}

	var deploy scenario.Deploy
	switch strategy := spec.get("strategy"); {
	case m.get("kind").is("StatefulSet"):
		deploy = scenario.Deploy{Surge: new(scenario.Amount), Unavailable: &scenario.Amount{Count: 1}}
		c.notef("A StatefulSet waits for each pod to be gone before it starts the next; here the next starts when the old is told to stop.")
	case strategy.get("type").is("Recreate"):
		deploy = scenario.Deploy{Surge: new(scenario.Amount), Unavailable: &scenario.Amount{Share: 1}}
		c.notef("Recreate waits for every pod to be gone before it starts any; here the new start when the old are told to stop.")
	default:
		deploy = scenario.Deploy{Surge: strategy.get("rollingUpdate", "maxSurge").amount(), Unavailable: strategy.get("rollingUpdate", "maxUnavailable").amount()}
	}
	c.Faults = []scenario.Fault{{At: usualFor / 2, Deploy: &deploy}}
	c.notef("One deploy is made at %s, to show what it costs: move it, or remove the fault.", input.FormatDuration(usualFor/2))
	if spec.get("minReadySeconds").count(0) > 0 {
		c.notef("minReadySeconds is not carried over, so a deploy is quicker here.")
	}

	pod := spec.get("template", "spec")
	grace, hook := pod.get("terminationGracePeriodSeconds").seconds(30), time.Duration(0)
	for _, container := range pod.get("containers").list() {
		for _, probe := range []string{"startupProbe", "readinessProbe"} {
			c.StartUp = max(c.StartUp, container.get(probe, "initialDelaySeconds").seconds(0))
		}
		if preStop := container.get("lifecycle", "preStop"); preStop.exists() {
			hook = max(hook, c.preStop(preStop))
		}
	}
	c.Grace = new(max(0, grace-hook))
	c.notef("start_up is %s, from the probes' initialDelaySeconds alone: add the time to schedule a pod, pull its image and connect.", input.FormatDuration(c.StartUp))
	c.notef("The containers' images, environment and resources are not carried over, so set prefetch, ack and attempts under consume as your client has them.")
}

var sleepCommand = regexp.MustCompile(`\bsleep (\d{1,6})s?($|[ ;&])`)

// preStop returns how much of the grace a hook takes before the process is told to stop.
func (c *consumer) preStop(hook manifest) time.Duration {
	words := list.Map(hook.get("exec", "command").list(), manifest.text)
	sleep := hook.get("sleep", "seconds").seconds(0)
	if match := sleepCommand.FindStringSubmatch(strings.Join(words, " ")); match != nil {
		sleep, _ = time.ParseDuration(match[1] + "s")
	}
	if sleep == 0 {
		c.notef("The time of a preStop hook is not known: take it off grace.")
	} else {
		c.notef("A preStop hook sleeps for %s before the process is told to stop, so grace is that much shorter.", input.FormatDuration(sleep))
	}
	return sleep
}

const usualFor = 10 * time.Minute

// scenario gives the consumer a load that its fewest members can take, and then one that needs more.
func (c *consumer) scenario() scenario.Scenario {
	fewest, most := c.Members, c.Members
	if a := c.Autoscale; a != nil {
		fewest, most = *a.Min, a.Max
	}
	if c.Consume.Kind == scenario.Log {
		c.Consume.Partitions = max(1, most)
		c.notef("The topic's partitions are in no manifest, so there is one for each member that there may be: set consume.partitions.")
	}
	perMember := float64(time.Second / guessedService)
	usual, peak := float64(max(1, fewest))*perMember/2, float64(max(1, most))*perMember*2/3
	return scenario.Scenario{
		Name:        c.Name,
		Classes:     []scenario.Class{{Name: "event", Kind: scenario.Command}},
		Subscribers: []scenario.Subscriber{c.Subscriber},
		Phases: []scenario.Phase{
			{Name: "usual load", Duration: usualFor, Rate: usual},
			{Name: "peak load", Duration: 15 * time.Minute, Rate: math.Round(peak)},
			{Name: "after the peak", Duration: usualFor, Rate: usual},
		},
	}
}
