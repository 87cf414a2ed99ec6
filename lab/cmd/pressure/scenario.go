package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

// scenarioFlags say what to run.
type scenarioFlags struct {
	Profile  string   `xor:"source" placeholder:"NAME" help:"A built-in profile; \"pressure profiles\" lists them."`
	Scenario string   `xor:"source" placeholder:"FILE" help:"A scenario in YAML or JSON."`
	Seed     string   `placeholder:"N" help:"Draw the load from another seed."`
	Set      []string `sep:"none" placeholder:"PATH=VALUE" help:"Change one setting, such as overload.rate=8000. May be repeated."`
}

// load returns the scenario with its changes, unresolved, so that further changes
// still move the defaults that depend on them.
func (f scenarioFlags) load() (s scenario.Scenario, err error) {
	switch {
	case f.Profile != "":
		s, err = scenario.Profile(f.Profile)
	case f.Scenario != "":
		s, err = scenario.Load(f.Scenario)
	default:
		err = errors.New("say what to run with --profile NAME or --scenario FILE, as in: pressure --profile smoke\nsee pressure --help")
	}
	if err != nil {
		return s, err
	}
	for _, setting := range f.Set {
		path, value, ok := strings.Cut(setting, "=")
		if !ok {
			err = errors.Join(err, fmt.Errorf("--set %q: write PATH=VALUE, as in --set overload.rate=8000", setting))
		} else if fault := s.Set(path, value); fault != nil {
			err = errors.Join(err, fmt.Errorf("--set %w", fault))
		}
	}
	if f.Seed != "" {
		if fault := s.Set("seed", f.Seed); fault != nil {
			err = errors.Join(err, fmt.Errorf("--%w", fault))
		}
	}
	return s, err
}

// inputs are the files that a loaded scenario comes from.
func (f scenarioFlags) inputs(s scenario.Scenario) []string {
	files := []string{f.Scenario}
	for _, p := range s.Phases {
		trace := strings.ReplaceAll(p.Trace, `\`, "/")
		// One that --set named has not been read yet, and is relative to the working directory.
		if len(p.Recorded) > 0 && !filepath.IsAbs(trace) {
			trace = filepath.Join(filepath.Dir(f.Scenario), trace)
		}
		files = append(files, trace)
	}
	return files
}
