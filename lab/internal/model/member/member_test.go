package member

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// diary is an owner that writes down how each lease ended.
type diary struct {
	Owner
	member *Member
	line   timeline.Timeline
	ends   []string
}

func (d *diary) Settle(l *Lease, e Ending) {
	how := map[ledger.Outcome]string{ledger.Completed: "done", ledger.Failed: "failed", ledger.Dropped: "dropped"}[e.Outcome]
	d.ends = append(d.ends, fmt.Sprint(l.ID, " ", how, " at ", d.line.At))
}

func (d *diary) Wake() {
	for d.member.Work() {
	}
	d.member.StartJob()
}

func (*diary) Taken(l *Lease) (time.Duration, bool) { return l.Due, true }
func (*diary) Began(*Lease, bool)                   {}
func (*diary) Handled(time.Duration, int)           {}
func (*diary) Faulted(scenario.Fault, string)       {}
func (*diary) Crashing()                            {}
func (*diary) Crashed()                             {}
func (*diary) Stored(*Lease)                        {}

// handle offers three commands at once to a member with these fields.
func handle(t *testing.T, fields string) []string {
	s, err := scenario.Parse("test", []byte(`
classes: [{name: job, kind: command}]
subscribers: [{name: s, service: 10ms, `+fields+`}]
phases: [{name: load, duration: 1s, burst: 3}]`))
	require.NoError(t, err)
	s, err = s.Resolve()
	require.NoError(t, err)
	plan, d := schedule.NewPlan(s), new(diary)
	d.member, err = New(Config{Plan: plan, Ordinal: 1, Line: &d.line, Owner: d})
	require.NoError(t, err)
	for _, m := range schedule.NewLog(plan, 1).Open(0).Messages {
		d.member.Offer(&Lease{Message: m})
	}
	d.Wake()
	d.line.CatchUp(time.Second)
	assert.True(t, d.member.Idle())
	return d.ends
}

func TestAMemberSettlesEachLeaseOnce(t *testing.T) {
	for fields, want := range map[string][]string{
		"workers: 2":                         {"1 done at 10ms", "2 done at 10ms", "3 done at 20ms"},
		"batch: {size: 2, wait: 50ms}":       {"1 done at 10ms", "2 done at 10ms", "3 done at 70ms"},
		"faults: [{at: 15ms, stall: 100ms}]": {"1 done at 10ms", "2 done at 120ms", "3 done at 130ms"},
		"faults: [{at: 15ms, crash: 100ms}]": {"1 done at 10ms", "2 dropped at 15ms", "3 dropped at 15ms"},

		"fail: 100%, retry: {attempts: 2, backoff: 100ms}": {"1 failed at 120ms", "2 failed at 130ms", "3 failed at 140ms"},

		"fail: 100%, retry: {mode: in_place, attempts: 3, backoff: 50ms}": {"1 failed at 180ms", "2 failed at 360ms", "3 failed at 540ms"},

		"link: {delay: 40ms, bandwidth: 5kB/s}": {"1 done at 70ms", "2 done at 90ms", "3 done at 110ms"},

		// Each commit and each reading back takes 2 ms.
		"policy: {job: {use: durable}}, faults: [{at: 15ms, crash: 100ms}]": {"1 done at 12ms", "2 done at 125ms", "3 done at 135ms"},
	} {
		t.Run(fields, func(t *testing.T) { assert.Equal(t, want, handle(t, fields)) })
	}
}
