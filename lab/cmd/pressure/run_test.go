package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/report"
)

const (
	smokeLine = "phase=baseline published=1000 completed=1000 unaccounted=0 PASS\n"
	instant   = "--profile smoke --clock sim"
	brief     = "--profile smoke --set baseline.duration=50ms"
)

func TestSmokePrintsItsOneLine(t *testing.T) {
	assert.Equal(t, outcome{passed, smokeLine, "phase 1 of 1: baseline, for 1s\n"}, pressure(t, "--profile smoke"))
}

func TestASimulatedRunShowsNoProgress(t *testing.T) {
	for _, line := range []string{instant, "run " + instant, "--profile=Smoke --clock=SIM --bus local --repeat 1"} {
		assert.Equal(t, outcome{passed, smokeLine, ""}, pressure(t, line))
	}
}

func TestTheExitStatusIsTheVerdict(t *testing.T) {
	assert.EqualValues(t, 0, pressure(t, instant+" --set report=full").status)
	assert.EqualValues(t, 1, pressure(t, instant+" --set report=full --set subscriber.service=2ms").status)
	assert.EqualValues(t, 2, pressure(t, instant+" --set report=long").status)
	assert.EqualValues(t, 3, pressure(t, instant+" --set report=full --set baseline.rate=5").status)
}

func TestFlagsChangeTheScenario(t *testing.T) {
	r := pressure(t, instant+" --json - --seed 5 --set payload=1kB --set", "subscriber.buffer={limit: 7, on_full: block}").report(t)

	assert.EqualValues(t, 5, *r.Scenario.Seed)
	assert.EqualValues(t, 1000, *r.Scenario.Payload)
	assert.Equal(t, 7, r.Scenario.Subscribers[0].Buffer.Limit)
}

func TestABacklogStopsAtTheMemoryLimit(t *testing.T) {
	got := pressure(t, "--profile burst --clock sim --set burst.rate=500000 --max-memory 64MiB --json -")

	assert.NotEqual(t, passed, got.status)
	assert.Equal(t, report.MemoryLimit, got.report(t).Ending.Reason)
}

func TestMemoryIsLimitedUnlessAskedOtherwise(t *testing.T) {
	limit, err := memoryLimit("")
	require.NoError(t, err)
	assert.Positive(t, limit)
	pressure(t, instant+" --max-memory 0").requireStatus(t, passed)
}

func TestAStuckRunShowsItsGoroutines(t *testing.T) {
	var stderr strings.Builder
	(&rig{console: &console{stderr: &stderr}}).remark(&report.Report{Stacks: "goroutine 7 [select]"})

	assert.Contains(t, stderr.String(), "goroutine 7 [select]")
}

func TestRepeatJudgesTheSpreadAndGivesBenchstatEveryRun(t *testing.T) {
	samples := filepath.Join(t.TempDir(), "bench.txt")
	got := pressure(t, instant+" --repeat 3 --bench", samples).requireStatus(t, passed)

	assert.Contains(t, got.stdout, "runs=3 figures=4 too_wide=0 PASS\n")
	assert.Equal(t, 3, strings.Count(contentOf(t, samples), "BenchmarkRun/"))
}

func TestSearchFindsTheSmallestBufferAndSavesItsRun(t *testing.T) {
	saved := filepath.Join(t.TempDir(), "limit.json")
	got := pressure(t, "search --clock sim --scenario testdata/spike.yaml --vary slow.buffer.limit=1..100000 --json", saved)

	got.requireStatus(t, passed)
	assert.True(t, strings.HasSuffix(got.stdout, "\npasses=300 fails=299 PASS\n"), got.stdout)
	assert.Empty(t, got.stderr)
	r, err := loadVerified(saved)
	require.NoError(t, err)
	assert.Equal(t, 300, r.Scenario.Subscribers[0].Buffer.Limit)

	pressure(t, "search --clock sim --scenario testdata/spike.yaml --vary slow.buffer.limit=1..10").requireStatus(t, failed)
}

func TestEveryBadScenarioIsRefusedWithItsFileLineAndRemedy(t *testing.T) {
	files, err := filepath.Glob(filepath.FromSlash("../../../testdata/bad/*.yaml"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			got := pressure(t, "--scenario", file)

			got.assertRefused(t, file)
			for line := range strings.Lines(got.stderr) {
				assert.Regexp(t, `\.(yaml|csv):\d+: .+; .+`, line)
			}
		})
	}
}

func TestBadFlagsAreRefusedWithARemedy(t *testing.T) {
	const search = "search " + instant
	for line, saying := range map[string]string{
		"":                                          "pressure --profile smoke",
		"--profile smok":                            `did you mean "smoke"`,
		"--profil smoke":                            `did you mean "--profile"`,
		"-profile smoke":                            "flags take two dashes",
		"smoke":                                     "write pressure --profile smoke",
		"mine.yaml":                                 "write pressure --scenario FILE",
		"help":                                      "write pressure --help",
		"profiles brust":                            `did you mean "burst"`,
		"--scenario missing.yaml":                   "missing.yaml",
		"--profile smoke --scenario a.yaml":         "can't be used together",
		"--profile smoke --clock fast":              "choose real or sim",
		"--profile smoke --bus stomp":               "for an embedded server",
		"--profile smoke --store redis://h":         "--store takes a folder",
		instant + " --bus nats":                     "use --clock real",
		instant + " --store nats":                   "use --clock real",
		instant + " --seed=-1":                      "--seed",
		instant + " --set payload":                  "write PATH=VALUE",
		instant + " --set baseline.rat=5":           `did you mean`,
		instant + " --max-memory lots":              "--max-memory",
		instant + " --repeat 0":                     "at least 2 runs",
		instant + " --json - --bench -":             "give each its own file",
		instant + " --local-workers 2":              "use --clock real",
		brief + " --workers 2":                      "--bus nats://localhost:4222",
		brief + " --workers 2 --local-workers 2":    "can't be used together",
		brief + " --local-workers 0":                "workers",
		brief + " --local-workers 2 --bus local":    "workers need NATS",
		brief + " --local-workers 2 --store folder": "cannot share",
		"worker":                               "--join",
		"--overhead --profile smoke":           "no other flag",
		"--overhead --repeat 1":                "rounds",
		search:                                 "--vary",
		search + " --vary baseline.rate=100":   "write PATH=LOW..HIGH",
		search + " --vary baseline.rate=1...5": "write PATH=LOW..HIGH",
		search + " --vary baseline.rate=1..5 --within 5": "write a percentage",
	} {
		t.Run(line, func(t *testing.T) { pressure(t, line).assertRefused(t, saying) })
	}
}

func TestAProfileIsListedAndRunsFromItsPrintedFile(t *testing.T) {
	assert.Regexp(t, `(?m)^smoke +1s +A thousand events`, pressure(t, "profiles").requireStatus(t, passed).stdout)

	file := filepath.Join(t.TempDir(), "mine.yaml")
	require.NoError(t, os.WriteFile(file, []byte(pressure(t, "profiles smoke").stdout), 0o666))
	assert.Equal(t, smokeLine, pressure(t, "--clock sim --scenario", file).stdout)
}

func TestARunWhoseMetersPassTheMemoryLimitDoesNotStart(t *testing.T) {
	for _, line := range []string{instant, brief} {
		pressure(t, line+" --set subscriber.count=10000 --max-memory 32MiB").assertRefused(t, "pass the memory limit")
		pressure(t, line+" --set window=1ms --set baseline.duration=1h --max-memory 200MB").assertRefused(t, "a longer window")
	}
}
