package scenario

import (
	"cmp"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

// The limits of docs/limits.md.
const (
	maxFileSize  Size = 1 << 20
	maxKey            = 800 // bytes, of a key in a trace
	maxTraceSize Size = 64 << 20

	maxPhases      = 1_000
	maxClasses     = 256
	maxTenants     = 256
	maxSubscribers = 10_000
	maxWorkers     = 1_000_000 // of all subscribers together
	maxAttempts    = 10_000
	maxBatch       = 1_000_000
	maxKeys        = 10_000_000
	maxRate        = 100_000_000
	maxWeight      = 1e12

	maxMembers       = 1_000  // of one subscriber
	maxAllMembers    = 10_000 // of all together
	maxPartitions    = 10_000 // of one subscriber
	maxAllPartitions = 100_000
	maxTopics        = maxClasses // that one subscriber names
	maxPublishers    = 1_000
	maxResources     = 256
	maxResends       = 100 // attempts, the first included
	maxGrowth        = 100
	maxRoutes        = 255       // by which the events of stages can come
	maxStages        = 16        // one after another
	maxPoison        = 1_000_000 // of one subscriber

	maxSlowdowns       = 100 // points of one resource
	maxSlowdown        = 1_000
	maxScalingPolicies = 16
	maxStabilization   = 3600 // seconds
	maxScalingPeriod   = 1800 // likewise, of a policy
	minScalingPeriod   = 100 * time.Millisecond
	maxDecisions       = 5_000_000 // of all autoscalers

	maxBodySize  Size = 16 << 20  // of all classes together
	maxBodyLines      = 1_000_000 // likewise

	maxPayload Size = 64 << 20
	maxSize    Size = 1 << 40
	minPeriod       = time.Millisecond // of a window, an oscillation or anything else that repeats

	// Event IDs are 32 bits wide in the ledger. The gap below 2^31 is far more
	// than Poisson arrivals can add to the planned number.
	maxEvents     = 2_000_000_000
	maxDeliveries = 100_000_000_000
	maxWindows    = 5_000_000   // times subscribers
	maxStateKeys  = 100_000_000 // times subscribers
	maxRows       = 2_000_000   // of figures in the report
)

// atMost reports a quantity that is past its limit.
func (c *checker) atMost(at place, what string, got, limit float64, remedy string) {
	if got > limit {
		c.Addf(at, "%s %s is past the limit of %s; %s",
			humanize.CommafWithDigits(got, 0), what, humanize.Commaf(limit), remedy)
	}
}

// listsFit checks the limits that bound the cost of every other check.
func (c *checker) listsFit(s Scenario) bool {
	before := c.Count()
	c.atMost(place{"phases"}, "phases", float64(len(s.Phases)), maxPhases, "use a ramp, an oscillation, rates or a trace for a load that keeps changing")
	c.atMost(place{"classes"}, "classes", float64(len(s.Classes)), maxClasses, "merge those that are treated alike")
	c.atMost(place{"tenants"}, "tenants", float64(len(s.Tenants)), maxTenants, "merge the small ones")
	c.atMost(place{"resources"}, "resources", float64(len(s.Resources)), maxResources, "leave out those that are never short")
	for i, sub := range s.Subscribers {
		c.atMost(item("subscribers", i).At("topics"), "topics", float64(len(sub.Topics)), maxTopics, "merge those that are treated alike")
	}
	subscribers, largest := s.headcount()
	c.atMost(largest, "subscribers", subscribers, maxSubscribers, "use fewer")
	if c.Count() == before {
		rows := subscribers * float64(len(s.Phases)) * float64(max(1, len(s.Classes)+len(s.Tenants)))
		c.atMost(largest, "rows of figures (subscribers × phases × classes and tenants)", rows, maxRows, "use fewer of one of them")
	}
	return c.Count() == before
}

// headcount is the number of subscribers, copies included, and the place that
// adds most to it.
func (s Scenario) headcount() (n float64, largest place) {
	largest, most := place{"subscribers"}, 1
	for i, sub := range s.Subscribers {
		n += float64(max(1, sub.Count))
		if sub.Count > most {
			largest, most = item("subscribers", i).At("count"), sub.Count
		}
	}
	return n, largest
}

// totals checks the limits on sums and products.
func (c *checker) totals(s Scenario) {
	subscribers, _ := s.headcount()

	var events, seconds float64
	var busiest, longest int
	for i, p := range s.Phases {
		events += p.planned()
		seconds += p.Duration.Seconds()
		if p.planned() > s.Phases[busiest].planned() {
			busiest = i
		}
		if p.Duration > s.Phases[longest].Duration {
			longest = i
		}
	}
	c.Refuse(events < 1e-3, place{"phases"}, "no event would be published; give a phase a higher rate, a burst or a trace")
	c.atMost(item("phases", busiest), "events in the run", events, maxEvents, "lower a rate or shorten a phase")
	flow := s.flow()
	if events <= maxEvents && flow.sends > events {
		events = flow.sends
		c.atMost(flow.amplifier, "events in the run, with every resend and stage,", events, maxEvents, "lower a rate, shorten a phase, or use fewer attempts or stages")
	}
	if events <= maxEvents {
		c.atMost(item("phases", busiest), "deliveries (events × subscribers)", events*subscribers, maxDeliveries, "lower a rate, shorten a phase or use fewer subscribers")
	}
	c.Refuse(seconds > input.MaxDuration.Seconds(), item("phases", longest), "the phases together last longer than the limit of %s; shorten them", input.FormatDuration(input.MaxDuration))
	windows := (seconds + s.Drain.Seconds()) / s.Window.Seconds()
	c.atMost(place{"window"}, "points of time series (windows × subscribers, the drain included)", windows*subscribers, maxWindows, "set a longer window")

	var decisions float64
	for _, sub := range s.Subscribers {
		if a := sub.Autoscale; a != nil && c.Trusts("period", "polling_interval") {
			decisions += (seconds + s.Drain.Seconds()) / min(a.Period, cmp.Or(a.PollingInterval, a.Period)).Seconds()
		}
	}
	c.atMost(place{"subscribers"}, "decisions of autoscalers", decisions, maxDecisions, "set a longer period")

	var keys, stateKeys float64
	most := 0
	for i, class := range s.Classes {
		if class.Kind == Command && class.Keys == 0 {
			continue
		}
		n := flow.keys[i]
		keys += n
		if class.Kind == State {
			stateKeys += n
		}
		if class.Keys > s.Classes[most].Keys {
			most = i
		}
	}
	at := item("classes", most).At("keys")
	c.atMost(at, "keys (of all classes, × tenants)", keys, maxKeys, "use fewer keys")
	if keys <= maxKeys {
		c.atMost(at, "state keys × subscribers", stateKeys*subscribers, maxStateKeys, "use fewer of either")
	}
}

// workersFit checks the workers of the whole run, or of one phase.
func (c *checker) workersFit(at place, s Scenario) {
	var workers float64
	for _, sub := range s.Subscribers {
		workers += float64(max(1, sub.Count, min(sub.mostMembers(), maxMembers), sub.Members)) * float64(sub.Workers)
	}
	c.atMost(at, "workers in all", workers, maxWorkers, "use fewer workers with a shorter service")
}

// membersFit checks the members and partitions of the whole run, or of one phase.
func (c *checker) membersFit(at place, s Scenario) {
	var members, partitions float64
	if !c.Trusts("members") {
		return
	}
	for i, sub := range s.Subscribers {
		if sub.Consume == nil {
			continue
		}
		members += float64(max(sub.Members, min(sub.mostMembers(), maxMembers)))
		partitions += float64(min(sub.Consume.Partitions, maxPartitions)) // more is an error of its own
		own := item("subscribers", i).At("members")
		if at[0] == "phases" {
			own = at
		}
		c.atMost(own, "members", float64(sub.Members), maxMembers, "use fewer, with more workers each")
	}
	if c.Trusts("members") {
		c.atMost(at, "members in all", members, maxAllMembers, "use fewer, with more workers each")
		c.atMost(place{"subscribers"}, "partitions in all", partitions, maxAllPartitions, "use fewer")
	}
}

// planned is the number of events that the phase expects to publish.
func (p Phase) planned() float64 {
	events := p.Rate * p.Duration.Seconds()
	switch {
	case len(p.Series) > 0:
		for i, step := range p.Series {
			end := p.Duration
			if i+1 < len(p.Series) {
				end = min(end, p.Series[i+1].At)
			}
			events += step.Rate * p.Scale * max(0, end-step.At).Seconds()
		}
	case p.RampTo != nil:
		events = (p.Rate + *p.RampTo) / 2 * p.Duration.Seconds()
	case p.Oscillate != nil && p.Oscillate.Period > 0:
		period := p.Oscillate.Period
		high := p.Duration/period*(period/2) + min(p.Duration%period, period/2)
		events = p.Rate*high.Seconds() + p.Oscillate.Low*(p.Duration-high).Seconds()
	}
	return events + float64(p.Burst) + float64(len(p.Recorded))
}

// recordedKeys counts the different keys that the traces name, by class.
func (s Scenario) recordedKeys() map[string]float64 {
	counts, seen := map[string]float64{}, map[Arrival]bool{}
	for _, p := range s.Phases {
		for _, a := range p.Recorded {
			if a.At = 0; a.Key != "" && !seen[a] {
				seen[a] = true
				counts[a.Class]++
			}
		}
	}
	return counts
}
