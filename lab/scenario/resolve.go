package scenario

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

// Resolve returns the scenario as it is run: a deep copy that is valid, has its
// files read, and has a default in every field that takes one. Resolving the
// result again changes nothing.
//
// Afterwards Seed, Payload, Drain and each phase's Control are not nil; a Policy
// map that is not empty has every class that its subscriber receives; and a
// subscriber has both Members and Consume, or neither. Publishers, a phase's Role and
// a retry's Mode stay as written, and so does what [Scenario.SLOs], [Scenario.GuaranteeOf],
// [Scenario.TopicOf], [Scenario.TopicsOf] and [Scenario.PayloadOf] work out.
func (s Scenario) Resolve() (Scenario, error) { return s.resolve(filesIn(".")) }

func (s Scenario) resolve(open opener) (Scenario, error) {
	c := newChecker("", open)
	if s = s.Clone(); c.read(s) {
		s.fill()
		c.rules(s)
	}
	if err := c.Err(s.pathOf); err != nil {
		return Scenario{}, err
	}
	return s, nil
}

// read checks each value of a scenario in itself, and reads its files into its lists. It
// reports whether those are short enough for the rules to be checked.
func (c *checker) read(s Scenario) bool {
	if s.Classes = s.classes(); !c.listsFit(s) {
		return false
	}
	c.values(reflect.ValueOf(s), "", nil)
	c.readTraces(s)
	c.readRates(s)
	c.readServiceTimes(s)
	c.readBodies(s)
	return true
}

// classes returns the scenario's classes, or a fresh copy of the default ones.
func (s Scenario) classes() []Class {
	if len(s.Classes) > 0 {
		return s.Classes
	}
	return []Class{
		{Name: "dashboard", Kind: State, Share: 80, Keys: defaultKeys[State], KeyName: "device"},
		{Name: "hint", Kind: Hint, Share: 15, Keys: defaultKeys[Hint], KeyName: "session"},
		{Name: "command", Kind: Command, Share: 5},
	}
}

const (
	defaultTopic        = "events"
	defaultPayload Size = 100
)

var defaultKeys = map[Kind]int{State: 2000, Hint: 500}

// orDefault gives a field a value if it has none.
func orDefault[T comparable](field *T, value T) { *field = cmp.Or(*field, value) }

func (s *Scenario) fill() {
	orDefault(&s.Format, Format)
	orDefault(&s.Name, "unnamed")
	orDefault(&s.Seed, new(uint64(7007)))
	orDefault(&s.Window, time.Second)
	orDefault(&s.Payload, new(defaultPayload))
	orDefault(&s.Topic, defaultTopic)
	orDefault(&s.Report, Full)

	s.Classes = s.classes()
	s.fillShares()
	for i := range s.Classes {
		s.Classes[i].fill()
	}
	for i := range s.Subscribers {
		s.Subscribers[i].fill(*s)
	}
	for i := range s.Phases {
		s.Phases[i].fill()
	}
	s.fillDrain()
	s.fillSLO()
}

// fillShares makes classes or tenants equal when none of them has a share.
func (s *Scenario) fillShares() {
	for _, list := range []reflect.Value{reflect.ValueOf(s.Classes), reflect.ValueOf(s.Tenants)} {
		if unweighted(list) {
			for _, item := range list.Seq2() {
				if !isStage(item) {
					item.FieldByName("Share").SetFloat(1)
				}
			}
		}
	}
}

// isStage reports whether an item of a list is a class that a subscriber publishes.
func isStage(item reflect.Value) bool {
	return item.Type() == reflect.TypeFor[Class]() && item.Interface().(Class).From != ""
}

// unweighted reports whether a list is of classes or tenants with no shares.
func unweighted(list reflect.Value) bool {
	switch list := list.Interface().(type) {
	case []Class:
		return !slices.ContainsFunc(list, func(c Class) bool { return c.Share != 0 && c.From == "" })
	case []Tenant:
		return !slices.ContainsFunc(list, func(t Tenant) bool { return t.Share != 0 })
	}
	return false
}

func (c *Class) fill() {
	orDefault(&c.Kind, choice[Kind](c.Name))
	if c.From != "" {
		return // its keys are those of the events that it follows
	}
	orDefault(&c.KeyOrder, Cycle)
	if orDefault(&c.Keys, defaultKeys[c.Kind]); c.Keys != 0 {
		orDefault(&c.KeyName, "key")
	}
	if c.Resend != nil {
		orDefault(&c.Resend.Attempts, 3)
		orDefault(&c.Resend.Backoff, 1)
	}
}

func (s *Subscriber) fill(in Scenario) {
	orDefault(&s.Role, Healthy)
	orDefault(&s.ServiceDist, Fixed)
	orDefault(&s.Workers, 1)
	s.fillConsume(in)
	if s.Buffer != nil {
		orDefault(&s.Buffer.OnFull, DropNewest)
	}
	if s.Bound != nil {
		orDefault(&s.Bound.WhenFull, RefuseNew)
	}
	if s.Retry != nil {
		orDefault(&s.Retry.Attempts, 3)
	}
	if s.Controller != nil {
		s.Controller.fill()
	}
	for i := range s.Faults {
		orDefault(&s.Faults[i].Layer, Handler)
		if d := s.Faults[i].Deploy; d != nil {
			d.fill()
		}
	}
	if len(s.Policy) == 0 {
		return
	}
	for _, class := range in.Classes {
		if !in.Receives(*s, class) {
			continue
		}
		p := s.Policy[class.Name]
		orDefault(&p.Use, Pass)
		orDefault(&p.Admit, BySubscriber)
		orDefault(&p.Order, Oldest)
		if p.Use == Sample {
			orDefault(&p.KeepOneIn, 5)
		}
		s.Policy[class.Name] = p
	}
}

func (s *Subscriber) fillConsume(in Scenario) {
	switch {
	case s.Autoscale != nil:
		s.Autoscale.fill()
		orDefault(&s.Members, *s.Autoscale.Min)
	case s.Members == 0 && s.Consume == nil:
		return
	default:
		orDefault(&s.Members, 1)
	}
	orDefault(&s.Consume, &Consume{})
	c := s.Consume
	orDefault(&c.Kind, Queue)
	orDefault(&c.Ack, AckAfter)
	if c.Kind != Log {
		atOnce := int64(s.Workers)
		if i := in.subscriberNamed(s.Name); i >= 0 && c.Prefetch == 0 {
			atOnce = max(atOnce, int64(in.mostWorkers(i)))
		}
		if s.Batch != nil {
			atOnce *= int64(max(1, s.Batch.Size))
		}
		orDefault(&c.Prefetch, int(min(atOnce, input.MaxCount)))
		return
	}
	orDefault(&c.Prefetch, 500)
	orDefault(&c.Partitions, s.mostMembers())
	orDefault(&c.PollLimit, 5*time.Minute)
	orDefault(&c.Session, 45*time.Second)
	if s.Buffer != nil {
		orDefault(&s.Buffer.OnFull, DropOldest)
	}
}

func (c *Controller) fill() {
	orDefault(&c.Kind, Hysteresis)
	orDefault(&c.Enter.AgeP99, time.Second)
	orDefault(&c.Enter.Windows, 3)
	orDefault(&c.Enter.Queue, 10_000)
	orDefault(&c.Leave.Windows, 5)

	// Below a low threshold for entering, the band keeps its usual proportions.
	age, queue := 300*time.Millisecond, 1000
	if c.Enter.AgeP99 <= age {
		age = max(1, c.Enter.AgeP99*3/10)
	}
	if c.Enter.Queue <= queue {
		queue = max(1, c.Enter.Queue/10)
	}
	orDefault(&c.Leave.AgeP99, age)
	orDefault(&c.Leave.Queue, queue)
}

func (p *Phase) fill() {
	orDefault(&p.Role, choice[Role](p.Name))
	orDefault(&p.Control, new(true))
	orDefault(&p.Arrivals, Even)
	if n := len(p.Recorded); n > 0 {
		orDefault(&p.Duration, p.Recorded[n-1].At.Truncate(time.Second)+time.Second)
	}
	if n := len(p.Series); n > 0 {
		orDefault(&p.Scale, 1)
		if last := p.Series[n-1]; last.Rate == 0 {
			orDefault(&p.Duration, last.At)
		}
	}
}
