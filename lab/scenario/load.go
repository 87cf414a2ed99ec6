package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/internal/input/document"
)

// Load reads a scenario from a YAML or JSON file, as [Parse] does.
func Load(path string) (Scenario, error) {
	data, err := readUpTo(path, maxFileSize)
	if err != nil {
		return Scenario{}, fmt.Errorf("cannot read the scenario: %w", err)
	}
	return Parse(path, data)
}

// Parse reads and validates the text of the scenario file called name. It reads
// the files that it names too, which are found relative to it, but it fills in no
// defaults. The error lists every error, each on a line that starts name:line.
func Parse(name string, data []byte) (Scenario, error) {
	return parse(name, data, filesIn(filepath.Dir(name)))
}

func parse(name string, data []byte, open opener) (Scenario, error) {
	c := newChecker(name, open)
	s, err := c.decodeFile(data)
	if err != nil {
		return Scenario{}, input.InFile(name, err)
	}
	if c.omissions(s); !c.Swamped() && c.read(s) {
		resolved := s.Clone()
		resolved.fill()
		c.rules(resolved)
	}
	if err := c.Err(s.pathOf); err != nil {
		return Scenario{}, err
	}
	if dir := filepath.Dir(name); dir != "." {
		s.foundIn(dir)
	}
	return s, nil
}

// foundIn notes the folder of the files that a later Set may cause to be read again.
func (s Scenario) foundIn(dir string) {
	for i, p := range s.Phases {
		if p.Rates != "" {
			s.Phases[i].RatesDir = dir
		}
	}
	for i, sub := range s.Subscribers {
		if sub.ServiceFile != "" {
			s.Subscribers[i].ServiceDir = dir
		}
	}
}

func (c *checker) decodeFile(data []byte) (Scenario, error) {
	text, err := input.Text(data)
	if Size(len(data)) > maxFileSize {
		err = fmt.Errorf("the file is past the limit of %v; %s", maxFileSize, document.UseCount)
	}
	if err = cmp.Or(input.Foreign(text), err); err != nil {
		return Scenario{}, err
	}
	root, err := document.Parse(text)
	if err != nil {
		return Scenario{}, err
	}
	return c.decodeScenario(root)
}

// decodeScenario returns an error only for an error that hides all the others.
func (c *checker) decodeScenario(root *document.Node) (Scenario, error) {
	var s Scenario
	if root.Shape != document.Mapping {
		return s, input.ErrorAt(root.Line, "found %s, not a scenario with subscribers and phases; for one to start from, run: pressure profiles smoke", root.Shape)
	}
	c.Decode(reflect.ValueOf(&s).Elem(), "", nil, root)
	if s.Format > Format {
		// Its other errors may only be fields that this version does not know.
		return s, input.ErrorAt(c.Line(place{"format"}), newerFormat, s.Format, Format)
	}
	return s, nil
}

const newerFormat = "format %d is newer than format %d, the last that this version reads; upgrade pressurelab"

// readUpTo stops one byte past the limit, which is enough to see that a file is too big.
func readUpTo(path string, limit Size) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	return data, errors.Join(err, f.Close())
}
