package jetstream

import (
	"fmt"
	"slices"
	"sort"
	"strings"
)

// A span is the positions from its first to its last.
type span [2]uint64

// spans is a set of positions, in order. Commands mostly finish in the order in
// which they came, so a backlog of any size takes few.
type spans []span

// add takes a position above all others.
func (s *spans) add(position uint64) {
	if n := len(*s); n > 0 && (*s)[n-1][1]+1 == position {
		(*s)[n-1][1] = position
	} else {
		*s = append(*s, span{position, position})
	}
}

// remove takes a position that is in the set.
func (s *spans) remove(position uint64) {
	i := s.search(position)
	parts := []span{{(*s)[i][0], position - 1}, {position + 1, (*s)[i][1]}}
	*s = slices.Replace(*s, i, i+1, slices.DeleteFunc(parts, func(p span) bool { return p[0] > p[1] })...)
}

// search finds the first span that does not end before position.
func (s spans) search(position uint64) int {
	return sort.Search(len(s), func(i int) bool { return s[i][1] >= position })
}

func (s spans) contains(position uint64) bool {
	i := s.search(position)
	return i < len(s) && s[i][0] <= position
}

func (s spans) without(other spans) (rest spans) {
	for _, left := range s {
		for _, cut := range other[other.search(left[0]):] {
			if cut[0] > left[1] {
				break
			}
			if cut[0] > left[0] {
				rest = append(rest, span{left[0], cut[0] - 1})
			}
			left[0] = cut[1] + 1
		}
		if left[0] <= left[1] {
			rest = append(rest, left)
		}
	}
	return rest
}

func (s spans) count() (n uint64) {
	for _, p := range s {
		n += p[1] - p[0] + 1
	}
	return n
}

// String names the first few.
func (s spans) String() string {
	var names []string
	for i, p := range s {
		switch {
		case i == 5:
			return strings.Join(names, ", ") + " and more"
		case p[0] == p[1]:
			names = append(names, fmt.Sprint(p[0]))
		default:
			names = append(names, fmt.Sprint(p[0], " to ", p[1]))
		}
	}
	return strings.Join(names, ", ")
}
