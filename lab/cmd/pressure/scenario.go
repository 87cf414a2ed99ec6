package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// scenarioFlags say what to run.
type scenarioFlags struct {
	Profile  []string `xor:"source" sep:"none" placeholder:"NAME" help:"A built-in profile; \"pressure profiles\" lists them. May be repeated."`
	Scenario []string `xor:"source" sep:"none" placeholder:"FILE" help:"A scenario in YAML or JSON, or a folder of them. May be repeated."`
	Seed     string   `placeholder:"N" help:"Draw the load from another seed."`
	Set      []string `sep:"none" placeholder:"PATH=VALUE" help:"Change one setting, such as overload.rate=8000. May be repeated."`
}

// load makes a job of each scenario. Of several, one that is bad does not stop the
// others: its job holds the error.
func (f scenarioFlags) load(c *console) (*suite, error) {
	all := &suite{several: len(f.Profile)+len(f.Scenario) > 1}
	add := func(name string, s scenario.Scenario, err error, file string) {
		if err == nil {
			s, err = f.change(s)
		}
		stem := strings.TrimSuffix(filepath.Base(name), filepath.Ext(name))
		all.jobs = append(all.jobs, &job{name: name, stem: stem, scenario: s, inputs: inputs(file, s), err: err})
	}
	for _, name := range f.Profile {
		s, err := scenario.Profile(name)
		add(name, s, err, "")
	}
	for _, path := range f.Scenario {
		files := []string{path}
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			if files, err = scenariosIn(c, path); err != nil {
				return nil, err
			}
			all.several = true
		}
		for _, file := range files {
			s, err := scenario.Load(file)
			add(file, s, err, file)
		}
	}

	switch {
	case len(all.jobs) == 0:
		return nil, errors.New("say what to run with --profile NAME or --scenario FILE, as in: pressure --profile smoke\nsee pressure --help")
	case !all.several && all.jobs[0].err != nil:
		return nil, all.jobs[0].err
	}
	settings := slices.Clone(f.Set)
	if f.Seed != "" {
		settings = append(settings, "seed="+f.Seed)
	}
	c.noteOverrides("the setting", settings, func(path, _ string) string { return path })
	return all, nil
}

// scenariosIn lists a folder's scenarios by name, and says what it passes over that
// might have been meant as one.
func scenariosIn(c *console, folder string) (files []string, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		path, kind := filepath.Join(folder, entry.Name()), strings.ToLower(filepath.Ext(entry.Name()))
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case entry.IsDir():
			fmt.Fprintf(c.stderr, "note: %q is a folder, and needs a --scenario of its own\n", path)
		case kind == ".json" && holdsOtherData(path):
			fmt.Fprintf(c.stderr, "note: %q is not a scenario, and is left out\n", path)
		case kind == ".json", kind == ".yaml", kind == ".yml":
			files = append(files, path)
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("--scenario %s: the folder holds no scenario; they are files that end in .yaml, .yml or .json", folder)
	}
	return files, nil
}

// holdsOtherData tells a saved report or a series of rates from a scenario.
func holdsOtherData(path string) bool {
	keys, read := keysOf(path)
	return read && (keys.Verdict != nil || keys.Subscribers == nil && keys.Phases == nil)
}

// keysOf returns the keys that tell what a JSON file is. Callers keep a file that
// cannot be read, so that its error is reported.
func keysOf(path string) (keys struct{ Subscribers, Phases, Verdict, Clock, Conservation json.RawMessage }, read bool) {
	file, err := os.Open(path)
	if err != nil {
		return keys, false
	}
	defer file.Close()
	read = json.NewDecoder(input.NewReader(file)).Decode(&keys) == nil
	return keys, read
}

// change leaves the scenario unresolved, so that further changes still move the
// defaults that depend on them.
func (f scenarioFlags) change(s scenario.Scenario) (_ scenario.Scenario, err error) {
	for _, setting := range f.Set {
		path, value, ok := strings.Cut(setting, "=")
		if !ok {
			err = errors.Join(err, fmt.Errorf("--set %q: write PATH=VALUE, as in --set overload.rate=8000", setting))
		} else if bad := s.Set(path, value); bad != nil {
			err = errors.Join(err, fmt.Errorf("--set %w", bad))
		}
	}
	if f.Seed != "" {
		if bad := s.Set("seed", f.Seed); bad != nil {
			err = errors.Join(err, fmt.Errorf("--%w", bad))
		}
	}
	return s, err
}

// inputs are the files that a loaded scenario comes from.
func inputs(file string, s scenario.Scenario) []string {
	files := []string{file}
	add := func(folder, name string) {
		if name = strings.ReplaceAll(name, `\`, "/"); !filepath.IsAbs(name) {
			name = filepath.Join(folder, name)
		}
		files = append(files, name)
	}
	// One that --set named has not been read yet, and is relative to the working directory.
	folder := map[bool]string{true: filepath.Dir(file)}
	for _, p := range s.Phases {
		add(folder[len(p.Recorded) > 0], p.Trace)
		add(p.RatesDir, p.Rates)
	}
	for _, sub := range s.Subscribers {
		add(sub.ServiceDir, sub.ServiceFile)
	}
	for _, class := range s.Classes {
		add(folder[class.Messages != nil], class.Body)
	}
	return files
}
