package study

import (
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/list"
)

// A plan is some levers, each moved to a value.
type plan []move

type move struct {
	*lever
	to float64
}

// before returns the rungs that change less.
func (m move) before() []float64 {
	if i := slices.Index(m.rungs, m.to); i >= 0 {
		return m.rungs[:i]
	}
	return m.rungs
}

func (p plan) with(l *lever, to float64) plan { return append(slices.Clip(p), move{l, to}) }

func (p plan) at(i int, to float64) plan {
	p = slices.Clone(p)
	p[i].to = to
	return p
}

func (p plan) moves(l *lever) bool {
	return slices.ContainsFunc(p, func(m move) bool { return m.subject == l.subject })
}

// tier is that of the move that asks most.
func (p plan) tier() tier { return list.Max(p, func(m move) tier { return m.tier }) }

func (p plan) buyingNothing() plan {
	return list.Filter(p, func(m move) bool { return m.tier == configuration })
}

// growth is by what factor a plan multiplies machines and workers.
func (p plan) growth() float64 {
	factor := 1.0
	for _, m := range p {
		if m.tier != configuration {
			factor *= m.to / max(1, m.from)
		}
	}
	return factor
}

// inFull adds the levers that are taken along. One that is moved twice goes to the higher value.
func (p plan) inFull() (all plan) {
	add := func(m move) {
		if i := slices.IndexFunc(all, func(made move) bool { return made.subject == m.subject }); i < 0 {
			all = append(all, m)
		} else if m.to > all[i].to {
			all[i] = m
		}
	}
	for _, m := range p {
		add(m)
		for _, l := range m.companions {
			if m.to > l.from {
				add(move{l, m.to})
			}
		}
	}
	return all
}

// settings keeps the last of those that have one path.
func (p plan) settings() (all []string) {
	for _, m := range p.inFull() {
		settings, _ := m.set(m.to)
		for _, setting := range settings {
			path, _, _ := strings.Cut(setting, "=")
			all = append(slices.DeleteFunc(all, func(earlier string) bool { return strings.HasPrefix(earlier, path+"=") }), setting)
		}
	}
	return all
}
