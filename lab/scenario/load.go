package scenario

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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
// defaults. The error lists every fault, each on a line that starts name:line.
func Parse(name string, data []byte) (Scenario, error) {
	return parse(name, data, filesIn(filepath.Dir(name)))
}

func parse(name string, data []byte, open opener) (Scenario, error) {
	root, err := parseFile(data)
	if err != nil {
		return Scenario{}, inFile(name, err)
	}
	c := newChecker(name)
	s, err := c.decodeScenario(root)
	if err != nil {
		return Scenario{}, inFile(name, err)
	}
	if c.swamped() {
		return Scenario{}, c.err(s)
	}
	c.omissions(s)
	resolved := c.resolve(s, open)
	if err := c.err(s); err != nil {
		return Scenario{}, err
	}
	for i, p := range resolved.Phases {
		s.Phases[i].Recorded, s.Phases[i].Series = p.Recorded, p.Series
		if dir := filepath.Dir(name); p.Rates != "" && dir != "." {
			s.Phases[i].RatesDir = dir
		}
	}
	for i := range s.Classes {
		s.Classes[i].Messages = resolved.Classes[i].Messages
	}
	return s, nil
}

func parseFile(data []byte) (*node, error) {
	if err := foreign(data); err != nil {
		return nil, err
	}
	if Size(len(data)) > maxFileSize {
		return nil, fmt.Errorf("the file is past the limit of %v; %s", maxFileSize, useCount)
	}
	text, err := decodeText(data)
	if err != nil {
		return nil, err
	}
	return parseYAML(text)
}

// decodeScenario returns an error only for a fault that hides all the others.
func (c *checker) decodeScenario(root *node) (Scenario, error) {
	var s Scenario
	if root.shape != mapping {
		return s, errorAt(root.line, "found %s, not a scenario with subscribers and phases; for one to start from, run: pressure profiles smoke", root.shape)
	}
	c.decodeSection(reflect.ValueOf(&s).Elem(), nil, root)
	if s.Format > Format {
		// Its other faults may only be fields that this version does not know.
		return s, errorAt(c.line(place{"format"}), "%s", newerFormat(s.Format))
	}
	return s, nil
}

func newerFormat(format int) string {
	return fmt.Sprintf("format %d is newer than format %d, the last that this version reads; upgrade pressurelab", format, Format)
}

// An opener returns the bytes of a file that a scenario names, and the name by
// which to report its faults.
type opener func(file string, kind fileKind) (name string, data []byte, err error)

type fileKind struct {
	name  string
	limit Size
}

var (
	traceFile = fileKind{"trace", maxTraceSize}
	ratesFile = fileKind{"file of rates", maxTraceSize}
	bodyFile  = fileKind{"body", maxBodySize}
)

// readFile hands the file that a place names to parse, and records its faults. It
// reports whether to go on to other files: one that is large and faulty must not
// be read once for every phase or class that names it.
func (c *checker) readFile(at place, open opener, file string, kind fileKind, parse func([]byte) []error) bool {
	name, data, err := open(file, kind)
	if err != nil {
		c.addf(at, "%v", err)
		return true
	}
	faults := parse(data)
	for _, err := range faults {
		c.add(at, c.line(at), inFile(name, err).Error())
		c.distrust(at)
	}
	return len(faults) == 0
}

func pathIn(dir, file string) string {
	// A scenario written on Windows names its files with backslashes.
	path := filepath.FromSlash(strings.ReplaceAll(file, `\`, "/"))
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func filesIn(dir string) opener {
	return func(file string, kind fileKind) (string, []byte, error) {
		path := pathIn(dir, file)
		switch info, err := os.Stat(path); {
		case err != nil:
			return path, nil, fmt.Errorf("cannot open %s (%w); a %s is found relative to the scenario's file", quote(path), errors.Unwrap(err), kind.name)
		case !info.Mode().IsRegular():
			return path, nil, fmt.Errorf("%s is not a plain file; name one", quote(path))
		case Size(info.Size()) > kind.limit:
			return path, nil, fmt.Errorf("%s is past the limit of %v; cut it down to the rows and columns that you need", quote(path), kind.limit)
		}
		data, err := os.ReadFile(path)
		return path, data, err
	}
}

// readUpTo stops one byte past the limit, which is enough to see that a file is too big.
func readUpTo(path string, limit Size) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	return data, errors.Join(err, f.Close())
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decodeText turns a file into UTF-8 with plain line ends.
func decodeText(data []byte) (string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", err
	}
	if bad := bytes.IndexFunc(data, func(r rune) bool { return r == utf8.RuneError || r == 0 }); bad >= 0 {
		return "", errorAt(1+bytes.Count(data[:bad], []byte("\n")), "this is not UTF-8 text; save the file as UTF-8")
	}
	return lineEnds.Replace(string(data)), nil
}
