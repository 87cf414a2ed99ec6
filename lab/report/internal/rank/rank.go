// Package rank says which of two subscribers fared worse, so that every form of
// a report puts the same one first.
package rank

import "cmp"

// Standing is how a subscriber fared over a phase or a run.
type Standing struct {
	Unaccounted     int64
	Slow            bool // its scenario is about it; copies never differ in this
	Owed, Completed int64
	AgeP99          float64
}

// Compare is positive if a fared worse than b. It goes by what a reader would
// look for first.
func Compare(a, b Standing) int {
	return cmp.Or(
		cmp.Compare(a.Unaccounted, b.Unaccounted),
		trueLast(a.Slow, b.Slow),
		cmp.Compare(a.Owed-a.Completed, b.Owed-b.Completed),
		cmp.Compare(a.AgeP99, b.AgeP99),
	)
}

func trueLast(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
