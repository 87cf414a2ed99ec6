package scenario

import (
	"errors"
	"reflect"
	"slices"
	"strconv"

	"github.com/pressurelab/pressurelab/lab/internal/input/document"
	"github.com/pressurelab/pressurelab/lab/internal/list"
)

// During returns a resolved scenario as it stands in one of its phases, with
// that phase's Set applied. The result shares memory with s.
func (s Scenario) During(phase int) Scenario {
	if len(s.Phases[phase].Set) == 0 {
		return s
	}
	// Resolve has refused any setting that would fail here.
	return s.during(s.finder(), s.Phases[phase].Set, func(string, error) {})
}

// changeable holds the fields that a phase may set, by their list.
var changeable = map[string][]string{
	"subscribers": {"service", "workers", "members", "fail"},
	"classes":     {"share"},
}

func (s Scenario) during(f finder, settings map[string]string, refuse func(path string, err error)) Scenario {
	s.Subscribers, s.Classes = slices.Clone(s.Subscribers), slices.Clone(s.classes())
	apply := func(path string) error {
		to, err := f.find(path)
		if err != nil {
			return err
		}
		if len(to.at) != 3 || !slices.Contains(changeable[to.at[0]], to.at[2]) {
			return errors.New("cannot change for one phase; only a subscriber's service, workers, members or fail can, and a class's share")
		}
		n, _ := strconv.Atoi(to.at[1])
		if n > s.list(to.at[0]).Len() {
			return errors.New("is past the end of the list; use a name")
		}
		if to.at[2] == "members" && s.Subscribers[n-1].Consume == nil {
			return errors.New("needs a subscriber whose events are shared from the start; give it members: 1")
		}
		if to.at[2] == "members" && s.Subscribers[n-1].Autoscale != nil {
			return errors.New("is for the autoscaler to decide; remove one of them")
		}
		if to.at[2] == "share" && s.Classes[n-1].From != "" {
			return errors.New(sharelessStage)
		}
		return document.Edit(s.list(to.at[0]).Index(n-1), to.at[2:], func(v reflect.Value) error {
			return parseScalar(v, to.form, settings[path])
		})
	}
	for _, path := range sorted(settings) {
		if err := apply(path); err != nil {
			refuse(path, err)
		}
	}
	return s
}

// phaseSettings checks each phase's set, and the scenario that results. It
// returns the most members that each subscriber has at any time.
func (c *checker) phaseSettings(s Scenario) []int {
	f := s.finder()
	most := list.Map(s.Subscribers, Subscriber.mostMembers)
	for i, p := range s.Phases {
		if len(p.Set) == 0 || c.Counting() {
			continue
		}
		at := item("phases", i).At("set")
		changed := s.during(f, p.Set, func(path string, err error) { c.Check(at.At(path), err) })
		c.Refuse(!slices.ContainsFunc(changed.Classes, func(class Class) bool { return class.Share > 0 }), at,
			"leaves no class with a share; keep one above zero, or use rate: 0 for a pause")
		c.workersFit(at, changed)
		c.membersFit(at, changed)
		for i, sub := range changed.Subscribers {
			most[i] = max(most[i], sub.Members)
		}
	}
	return most
}
