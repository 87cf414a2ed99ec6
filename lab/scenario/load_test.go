package scenario_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

const (
	oneSubscriber = "subscribers: [{name: worker}]\n"
	onePhase      = "phases: [{name: baseline, duration: 10s, rate: 100}]\n"
)

func parsed(t *testing.T, text string) scenario.Scenario {
	t.Helper()
	s, err := scenario.Parse("test.yaml", []byte(text))
	require.NoError(t, err)
	return s
}

func resolved(t *testing.T, s scenario.Scenario) scenario.Scenario {
	t.Helper()
	s, err := s.Resolve()
	require.NoError(t, err)
	return s
}

func profile(t *testing.T, name string) scenario.Scenario {
	t.Helper()
	s, err := scenario.Profile(name)
	require.NoError(t, err)
	return s
}

func utf16(t *testing.T, text string) string {
	t.Helper()
	encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	return encoded
}

// A file under testdata/bad marks each wrong line with "# error: TEXT".
func TestABadFileGetsAllItsFaultsWithTheirLinesAndNoOthers(t *testing.T) {
	paths, err := filepath.Glob("../../testdata/bad/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			_, err = scenario.Load(path)
			require.Error(t, err)

			errs := strings.Split(err.Error(), "\n")
			for i, line := range strings.Split(string(data), "\n") {
				if _, want, ok := strings.Cut(line, "# error: "); ok {
					require.NotEmpty(t, errs, "nothing was said of line %d", i+1)
					assert.Contains(t, errs[0], fmt.Sprintf("%s:%d: ", path, i+1))
					assert.Contains(t, errs[0], strings.TrimSpace(want))
					errs = errs[1:]
				}
			}
			assert.Empty(t, errs)
		})
	}
}

func TestAFileReadsTheSameHoweverItWasSavedOrTyped(t *testing.T) {
	source, err := scenario.ProfileSource("sustained-60s")
	require.NoError(t, err)
	clean := string(source)
	want := parsed(t, clean)
	asJSON, err := json.MarshalIndent(want, "", "\t")
	require.NoError(t, err)
	with := func(pairs ...string) string {
		for i := 0; i < len(pairs); i += 2 {
			require.Contains(t, clean, pairs[i])
		}
		return strings.NewReplacer(pairs...).Replace(clean)
	}

	for name, text := range map[string]string{
		"CRLF":                  with("\n", "\r\n"),
		"CR":                    with("\n", "\r"),
		"byte-order mark":       "\ufeff" + clean,
		"UTF-16":                utf16(t, with("\n", "\r\n")),
		"blank lines":           with("\n", "  \n\n"),
		"document marks":        "%YAML 1.1\n---\n" + clean + "...\n---\n",
		"a YAML 1.2 header":     "# mine\n%YAML 1.2\n---\n" + clean,
		"JSON indented by tabs": string(asJSON),
		"letter case":           with("kind: state", "Kind: STATE", "role: slow", "ROLE: Slow", "false", "No"),
		"rates":                 with("rate: 5000, ", "rate: 5_000/s, ", "rate: 5000}", "rate: 5 000 / sec}", "rate: 400", "rate: 24000/min", "rate: 800", "rate: 8e2"),
		"percentages":           with("share: 80", "share: 80%", "share: 15", "share: 15 %"),
		"durations":             with("1.087ms", "1087 µs", "250ms", "0.25 s", "30s", "0.5 min", "20s", "20 Seconds", "window: 1s", "window: 1\u00a0S"),
		"sizes":                 with("100B", "0.1 kB"),
		"counts":                with("10000", "10_000", "keys: 2000", `keys: "2000"`, "workers: 16", "workers: 016", "keys: 500", "keys: 500.0"),
		"a seed with a point":   with("seed: 7007", "seed: 7007.0"),
		"null":                  with("window: 1s", "window: 1s\ndrain: null"),
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, want, parsed(t, text)) })
	}
}

func TestEveryEscapeOfJSONIsRead(t *testing.T) {
	const rest = `"subscribers": [{"name": "a"}], "phases": [{"name": "p", "duration": "1s", "rate": 1}]}`
	s := parsed(t, `{"name": "\ud83d\ude80 \uD842\uDFB7 caf\u00e9 a\/b \\ud83d\\ude80 \"", `+rest)
	assert.Equal(t, `🚀 𠮷 café a/b \ud83d\ude80 "`, s.Name)

	_, err := scenario.Parse("f", []byte("{\n"+`"name": "half \ud83d", `+rest))
	assert.ErrorContains(t, err, "f:2: this is not valid YAML (found invalid Unicode character escape")
}

func TestAFileThatIsNoScenarioSaysSo(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "f:1: found nothing, not a scenario",
		"time,class\n0,hint\n":                "f:1: found a single value, not a scenario",
		"name: a\ntopic: caf\xe9":             "f:2: this is not UTF-8 text",
		"name: a\n\ntopic: \x01":              "f:3: this is not valid YAML",
		"name: {{name}}":                      "f:1: a mapping stands where a field's name should",
		"name: !secret x":                     `f:1: the YAML tag "!secret"`,
		"a: &a [*a]":                          "f:1: the alias \"*a\" is inside its own anchor",
		"name:\u00a0a: b: c":                  "no-break space",
		"name:\u00a0a\ntopic: b":              "line 1 has a tab or a no-break space",
		"```yaml\nname: a\n```":               "line 1 is a Markdown fence",
		"{\n// why: to see\n\"name\": \"a\"}": "start the comment on line 2 with #",
		"// exported\n{\n\"name\": \"a\"}":    "start the comment on line 1 with #",
		"<<: 1":                               "f:1: << merges mappings",
	} {
		_, err := scenario.Parse("f", []byte(text))
		assert.ErrorContains(t, err, want)
	}
	_, err := scenario.Load(filepath.Join(t.TempDir(), "absent.yaml"))
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestAnchorsAndMergesShareSettings(t *testing.T) {
	s := parsed(t, onePhase+`subscribers:
  - &base {name: a, service: 2ms, workers: 4, buffer: &small {limit: 8}}
  - {workers: 1, <<: *base, name: b}
  - {name: c, buffer: *small}
`)
	small := &scenario.Buffer{Limit: 8}
	assert.Equal(t, []scenario.Subscriber{
		{Name: "a", Service: 2 * time.Millisecond, Workers: 4, Buffer: small},
		{Name: "b", Service: 2 * time.Millisecond, Workers: 1, Buffer: small},
		{Name: "c", Buffer: small},
	}, s.Subscribers)
}

func TestAnyPrintableNameWorksEverywhere(t *testing.T) {
	for _, name := range []string{
		"two words", "api.v2", "eu/west", "注文", "می\u200cخواهم", "👩\u200d💻", "007", "1e3", "no", "null", "~", "<<",
		"<b>&'\"", "a: b # c", "{x}", "*", "- x", `back\slash`, "slo", "a=b", "2026-01-01",
	} {
		t.Run(name, func(t *testing.T) {
			class := name + "2"
			s := scenario.Scenario{
				Name: name, Topic: name, Description: name + "\n\t" + name,
				Classes:     []scenario.Class{{Name: class, Kind: scenario.Hint}},
				Subscribers: []scenario.Subscriber{{Name: name}},
				Phases:      []scenario.Phase{{Name: class, Duration: time.Second, Rate: 1, Set: map[string]string{name + ".workers": "3"}}},
				Expect:      scenario.Expect{name: {QueueMax: new(1)}},
			}
			require.NoError(t, s.Set(name+".policy."+class+".ttl", "1s"))
			require.NoError(t, s.Set("expect."+name+"/"+class+".dropped", "5%"))
			s = resolved(t, s)

			assert.Equal(t, time.Second, s.Subscribers[0].Policy[class].TTL)
			assert.Equal(t, 3, s.During(0).Subscribers[0].Workers)
			assert.Equal(t, map[string]scenario.Limits{
				"":    {QueueMax: new(1)},
				class: {Dropped: &scenario.Amount{Share: 0.05}},
			}, s.Expect.For(s.Members()[0]))
			assertRoundTrips(t, s)
		})
	}
}

// assertRoundTrips needs a scenario that names no trace file.
func assertRoundTrips(t *testing.T, s scenario.Scenario) {
	t.Helper()
	asYAML, err := s.YAML()
	require.NoError(t, err)
	assert.Equal(t, s, parsed(t, string(asYAML)), "through YAML")

	asJSON, err := json.Marshal(s)
	require.NoError(t, err)
	assert.Equal(t, s, parsed(t, string(asJSON)), "through JSON read as a file")
	var back scenario.Scenario
	require.NoError(t, json.Unmarshal(asJSON, &back))
	assert.Equal(t, s, back, "through JSON")
}

func TestEveryProfileIsNamedDescribedAndRoundTrips(t *testing.T) {
	require.Subset(t, scenario.Profiles(), []string{"smoke", "sustained-60s", "burst"})
	for _, name := range scenario.Profiles() {
		s := profile(t, name)
		assert.Equal(t, name, s.Name)
		assert.NotEmpty(t, s.Description)
		assertRoundTrips(t, s)
		assertRoundTrips(t, resolved(t, s))
	}
}

func TestAMistypedProfileSuggestsTheNearest(t *testing.T) {
	for typed, want := range map[string]string{"smok": "smoke", "sustained": "sustained-60s", "sustained_60": "sustained-60s"} {
		_, err := scenario.Profile(typed)
		assert.ErrorContains(t, err, "did you mean "+strconv.Quote(want))
	}
	_, err := scenario.ProfileSource("../../../etc")
	assert.ErrorContains(t, err, "use one of ")
}

func TestUnmarshallingRefusesAnEditedValueAndKeepsTheOldScenario(t *testing.T) {
	s := scenario.Scenario{Name: "old"}
	assert.ErrorContains(t, json.Unmarshal([]byte(`{"name":"new","window":"soon"}`), &s), `window: "soon" is not a duration`)
	assert.ErrorContains(t, json.Unmarshal([]byte(`{"subscribers":[{"name":"a","count":1e9}]}`), &s), "past the limit of 10,000")
	assert.Equal(t, "old", s.Name)
}

func TestValuesKeepEveryDigitThroughAFile(t *testing.T) {
	s := parsed(t, oneSubscriber+onePhase)
	s.Seed = new(uint64(1<<64 - 1))
	s.Payload = new(scenario.Size(1<<20 + 1))
	s.Drain = new(time.Hour + time.Nanosecond)
	s.Phases[0].Rate = 1000.0 / 3
	s.Subscribers[0].Fail = 1e-9
	s.Classes = []scenario.Class{{Name: "state"}, {Name: "hint"}}
	s.Expect = scenario.Expect{"worker": {Dropped: &scenario.Amount{Share: 0.07}, Stale: &scenario.Amount{Share: 1.0 / 3}, Failed: &scenario.Amount{}}}
	assertRoundTrips(t, s)
}
