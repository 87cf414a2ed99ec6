package live

import (
	"bytes"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// uncertainPause is the wait before a write of unknown outcome is made again.
const uncertainPause = 100 * time.Millisecond

// storeWriter does a member's store jobs on a goroutine of its own, so that neither
// the publisher nor the handler ever waits for a disk.
type storeWriter struct {
	store     mailbox.Store
	member    *member.Member
	envelopes *schedule.Envelopes
	prefix    string          // of this run's and member's record IDs
	jobs      chan member.Job // a member has one job out at most, so a send never blocks
}

func (w *storeWriter) start(job member.Job) { w.jobs <- job }

func (w *storeWriter) serve(ctx context.Context, h *host) {
	for {
		select {
		case <-ctx.Done():
			return
		case job := <-w.jobs:
			result := w.run(ctx, job)
			if ctx.Err() != nil {
				return // the outcome is unknown, so the commands stay pending
			}
			h.do(func() { w.member.JobDone(result) })
		}
	}
}

func (w *storeWriter) run(ctx context.Context, job member.Job) (result member.JobResult) {
	defer recoverAs(&result.Err)
	if job.Load {
		result.Found, result.Err = w.find(ctx, job.Expected)
		return result
	}
	result.Stored, result.Err = w.put(ctx, job.Put)
	err := w.remove(ctx, job.Remove)
	result.Removed, result.Err = err == nil, errors.Join(result.Err, err)
	return result
}

func (w *storeWriter) put(ctx context.Context, leases []member.Lease) (stored int, err error) {
	records := make([]mailbox.Record, len(leases))
	for i, l := range leases {
		records[i] = w.record(l.Message)
	}
	for stored < len(records) {
		n, err := w.store.Put(ctx, records[stored:])
		stored += min(max(n, 0), len(records)-stored)
		if !errors.Is(err, mailbox.ErrUncertain) || !sleep(ctx, time.NewTimer(uncertainPause), uncertainPause) {
			return stored, err
		}
	}
	return stored, nil
}

func (w *storeWriter) remove(ctx context.Context, leases []member.Lease) error {
	if len(leases) == 0 {
		return nil
	}
	ids := make([]string, len(leases))
	for i, l := range leases {
		ids[i] = w.id(l.Message)
	}
	return w.store.Remove(ctx, ids)
}

// find says which of the events the store gives back whole. It may hold others too.
func (w *storeWriter) find(ctx context.Context, leases []member.Lease) (found []bool, err error) {
	records, err := w.store.Load(ctx)
	byID := make(map[string]*mailbox.Record, len(records))
	for i := range records {
		byID[records[i].ID] = &records[i]
	}
	for _, l := range leases {
		want := w.record(l.Message)
		got := byID[want.ID]
		found = append(found, got != nil && got.Class == want.Class && got.Tenant == want.Tenant &&
			got.Key == want.Key && got.Seq == want.Seq && bytes.Equal(got.Data, want.Data))
	}
	return found, err
}

func (w *storeWriter) record(m schedule.Message) mailbox.Record {
	e := w.envelopes.Event(m)
	return mailbox.Record{ID: w.id(m), Class: e.Class, Tenant: e.Tenant, Key: e.Key, Seq: e.Sequence, At: time.Now(), Data: e.Payload}
}

func (w *storeWriter) id(m schedule.Message) string {
	return w.prefix + strconv.FormatUint(uint64(m.ID), 10)
}
