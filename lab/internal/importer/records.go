package importer

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

// maxRecord leaves room for the response bodies that vegeta keeps.
const maxRecord = 16 << 20

var errLongRecord = fmt.Errorf("a record is past the limit of %d MiB; check that each has a line of its own", maxRecord>>20)

// records streams a file of results, which may be far larger than memory.
type records struct {
	in   *bufio.Reader
	room int    // for the record being read
	head []byte // valid until the first read
}

func newRecords(file File) *records {
	in := bufio.NewReader(input.NewReader(file))
	head, _ := in.Peek(in.Size()) // any error comes again when the records are read
	return &records{in, maxRecord, head}
}

func (r *records) Read(p []byte) (int, error) {
	if r.room <= 0 {
		return 0, errLongRecord
	}
	n, err := r.in.Read(p)
	r.room -= n
	return n, err
}

func (r *records) isJSON() bool { return bytes.HasPrefix(bytes.TrimSpace(r.head), []byte("{")) }

// eachObject visits JSON objects that follow one another.
func eachObject[T any](r *records, visit func(T) error) error {
	for objects, n := json.NewDecoder(r), 1; ; n++ {
		var object T
		r.room = maxRecord
		switch err := objects.Decode(&object); {
		case err == io.EOF:
			return nil
		case errors.Is(err, errLongRecord):
			return err
		case errors.Is(err, io.ErrUnexpectedEOF):
			return fmt.Errorf("record %d is cut short; remove it", n)
		case err != nil:
			return fmt.Errorf("record %d is not as the tool writes it: %w", n, err)
		}
		if err := visit(object); err != nil {
			return fmt.Errorf("record %d: %w", n, err)
		}
	}
}

// eachRow visits the rows of CSV, from the first that isFirst knows.
func eachRow(r *records, isFirst func(cells []string) bool, visit func(input.Row) error) error {
	t, err := input.OpenTable(r, isFirst)
	if err != nil || t.Header.Line == 0 {
		return err
	}
	if err := visit(t.Header); err != nil {
		return input.ErrorAt(t.Header.Line, "%v", err)
	}
	return cmp.Or(t.Each(func(row input.Row) error {
		r.room = maxRecord
		return visit(row)
	})...)
}

// notAsWritten refuses a cell that some other program has been at. A spreadsheet,
// for one, rounds a time in nanoseconds to hours.
func notAsWritten(cell, what string) error {
	return fmt.Errorf("%.40q is not %s; use the file as the tool wrote it", cell, what)
}
