package member

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/modeltest"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
)

// diary is an owner that writes down how each lease ended.
type diary struct {
	Books
	member *Member
	line   timeline.Timeline
	ends   []string
}

func (d *diary) Settle(l *lease.Lease, e lease.Ending) {
	how := map[ledger.Outcome]string{ledger.Completed: "done", ledger.Failed: "failed", ledger.Dropped: "dropped"}[e.Outcome]
	d.ends = append(d.ends, fmt.Sprint(l.ID, " ", how, " at ", d.line.At))
}

func (d *diary) Wake() {
	d.member.Work()
	d.member.StartJob()
}

func (*diary) Taken(l *lease.Lease) (time.Duration, bool) { return l.Due, true }
func (*diary) Began(*lease.Lease, bool)                   {}
func (*diary) Handled(time.Duration, int)                 {}
func (*diary) Repeats(int) bool                           { return false }
func (*diary) Moved()                                     {}
func (*diary) Stored(*lease.Lease)                        {}

// handle offers three commands at once to a member with these fields. An interruption lasts from 15 to 115 ms.
func handle(t *testing.T, fields string, interrupt func(*Member)) []string {
	log, load := modeltest.Load(t, `
classes: [{name: job, kind: command}]
subscribers: [{name: s, service: 10ms, `+fields+`}]
phases: [{name: load, duration: 1s, burst: 3}]`)
	d := new(diary)
	m, err := New(Config{Plan: log.Plan, Ordinal: 1, Line: &d.line, Owner: d, Books: d, Random: NewRandom(log.Plan, 0, 0)})
	require.NoError(t, err)
	d.member = m
	m.Apply(SettingsOf(log.Plan, 0, 0))
	for _, event := range load {
		m.Offer(&lease.Lease{Message: event})
	}
	d.Wake()
	if interrupt != nil {
		d.line.CatchUp(15 * time.Millisecond)
		interrupt(m)
		d.Wake()
		d.line.CatchUp(115 * time.Millisecond)
		m.Resume()
		d.Wake()
	}
	d.line.CatchUp(time.Second)
	assert.True(t, d.member.Idle())
	return d.ends
}

func TestAMemberSettlesEachLeaseOnce(t *testing.T) {
	for fields, want := range map[string][]string{
		"workers: 2":                   {"1 done at 10ms", "2 done at 10ms", "3 done at 20ms"},
		"batch: {size: 2, wait: 50ms}": {"1 done at 10ms", "2 done at 10ms", "3 done at 70ms"},

		"fail: 100%, retry: {attempts: 2, backoff: 100ms}": {"1 failed at 120ms", "2 failed at 130ms", "3 failed at 140ms"},

		"fail: 100%, retry: {mode: in_place, attempts: 3, backoff: 50ms}": {"1 failed at 180ms", "2 failed at 360ms", "3 failed at 540ms"},

		"link: {delay: 40ms, bandwidth: 5kB/s}": {"1 done at 70ms", "2 done at 90ms", "3 done at 110ms"},
	} {
		t.Run(fields, func(t *testing.T) { assert.Equal(t, want, handle(t, fields, nil)) })
	}
}

func TestAPauseFreezesAHandlingAndACrashLeavesOnlyWhatWasStored(t *testing.T) {
	pause, crash := func(m *Member) { m.Pause(115 * time.Millisecond) }, func(m *Member) { m.Crash("crash") }

	assert.Equal(t, []string{"1 done at 10ms", "2 done at 120ms", "3 done at 130ms"}, handle(t, "", pause))
	assert.Equal(t, []string{"1 done at 10ms", "2 dropped at 15ms", "3 dropped at 15ms"}, handle(t, "", crash))
	// Each commit and each reading back takes 2 ms.
	assert.Equal(t, []string{"1 done at 12ms", "2 done at 125ms", "3 done at 135ms"}, handle(t, "policy: {job: {use: durable}}", crash))
}
