package study

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// A lever is one way to change a scenario, by more or less.
type lever struct {
	subject string                 // a plan moves one lever of each subject
	helps   []string               // declared subscribers
	answers []report.CauseKind     // it is tried for other causes only if nothing else helps
	when    func(*lab.Report) bool // whether a run shows a use for it; nil is always
	tier    tier

	from  float64   // its value now
	rungs []float64 // the values to try, the least change first
	set   setter

	need       func(trial) float64 // what arithmetic says of its value, if it adds workers
	steady     bool                // further is never worse for those it helps
	margin     float64             // if not zero, a fix has this many times the value that is enough
	companions []*lever            // those that it takes along
}

// A setter gives the PATH=VALUE settings for a value, and says what they take.
type setter func(to float64) (settings []string, takes string)

// A tier is how much a lever asks of the user.
type tier int

const (
	configuration tier = iota
	machines
	concurrency // more workers in a member, which often means rewriting it
)

// An owner is the subscriber, class or resource whose settings a lever moves.
type owner struct {
	path  string // with its dot
	name  string
	helps []string
}

// ownerAt goes by position where a name would not survive as the start of a flag's value.
func ownerAt(s lab.Scenario, section string, i int, name, numeric string, helps []string) owner {
	o := owner{path: name + ".", name: name, helps: helps}
	if _, err := s.Number(o.path + numeric); err != nil || strings.Contains(name, "=") || strings.HasPrefix(name, "-") {
		o.path = fmt.Sprintf("%s.%d.", section, i+1)
	}
	return o
}

func times(x float64, factors ...float64) []float64 {
	return list.Map(factors, func(f float64) float64 { return x * f })
}

// roundish gives a whole number of three digits at most, and then zeros.
func roundish(x float64) float64 {
	unit := math.Pow10(max(0, len(strconv.Itoa(int(x)))-3))
	return math.Ceil(x/unit) * unit
}

func (o owner) number(field string, from float64, rungs []float64, show func(float64) string, takes string) *lever {
	set := func(to float64) ([]string, string) {
		return []string{o.path + field + "=" + show(to)}, strings.NewReplacer("WHO", o.name, "OLD", show(from), "NEW", show(to)).Replace(takes)
	}
	return &lever{subject: o.path + field, helps: o.helps, from: from, rungs: rungs, set: set}
}

func whole(x float64) string { return strconv.FormatFloat(x, 'f', 0, 64) }

// more raises a count. In takes, WHO, OLD and NEW stand for the owner and the two values.
func (o owner) more(field string, from int, takes string) *lever {
	l := o.number(field, float64(from), upTo(float64(from), 1024*float64(from)), whole, takes)
	l.steady = true
	return l
}

// upTo counts on from a number, in steps of one and later of a twentieth.
func upTo(from, most float64) (rungs []float64) {
	for n := from; n < most; rungs = append(rungs, n) {
		n = roundish(max(n+1, math.Floor(n*1.05)))
	}
	return rungs
}

// fewer lowers a count by halves, and the last few by ones. It has no rungs if the count is one.
func (o owner) fewer(field string, from int, takes string) *lever {
	l := o.number(field, float64(from), nil, whole, takes)
	for n := from; n > 1; l.rungs = append(l.rungs, float64(n)) {
		n = min(n-1, max(n/2, 8))
	}
	return l
}

func (o owner) duration(field string, from time.Duration, takes string, factors ...float64) *lever {
	return o.number(field, float64(from), times(float64(from), factors...), func(x float64) string { return time.Duration(x).String() }, takes)
}

// timeout lengthens one, to twice what is enough.
func (o owner) timeout(field string, from time.Duration, takes string) *lever {
	l := o.duration(field, from, takes, 1.5, 2, 3, 5, 10, 30, 100)
	l.steady, l.margin = true, 2
	return l
}

// delay makes a wait between attempts longer, or brings one in.
func (o owner) delay(field string, from time.Duration, takes string) *lever {
	l := o.duration(field, from, takes)
	l.rungs = list.Filter(times(float64(time.Second), 1, 2, 5, 10, 30, 60, 300, 900), func(d float64) bool { return d > l.from })
	return l
}

func (o owner) shorter(field string, from time.Duration, takes string) *lever {
	l := o.duration(field, from, takes, 0.5, 0.2, 0.1, 0.02)
	for _, short := range times(float64(time.Second), 10, 1) { // from a value that stands for never
		if short < l.rungs[len(l.rungs)-1] {
			l.rungs = append(l.rungs, short)
		}
	}
	l.steady = true
	return l
}

// choice offers alternatives, each some FIELD=VALUE.
func (o owner) choice(subject, takes string, alternatives ...[]string) *lever {
	set := func(to float64) ([]string, string) {
		return list.Map(alternatives[int(to)], func(setting string) string { return o.path + setting }), strings.ReplaceAll(takes, "WHO", o.name)
	}
	return &lever{subject: o.path + subject, helps: o.helps, from: -1, rungs: upTo(-1, float64(len(alternatives)-1)), set: set}
}

func (o owner) toggle(field, value, takes string) *lever {
	return o.choice(field, takes, []string{field + "=" + value})
}

// along makes a lever take another with it, to the same value, once that is past the other's own.
func (l *lever) along(other *lever) *lever {
	l.companions = append(l.companions, other)
	return l
}

// also adds the settings that a value needs beside it, and what they take.
func (l *lever) also(more setter) *lever {
	own := l.set
	l.set = func(to float64) ([]string, string) {
		settings, takes := own(to)
		others, further := more(to)
		if further != "" {
			takes += "; " + further
		}
		return append(settings, others...), takes
	}
	return l
}

func (l *lever) against(kinds ...report.CauseKind) *lever {
	l.answers = append(l.answers, kinds...)
	return l
}

func (l *lever) buying(t tier) *lever {
	l.tier = t
	return l
}

func (l *lever) only(when func(*lab.Report) bool) *lever {
	l.when = when
	return l
}

// inPhases moves a phase's own workers or members by as many as the subscriber's, so
// that a loss of some, or a scaling out, is still in the scenario.
func (l *lever) inPhases(s lab.Scenario, sub scenario.Subscriber, field string) *lever {
	return l.also(func(to float64) (all []string, takes string) {
		var changes []string
		for i, p := range s.Phases {
			for _, path := range slices.Sorted(maps.Keys(p.Set)) {
				number, err := s.Number(path)
				if err != nil || path != sub.Name+"."+field || strings.Contains(path, "=") {
					continue
				}
				was, _ := number.Parse(p.Set[path]) // Resolve has read it
				now := whole(max(1, was+to-l.from))
				all = append(all, ownerAt(s, "phases", i, p.Name, "rate", nil).path+"set."+path+"="+now)
				changes = append(changes, fmt.Sprintf("%s in %s, where there were %s", now, p.Name, whole(was)))
			}
		}
		return all, strings.Join(changes, "; ")
	})
}
