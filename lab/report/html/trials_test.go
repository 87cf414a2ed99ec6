package html_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/html"
	"github.com/pressurelab/pressurelab/lab/report/trials"
)

// killed is a run of 9 s, in which a process that started at -1 s is killed, and its successor repeats an event.
func killed(t *testing.T, text string) *report.Report {
	r := made(t, "{classes: [{name: c, kind: command}], subscribers: [{name: consumer}], phases: [{name: load, duration: 9s, rate: 100}]}")
	r.Conservation[0].Outcomes = report.Outcomes{Completed: 997, Dropped: 2, Pending: 1}
	r.Programs = []report.Program{{
		Subscriber: "consumer", Repeats: 1,
		Processes: []report.Process{
			{Member: "consumer-1", Started: -1000, StartUp: 1000, Ended: 2000, End: report.Crashed, Exit: "by SIGKILL", Receipts: 200,
				Signals: []report.Signal{{Kind: report.Kill, At: 2000}}, Output: []string{"said " + text}},
			{Member: "consumer-1", Started: 3000, StartUp: 500, Ended: 9000, End: report.Dismissed, Receipts: 798,
				Signals: []report.Signal{{Kind: report.Freeze, At: 5000}, {Kind: report.Thaw, At: 7000}, {Kind: report.Stop, At: 9000}}},
		},
		Missing: []report.Missing{
			{ID: "a" + text, Published: 1500, Outcome: report.Dropped, Member: "consumer-1"}, {ID: "b", Published: 1500, Outcome: report.Dropped},
			{ID: "c", Published: 8000, Outcome: report.Pending},
		},
		Repeated: []report.Receipt{{ID: "d", At: 4000, Member: "consumer-1"}},
	}}
	return r
}

func checked(t *testing.T, text string) string {
	var page strings.Builder
	require.NoError(t, html.WriteTrials(&page, &trials.Result{Verdict: report.Fail, Command: "run " + text, Bus: "jetstream", Trials: []trials.Trial{
		{Name: trials.Kill, Verdict: report.Fail, Events: 1000, Lost: 2, Stuck: 1, Repeated: 1, Cause: "cause " + text, Report: killed(t, text)},
		trials.Unfinished(trials.Deploy, errors.New("no broker")), trials.Skipped(trials.Poison),
	}}))
	return page.String()
}

func TestATrialShowsEachProcessWithItsKillsAndTheEventsThatWentWrong(t *testing.T) {
	page := checked(t, "")
	for _, want := range []string{
		"kill FAIL 1,000 2 1 1", "poison not run needs the downstream", "INCONCLUSIVE deploy found it could not start: no broker",
		"consumer-1 started at -1 s, SIGKILL at 2 s, ended by SIGKILL at 2 s; did 200 events",
		"consumer-1 started at 3 s, SIGSTOP at 5 s, SIGCONT at 7 s, ran to the end; did 798 events",
		"lost 2 events, each marked when it was published stuck 1 event", "d, again at 4 s by consumer-1",
	} {
		assert.Contains(t, prose(page), want)
	}
	for piece, times := range map[string]int{
		`"working" style="left: 10%; width: 20%"`:                  1,
		`"sign kill" style="left: 30%;`:                            1,
		`"sign stop" style=`:                                       0,
		`"frozen" style="left: 60%; width: 20%"`:                   1,
		`"tick missing" style="left: 25%; width: 0%" title="a, b"`: 1,
		`"tick missing" style="left: 90%;`:                         1,
		`"tick repeat" style="left: 50%;`:                          2, // on its process, and among the repeats
	} {
		assert.Equal(t, times, strings.Count(page, piece), piece)
	}
}

func TestARunOfAProgramHasItsProcessesAndCountsThoseLeftOut(t *testing.T) {
	r := killed(t, "")
	for range 100 {
		r.Programs[0].Processes = append(r.Programs[0].Processes, report.Process{Member: "consumer-2", Started: 100, Ended: 200, End: report.Exited, Exit: "with status 1"})
	}
	text := prose(write(t, r))
	assert.Equal(t, 22, strings.Count(text, "exited by itself, with status 1, at 0.2 s"))
	assert.Contains(t, text, "only in the JSON: 78.")
}
