package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/pressurelab/pressurelab/lab"
	driver "github.com/pressurelab/pressurelab/lab/internal/driver/program"
	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/trials"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Check is a program with the settings of its trials.
type Check struct {
	Program

	// Body is a file that holds the message, in which {{id}}, {{number}} and {{key}} are
	// filled in. If each of its lines has {{id}} or {{number}}, they are used in turn.
	Body string

	Once bool          // a repeat fails even after a fault
	Only []trials.Name // none is all

	Service time.Duration // that the stand-in takes over a call; the default is 100 ms
	Grace   time.Duration // from SIGTERM to SIGKILL; the default is 30 s
}

// numbersApart keeps the trials' {{number}}s from meeting in a store that the program's processes share.
const numbersApart = 1_000_000

// Run measures the program, and then runs the trials side by side, or in turn if its names
// are fixed. An error means that the program could not be run at all. When ctx ends, so do
// the trials, and those that had not finished are inconclusive.
func (c Check) Run(ctx context.Context) (*trials.Result, error) {
	s, err := c.measure(ctx)
	if err != nil {
		return nil, err
	}
	result := &trials.Result{Command: s.record.Command, Bus: s.bus, Witness: s.record.Witness, Member: s.member}
	result.Trials = s.runAll(ctx)
	result.Conclude()
	return result, nil
}

// runAll tells of each trial's end, and now and then of those that are still running.
func (s sizing) runAll(ctx context.Context) []trials.Trial {
	const remindEvery = 15 * time.Second
	names, began, reminder := s.names(), time.Now(), time.NewTimer(time.Second)
	say := func(what string) { s.tell(fmt.Sprintf("%6v  %s", time.Since(began).Round(time.Second), what)) }
	all, ended := make([]trials.Trial, len(names)), make(chan trials.Trial)
	var running []trials.Name
	for i, name := range names {
		if s.Done != "" && name.NeedsStandIn() {
			all[i] = trials.Skipped(name)
		} else {
			running = append(running, name)
			go func() { ended <- s.run(ctx, name) }()
		}
		for len(running) > 0 && (s.Topic+s.Group != "" || i == len(names)-1) {
			select {
			case trial := <-ended:
				all[slices.Index(names, trial.Name)] = trial
				running = slices.DeleteFunc(running, func(name trials.Name) bool { return name == trial.Name })
				say(fmt.Sprintf("%s: %s", trial.Name, trial.Verdict))
			case <-reminder.C:
				say("running " + listed(running))
				reminder.Reset(remindEvery)
			}
		}
	}
	return all
}

// Scenarios measures the program, and returns the trials as they would be run. Their one
// subscriber is named consumer.
func (c Check) Scenarios(ctx context.Context) ([]scenario.Scenario, error) {
	s, err := c.measure(ctx)
	if err != nil {
		return nil, err
	}
	return list.Map(c.names(), s.scenario), nil
}

func (c Check) names() []trials.Name {
	return list.Filter(trials.Names, func(name trials.Name) bool { return len(c.Only) == 0 || slices.Contains(c.Only, name) })
}

// sizing is a check whose program has been measured.
type sizing struct {
	Check
	config driver.Config
	class  scenario.Class
	bus    string
	record report.Program
	member trials.Member
}

func (c Check) measure(ctx context.Context) (s sizing, err error) {
	s.Check = c
	if s.config, err = c.config(); err != nil {
		return s, err
	}
	if err := c.validate(); err != nil {
		return s, err
	}
	if s.class, err = c.readBody(); err != nil {
		return s, err
	}
	c.tell("measuring one member")
	config := s.config
	config.Measure = true
	r, err := s.runScenario(ctx, s.base(1, scenario.Phase{Duration: 100 * time.Millisecond, Burst: 1}), config)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return s, err
	}
	s.bus, s.record = r.Environment.Bus, r.Programs[0]
	s.member = trials.Measured(s.record)
	c.tell(s.member.String())
	return s, nil
}

func (c Check) validate() error {
	for _, name := range c.Only {
		if !slices.Contains(trials.Names, name) {
			return fmt.Errorf("there is no trial %q: there are %s", name, listed(trials.Names))
		}
	}
	switch {
	case c.Service < 0 || c.Grace < 0:
		return errors.New("--service and --grace cannot be negative")
	case c.Done != "" && c.Service != 0:
		return errors.New("--service is the downstream stand-in's time, and with --done there is no stand-in")
	case c.Done != "" && len(c.Only) > 0 && !slices.ContainsFunc(c.Only, func(name trials.Name) bool { return !name.NeedsStandIn() }):
		return errors.New("outage and poison make the downstream stand-in fail: leave out --done, and have the program call PRESSURE_DOWNSTREAM")
	}
	return nil
}

// readBody has a scenario read the file, so that it is decoded and bounded as any body is.
func (c Check) readBody() (scenario.Class, error) {
	class := scenario.Class{Name: "event", Kind: scenario.Command}
	if c.Body == "" {
		return class, nil
	}
	s := sizing{class: class}.base(1, scenario.Phase{Duration: time.Second, Burst: 1})
	s.Classes[0].Body = c.Body
	s, err := s.Resolve()
	if err != nil {
		return class, fmt.Errorf("--body: %w", err)
	}
	class.Messages = s.Classes[0].Messages
	if slices.ContainsFunc(class.Lines(), func(line string) bool {
		return !strings.Contains(line, "{{id}}") && !strings.Contains(line, "{{number}}")
	}) {
		class.Messages = &scenario.Messages{strings.Join(class.Lines(), "\n")}
	}
	return class, nil
}

func (s sizing) run(ctx context.Context, name trials.Name) trials.Trial {
	config := s.config
	config.Hint, config.FirstNumber = nil, numbersApart*uint64(1+slices.Index(trials.Names, name))
	config.StartUp += 10 * s.member.StartUp.Duration() // it now shares the machine
	r, err := s.runScenario(ctx, s.scenario(name), config)
	if err != nil { // it started when it was measured, so the machine may only have been busy
		r, err = s.runScenario(ctx, s.scenario(name), config)
	}
	trial := trials.Unfinished(name, err)
	if err == nil {
		trial = trials.Of(name, r)
	}
	trial.Rerun = s.rerun(name)
	return trial
}

// starts lets only so many runs load their programs at once. A dozen virtual machines that
// start together would starve a broker on the same machine.
var starts = semaphore.NewWeighted(int64(max(2, runtime.GOMAXPROCS(0))))

func (s sizing) runScenario(ctx context.Context, plan scenario.Scenario, config driver.Config) (*report.Report, error) {
	if err := starts.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	config.Loaded = sync.OnceFunc(func() { starts.Release(1) })
	defer config.Loaded()
	option, err := s.option(subscriber, config)
	if err != nil {
		return nil, err
	}
	return lab.Run(ctx, plan, option)
}

// rerun is the command that runs one trial alone.
func (s sizing) rerun(name trials.Name) string {
	words := []string{"pressure", "check"}
	add := func(flag string, given bool, value ...string) {
		if given {
			words = append(append(words, flag), value...)
		}
	}
	add("--bus", true, userInfo.ReplaceAllString(s.Bus, "://USER:PASSWORD@"))
	add("--done", s.Done != "", s.Done)
	add("--body", s.Body != "", s.Body)
	add("--topic", s.Topic != "", s.Topic)
	add("--group", s.Group != "", s.Group)
	add("--use-existing", s.UseExisting)
	add("--once", s.Once)
	add("--service", s.Service != 0, s.Service.String())
	add("--grace", s.Grace != 0, s.Grace.String())
	add("--wait", s.Wait != 0, s.Wait.String())
	add("--start-up", s.StartUp != 0, s.StartUp.String())
	add("--only", true, string(name), "--")
	return input.ShellWords(words...) + " " + s.record.Command
}

func (p Program) tell(line string) {
	if p.Progress != nil {
		p.Progress(line)
	}
}

func listed(names []trials.Name) string {
	words := list.Map(names, func(name trials.Name) string { return string(name) })
	return strings.Join(words, ", ")
}
