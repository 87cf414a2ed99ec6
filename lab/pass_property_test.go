package lab_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func TestARunWithNoExpectationsPassesOnlyIfItsWorkWasDone(t *testing.T) {
	verdicts := map[report.Verdict]int{}
	rapid.Check(t, func(t *rapid.T) {
		r := simulateDrawn(t, anyConsumer(t))
		if verdicts[r.Verdict]++; r.Verdict == report.Pass {
			require.Empty(t, undoneWork(r))
		}
	})
	passes, failures := verdicts[report.Pass], verdicts[report.Fail]
	require.Greater(t, min(passes, failures), (passes+failures)/10, "both verdicts must be common")
}

// A fault may cure a run, as an absence does an overload. It may not hide what is wrong with one.
func TestAFaultOrAWarmUpSwitchesNoCheckOff(t *testing.T) {
	longOnSim(t)
	rapid.Check(t, func(t *rapid.T) {
		s := anyConsumer(t)
		before := simulateDrawn(t, s)
		if before.Verdict != report.Fail {
			t.Skip("it does not fail")
		}
		w, warmed := &s.Subscribers[0], rapid.Bool().Draw(t, "warm-up")
		if warmed {
			warmUp := scenario.Phase{Name: "warmup", Duration: 5 * time.Second, Rate: 20, Burst: oneOf(t, "its burst", 0, 300)}
			s.Phases = slices.Insert(s.Phases, 0, warmUp)
			for i := range w.Faults {
				w.Faults[i].At += warmUp.Duration
			}
		} else {
			w.Faults = append(w.Faults, anyFault(t, *w))
		}
		after := simulateDrawn(t, s)
		if after.Verdict != report.Pass {
			return
		}
		require.Empty(t, undoneWork(after))
		for _, c := range before.Unmet() {
			_, judged := after.Check(c.Name)
			require.True(t, judged || c.Verdict != report.Fail, "%v is no longer judged", c)
		}
		if c, _ := before.Check("healthy_isolation"); warmed && w.Fail == 0 && s.Phases[1].Arrivals != scenario.Poisson {
			require.False(t, c.Verdict == report.Fail && c.Observed > 2*c.Limit, "the warm-up has hidden %v", c)
		}
	})
}

// undoneWork is an oracle that shares nothing with the checks. It reads only the
// conservation table and the windows.
func undoneWork(r *lab.Report) (found []string) {
	var poison int64
	for _, f := range r.Scenario.Subscribers[0].Faults {
		poison += int64(f.Poison)
	}
	for _, row := range r.Conservation {
		undone := max(0, row.Failed-poison) + row.Dropped + row.Unaccounted + row.Rejected + row.Replaced + row.Sampled + row.Stale
		if row.Pending > 0 || row.Class == "command" && undone > 0 {
			found = append(found, fmt.Sprintf("%+v", row))
		}
	}
	last := r.Scenario.Phases[len(r.Scenario.Phases)-1]
	var queue []int64
	for _, w := range r.Windows {
		if w.Phase == last.Name {
			queue = append(queue, w.Subscribers["w"].Queue)
		}
	}
	half := queue[len(queue)/2-1:]
	always := slices.IsSorted(half) && len(slices.Compact(slices.Clone(half))) == len(half)
	if always && half[len(half)-1]-half[0] > mostInBatches && last.Role != scenario.Overload {
		found = append(found, fmt.Sprint("a queue that grows to the end: ", queue))
	}
	return found
}

const mostInBatches = 2 * 5

// anyConsumer has no expectation, and nothing that asks for a refusal.
func anyConsumer(t *rapid.T) lab.Scenario {
	w := scenario.Subscriber{
		Name: "w", Role: oneOf(t, "role", scenario.Slow, scenario.Healthy), Fail: oneOf(t, "fail", 0, 0, 0, 0.01, 1),
		Service: oneOf(t, "service", time.Millisecond, 5*time.Millisecond, 30*time.Millisecond),
		Batch:   oneOf(t, "batch", nil, nil, &scenario.Batch{Size: 5, Wait: 50 * time.Millisecond}),
		Consume: oneOf(t, "consume", nil, &scenario.Consume{Attempts: 3, Prefetch: 10}, &scenario.Consume{NackDelay: time.Second},
			&scenario.Consume{Kind: scenario.Log, Attempts: 2, Session: 10 * time.Second}),
	}
	if w.Consume != nil {
		w.Members = 2
	} else {
		w.Buffer = oneOf(t, "buffer", nil, nil, &scenario.Buffer{Limit: 20, OnFull: scenario.RejectNewest}, &scenario.Buffer{Limit: 20, OnFull: scenario.DropOldest})
	}
	for range rapid.IntRange(0, 1).Draw(t, "faults") {
		w.Faults = append(w.Faults, anyFault(t, w))
	}
	s := lab.Scenario{
		Seed: new(rapid.Uint64().Draw(t, "seed")), Report: oneOf(t, "report", scenario.Full, scenario.Brief),
		Drain:   oneOf(t, "drain", nil, new(time.Second), new(5*time.Minute)),
		Classes: oneOf(t, "classes", []scenario.Class{{Name: "command"}}, []scenario.Class{{Name: "command"}, {Name: "hint"}}), Subscribers: []scenario.Subscriber{w},
	}
	for i := range rapid.IntRange(1, 2).Draw(t, "phases") {
		s.Phases = append(s.Phases, scenario.Phase{
			Name: fmt.Sprint("phase", i), Duration: 12 * time.Second, Rate: oneOf(t, "rate", 20.0, 50, 120),
			Role:     oneOf(t, "its role", "", "", scenario.Baseline, scenario.Overload, scenario.Recovery),
			Arrivals: oneOf(t, "arrivals", scenario.Even, scenario.Poisson),
		})
	}
	return s
}

func anyFault(t *rapid.T, w scenario.Subscriber) scenario.Fault {
	length := oneOf(t, "length", time.Second, 8*time.Second, time.Hour)
	f := oneOf(t, "fault", scenario.Fault{Stall: length}, scenario.Fault{Crash: length}, scenario.Fault{Away: length}, scenario.Fault{Poison: 1})
	f.At = time.Duration(rapid.IntRange(0, 11).Draw(t, "at")) * time.Second
	if w.Members > 1 && f.Poison == 0 {
		f.Members = oneOf(t, "members", nil, &scenario.Ordinals{1})
	}
	return f
}

func oneOf[T any](t *rapid.T, label string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, label)
}

func simulateDrawn(t *rapid.T, s lab.Scenario) *lab.Report {
	if _, err := s.Resolve(); err != nil {
		t.Skip(err)
	}
	text, _ := json.Marshal(s)
	t.Logf("%s", text)
	r, err := lab.Simulate(t.Context(), s)
	require.NoError(t, err)
	require.NoError(t, r.Verify())
	return r
}
