// Package input reads what people type and save: text, quantities, and tables in
// CSV. Its errors name the line, the cause and the remedy.
package input

import (
	"bytes"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits of docs/limits.md that hold in every file.
const (
	MaxName     = 200           // characters
	MaxCount    = 2_000_000_000 // any whole number; it fits an int everywhere
	MaxDuration = 30 * 24 * time.Hour
)

// NewReader turns the bytes of a file into UTF-8.
func NewReader(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Text returns a whole file as UTF-8 with plain line ends.
func Text(file []byte) (string, error) {
	data, err := io.ReadAll(NewReader(bytes.NewReader(file)))
	if bad := bytes.IndexFunc(data, func(r rune) bool { return r == utf8.RuneError || r == 0 }); bad >= 0 {
		return "", ErrorAt(1+bytes.Count(data[:bad], []byte("\n")), "this is not UTF-8 text; save the file as UTF-8")
	}
	return lineEnds.Replace(string(data)), err
}
