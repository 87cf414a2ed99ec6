package recorded

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

// chooseOrAll is choose, but for a column of "sum" it returns every series, unless one has that name.
func chooseOrAll(names []string, column string) ([]int, error) {
	named := func(word string) int {
		return slices.IndexFunc(names, func(name string) bool { return folded(name) == word })
	}
	if folded(column) != "sum" || named("sum") >= 0 {
		i, err := choose(names, "column", column)
		if err != nil && column == "" {
			err = fmt.Errorf("%w; column: sum adds them up", err)
		}
		return []int{i}, err
	}
	if i := named("total"); i >= 0 && len(names) > 1 {
		return nil, fmt.Errorf("the sum would count %s beside its parts; choose that column, or remove it", input.Quote(names[i]))
	}
	all := make([]int, len(names))
	for i := range all {
		all[i] = i
	}
	return all, nil
}

var errTooManyToAdd = fmt.Errorf("the series have more than %s points between them; add them up in the query, as in sum(rate(...))", humanize.Comma(MaxRows))

// choose returns the index of the series that a field such as column names: by its whole
// name, or else by labels in it.
func choose(names []string, field, column string) (int, error) {
	if column == "" && len(names) == 1 {
		return 0, nil
	} else if column == "" {
		return 0, fmt.Errorf("there are %d series; say which with %s: %s", len(names), field, listed(names))
	}
	for _, matches := range []func(name string) bool{
		func(name string) bool { return strings.TrimSpace(name) == column },
		func(name string) bool { return folded(name) == folded(column) },
		func(name string) bool { return hasLabels(name, column) },
	} {
		switch found := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !matches(name) }); len(found) {
		case 0:
		case 1:
			return slices.Index(names, found[0]), nil
		default:
			return 0, fmt.Errorf("column %s could mean %s; name just one, or add them up in the query", input.Quote(column), listed(found))
		}
	}
	return 0, fmt.Errorf("there is no series %s; %s", input.Quote(column), input.Suggest(column, names))
}

func listed(names []string) string { return input.List(names, 8, " or ") }

// label matches the parts of a name such as sent{job="api", code=200}.
var label = regexp.MustCompile(`(?:([\w.]+)\s*=\s*)?(?:"((?:[^"\\]|\\.)*)"|([^\s,{}"]+))`)

// hasLabels reports whether a name has each of the wanted labels, which may be
// given by their values alone.
func hasLabels(name, wanted string) bool {
	if !strings.Contains(name, "=") {
		return false
	}
	has, wants := label.FindAllStringSubmatch(name, -1), label.FindAllStringSubmatch(wanted, 32)
	return len(wants) > 0 && !slices.ContainsFunc(wants, func(want []string) bool {
		return !slices.ContainsFunc(has, func(got []string) bool {
			return (want[1] == "" || want[1] == got[1]) && want[2]+want[3] == got[2]+got[3]
		})
	})
}
