package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
)

// Check is one promise, judged by the worst value observed for it. A value at
// its limit passes. The check of an expectation is named expect:WHO:LIMIT, with
// @PHASE added if a phase set it: expect:slow_c/hint:age_p99@overload.
type Check struct {
	Name     string  `json:"name"`
	Verdict  Verdict `json:"verdict"`
	Observed float64 `json:"observed"`
	Limit    float64 `json:"limit"`
	Unit     string  `json:"unit"`
	AtLeast  bool    `json:"at_least,omitempty"` // Limit is a lower bound
	Doubt    Doubt   `json:"doubt,omitempty"`    // why it is inconclusive
	Detail   string  `json:"detail,omitempty"`

	Reading *Reading `json:"reading,omitempty"` // absent where Observed is a count of evidence, and in an older report

	Subscribers []string `json:"subscribers,omitempty"` // for which it failed
	Causes      []Cause  `json:"causes,omitempty"`      // of that, the one that did most harm first

	// Cause puts the causes into words, and Culprit is that of the first.
	Cause   string `json:"cause,omitempty"`
	Culprit string `json:"culprit,omitempty"`
	Remedy  string `json:"remedy,omitempty"` // that follows from the cause

	Never bool `json:"never,omitempty"` // what was timed did not happen: Observed is how long it was waited for

	about *subject // of a finding, until its cause has been sought
}

// Expectation takes apart the name of an expectation's check. For any other check, limit is empty.
func (c Check) Expectation() (who, limit, phase string) {
	if parts := expectationName.FindStringSubmatch(c.Name); parts != nil {
		return parts[1], parts[2], parts[3]
	}
	return "", "", ""
}

// expectationName spells out the limits, since a user's own names may hold ":" and "@".
var expectationName = regexp.MustCompile(`^expect:(.*?):(age_p99|age_max|staleness|queue_max|held_bytes|duplicates|` +
	strings.Join(list.Map(everyOutcome, func(o Outcome) string { return string(o) }), "|") + `)(?:@(.*))?$`)

// Reading says which of a run's figures a check observed.
type Reading struct {
	Of     string `json:"of,omitempty"`     // a subscriber, or SUBSCRIBER/CLASS or SUBSCRIBER/TENANT; empty for the publisher
	Phase  string `json:"phase,omitempty"`  // empty for the whole run
	Figure Figure `json:"figure,omitempty"` // empty for the one that the check is named after
}

// Figure is what was observed in place of an age.
type Figure string

const (
	FigureStaleness Figure = "staleness"  // since an update that was replaced leaves no age
	FigureWaiting   Figure = "waiting"    // the age of the oldest event that waited, since too few were handled
	FigureWorstSpan Figure = "worst_span" // the p99 over the worst part of the phase or run
)

// String reads like "web in peak". A check's Detail may open with it.
func (r Reading) String() string {
	who, when := "the publisher", "the run"
	if r.Of != "" {
		who = layout.Name(r.Of)
	}
	if r.Phase != "" {
		when = layout.Name(r.Phase)
	}
	if r.Figure == FigureStaleness {
		who = "the staleness of " + who
	}
	return who + " in " + when
}

// Doubt is why a check is inconclusive.
type Doubt string

const (
	FewSamples Doubt = "few_samples"
	LabLate    Doubt = "lab_late"  // the lab's own lateness explains the miss
	CutShort   Doubt = "cut_short" // the run or the phase ended before the answer was known

	Unwitnessed Doubt = "unwitnessed" // a program's lines cannot show it
)

// String gives the name, the verdict, and the observed value beside its limit.
func (c Check) String() string {
	observed, limit := c.Quantities()
	return fmt.Sprintf("%s %s: observed %s, limit %s", layout.Name(c.Name), layout.Text(string(c.Verdict)), observed, limit)
}

// Quantities writes the observed value and the limit, each with its unit.
func (c Check) Quantities() (observed, limit string) {
	observed, limit = layout.Observed(c.Observed, c.Unit, c.Never), layout.Quantity(c.Limit, c.Unit)
	if observed == limit && c.Observed != c.Limit { // rounding must not hide a near miss
		observed, limit = fmt.Sprint(c.Observed, " ", layout.Text(c.Unit)), fmt.Sprint(c.Limit, " ", layout.Text(c.Unit))
	}
	if c.AtLeast {
		limit = "at least " + limit
	}
	return observed, limit
}

// implicate adds to those for whom a check failed.
func (c *Check) implicate(subscribers ...string) {
	for _, name := range subscribers {
		if name != "" && len(c.Subscribers) < mostImplicated && !slices.Contains(c.Subscribers, name) {
			c.Subscribers = append(c.Subscribers, name)
		}
	}
}

// mostImplicated keeps a thousand copies that all fail from filling the report.
const mostImplicated = 100

// Promise says in one sentence what holds when the check passes.
func (c Check) Promise() string { return c.guide().promise }

// Advice is the next thing to try, or empty if the check passed.
func (c Check) Advice() string {
	switch {
	case c.Verdict == Pass:
		return ""
	case c.Doubt == FewSamples:
		return "Lengthen the phase or raise its rate, so that at least 100 events are handled in it."
	case c.Doubt == LabLate:
		return "Run it again on a quieter machine, at a lower rate, or on the sim clock."
	case c.Doubt == CutShort:
		return "Let the run finish, and make each phase long enough for what it has to show."
	}
	return cmp.Or(layout.Text(c.Remedy), c.guide().advice)
}

// Explain gives the figures, the promise, what was found, its cause and what to try, a line each.
func (c Check) Explain() string {
	text := fmt.Sprintf("%s\n  promise: %s\n  found:   %s\n", c, c.Promise(), layout.Text(c.Detail))
	if c.Cause != "" {
		text += "  cause:   " + layout.Text(c.Cause) + "\n"
	}
	return text + "  try:     " + c.Advice() + "\n"
}
