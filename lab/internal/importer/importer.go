// Package importer makes a scenario of another tool's files, and says what
// the scenario leaves out.
package importer

import (
	"bytes"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Import is a valid scenario that names no other file.
type Import struct {
	Scenario scenario.Scenario
	Notes    []string // what was left out or assumed, each on one line
}

// File is one of those to import.
type File struct {
	Name string
	io.Reader
}

var readers = map[string]func(File) (Import, error){"omb": readOMB, "k6": readK6, "vegeta": readVegeta}

// Read imports a file of one of the formats omb, k6 and vegeta, or any number of the format kubernetes.
func Read(format string, files ...File) (im Import, err error) {
	switch read := readers[format]; {
	case format == "kubernetes":
		im, err = readKubernetes(files)
	case read == nil:
		err = fmt.Errorf("there is no format %q; use k6, kubernetes, omb or vegeta", format)
	case len(files) != 1:
		err = fmt.Errorf("one scenario is made of one file of %s; import each by itself", format)
	default:
		im, err = read(files[0])
		if line := input.LineOf(err); line > 0 {
			err = fmt.Errorf("line %d: %w", line, err)
		}
	}
	if err == nil {
		err = im.check()
	}
	return im, err
}

// readText reads a file that must be small.
func readText(r io.Reader, limit int, remedy string) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return "", err
	} else if len(data) > limit {
		return "", fmt.Errorf("it is past the limit of %v; %s", humanize.IBytes(uint64(limit)), remedy)
	}
	return input.Text(data)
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
