package importer

import (
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/internal/input/document"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

const (
	maxManifest  = 1 << 20
	maxManifests = 100 // files
)

// A manifest is one Kubernetes object, or a part of one. It remembers which of its
// fields have been read, so that the others can be named as not carried over.
type manifest struct {
	document.Node // zero for a part that is not there
	file, path    string
	reading       *reading
}

// A reading is what the manifests of one import share.
type reading struct {
	read map[*document.Node]bool
	errs []error
}

// readManifests returns the objects of some files, those of any List included.
func readManifests(files []File, r *reading) (objects []manifest, err error) {
	if len(files) > maxManifests {
		return nil, fmt.Errorf("there are more than %d files; name those of one consumer", maxManifests)
	}
	for _, file := range files {
		text, err := readText(file, maxManifest, "keep the objects of one consumer")
		if err != nil {
			return nil, input.InFile(file.Name, err)
		}
		docs, err := document.ParseAll(text)
		if err != nil {
			if strings.Contains(text, "{{") {
				err = fmt.Errorf("%w; if this is a Helm template, import what helm template prints", err)
			}
			return nil, input.InFile(file.Name, err)
		}
		for _, doc := range docs {
			object := manifest{Node: *doc, file: file.Name, reading: r}
			objects = append(append(objects, object), object.get("items").list()...)
		}
	}
	return objects, nil
}

// get follows a path of field names.
func (m manifest) get(path ...string) manifest {
	for _, name := range path {
		parent := m.Node
		m.Node, m.path = document.Node{}, strings.TrimPrefix(m.path+"."+name, ".")
		for _, e := range parent.Entries {
			if strings.EqualFold(e.Key, name) && e.Value.Shape != document.Null && e.Value.Shape != document.Blank {
				if m.exists() {
					m.refuse("is given twice; keep one, or put a line of --- between two objects")
				}
				m.Node, m.reading.read[e.Value] = *e.Value, true
			}
		}
	}
	return m
}

func (m manifest) exists() bool { return m.Shape != "" }

func (m manifest) is(word string) bool { return strings.EqualFold(m.text(), word) }

func (m manifest) text() string { return strings.TrimSpace(m.Text) }

func (m manifest) list() (items []manifest) {
	if m.exists() && m.Shape != document.List {
		m.refuse(`needs a list; start each item with "- "`)
	}
	for _, item := range m.Items {
		items = append(items, manifest{*item, m.file, m.path, m.reading})
	}
	return items
}

// or returns the first that exists.
func (m manifest) or(other manifest) manifest {
	if m.exists() {
		return m
	}
	return other
}

func (m manifest) refuse(why string) {
	if err := input.InFile(m.file, input.ErrorAt(m.Line, "%s %s", m.path, why)); len(m.reading.errs) < input.MaxTableErrors {
		m.reading.errs = append(m.reading.errs, err)
	}
}

// suffixes are those of a Kubernetes quantity.
var suffixes = map[string]float64{"": 1, "m": 1e-3, "k": 1e3, "M": 1e6, "G": 1e9, "Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30}

// number reads a quantity such as 30, 2k or 500m.
func (m manifest) number(otherwise float64) float64 {
	if !m.exists() {
		return otherwise
	}
	digits := strings.TrimRightFunc(m.text(), unicode.IsLetter)
	x, ok := input.Number(digits)
	unit := suffixes[m.text()[len(digits):]]
	if !ok || unit == 0 || x < 0 || x*unit > input.MaxCount || input.GroupedByDot.MatchString(digits) {
		m.refuse(fmt.Sprintf("is %s; give it a number, and fill in any template or variable first", input.Quote(m.text())))
		return otherwise
	}
	return x * unit
}

func (m manifest) count(otherwise int) int {
	x := m.number(float64(otherwise))
	if x != math.Trunc(x) || strings.HasSuffix(m.text(), "m") {
		m.refuse(fmt.Sprintf("is %s; give it a whole number", input.Quote(m.text())))
	}
	return int(x)
}

func (m manifest) seconds(otherwise int) time.Duration {
	return time.Duration(m.count(otherwise)) * time.Second
}

func (m manifest) flag(otherwise bool) bool {
	if !m.exists() {
		return otherwise
	}
	set, err := input.ParseBool(m.text())
	if err != nil {
		m.refuse(err.Error())
	}
	return set
}

// amount reads a count or a percentage, and is nil if there is neither.
func (m manifest) amount() *scenario.Amount {
	if !m.exists() {
		return nil
	} else if !strings.HasSuffix(m.text(), "%") {
		return &scenario.Amount{Count: int64(m.count(0))}
	}
	share, err := input.ParseFraction(m.text())
	if err != nil {
		m.refuse(err.Error())
	}
	return &scenario.Amount{Share: min(share, 1)}
}

// unread names the fields that nobody has asked for. It never gives their values, which may be secrets.
func (m manifest) unread() (paths []string) {
	for _, e := range m.Entries {
		if !m.reading.read[e.Value] && e.Value.Shape != document.Null {
			paths = append(paths, input.Bare(e.Key))
		}
	}
	return paths
}

// refuseUnread is for a part of which every field matters, so that any other is a slip.
func (m manifest) refuseUnread() {
	for _, name := range m.unread() {
		m.refuse("has no field " + name + "; check its spelling and its indentation")
	}
}
