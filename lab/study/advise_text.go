package study

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report"
)

// WriteText gives the failure, and then each fix as a line of flags with its cost
// below. Its last line holds fixes=N and the verdict.
func (a *Advice) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	writeUnmet(out, "", a.Original)
	switch {
	case a.Original.Verdict == report.Pass:
		fmt.Fprintln(out, "The scenario passes as it is, so there is nothing to change.")
	case len(a.Fixes) > 0:
		fmt.Fprintln(out, "\nEach of these makes it pass, on three seeds of the sim clock:")
	case !a.Interrupted:
		fmt.Fprintln(out, "\nNo change that was tried makes it pass. Load, service times, faults and limits were left as they are.")
	}
	for _, fix := range a.Fixes {
		fix.write(out)
	}
	if a.Closest != nil {
		fmt.Fprintln(out, "This came closest:")
		a.Closest.write(out)
		writeUnmet(out, "    still: ", a.Closest.Report)
		if a.Closest.Report.Verdict == report.Pass {
			fmt.Fprintln(out, "    still: it fails on another seed, or by the guarantee of the scenario as given")
		}
	}
	if a.Interrupted {
		fmt.Fprintln(out, "\nThe search was interrupted, so it may have missed a fix.")
	}
	fmt.Fprintf(out, "\nfixes=%d runs=%d %s\n", len(a.Fixes), a.Runs, strings.ToUpper(string(a.Verdict())))
	return out.Flush()
}

func writeUnmet(w io.Writer, prefix string, r *lab.Report) {
	const most = 5
	unmet := r.Unmet()
	for _, c := range unmet[:min(len(unmet), most)] {
		fmt.Fprintf(w, "%s%v\n", prefix, c)
		if c.Cause != "" && prefix == "" {
			fmt.Fprintf(w, "  cause: %s\n", c.Cause)
		}
	}
	if len(unmet) > most {
		fmt.Fprintf(w, "%sand %s\n", prefix, counted(int64(len(unmet)-most), "more check"))
	}
}

var needsNoQuotes = regexp.MustCompile(`^[\w.=%/+-]+$`)

func (f Fix) write(w io.Writer) {
	fmt.Fprint(w, "\n ")
	for _, setting := range f.Set {
		if !needsNoQuotes.MatchString(setting) {
			setting = "'" + strings.ReplaceAll(setting, "'", `'\''`) + "'"
		}
		fmt.Fprint(w, " --set ", setting)
	}
	fmt.Fprintf(w, "\n    cost: %s\n", f.Cost)
}

// WriteJSON writes the verdict, the fixes, and what came closest if there are none.
func (a *Advice) WriteJSON(w io.Writer) error {
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	return out.Encode(struct {
		Verdict     report.Verdict `json:"verdict"`
		Fixes       []Fix          `json:"fixes"`
		Closest     *Fix           `json:"closest,omitempty"`
		Runs        int            `json:"runs"`
		Interrupted bool           `json:"interrupted,omitempty"`
	}{a.Verdict(), append([]Fix{}, a.Fixes...), a.Closest, a.Runs, a.Interrupted})
}

// cost says what a plan takes, and then all that its run did worse than the original.
func cost(p plan, before, after *lab.Report) string {
	var parts []string
	for _, m := range p {
		parts = append(parts, m.takes(m.to))
	}
	for _, loss := range []struct {
		of         func(report.Stats) int64
		noun, fate string
	}{
		{func(s report.Stats) int64 { return s.Replaced }, "update", "coalesced"},
		{func(s report.Stats) int64 { return s.Sampled + s.Stale }, "hint", "shed"},
		{func(s report.Stats) int64 { return s.Rejected }, "event", "rejected"},
		{func(s report.Stats) int64 { return s.Dropped }, "event", "dropped"},
		{func(s report.Stats) int64 { return s.Failed }, "event", "given up as failed"},
		{func(s report.Stats) int64 { return s.Pending }, "event", "left pending"},
		{func(s report.Stats) int64 { return s.Duplicates }, "event", "delivered again"},
	} {
		was, now := total(before, loss.of), total(after, loss.of)
		if now > was && was > 0 {
			parts = append(parts, counted(now-was, "more "+loss.noun)+" "+loss.fate)
		} else if now > was {
			parts = append(parts, counted(now, loss.noun)+" "+loss.fate)
		}
	}
	if was, now := before.Total.PublisherBlocked, after.Total.PublisherBlocked; muchLonger(was, now) {
		parts = append(parts, fmt.Sprintf("the publisher is blocked for %v", rounded(now)))
	}
	var slower string
	var most report.Millis
	for _, m := range before.Scenario.Copies() {
		was, now := before.Total.Subscribers[m.Name].AgeEnd.P99, after.Total.Subscribers[m.Name].AgeEnd.P99
		if muchLonger(was, now) && now-was > most {
			most, slower = now-was, fmt.Sprintf("the p99 age at %s rises from %v to %v", m.Name, rounded(was), rounded(now))
		}
	}
	if slower != "" {
		parts = append(parts, slower)
	}
	return strings.Join(parts, "; ")
}

func muchLonger(was, now report.Millis) bool { return now > was+max(was/10, 20) }

func rounded(m report.Millis) time.Duration {
	if m >= 1000 {
		return m.Duration().Round(100 * time.Millisecond)
	}
	return m.Duration().Round(time.Millisecond)
}

func total(r *lab.Report, of func(report.Stats) int64) (n int64) {
	for _, stats := range r.Total.Subscribers {
		n += of(stats)
	}
	return n
}

// shed counts the events that a run ended without handling.
func shed(r *lab.Report) int64 {
	return total(r, func(s report.Stats) int64 { return s.Replaced + s.Sampled + s.Stale + s.Rejected + s.Dropped })
}
