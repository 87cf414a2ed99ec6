package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

const (
	maxShown   = 50   // faults that an error spells out before it only counts them
	maxCounted = 1000 // faults after which the rest of a file is not worth its cost
)

// A place is the way from the top of a scenario to one of its values: field
// names, map keys and positions in lists, which count from 1.
type place []string

func item(list string, index int) place { return place{list}.index(index) }

func (p place) at(steps ...string) place { return slices.Concat(p, steps) }
func (p place) index(i int) place        { return p.at(strconv.Itoa(i + 1)) }
func (p place) key() string              { return strings.Join(p, "\x00") }

// A checker collects the faults of one scenario, from reading and validation.
type checker struct {
	file   string         // empty for a Go value
	lines  map[string]int // of every place that the file mentions
	faults []fault
	count  int             // of faults, shown or not
	faulty map[string]bool // places that need no second fault
	fields map[string]bool // the last steps of those places
}

type fault struct {
	at   place
	line int
	text string
}

func newChecker(file string) *checker {
	return &checker{file: file, lines: map[string]int{}, faulty: map[string]bool{}, fields: map[string]bool{}}
}

// addf records a fault, unless it may only echo one already found at that place.
func (c *checker) addf(at place, format string, args ...any) {
	switch {
	case c.swamped():
		return
	case c.faulty[at.key()]:
	case c.count >= maxShown:
		c.count++
	default:
		c.add(at, c.line(at), fmt.Sprintf(format, args...))
	}
	c.distrust(at)
}

func (c *checker) add(at place, line int, text string) {
	if c.count++; c.count <= maxShown {
		c.faults = append(c.faults, fault{at, line, text})
	}
}

func (c *checker) swamped() bool { return c.count >= maxCounted }

// distrust notes that the value at a place is not the one its author meant.
func (c *checker) distrust(at place) {
	if len(at) > 0 {
		c.faulty[at.key()] = true
		c.fields[at[len(at)-1]] = true
	}
}

// trusts reports whether no field with one of these names is at fault, so that
// a rule which rests on them would not merely repeat that fault.
func (c *checker) trusts(fields ...string) bool {
	return !slices.ContainsFunc(fields, func(f string) bool { return c.fields[f] })
}

// line is where the file mentions a place, or else what encloses it.
func (c *checker) line(at place) int {
	for n := len(at); n > 0; n-- {
		if line, ok := c.lines[at[:n].key()]; ok {
			return line
		}
	}
	return 1
}

// written reports whether the file mentions a place.
func (c *checker) written(at place) bool { return c.lines[at.key()] > 0 }

// err lists the faults in the order of the file, naming places as --set would.
func (c *checker) err(s Scenario) error {
	slices.SortStableFunc(c.faults, func(a, b fault) int { return cmp.Compare(a.line, b.line) })
	var errs []error
	for _, f := range c.faults {
		text := f.text
		if len(f.at) > 0 {
			text = s.pathOf(f.at) + ": " + text
		}
		if c.file != "" {
			text = fmt.Sprintf("%s:%d: %s", c.file, f.line, text)
		}
		errs = append(errs, errors.New(text))
	}
	if c.swamped() {
		errs = append(errs, fmt.Errorf("and at least %d more faults", maxCounted-maxShown))
	} else if c.count > maxShown {
		errs = append(errs, fmt.Errorf("and %d more faults", c.count-maxShown))
	}
	return errors.Join(errs...)
}

// pathOf spells a place with the names of its phase, subscriber, class or tenant.
func (s Scenario) pathOf(at place) string {
	steps := slices.Clone(at)
	if len(at) > 1 && slices.Contains(namedLists, at[0]) {
		names := s.names(at[0])
		if n, err := strconv.Atoi(at[1]); err == nil && n >= 1 && n <= len(names) && names[n-1] != "" {
			steps = append(place{names[n-1]}, at[2:]...)
		}
	}
	for i, step := range steps {
		steps[i] = bare(step)
	}
	return strings.Join(steps, ".")
}

// bare shows a name in a message without quotes, if it needs none.
func bare(name string) string {
	if name == "" || len(name) > maxName || !printable(name) {
		return quote(name)
	}
	return name
}

// printable admits the joiners and variation marks that some scripts and emoji
// need, but nothing that breaks a line or turns it round.
func printable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return r == unicode.ReplacementChar || !unicode.IsGraphic(r) && !unicode.Is(unicode.Join_Control, r)
	})
}

// quote shows a user's text in a message, cut short if it is long.
func quote(text string) string {
	const longest = 60
	if utf8.RuneCountInString(text) > longest {
		return fmt.Sprintf("%.*q...", longest, text)
	}
	return strconv.Quote(text)
}

// nearest is the choice that a word is most likely a slip for, if any is.
func nearest(word string, choices []string) (best string, ok bool) {
	word = strings.ToLower(word)

	// The cost is the product of the lengths, so both are bounded.
	const longest, most = 48, 1000
	length := utf8.RuneCountInString(word)
	if length > longest {
		return "", false
	}
	least := min(max(2, length/3)+1, length)
	for _, choice := range choices[:min(len(choices), most)] {
		if utf8.RuneCountInString(choice) >= length+least {
			continue
		}
		if d := levenshtein.ComputeDistance(word, strings.ToLower(choice)); d < least {
			best, least, ok = choice, d, true
		}
	}
	if !ok && length > 2 {
		for _, choice := range choices {
			if strings.HasPrefix(strings.ToLower(choice), word) {
				return choice, true
			}
		}
	}
	return best, ok
}

// suggest is the remedy for a word that is none of the choices.
func suggest(word string, choices []string) string {
	if best, ok := nearest(word, choices); ok {
		return fmt.Sprintf("did you mean %s?", quote(best))
	}
	const most = 20
	var shown []string
	for _, choice := range choices[:min(len(choices), most)] {
		shown = append(shown, bare(choice))
	}
	if len(choices) > most {
		shown = append(shown, "...")
	}
	return "use one of " + strings.Join(shown, ", ")
}

// suggest spares the search once faults are only being counted.
func (c *checker) suggest(word string, choices []string) string {
	if c.count >= maxShown {
		return ""
	}
	return suggest(word, choices)
}
