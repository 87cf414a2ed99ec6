package input

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// A lineError is an error at a known line of a file.
type lineError struct {
	line int
	text string
}

func (e *lineError) Error() string { return e.text }

// ErrorAt formats an error at a line, or at none if that is zero.
func ErrorAt(line int, format string, args ...any) error {
	return &lineError{line, fmt.Sprintf(format, args...)}
}

// InFile puts a file's name, and the line if it is known, before an error.
func InFile(name string, err error) error {
	if line := LineOf(err); line > 0 {
		return fmt.Errorf("%s:%d: %w", name, line, err)
	}
	return fmt.Errorf("%s: %w", name, err)
}

// Bare shows a name in a message without quotes, if it needs none.
func Bare(name string) string {
	if name == "" || len(name) > MaxName || !Printable(name) {
		return Quote(name)
	}
	return name
}

// Printable admits the joiners and variation marks that some scripts and emoji
// need, but nothing that breaks a line or turns it round.
func Printable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return r == unicode.ReplacementChar || !unicode.IsGraphic(r) && !unicode.Is(unicode.Join_Control, r)
	})
}

// Quote shows a user's text in a message, cut short if it is long.
func Quote(text string) string {
	const longest = 60
	if utf8.RuneCountInString(text) > longest {
		return fmt.Sprintf("%.*q...", longest, text)
	}
	return strconv.Quote(text)
}

// Nearest is the choice that a word is most likely a slip for, if any is.
func Nearest(word string, choices []string) (best string, ok bool) {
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

// Suggest is the remedy for a word that is none of the choices.
func Suggest(word string, choices []string) string {
	if best, ok := Nearest(word, choices); ok {
		return fmt.Sprintf("did you mean %s?", Quote(best))
	}
	return "use one of " + List(choices, 20, ", ")
}

// List shows the first of some names in a message.
func List(names []string, most int, separator string) string {
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, Bare(strings.TrimSpace(name)))
	}
	if len(names) > most {
		shown = append(shown, "...")
	}
	return strings.Join(shown, separator)
}

// LineOf returns the line that an error of [ErrorAt] names, or else zero.
func LineOf(err error) int {
	if at, ok := errors.AsType[*lineError](err); ok {
		return at.line
	}
	return 0
}

// Split undoes [errors.Join].
func Split(err error) []error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return joined.Unwrap()
	} else if err != nil {
		return []error{err}
	}
	return nil
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellWords writes a command so that it can be pasted into a shell.
func ShellWords(words ...string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
