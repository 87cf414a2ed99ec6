package importer

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// maxRecord leaves room for the response bodies that vegeta keeps.
const maxRecord = 16 << 20

// records streams a file of results, which may be far larger than memory.
type records struct {
	*bufio.Reader
	room *io.LimitedReader // for the record being read
	head []byte            // valid until the first read
}

func newRecords(r io.Reader) (records, error) {
	room := &io.LimitedReader{R: r, N: maxRecord}
	in := bufio.NewReader(room)
	head, err := in.Peek(in.Size())
	if err == io.EOF {
		err = nil
	}
	return records{in, room, head}, err
}

func (r records) isJSON() bool { return bytes.HasPrefix(bytes.TrimSpace(r.head), []byte("{")) }

// each calls next until the file ends.
func (r records) each(next func() error) error {
	for {
		r.room.N = maxRecord
		switch err := next(); {
		case r.room.N == 0:
			return fmt.Errorf("a record is past the limit of %d MiB; check that each has a line of its own", maxRecord>>20)
		case err == io.EOF:
			return nil
		case err != nil:
			return err
		}
	}
}

// eachObject visits JSON objects that follow one another.
func eachObject[T any](r records, visit func(T) error) error {
	objects, n := json.NewDecoder(r), 0
	return r.each(func() error {
		var object T
		n++
		switch err := objects.Decode(&object); {
		case err == io.EOF:
			return err
		case errors.Is(err, io.ErrUnexpectedEOF):
			return fmt.Errorf("record %d is cut short; remove it", n)
		case err != nil:
			return fmt.Errorf("record %d is not as the tool writes it: %w", n, err)
		}
		if err := visit(object); err != nil {
			return fmt.Errorf("record %d: %w", n, err)
		}
		return nil
	})
}

// eachRow visits the rows of CSV that are not blank.
func eachRow(r records, visit func(cells []string) error) error {
	var text io.Reader = r
	if bytes.ContainsRune(r.head, '\r') && !bytes.ContainsRune(r.head, '\n') { // or the whole file would be one row
		text = transform.NewReader(r, runes.Map(func(c rune) rune {
			if c == '\r' {
				return '\n'
			}
			return c
		}))
	}
	rows := csv.NewReader(text)
	rows.Comma = slices.MaxFunc([]rune(",;\t|"), func(a, b rune) int {
		return bytes.Count(r.head, []byte(string(a))) - bytes.Count(r.head, []byte(string(b)))
	})
	rows.FieldsPerRecord, rows.ReuseRecord, rows.TrimLeadingSpace = -1, true, rows.Comma != '\t'
	return r.each(func() error {
		cells, err := rows.Read()
		if err != nil {
			return err
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		if !slices.ContainsFunc(cells, func(cell string) bool { return cell != "" }) {
			return nil
		}
		if err := visit(cells); err != nil {
			line, _ := rows.FieldPos(0)
			return fmt.Errorf("line %d: %w", line, err)
		}
		return nil
	})
}

// notAsWritten refuses a cell that some other program has been at. A spreadsheet,
// for one, rounds a time in nanoseconds to hours.
func notAsWritten(cell, what string) error {
	return fmt.Errorf("%.40q is not %s; use the file as the tool wrote it", cell, what)
}
