package html

import (
	"fmt"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
)

// outcomes each have a fill in page.css.
var outcomes = []report.Outcome{
	report.Completed, report.Replaced, report.Sampled, report.Stale, report.Pending,
	report.Rejected, report.Failed, report.Dropped, report.Unaccounted,
}

// ledger is the conservation table, by group and class.
type ledger struct {
	Columns []report.Outcome // those that came about, and always the first and the last
	Repeats bool             // some event was handled more than once, so deliveries have a column
	Books   []book
	Spared  string // the groups that completed every event, and so get no bars
}

type book struct {
	Label    string
	Rows     []row
	Eventful bool // some event did not complete
}

// row is the fate of one class's or one tenant's events.
type row struct {
	Name string
	report.Account
	Age *report.Dist
}

// cell is one outcome's part of a row.
type cell struct {
	Outcome report.Outcome
	Count   int64
	Share   string
}

// Cell returns one outcome's part.
func (r row) Cell(o report.Outcome) cell {
	return cell{o, r.Of(o), percent(r.Of(o), r.Published)}
}

// Slices returns the cells that are not empty, which make up the row's bar.
func (r row) Slices() []cell {
	return list.Filter(list.Map(outcomes, r.Cell), func(c cell) bool { return c.Count > 0 })
}

// percent never rounds a part to nothing or to the whole: one lost event matters.
func percent(part, whole int64) string {
	share := 100 * float64(part) / float64(max(whole, 1))
	switch {
	case part == whole:
		return "100%"
	case share < 0.1:
		return "<0.1%"
	case share > 99.9 && part < whole:
		return ">99.9%"
	}
	return fmt.Sprintf("%.1f%%", share)
}

func newLedger(r *report.Report, groups []group) (l ledger) {
	l.Columns = list.Filter(outcomes, func(o report.Outcome) bool {
		return o == report.Completed || o == report.Unaccounted || slices.ContainsFunc(r.Conservation, func(a report.Account) bool { return a.Of(o) != 0 })
	})
	l.Repeats = slices.ContainsFunc(r.Conservation, repeated)
	var spared []group
	for _, g := range groups {
		b := newBook(r, g)
		l.Books = append(l.Books, b)
		if !b.Eventful {
			spared = append(spared, g)
		}
	}
	l.Spared = roll(spared)
	return l
}

// repeated reports whether an account's deliveries say more than its outcomes do.
// An old report did not count them.
func repeated(a report.Account) bool {
	return a.Deliveries > 0 && (a.Duplicates > 0 || a.Deliveries > a.Completed+a.Failed+a.Pending)
}

func newBook(r *report.Report, g group) book {
	b := book{Label: g.label}
	for _, copies := range list.Partition(g.accounts(r), func(a report.Account) string { return a.Class }) {
		sum := row{Name: layout.Text(copies[0].Class)}
		for _, a := range copies {
			sum.Outcomes = sum.Plus(a.Outcomes)
			sum.Published += a.Published
			sum.Deliveries += a.Deliveries
			sum.Duplicates += a.Duplicates
			sum.DurableAdmitted += a.DurableAdmitted
		}
		b.Rows, b.Eventful = append(b.Rows, sum), b.Eventful || sum.Completed != sum.Published
	}
	return b
}
