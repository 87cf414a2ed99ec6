package report

import (
	"fmt"
	"strings"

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

	// Cause says who or what made it fail, if the measurements single one out, and
	// Culprit is the bare name of the subscriber at fault, if it was one.
	Cause   string `json:"cause,omitempty"`
	Culprit string `json:"culprit,omitempty"`
}

// Doubt is why a check is inconclusive.
type Doubt string

const (
	FewSamples Doubt = "few_samples"
	LabLate    Doubt = "lab_late"  // the lab's own lateness explains the miss
	CutShort   Doubt = "cut_short" // the run or the phase ended before the answer was known
)

// String gives the name, the verdict, and the observed value beside its limit.
func (c Check) String() string {
	observed, limit := c.quantities()
	return fmt.Sprintf("%s %s: observed %s, limit %s", layout.Name(c.Name), layout.Text(string(c.Verdict)), observed, limit)
}

func (c Check) quantities() (observed, limit string) {
	observed, limit = layout.Quantity(c.Observed, c.Unit), layout.Quantity(c.Limit, c.Unit)
	if observed == limit && c.Observed != c.Limit { // rounding must not hide a near miss
		observed, limit = fmt.Sprint(c.Observed, " ", layout.Text(c.Unit)), fmt.Sprint(c.Limit, " ", layout.Text(c.Unit))
	}
	if c.AtLeast {
		limit = "at least " + limit
	}
	return observed, limit
}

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
	return c.guide().advice
}

// Explain gives the figures, the promise, what was found and what to try, a line each.
func (c Check) Explain() string {
	return fmt.Sprintf("%s\n  promise: %s\n  found:   %s\n  try:     %s\n", c, c.Promise(), layout.Text(c.Detail), c.Advice())
}

type guide struct{ promise, advice string }

func (c Check) guide() guide {
	family, _, _ := strings.Cut(c.Name, ":")
	return guides[family]
}

var guides = map[string]guide{
	"conservation": {
		"Every published event ends in exactly one known outcome.",
		"Have the bus declare what it drops, or, if it is best-effort, tolerate the loss with an expect limit on unaccounted.",
	},
	"durable_safety": {
		"Every command is completed, refused before acceptance, reported as failed, or kept in the store.",
		"Give the command class {use: durable, always: true}, and keep it out of any buffer that drops or disconnects.",
	},
	"final_state": {
		"The last accepted value of every state key is the last one handled, or is still waiting.",
		"Coalesce state by key instead of dropping it, so that a key's newest value always survives.",
	},
	"order": {
		"The events of each key, and of each command class, are handed over in the order of publication.",
		"Send each key down one path: look for a goroutine per message, or a retry that lets later events pass.",
	},
	"no_duplicates": {
		"No event takes effect twice.",
		"Record the event's ID in the same write as its effect, and skip an ID that is already there.",
	},
	"integrity": {
		"Every event is delivered exactly as it was published.",
		"Look for a buffer that the bus reuses or changes while a subscriber still holds it.",
	},
	"offered_load": {
		"Each phase publishes all its planned events, on time.",
		"Find the subscriber that blocks the publisher, and give it a mailbox or a buffer that does not block.",
	},
	"healthy_isolation": {
		"A healthy subscriber gets its events promptly, whatever the others do.",
		"If the publisher was blocked, stop the slow subscriber from blocking it; otherwise add workers here, or give this one role: slow.",
	},
	"controlled_age": {
		"Once its policies have settled, the slow subscriber handles fresh events.",
		"Shed more (fewer keys, a higher keep_one_in, a shorter ttl) or add workers; the commands alone must fit its capacity.",
	},
	"controlled_staleness": {
		"Once the policies have settled, no state key waits too long for its turn.",
		"Use order: oldest or a shorter max_wait, have fewer keys, or add workers.",
	},
	"recovery": {
		"After the overload, queue and age come back under their targets in time, and stay there.",
		"Keep the backlog small with policies, or add workers: it drains at capacity minus the arrival rate.",
	},
	"memory_return": {
		"After recovery, memory is back within 10% or 1 MiB of the baseline.",
		"If the queue is empty, take a heap profile and look for a map or slice that grew with the backlog.",
	},
	"stability": {
		"The controller does not leave controlled mode and enter it again while the load stays the same.",
		"Use a controller of kind: adaptive, which stays until the load is below capacity.",
	},
	"progress": {
		"Nothing that has work to do stands still.",
		"Find the stuck party in the goroutine stacks; a handler that publishes into its own full queue is a common cause.",
	},
	"workers": {
		"Every worker process lives to the end of the run.",
		"Read that worker's standard error, and check whether its machine ran out of memory.",
	},
	"memory_limit": {
		"The run stays within its memory limit.",
		"Bound the backlog with a policy or a buffer, or raise --max-memory.",
	},
	"interrupted": {promise: "The run goes on to its end."},
	"expect": {
		"The run stays within a limit that its scenario expects.",
		"Change that subscriber's workers, policy or buffer; pressure search finds the value at which it passes.",
	},
}
