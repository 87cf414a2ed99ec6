package html

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
)

// maxMarks is how many incidents or alerts one lane holds.
const maxMarks = 200

const finalDrain = "(final drain)"

// lane is a row of marks above the charts. Each kind has a style in page.css.
type lane struct {
	Kind  string `json:"kind"`
	Old   bool   `json:"old,omitempty"` // of the earlier of two runs
	Marks []mark `json:"marks"`
}

// mark is something that lasted from one instant until another, or the same.
type mark struct {
	From  float64 `json:"from"`
	Until float64 `json:"until"`
	Label string  `json:"label"`
}

func newMark(from, until report.Millis, label string) mark {
	return mark{seconds(from), seconds(max(from, until)), layout.Text(label)}
}

func phases(r *report.Report, end report.Millis) lane {
	l, drain := lane{Kind: "phase", Marks: []mark{}}, report.Millis(0)
	for _, p := range r.Phases {
		l.Marks, drain = append(l.Marks, newMark(p.Start, p.End, p.Name)), p.End
	}
	if drain < end {
		l.Marks = append(l.Marks, newMark(drain, end, finalDrain))
	}
	return l
}

// laneOf leaves out notes, and the incidents of an old report, which have no kind.
var laneOf = map[report.IncidentKind]string{
	report.Scripted: "fault", report.Outage: "outage", report.StoreOutage: "outage", report.Rebalance: "rebalance",
	report.Deployed: "deploy", report.Killed: "kill",
}

// addLanes marks what befell the members, or the whole bus.
func (v *view) addLanes(r *report.Report, members map[string]bool, end report.Millis) {
	if intervals := controlled(r, members, end); len(intervals) > 0 {
		v.Lanes = append(v.Lanes, lane{Kind: "mode", Marks: intervals})
	}
	marks := map[string][]mark{}
	for _, i := range r.Incidents {
		if i.Subscriber == "" || members[i.Subscriber] {
			kind := cmp.Or(laneOf[i.Kind], "incident")
			if i.Kind == report.Deployed && i.Until == 0 {
				i.Until, i.What = end, i.What+", never finished"
			}
			marks[kind] = append(marks[kind], newMark(i.At, i.Until, i.What))
		}
	}
	for _, s := range r.Scalings {
		if members[s.Subscriber] {
			label := fmt.Sprintf("%d → %s at a backlog of %s", s.From, counted(s.To, "members"), layout.Count(s.Backlog))
			marks["scaling"] = append(marks["scaling"], newMark(s.At, s.At, label))
		}
	}
	for _, a := range r.Alerts {
		if members[a.Subscriber] {
			marks["alert"] = append(marks["alert"], newMark(a.At, a.At, a.Name))
		}
	}
	for _, kind := range []string{"fault", "outage", "deploy", "scaling", "kill", "rebalance", "incident", "alert"} {
		v.addEarliest(kind, marks[kind])
	}
}

// addEarliest adds a lane of the first marks in order of time, and notes any that
// it leaves out. What befell several members alike is marked once.
func (v *view) addEarliest(kind string, marks []mark) {
	slices.SortFunc(marks, func(a, b mark) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.Until, b.Until), cmp.Compare(a.Label, b.Label))
	})
	if marks = slices.Compact(marks); len(marks) > maxMarks {
		v.Notes = append(v.Notes, fmt.Sprintf("The first %d of %s are marked.", maxMarks, counted(len(marks), kind+"s")))
	}
	if len(marks) > 0 {
		v.Lanes = append(v.Lanes, lane{Kind: kind, Marks: marks[:min(len(marks), maxMarks)]})
	}
}

// controlled returns the intervals in which any of the members was in controlled mode.
func controlled(r *report.Report, members map[string]bool, end report.Millis) (intervals []mark) {
	inMode := map[string]bool{}
	byTime := func(a, b report.Transition) int { return cmp.Compare(a.At, b.At) }
	for _, change := range slices.SortedStableFunc(slices.Values(r.Transitions), byTime) {
		switch {
		case !members[change.Subscriber]:
		case change.Mode == report.Controlled:
			if len(inMode) == 0 {
				intervals = append(intervals, newMark(change.At, end, "controlled mode"))
			}
			inMode[change.Subscriber] = true
		case inMode[change.Subscriber]:
			if delete(inMode, change.Subscriber); len(inMode) == 0 {
				intervals[len(intervals)-1].Until = seconds(change.At)
			}
		}
	}
	return intervals
}
