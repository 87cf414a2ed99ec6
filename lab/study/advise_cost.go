package study

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
)

// cost says what a plan takes, and then all that its run did worse than the original.
func cost(p plan, before, after *lab.Report) string {
	parts := list.Map(p.inFull(), func(m move) string {
		_, takes := m.set(m.to)
		return takes
	})
	if was, now := memberSeconds(before), memberSeconds(after); now != was {
		parts = append(parts, fmt.Sprintf("%s in place of %s", counted(now, "member-second"), humanize.Comma(was)))
	}
	for _, loss := range []struct {
		of         func(report.Stats) int64
		noun, fate string
		harm       bool // so it is named even if the fix adds none
	}{
		{func(s report.Stats) int64 { return s.Replaced }, "update", "coalesced", false},
		{func(s report.Stats) int64 { return s.Sampled + s.Stale }, "hint", "shed", false},
		{func(s report.Stats) int64 { return s.Rejected }, "event", "rejected", true},
		{func(s report.Stats) int64 { return s.Dropped }, "event", "dropped", true},
		{func(s report.Stats) int64 { return s.Failed }, "event", "given up as failed", true},
		{func(s report.Stats) int64 { return s.Pending }, "event", "left pending", true},
		{func(s report.Stats) int64 { return s.Duplicates }, "event", "delivered again", true},
	} {
		was, now := total(before, loss.of), total(after, loss.of)
		if now > was && was > 0 {
			parts = append(parts, counted(now-was, "more "+loss.noun)+" "+loss.fate)
		} else if now > was {
			parts = append(parts, counted(now, loss.noun)+" "+loss.fate)
		} else if now > 0 && loss.harm {
			parts = append(parts, counted(now, loss.noun)+" still "+loss.fate)
		}
	}
	if was, now := before.Total.PublisherBlocked, after.Total.PublisherBlocked; muchLonger(was, now) {
		parts = append(parts, fmt.Sprintf("the publisher is blocked for %v", rounded(now)))
	}
	var slower string
	var most report.Millis
	for _, m := range before.Scenario.Members() {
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

func counted(n int64, noun string) string { return english.Plural(int(n), noun, "") }

func muchLonger(was, now report.Millis) bool { return now > was+max(was/10, 20) }

func rounded(m report.Millis) time.Duration {
	if m >= 1000 {
		return m.Duration().Round(100 * time.Millisecond)
	}
	return m.Duration().Round(time.Millisecond)
}

func total(r *lab.Report, of func(report.Stats) int64) int64 {
	return list.Sum(slices.Collect(maps.Values(r.Total.Subscribers)), of)
}

// shed counts the events that a run ended without handling.
func shed(r *lab.Report) int64 {
	return total(r, func(s report.Stats) int64 { return s.Replaced + s.Sampled + s.Stale + s.Rejected + s.Dropped })
}

func memberSeconds(r *lab.Report) int64 {
	return total(r, func(s report.Stats) int64 { return int64(math.Round(s.MemberSeconds)) })
}
