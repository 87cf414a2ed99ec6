package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
)

// few is how many names, IDs or causes one sentence lists.
const few = 3

func ms(m Millis) string { return layout.Quantity(float64(m), "ms") }

func instant(m Millis) string { return humanize.Commaf(math.Round(float64(m))/1000) + " s" }

func period(from, until Millis) string {
	if until <= from || instant(until) == instant(from) {
		return "at " + instant(from)
	}
	return "from " + instant(from) + " to " + instant(until)
}

func counted(n int64, unit string) string { return layout.Quantity(float64(n), unit) }

func names(all []string) string { return layout.Some(list.Map(all, layout.Name), few, ", ") }

// join makes a sentence of the clauses that are not empty.
func join(clauses ...string) string {
	return strings.Join(list.Filter(clauses, func(s string) bool { return s != "" }), "; ")
}

// String reads like "257 to 1000".
func (r Range) String() string {
	if r.First == r.Last {
		return strconv.FormatUint(r.First, 10)
	}
	return fmt.Sprintf("%d to %d", r.First, r.Last)
}

// ids lists the first runs of IDs, and shows whether count has more.
func ids(runs []Range, count int64) string {
	if len(runs) == 0 {
		return "IDs unknown"
	}
	shown := runs[:min(len(runs), 2*few)]
	text := strings.Join(list.Map(shown, Range.String), ", ")
	switch listed := list.Sum(shown, func(r Range) int64 { return int64(r.Last-r.First) + 1 }); {
	case listed < count || len(shown) < len(runs):
		return "IDs " + text + ", ..."
	case listed == 1:
		return "ID " + text
	}
	return "IDs " + text
}

// String says who lost which events, when and why.
func (l Loss) String() string {
	what := layout.Text(string(l.Outcome))
	if l.Cause != "" {
		what += " (" + layout.Text(l.Cause) + ")"
	}
	when := period(l.From, l.Until)
	if l.Outcome == Unaccounted {
		when = "due " + when
	}
	return fmt.Sprintf("%s: %s %s %s, %s", row{l.Subscriber, l.Class}, layout.Count(l.Count), what, when, ids(l.IDs, l.Count))
}

var breachPhrases = map[Breach]string{
	Misplaced:      "arrived and then neither ended nor held",
	NotStored:      "acknowledged by the store and not in it",
	LostFinalValue: "accepted as a key's last value and not the last to take effect",
	OutOfOrder:     "handed over out of order",
	RepeatedEffect: "took effect twice",
	Contradicted:   "declared lost and also delivered or declared again",
	Corrupted:      "changed on the way",

	NotOwed:         "delivered though not subscribed to",
	SharedPartition: "delivered while another member had their partition",
	DoubleEffect:    "reported twice by the handler as taking effect",
}

// String says what was done to which events, and from when.
func (b Violation) String() string {
	what, known := breachPhrases[b.Breach]
	if !known {
		what = layout.Text(string(b.Breach))
	}
	s := fmt.Sprintf("%s: %s %s, from %s, %s", row{b.Subscriber, b.Class}, layout.Count(b.Count), what, instant(b.From), ids(b.IDs, b.Count))
	if b.FirstKey != "" {
		s += ", first on key " + layout.Name(b.FirstKey)
	}
	return s
}

// String says who stood still, where and since when.
func (s Stuck) String() string {
	state := "stuck"
	if s.Waiting {
		state = "kept waiting"
	}
	text := fmt.Sprintf("%s is %s since %s (%s)", layout.Name(s.Who), state, instant(s.Since), layout.Text(s.Doing))
	if len(s.Outstanding) > 0 {
		text += ", with " + ids(s.Outstanding, 0) + " outstanding"
	}
	return text
}

// String says what happened, when, and to whom if it was a subscriber.
func (i Incident) String() string {
	when := period(i.At, i.Until)
	if i.Subscriber != "" {
		when += ", " + layout.Name(i.Subscriber)
	}
	return when + ": " + layout.Text(i.What)
}

func (i Incident) event() string { return period(i.At, i.Until) + ": " + layout.Text(i.What) }

// String describes the machine, and leaves out the bus and the store.
func (e Environment) String() string {
	text := fmt.Sprintf("%s %s/%s, %s, %s, GOMAXPROCS %d, %s", e.GoVersion, e.OS, e.Arch, e.CPUModel,
		counted(int64(e.Cores), "cores"), e.GOMAXPROCS, layout.Quantity(float64(e.MemoryBytes), "bytes"))
	if e.VirtualTime {
		text += ", in virtual time, which charges nothing for computation or I/O"
	}
	return layout.Text(text)
}

// String gives the bytes and the time each way.
func (w Wire) String() string {
	return fmt.Sprintf("%s sent, %s received, %s encoding, %s decoding",
		counted(w.SentBytes, "bytes"), counted(w.ReceivedBytes, "bytes"), ms(w.Encoding), ms(w.Decoding))
}

// String reads like "9 rejected, 0 lost, 0 unavailable".
func (t TelemetryDrops) String() string {
	return fmt.Sprintf("%s rejected, %s lost, %s unavailable", layout.Count(t.Rejected), layout.Count(t.Lost), layout.Count(t.Unavailable))
}

// blocked says how long the bus held the publisher up, if that could matter:
// every call to a real bus takes a little time.
func (p Phase) blocked() string {
	if p.PublisherBlocked <= 0 || p.PublisherLag.Max-p.OwnLateness.Max < 1 {
		return ""
	}
	return "the publisher was blocked for " + ms(p.PublisherBlocked)
}
