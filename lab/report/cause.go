package report

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Cause is one reason for which a check failed.
type Cause struct {
	Kind CauseKind `json:"kind"`

	// Culprit is the subscriber at fault, or the declared name of its copies. It is empty
	// if the fault is that of the bus or a store.
	Culprit string `json:"culprit"`

	Subject string  `json:"subject,omitempty"` // the class, tenant, key, resource or ID, if it has one
	From    Millis  `json:"from_ms"`
	Until   Millis  `json:"to_ms"`
	Share   float64 `json:"share"` // of the harm, from 0 to 1

	// The same in words, for people.
	Detail string `json:"detail"`
	Remedy string `json:"remedy"`

	adds Millis // the most that it added to an age
}

// CauseKind says what sort of thing a cause is.
type CauseKind string

const (
	CauseCapacity    CauseKind = "capacity"     // more came than the workers can do
	CauseSlowClass   CauseKind = "slow_class"   // likewise, but for one class they could
	CauseSlowHandler CauseKind = "slow_handler" // the handling itself took too long
	CauseHotKey      CauseKind = "hot_key"      // one key is more than one worker can do
	CausePartitions  CauseKind = "partitions"   // too few, or unevenly loaded
	CauseKeys        CauseKind = "keys"         // too few, for a queue that keeps each in order
	CauseAutoscaler  CauseKind = "autoscaler"   // it had too few members, and could have had more
	CauseStartUp     CauseKind = "start_up"
	CauseGrace       CauseKind = "grace" // members were killed at its end
	CauseStall       CauseKind = "stall"
	CauseCrash       CauseKind = "crash"
	CauseAway        CauseKind = "away"
	CauseRebalance   CauseKind = "rebalance"
	CausePrefetch    CauseKind = "prefetch" // members may hold too much, or too little
	CauseWindow      CauseKind = "window"   // no more may be unacknowledged
	CauseRetryDelay  CauseKind = "retry_delay"
	CauseRepeats     CauseKind = "repeats" // of events that had not failed
	CauseFailures    CauseKind = "failures"
	CausePoison      CauseKind = "poison"
	CauseBatch       CauseKind = "batch" // it was slow to fill, or failed together
	CauseLink        CauseKind = "link"
	CauseResource    CauseKind = "resource"
	CauseSlowdown    CauseKind = "slowdown" // of a resource that many press at once
	CauseRateLimit   CauseKind = "rate_limit"
	CauseBlocking    CauseKind = "blocking" // it kept the publisher, or a stage, waiting
	CauseBuffer      CauseKind = "buffer"
	CauseStore       CauseKind = "store"
	CauseBus         CauseKind = "bus"
)

// These stand for the limits of the same names, where a subject has an outcome.
const (
	repeated Outcome = "duplicates"
	held     Outcome = "held_bytes"
)

// mostCauses is how many one check gives.
const mostCauses = 4

// withCause adds to a failure what the measurements show of its causes.
func (v *view) withCause(c Check) Check {
	about := c.about
	if c.Verdict != Fail {
		c.Subscribers = nil
	}
	if c.about = nil; about == nil || c.Verdict != Fail || c.Name == "stability" {
		return c
	}
	s := v.suspect(about.span, about.subscriber)
	if s.part = about.part; c.Unit == "ms" && c.Name != "recovery" {
		s.limit = Millis(c.Limit)
	}
	var causes []Cause
	switch about.outcome {
	case "", Pending, Stale:
		causes = s.delays()
	case repeated:
		causes = s.duplicates()
	case held:
		causes = s.holdings()
	case Completed:
		causes = s.shortfall()
	default:
		causes = s.losses(about.outcome)
	}
	if about.subscriber == "" {
		causes = firstOf(v.refusals(), s.holder(""), v.suspect(v.whole, "").holder(""))
	}
	if c.Causes = ranked(causes); len(c.Causes) > 0 {
		c.Cause = strings.Join(list.Map(c.Causes, func(c Cause) string { return c.Detail }), "; also, ")
		c.Culprit, c.Remedy = c.Causes[0].Culprit, c.Causes[0].Remedy
	}
	return c
}

// ranked merges the causes that are alike, and puts the greatest share first.
func ranked(causes []Cause) (merged []Cause) {
	byShare := func(a, b Cause) int { return cmp.Compare(b.Share, a.Share) }
	slices.SortStableFunc(causes, byShare)
	for _, c := range causes {
		if i := slices.IndexFunc(merged, func(m Cause) bool { return m.Kind == c.Kind && m.Culprit == c.Culprit }); i >= 0 {
			merged[i].Share += c.Share
		} else {
			merged = append(merged, c)
		}
	}
	slices.SortStableFunc(merged, byShare)
	merged = weighted(merged, 1)
	for i := range merged {
		merged[i].Share, merged[i].adds = math.Round(100*merged[i].Share)/100, 0
	}
	return merged[:min(len(merged), mostCauses)]
}

// weighted scales the shares of some causes to a sum.
func weighted(causes []Cause, total float64) []Cause {
	sum := list.Sum(causes, func(c Cause) float64 { return c.Share })
	for i := 0; i < len(causes) && sum > 0; i++ {
		causes[i].Share *= total / sum
	}
	return causes
}

func firstOf(alternatives ...[]Cause) []Cause {
	first, _ := list.Find(alternatives, func(causes []Cause) bool { return len(causes) > 0 })
	return first
}

// suspect is a subscriber, with its figures over the span in which a check failed.
type suspect struct {
	view  *view
	span  span
	stats Stats
	total Stats  // over the whole run
	part  string // the class or the tenant for which it failed, if not for all
	limit Millis // on an age, if that is what failed
	scenario.Copy
	program *Program // if its members are processes of one
}

func (v *view) suspect(s span, name string) suspect {
	return suspect{view: v, span: s, stats: s.Subscribers[name], total: v.Total.Subscribers[name], Copy: v.member(name), program: v.programs[name]}
}

// other is another subscriber, in the same inquiry.
func (s suspect) other(name string) suspect {
	other := s.view.suspect(s.span, name)
	other.limit = s.limit
	return other
}

func (s suspect) name() string { return layout.Name(s.Name) }

func (s suspect) isLog() bool { return s.Consume != nil && s.Consume.Kind == scenario.Log }

// blame makes a cause of the subscriber's that lasted for the whole span.
func (s suspect) blame(kind CauseKind, detail, remedy string) Cause {
	return Cause{Kind: kind, Culprit: s.Name, From: s.span.Start, Until: s.span.End, Share: 1, Detail: detail, Remedy: remedy}
}

// ofClient is for a remedy that names a setting of consume, which does not apply to a program.
func (s suspect) ofClient(remedy string) string {
	if s.program != nil {
		return remedy + " A program has such settings in its own client."
	}
	return remedy
}

// A step is one way to remedy a cause. It is open unless the setting is already as far as it goes.
type step struct {
	open bool
	text string
}

// either makes a sentence of the steps that are open, and of what follows them.
func either(ending string, steps ...step) string {
	text := strings.Join(list.Map(list.Filter(steps, func(s step) bool { return s.open }), func(s step) string { return s.text }), ", or ")
	return strings.ToUpper(text[:1]) + text[1:] + ending
}

func (c Cause) during(from, until Millis) Cause {
	c.From, c.Until = from, max(from, until)
	return c
}

func (c Cause) about(subject string) Cause {
	c.Subject = subject
	return c
}

func (c Cause) by(culprit string) Cause {
	c.Culprit = culprit
	return c
}

// incidents lists the subscriber's own of a kind, up to the end of the span.
func (s suspect) incidents(kind IncidentKind) []Incident {
	return list.Filter(s.view.incidents[s.Name], func(i Incident) bool { return i.Kind == kind && i.At <= s.span.End })
}

// standsOut finds the item whose figure is half as large again as any other's.
func standsOut[T any, N ~int64 | ~float64](items []T, figure func(T) N) (top T, next N, ok bool) {
	if len(items) == 0 {
		return top, 0, false
	}
	items = slices.Clone(items)
	slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(figure(b), figure(a)) })
	if len(items) > 1 {
		next = figure(items[1])
	}
	return items[0], next, figure(items[0]) > 0 && 2*figure(items[0]) >= 3*next
}
