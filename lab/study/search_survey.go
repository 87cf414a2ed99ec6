package study

import (
	"cmp"
	"math"
	"slices"

	"github.com/pressurelab/pressurelab/lab/report"
)

const surveyed = 12

// survey looks across the range for what halving it cannot see: a second limit.
func (s search) survey(low, high float64) error {
	all := slices.Clone(s.limit.Probes)
	for i := 1.0; i <= surveyed; i++ {
		part := i / (surveyed + 1)
		value := high * part
		if low > 0 {
			value = low * math.Pow(high/low, part)
		}
		value, err := s.round(value)
		if err != nil || slices.ContainsFunc(all, func(p Probe) bool { return p.Number == value }) {
			continue
		}
		p, err := s.try(value)
		if err != nil {
			return err
		}
		all = append(all, *p)
	}
	found := stretches(lowestFirst(all))
	if len(found) < 3 {
		return nil
	}
	s.limit.NotMonotonic = true
	for _, p := range all[len(s.limit.Probes):] {
		s.keep(p)
	}

	// Whoever reads only the last line must not be led past a failing stretch.
	if found[0][0].Verdict == report.Fail && found[len(found)-1][0].Verdict == report.Fail {
		found = found[1:]
	} else if found[0][0].Verdict == report.Fail {
		found = found[len(found)-2:]
	}
	return s.narrow(&found[0][len(found[0])-1], &found[1][0], high-low)
}

func lowestFirst(probes []Probe) []Probe {
	return slices.SortedFunc(slices.Values(probes), func(a, b Probe) int { return cmp.Compare(a.Number, b.Number) })
}

// stretches groups neighbours that are all safe or all fail, and leaves out the
// probes that could not tell.
func stretches(ordered []Probe) (groups [][]Probe) {
	for _, p := range ordered {
		switch last := len(groups) - 1; {
		case p.Verdict == report.Inconclusive:
		case last >= 0 && groups[last][0].Verdict == p.Verdict:
			groups[last] = append(groups[last], p)
		default:
			groups = append(groups, []Probe{p})
		}
	}
	return groups
}
