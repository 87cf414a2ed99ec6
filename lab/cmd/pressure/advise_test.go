package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestThreeCommandsGoFromAnIncidentsGraphToAPassingRun(t *testing.T) {
	inFolderWith(t, map[string]string{
		"tuesday.csv":  "\"Time\",\"orders\"\n2026-03-03 09:00:00,80 req/s\n2026-03-03 09:00:10,450 req/s\n2026-03-03 09:00:20,90 req/s\n",
		"tuesday.yaml": "classes: [{name: command}]\nsubscribers:\n  - {name: billing, service: 10ms}\nphases:\n  - {name: incident, rates: tuesday.csv}\n",
	})
	pressure(t, "--scenario tuesday.yaml --clock sim").requireStatus(t, failed)

	advice := pressure(t, "advise --scenario tuesday.yaml --html fixed.html --markdown advice.md").requireStatus(t, passed)
	flags := regexp.MustCompile(`--set .*`).FindString(advice.stdout)
	assert.Equal(t, "--set billing.workers=5", flags)
	assert.Contains(t, advice.stderr, "trying changes")
	assert.Contains(t, contentOf(t, "fixed.html"), "<title>PASS")
	assert.Contains(t, contentOf(t, "advice.md"), flags)

	pressure(t, "--scenario tuesday.yaml --clock sim "+flags).requireStatus(t, passed)

	var saved struct{ Fixes []map[string]any }
	require.NoError(t, json.Unmarshal([]byte(pressure(t, "advise --scenario tuesday.yaml --clock sim --json -").stdout), &saved))
	assert.Equal(t, []map[string]any{{"set": []any{"billing.workers=5"}, "cost": "5 workers for billing, up from 1"}}, saved.Fixes)

	none := pressure(t, "advise --scenario tuesday.yaml --set slo.healthy_age_p99=1ms --json -").requireStatus(t, failed)
	assert.Contains(t, none.stdout, `"fixes": []`)
}

func TestAPassThatRestsOnAChangeNamesIt(t *testing.T) {
	const scenario = "classes: [{name: command}]\nsubscribers: [{name: billing, service: 10ms}]\nphases: [{name: load, duration: 10s, rate: %d}]\n"
	inFolderWith(t, map[string]string{"calm.yaml": fmt.Sprintf(scenario, 50), "busy.yaml": fmt.Sprintf(scenario, 150)})
	const both = " --scenario calm.yaml --scenario busy.yaml --clock sim --markdown summary.md"

	advice := pressure(t, "advise"+both).requireStatus(t, passed)
	assert.Contains(t, advice.stdout, "PASS          calm.yaml\nPASS          busy.yaml with billing.workers=2\n")
	assert.Contains(t, contentOf(t, "summary.md"), "## PASS: busy.yaml with billing.workers=2\n")

	limits := pressure(t, "search --vary billing.workers=1..4"+both).requireStatus(t, passed)
	assert.Contains(t, limits.stdout, "PASS          busy.yaml with billing.workers=2\n")
}

func TestAdviseRefusesWhatItCouldNotHonour(t *testing.T) {
	for _, flags := range []string{"--clock real", "--bus nats", "--local-workers 2", "--store nats"} {
		pressure(t, "advise --profile burst "+flags).assertRefused(t, "on the sim clock")
	}
}

func TestAdviseTakesSettingsToKeepAndHeadroom(t *testing.T) {
	inFolderWith(t, map[string]string{"busy.yaml": "classes: [{name: command}]\nsubscribers: [{name: s, members: 1, service: 10ms}]\nphases: [{name: load, duration: 5s, rate: 190}]\n"})
	got := pressure(t, "advise --scenario busy.yaml --keep s.members --headroom 20%").requireStatus(t, passed)
	assert.Equal(t, []string{"--set s.workers=3"}, regexp.MustCompile(`--set .*`).FindAllString(got.stdout, -1))

	pressure(t, "advise --scenario busy.yaml --headroom 20").assertRefused(t, "write a percentage")
	pressure(t, "advise --scenario busy.yaml --headroom=-5%").assertRefused(t, "from 0%")
	pressure(t, "advise --scenario busy.yaml --keep members").assertRefused(t, "s.members")
}
