package document

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

const (
	maxShown   = 50   // errors that are spelled out; the rest are only counted
	maxCounted = 1000 // errors after which the rest of a file is not worth its cost
)

// A Place is the way from the top of a document to one of its values: field
// names, map keys and positions in lists, which count from 1.
type Place []string

func (p Place) At(steps ...string) Place { return slices.Concat(p, steps) }
func (p Place) Index(i int) Place        { return p.At(strconv.Itoa(i + 1)) }
func (p Place) key() string              { return strings.Join(p, "\x00") }

// A Checker decodes one document, and collects its errors: its own, and those of
// any rules that its caller checks.
type Checker struct {
	scalar func(v reflect.Value, as Form, text string) error

	file    string         // empty for a Go value
	lines   map[string]int // of every place that the file mentions
	errs    []placed
	count   int             // of errors, shown or not
	doubted map[string]bool // places that need no second error
	fields  map[string]bool // the last steps of those places
}

type placed struct {
	at   Place
	line int
	text string
}

// NewChecker returns a checker for a file, whose single values scalar reads.
func NewChecker(file string, scalar func(v reflect.Value, as Form, text string) error) *Checker {
	return &Checker{scalar: scalar, file: file, lines: map[string]int{}, doubted: map[string]bool{}, fields: map[string]bool{}}
}

// Refuse records an error when a condition holds.
func (c *Checker) Refuse(when bool, at Place, format string, args ...any) {
	if when {
		c.Addf(at, format, args...)
	}
}

// Check records err, unless it is nil, and reports whether it is.
func (c *Checker) Check(at Place, err error) bool {
	c.Refuse(err != nil, at, "%v", err)
	return err == nil
}

// Addf records an error, unless it may only echo one already found at that place.
func (c *Checker) Addf(at Place, format string, args ...any) {
	switch {
	case c.Swamped():
		return
	case c.doubted[at.key()]:
	case c.Counting():
		c.count++
	default:
		c.Add(at, c.Line(at), fmt.Sprintf(format, args...))
	}
	c.Distrust(at)
}

// Add records an error whatever else is known of its place.
func (c *Checker) Add(at Place, line int, text string) {
	if c.count++; c.count <= maxShown {
		c.errs = append(c.errs, placed{at, line, text})
	}
}

// Count is the number of errors so far.
func (c *Checker) Count() int { return c.count }

// Counting reports whether further errors are only counted, not shown.
func (c *Checker) Counting() bool { return c.count >= maxShown }

// Doubts reports whether there is an error at a place.
func (c *Checker) Doubts(at Place) bool { return c.doubted[at.key()] }

// Swamped reports whether there are so many errors that it is no use going on.
func (c *Checker) Swamped() bool { return c.count >= maxCounted }

// Distrust notes that the value at a place is not the one its author meant.
func (c *Checker) Distrust(at Place) {
	if len(at) > 0 {
		c.doubted[at.key()] = true
		c.fields[at[len(at)-1]] = true
	}
}

// Trusts reports whether no field with one of these names has an error, so that
// a rule which rests on them would not merely repeat that error.
func (c *Checker) Trusts(fields ...string) bool {
	return !slices.ContainsFunc(fields, func(f string) bool { return c.fields[f] })
}

// Line is where the file mentions a place, or else what encloses it.
func (c *Checker) Line(at Place) int {
	for n := len(at); n > 0; n-- {
		if line, ok := c.lines[at[:n].key()]; ok {
			return line
		}
	}
	return 1
}

// Written reports whether the file mentions a place.
func (c *Checker) Written(at Place) bool { return c.lines[at.key()] > 0 }

// Err lists the errors in the order of the file, naming places by path.
func (c *Checker) Err(path func(Place) string) error {
	slices.SortStableFunc(c.errs, func(a, b placed) int { return cmp.Compare(a.line, b.line) })
	var errs []error
	for _, f := range c.errs {
		text := f.text
		if len(f.at) > 0 {
			text = path(f.at) + ": " + text
		}
		if c.file != "" {
			text = fmt.Sprintf("%s:%d: %s", c.file, f.line, text)
		}
		errs = append(errs, errors.New(text))
	}
	if c.Swamped() {
		errs = append(errs, fmt.Errorf("and at least %d more errors", maxCounted-maxShown))
	} else if c.count > maxShown {
		errs = append(errs, fmt.Errorf("and %d more errors", c.count-maxShown))
	}
	return errors.Join(errs...)
}

// Suggest spares the search once errors are only being counted.
func (c *Checker) Suggest(word string, choices []string) string {
	if c.Counting() {
		return ""
	}
	return input.Suggest(word, choices)
}
