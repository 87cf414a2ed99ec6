package labtest

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/pressurelab/pressurelab/lab/labtest.waitForEver"))
}

// witness is a test that notes its failures instead of having them.
type witness struct {
	*testing.T
	deadline time.Time
	failures []string
}

func (w *witness) Error(args ...any)                 { w.failures = append(w.failures, fmt.Sprint(args...)) }
func (w *witness) Errorf(format string, args ...any) { w.Error(fmt.Sprintf(format, args...)) }
func (w *witness) Fatal(args ...any)                 { w.Error(args...); runtime.Goexit() }
func (w *witness) Fatalf(format string, args ...any) { w.Fatal(fmt.Sprintf(format, args...)) }
func (w *witness) Deadline() (time.Time, bool)       { return w.deadline, !w.deadline.IsZero() }

func failureOf(t *testing.T, test func(*witness)) string {
	w := &witness{T: t}
	var running sync.WaitGroup
	running.Go(func() { test(w) })
	running.Wait()
	return strings.Join(w.failures, "\n")
}

func TestAFailureGivesThePromiseTheNumbersAndTheCommand(t *testing.T) {
	failure := failureOf(t, func(w *witness) { Simulate(w, Load(w, "../../testdata/cases/thrown-off.yaml")) })

	assert.Contains(t, failure, `FAIL: scenario "thrown-off", seed 7007, sim clock`)
	assert.Contains(t, failure, "durable_safety fail: observed 199 commands, limit 0 commands")
	assert.Contains(t, failure, "IDs 2 to 200")
	assert.Contains(t, failure, "promise: Every command")
	assert.Regexp(t, `reproduce: go test .*-run '\^TestAFailureGivesThePromiseTheNumbersAndTheCommand\$' \S+/lab/labtest$`, failure)
}

func TestAnInconclusiveRunFailsTheTestAndSaysWhy(t *testing.T) {
	failure := failureOf(t, func(w *witness) {
		Simulate(w, Parse(w, `{subscribers: [{name: a}], phases: [{name: few, duration: 1s, rate: 10}]}`))
	})

	assert.Contains(t, failure, "INCONCLUSIVE")
	assert.Contains(t, failure, "samples")
}

func TestEveryRunLeavesItsReportAmongTheArtifacts(t *testing.T) {
	Simulate(t, Profile(t, "smoke"))
	Simulate(t, Profile(t, "smoke", "baseline.rate=500"))

	saved, err := filepath.Glob(filepath.Join(t.ArtifactDir(), "run-*", "report.json"))
	require.NoError(t, err)
	require.Len(t, saved, 2)
	r, err := report.Load(saved[0])
	require.NoError(t, err)
	assert.NoError(t, r.Verify())
}

func TestAStuckRunLeavesItsStacks(t *testing.T) {
	stuck := lab.WithHandler("subscriber", func(ctx context.Context, _ lab.Event) error { <-ctx.Done(); return nil })
	failure := failureOf(t, func(w *witness) { Run(w, Profile(w, "smoke", "slo.progress=100ms"), stuck) })

	assert.Contains(t, failure, "progress fail")
	saved, err := filepath.Glob(filepath.Join(t.ArtifactDir(), "run-*", "stacks.txt"))
	require.NoError(t, err)
	assert.Len(t, saved, 1)
}

func TestARunThatCannotFinishBeforeTheDeadlineSaysSoAtOnce(t *testing.T) {
	failure := failureOf(t, func(w *witness) {
		w.deadline = time.Now().Add(time.Minute)
		Run(w, Profile(w, "sustained-60s"))
	})

	assert.Contains(t, failure, "needs 2m25s")
	assert.Contains(t, failure, "-timeout")
}

func TestABadSettingStopsTheTest(t *testing.T) {
	assert.Contains(t, failureOf(t, func(w *witness) { Profile(w, "smoke", "baseline.rat=5") }), "rate")
	assert.Contains(t, failureOf(t, func(w *witness) { Profile(w, "smoke", "baseline.rate") }), "PATH=VALUE")
}

func TestCalibrationFailsAHandlerThatIsTooSlow(t *testing.T) {
	sleepy := lab.WithHandler("subscriber", func(context.Context, lab.Event) error { time.Sleep(2 * time.Millisecond); return nil })
	s := Profile(t, "smoke")

	assert.Contains(t, failureOf(t, func(w *witness) { Calibrate(w, &s, "subscriber", sleepy, 1000) }), "must handle 1000")
	assert.GreaterOrEqual(t, s.Subscribers[0].Service, 2*time.Millisecond)
}

func TestCodeThatFreezesVirtualTimeIsReportedInsteadOfHanging(t *testing.T) {
	var lock sync.Mutex
	lock.Lock()
	locked := lab.WithHandler("subscriber", func(context.Context, lab.Event) error {
		lock.Lock()
		defer lock.Unlock()
		return nil
	})
	ignore := goleak.IgnoreCurrent()

	_, err := runInBubble(t, 100*time.Millisecond, Profile(t, "smoke"), []lab.Option{locked, lab.InVirtualTime()})

	assert.ErrorContains(t, err, "use labtest.Run")
	lock.Unlock()
	for limit := time.Now().Add(time.Minute); goleak.Find(ignore) != nil; {
		require.True(t, time.Now().Before(limit), "the released run did not end")
	}
}

func TestALeakedGoroutineIsNamedAndTheReportKept(t *testing.T) {
	var leak sync.Once
	leaky := lab.WithHandler("subscriber", func(context.Context, lab.Event) error {
		leak.Do(func() { go waitForEver() })
		return nil
	})

	r, err := runInBubble(t, frozenLimit, Profile(t, "smoke"), []lab.Option{leaky, lab.InVirtualTime()})

	assert.ErrorContains(t, err, "left behind (1)")
	assert.ErrorContains(t, err, "labtest.waitForEver")
	require.NotNil(t, r)
	assert.Positive(t, r.Total.Published)
}

func waitForEver() { <-make(chan struct{}) }
