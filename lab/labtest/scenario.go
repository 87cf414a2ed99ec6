package labtest

import (
	"strings"
	"testing"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Profile returns a built-in profile. Each setting is PATH=VALUE, as for --set.
func Profile(t testing.TB, name string, settings ...string) lab.Scenario {
	t.Helper()
	s, err := scenario.Profile(name)
	return adjust(t, s, err, settings)
}

// Load is [Profile] for a scenario file.
func Load(t testing.TB, path string, settings ...string) lab.Scenario {
	t.Helper()
	s, err := scenario.Load(path)
	return adjust(t, s, err, settings)
}

// Parse is [Profile] for a scenario written in the test.
func Parse(t testing.TB, yaml string, settings ...string) lab.Scenario {
	t.Helper()
	s, err := scenario.Parse("scenario", []byte(yaml))
	return adjust(t, s, err, settings)
}

func adjust(t testing.TB, s lab.Scenario, err error, settings []string) lab.Scenario {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	for _, setting := range settings {
		path, value, ok := strings.Cut(setting, "=")
		if !ok {
			t.Fatalf("the setting %q is not PATH=VALUE, such as overload.rate=8000", setting)
		}
		if err := s.Set(path, value); err != nil {
			t.Fatal(err)
		}
	}
	return s
}
