package main

import (
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/assert"
)

func TestEveryHelpHasExamplesThatParse(t *testing.T) {
	grammar := func() *kong.Kong { return kong.Must(new(commands)) }
	shellWord := regexp.MustCompile(`(?:'[^']*'|\S)+`)
	names := []string{""}
	for _, command := range grammar().Model.Children {
		if !command.Hidden {
			names = append(names, command.Name)
		}
	}
	for _, name := range names {
		help := pressure(t, name+" --help").requireStatus(t, passed)
		examples := regexp.MustCompile(`(?m)^ +pressure ([^>\n]*)`).FindAllStringSubmatch(help.stdout, -1)

		assert.Empty(t, help.stderr)
		assert.NotEmpty(t, examples, "pressure %s --help", name)
		for _, example := range examples {
			_, err := grammar().Parse(shellWord.FindAllString(example[1], -1))
			assert.NoError(t, err, example[0])
		}
	}
}

func TestVersionNamesTheBuild(t *testing.T) {
	assert.Contains(t, pressure(t, "--version").requireStatus(t, passed).stdout, runtime.Version())
}

func TestAPasswordNeverReachesTheOutput(t *testing.T) {
	closed := closedAddress(t)
	for _, address := range []string{
		"nats://me:hunter2@" + closed,
		"nats://hunter2@" + closed,
		"nats://me:hunter2 /?#,@hunter2@" + closed,
		"kafka://me:hunter2@" + closed,
		"me:hunter2@" + closed,
	} {
		for _, line := range []string{
			"", "profiles", "report", "compare old.json", "--profile", "--scenario",
			brief, brief + " --bus", brief + " --buss", brief + " --clock", brief + " --seed", brief + " --set",
			brief + " --repeat", brief + " --max-memory", brief + " --json", brief + " --json --bus",
			durable + " --store", instant + " --bus", "search " + brief + " --vary", "report --bus", "report -- --bus",
			"worker --join", "worker", brief + " --workers 1 --bus",
		} {
			got := pressure(t, line, address)
			assert.Equal(t, couldNotRun, got.status, "%s %s", line, address)
			assert.NotContains(t, got.stdout+got.stderr, "hunter2", line)

			got = pressure(t, "", append(strings.Fields(line), "--store="+address, "--set=description="+address)...)
			assert.NotContains(t, got.stdout+got.stderr, "hunter2", line)
		}
	}
}

func TestAnAtSignAloneIsNoPassword(t *testing.T) {
	for _, text := range []string{`mod@v1/a.yaml`, `C:\mod@v1\a.yaml`, `C:/mod@v1/a.yaml`, "description=see https://a.example/b, or ask me@a.example"} {
		assert.NoError(t, refuseStrayCredentials([]string{text}))
	}
}
