package roster

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/scale"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// replicas keeps as many members as are wanted, as a Kubernetes Deployment does. It
// only asks the roster to Start and Stop them.
type replicas struct {
	wanted        int
	asked         int              // members so far, which orders them by age
	deployedAfter int              // of those, when the latest deploy began
	deploy        *scenario.Deploy // nil unless one is under way
	deployed      func()           // ends its incident
	due           bool             // a member has joined since the deploy last looked
}

// want sets the number of members. Those that must leave have this grace, unless the scenario gives one.
func (r *Roster) want(members int, grace time.Duration) {
	r.wanted = members
	_, current := r.versions()
	for _, s := range current[min(members, len(current)):] {
		r.Stop(s.index, grace)
	}
	if r.deploy != nil {
		r.roll()
	} else {
		r.add(members - len(current))
	}
}

// present lists the members that are asked for and not told to stop, the oldest first.
func (r *Roster) present() (members []*memberState) {
	for i := range r.members {
		if s := &r.members[i]; s.wanted {
			members = append(members, s)
		}
	}
	slices.SortFunc(members, func(a, b *memberState) int { return a.born - b.born })
	return members
}

// versions parts them into those from before the latest deploy, and the rest.
func (r *Roster) versions() (old, current []*memberState) {
	members := r.present()
	first := sort.Search(len(members), func(i int) bool { return members[i].born > r.deployedAfter })
	return members[:first], members[first:]
}

// add starts members at the lowest free indexes. One that takes another's place waits
// neither for that one to leave, nor for the end of a fault that befell it.
func (r *Roster) add(members int) {
	replacing := r.declared.ReplacesMembers()
	for pickiness := 2; pickiness >= 0; pickiness-- {
		for i := 0; i < len(r.members) && members > 0; i++ {
			if s := &r.members[i]; !s.wanted && (!replacing || s.vacancy() >= pickiness) {
				r.Start(i)
				members--
			}
		}
	}
}

// vacancy is 2 for an index that is free, 1 if something of its last member lingers, and 0 if that has yet to leave.
func (s *memberState) vacancy() int {
	switch {
	case s.state == In || s.state == Leaving:
		return 0
	case s.busy > 0 || s.paused() || s.absences > 0:
		return 1
	}
	return 2
}

// Deploy begins to replace every member, those of an unfinished deploy included.
func (r *Roster) Deploy(d *scenario.Deploy) {
	if r.deploy != nil {
		r.deployed()
	}
	r.deployedAfter = r.asked
	r.deploy, r.deployed = d, r.cfg.Books.Incidents.Begin(report.Deployed, "deploy")
	r.roll()
}

// roll takes a deploy as far as the members that are ready allow.
func (r *Roster) roll() {
	r.due = false
	old, current := r.versions()
	next := countOf(current)
	slices.Reverse(old)
	slices.SortStableFunc(old, func(a, b *memberState) int { return cmp.Compare(a.readiness(), b.readiness()) })

	wanted := int64(r.wanted)
	pace := scale.NewRollout(min(r.deploy.Surge.Of(wanted), float64(wanted)), r.deploy.Unavailable.Of(wanted))
	start, stop := pace.Next(r.wanted, len(old), next)
	for _, s := range old[:stop] {
		r.Stop(s.index, scenario.DefaultGrace)
	}
	if r.add(start); len(old) == 0 && next.Ready == r.wanted {
		r.deployed()
		r.deploy = nil
	}
	r.due = stop > 0 // which makes room for more
}

func countOf(members []*memberState) (count scale.Count) {
	for _, s := range members {
		count.Present++
		count.Ready += s.readiness()
	}
	return count
}

func (s *memberState) readiness() int {
	if s.state == In {
		return 1
	}
	return 0
}
