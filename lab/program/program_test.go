//go:build unix

package program_test

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/program"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/trials"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// orders is a scenario of 60 commands, with more fields for its subscriber and its top level.
func orders(t *testing.T, subscriber, more string) scenario.Scenario {
	s, err := scenario.Parse("orders.yaml", []byte(`
classes: [{name: order, kind: command, messages: ['{"id": "{{id}}", "number": {{number}}}']}]
subscribers: [{name: billing, service: 10ms, `+subscriber+`}]
phases: [{name: load, role: overload, duration: 2s, rate: 10, burst: 40}]
drain: 5m
report: brief
`+more))
	require.NoError(t, err)
	return s
}

func try(ctx context.Context, p program.Program, s scenario.Scenario) (*report.Report, error) {
	option, err := p.As("billing")
	if err != nil {
		return nil, err
	}
	return lab.Run(ctx, s, option)
}

// run also holds the report to being saved and read back.
func run(t *testing.T, p program.Program, s scenario.Scenario) (*report.Report, report.Account, report.Program) {
	r, err := try(t.Context(), p, s)
	require.NoError(t, err)
	var saved bytes.Buffer
	require.NoError(t, r.WriteJSON(&saved))
	read, err := report.Read(&saved)
	require.NoError(t, err)
	require.NoError(t, read.Verify())
	require.Equal(t, r.Programs, read.Programs)
	return r, r.Conservation[0], r.Programs[0]
}

func unmet(r *report.Report) (names []string) {
	for _, c := range r.Unmet() {
		names = append(names, c.Name)
	}
	return names
}

func impatient(p program.Program) program.Program {
	p.Wait = 3 * time.Second
	return p
}

const aimedKill = "faults: [{at: 100ms, crash: 1s, aim: 1s}]"

func TestAProgramIsJudgedByItsReceiptsAndItsBroker(t *testing.T) {
	t.Parallel()
	loses := func(steps string) func(*testing.T) {
		return func(t *testing.T) {
			r, account, p := run(t, impatient(consumer(steps)), orders(t, aimedKill, ""))
			assert.Equal(t, []string{"durable_safety"}, unmet(r))
			assert.EqualValues(t, 1, account.Dropped)
			require.Len(t, p.Missing, 1)
			assert.Regexp(t, `^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-8000-0{10}\d\d$`, p.Missing[0].ID)
			assert.Equal(t, report.Crashed, p.Processes[0].End)
		}
	}
	survives := func(steps string) func(*testing.T) {
		return func(t *testing.T) {
			r, account, p := run(t, consumer(steps), orders(t, aimedKill, ""))
			assert.Empty(t, unmet(r))
			assert.EqualValues(t, 60, account.Completed)
			assert.Len(t, p.Processes, 2)
			assert.Equal(t, report.Kill, p.Processes[0].Signals[0].Kind)
		}
	}
	together(t, map[string]func(*testing.T){
		"a kill loses what was acknowledged before its call":       loses("ack call"),
		"a kill loses nothing that is acknowledged after its line": survives("work print ack"),
		"a kill loses nothing that is acknowledged after its call": survives("call ack"),

		"acknowledging before the line never passes, however short the work": func(t *testing.T) {
			if runtime.GOOS != "linux" {
				t.Skip("only Linux can hold a line")
			}
			s := orders(t, "faults: [{at: 0s, crash: 5s, aim: 2s}]", "")
			s.Phases[0].Duration = 5 * time.Second
			r, _, p := run(t, impatient(consumer("ack print")), s)
			assert.NotEqual(t, report.Pass, r.Verdict)
			assert.True(t, p.AckedEarly)
		},
		"a repeat that is skipped after a held line is neither a loss nor a pass": func(t *testing.T) {
			if runtime.GOOS != "linux" {
				t.Skip("only Linux can hold a line")
			}
			s := orders(t, "faults: [{at: 0s, crash: 3s, aim: 1s}]", "")
			s.Phases[0].Duration = 4 * time.Second
			r, account, p := run(t, consumer("skip-repeats work print ack"), s)
			assert.Equal(t, report.Inconclusive, r.Verdict)
			assert.Zero(t, account.Dropped)
			assert.EqualValues(t, 1, p.Unwitnessed)
			assert.Contains(t, trials.Of(trials.Kill, r).Explain(), "skipped as a repeat, or lost")
		},
		"a call shows that a skipped repeat is a loss": loses("skip-repeats call ack"),

		"of several calls for one event only the last counts": func(t *testing.T) {
			r, account, p := run(t, consumer("look-up call ack"), orders(t, "members: 2", ""))
			assert.Empty(t, unmet(r))
			assert.Equal(t, "POST /charges/*", p.Receipt)
			result := trials.Result{Witness: p.Witness, Trials: []trials.Trial{trials.Of(trials.Steady, r)}}
			assert.Contains(t, result.Caveat(), "POST /charges/*")
			assert.EqualValues(t, 60, account.Completed)
			assert.Len(t, r.Total.Subscribers["billing"].Members, 2)
		},
		"an event that is settled after a failed call has failed": func(t *testing.T) {
			r, account, p := run(t, impatient(consumer("call ignore-errors ack")), orders(t, "fail: 50%", ""))
			assert.Equal(t, []string{"work_done"}, unmet(r))
			assert.Equal(t, p.FailedCalls, account.Failed)
			assert.Positive(t, account.Completed)
		},
		"poison may stay in the broker": func(t *testing.T) {
			r, account, p := run(t, consumer("call ack"), orders(t, "faults: [{at: 0s, poison: 1}]", ""))
			assert.Empty(t, unmet(r))
			assert.EqualValues(t, 59, account.Completed)
			assert.EqualValues(t, 1, p.Poisoned)
		},
		"a program that does not reconnect leaves events pending": func(t *testing.T) {
			r, account, p := run(t, impatient(consumer("work print ack no-reconnect")), orders(t, "faults: [{at: 500ms, crash: 200ms, layer: connection}]", ""))
			assert.Contains(t, unmet(r), "backlog")
			assert.Positive(t, account.PendingInQueue)
			assert.Zero(t, account.Dropped)
			assert.Equal(t, []report.SignalKind{report.Cut, report.Stop}, kinds(p.Processes[0]))
		},
		"a stall is SIGSTOP, and leaving is SIGTERM": func(t *testing.T) {
			r, _, p := run(t, consumer("work print ack"), orders(t, "faults: [{at: 0s, stall: 300ms}, {at: 500ms, away: 100ms}]", ""))
			assert.Empty(t, unmet(r))
			assert.Equal(t, []report.SignalKind{report.Freeze, report.Thaw, report.Stop}, kinds(p.Processes[0]))
			assert.Equal(t, report.Stopped, p.Processes[0].End)
		},
		"a deploy replaces each process, and kills one that outstays its grace": func(t *testing.T) {
			r, account, p := run(t, consumer("work print ack ignore-sigterm"), orders(t, "members: 1, grace: 200ms, start_up: 100ms, faults: [{at: 0s, deploy: {}}]", ""))
			assert.Equal(t, []string{"exit_in_grace"}, unmet(r))
			assert.EqualValues(t, 60, account.Completed)
			require.Len(t, p.Processes, 2)
			assert.Equal(t, []string{"billing-1", "billing-2"}, []string{p.Processes[0].Member, p.Processes[1].Member})
			assert.Equal(t, report.Overran, p.Processes[0].End)
		},
		"an autoscaler starts processes for the broker's backlog": func(t *testing.T) {
			s := orders(t, "autoscale: {min: 1, max: 2, backlog_per_member: 5, period: 1s}", "")
			s.Phases[0].Burst = 200
			r, _, p := run(t, consumer("work print ack"), s)
			assert.Empty(t, unmet(r))
			assert.Len(t, p.Processes, 2)
		},
		"a program that never acknowledges fails": func(t *testing.T) {
			s := orders(t, "", "")
			s.Phases[0].Burst, s.Phases[0].Rate = 0, 2 // or on a slow machine the repeats would crowd out new events
			r, _, p := run(t, impatient(consumer("print")), s)
			assert.Contains(t, unmet(r), "acknowledged")
			assert.Positive(t, p.Repeats)
		},
		"a process that exits is an incident, and is started again": func(t *testing.T) {
			p := consumer("crash-on-5 print-number ack")
			p.Done = `done #(\d+)`
			r, account, record := run(t, p, orders(t, "", ""))
			assert.EqualValues(t, 60, account.Completed)
			assert.Equal(t, report.Exited, record.Processes[0].End)
			require.Len(t, r.Incidents, 1)
			assert.Contains(t, r.Incidents[0].What, "the fifth is too much")
		},
		"a program feeds a stage of the lab's own": func(t *testing.T) {
			s := orders(t, "", "")
			s.Classes = append(s.Classes, scenario.Class{Name: "mail", Kind: scenario.Command, From: "billing", Topic: "mail"})
			s.Subscribers = append(s.Subscribers, scenario.Subscriber{Name: "mailer", Topics: []string{"mail"}, Members: 1})
			r, _, _ := run(t, consumer("print ack"), s)
			assert.Empty(t, unmet(r))
			assert.EqualValues(t, 60, r.Total.Subscribers["mailer"].Completed)
		},
		"a flood of output is cut short, and stays text": func(t *testing.T) {
			s := orders(t, "", "")
			s.Phases[0].Burst, s.Phases[0].Rate = 2, 0
			r, _, p := run(t, consumer("flood print ack"), s)
			assert.Empty(t, unmet(r))
			assert.Less(t, len(strings.Join(p.Processes[0].Output, "")), 5000)
		},
	})
}

func kinds(p report.Process) (all []report.SignalKind) {
	for _, s := range p.Signals {
		all = append(all, s.Kind)
	}
	return all
}

func TestAFirstTryThatGoesWrongIsExplained(t *testing.T) {
	t.Parallel()
	refused := func(p program.Program, saying string) func(*testing.T) {
		return func(t *testing.T) {
			_, err := try(t.Context(), p, orders(t, "", ""))
			assert.ErrorContains(t, err, saying)
		}
	}
	shell := func(script string) program.Program {
		return program.Program{Bus: "jetstream", Command: []string{"sh", "-c", script}}
	}
	with := func(p program.Program, change func(*program.Program)) program.Program {
		change(&p)
		return p
	}
	together(t, map[string]func(*testing.T){
		"a command that is not found": refused(program.Program{Bus: "jetstream", Command: []string{"no-such-consumer"}}, `"no-such-consumer" was not found`),
		"a program that exits":        refused(shell(`printf 'no module \007named pika\n'; exit 3`), "exited with status 3 before the run began, and a consumer must keep running\nits last output:\n  | no module \\anamed pika"),
		"no receipt":                  refused(with(consumer("ack"), func(p *program.Program) { p.Done = "" }), "reads, and gives no receipt"),
		"a line without an ID":        refused(consumer("print-no-id ack"), `match --done and hold no ID, such as "done"`),
		"a pattern that fits no line": refused(with(consumer("print ack"), func(p *program.Program) { p.Done = "charged" }), "no line matches --done"),
		"a pattern that fits two":     refused(consumer("print print ack"), "more than one line that matches --done"),
		"a bus without groups":        refused(with(consumer("print ack"), func(p *program.Program) { p.Bus = "nats" }), "a broker that takes acknowledgements"),
		"a bad pattern":               refused(with(consumer("print ack"), func(p *program.Program) { p.Done = "done (" }), "--done is a regular expression"),

		"a program that never reads": func(t *testing.T) {
			ctx, giveUp := context.WithCancelCause(t.Context())
			p := shell("exec sleep 600")
			p.Progress = func(line string) { giveUp(errors.New(line)) }
			_, err := try(ctx, p, orders(t, "", ""))
			assert.ErrorIs(t, err, context.Canceled)
			assert.ErrorContains(t, context.Cause(ctx), "has not connected to the broker")
		},
		"the broker's password is hidden": func(t *testing.T) {
			p := shell("echo $PRESSURE_URL hunter/2")
			p.Bus = strings.Replace(jetStream(t), "nats://", "jetstream://lab:hunter%2f2@", 1)
			_, err := try(t.Context(), p, orders(t, "", ""))
			require.ErrorContains(t, err, "nats://lab:***@127.0.0.1")
			assert.NotContains(t, err.Error(), "hunter")
		},
	})
}
