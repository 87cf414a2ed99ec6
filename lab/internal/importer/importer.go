// Package importer makes a scenario of another load tool's file, and says what
// the scenario leaves out.
package importer

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Import is a valid scenario that names no other file.
type Import struct {
	Scenario scenario.Scenario
	Notes    []string // what was left out or assumed, each on one line
}

var readers = map[string]func(io.Reader) (Import, error){"omb": readOMB, "k6": readK6, "vegeta": readVegeta}

// Read imports a file of one of the formats omb, k6 and vegeta.
func Read(format string, r io.Reader) (Import, error) {
	read, ok := readers[format]
	if !ok {
		return Import{}, fmt.Errorf("there is no format %q; use one of %s", format, strings.Join(slices.Sorted(maps.Keys(readers)), ", "))
	}
	im, err := read(input.NewReader(r))
	if line := input.LineOf(err); line > 0 {
		err = fmt.Errorf("line %d: %w", line, err)
	} else if err == nil {
		err = im.check()
	}
	return im, err
}

// check reads the scenario as a run will, since a file has limits that a value has not.
func (im Import) check() error {
	text, err := im.YAML()
	if err == nil {
		_, err = scenario.Parse("scenario", text)
	}
	if err != nil {
		return fmt.Errorf("the lab could not run this:\n%w", err)
	}
	return nil
}

// YAML writes the scenario's file, with the notes as comments above it.
func (im Import) YAML() ([]byte, error) {
	var out bytes.Buffer
	for _, note := range im.Notes {
		fmt.Fprintf(&out, "# %s\n", note)
	}
	text, err := im.Scenario.YAML()
	return append(out.Bytes(), text...), err
}

func (im *Import) notef(format string, args ...any) {
	im.Notes = append(im.Notes, fmt.Sprintf(format, args...))
}
