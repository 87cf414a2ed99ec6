package live

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/driver/interrupt"
	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/mailbox"
	"github.com/pressurelab/pressurelab/lab/report"
)

// uncertainPause is the wait before a write of unknown outcome is made again.
const uncertainPause = 100 * time.Millisecond

const pingEvery = 250 * time.Millisecond

// storeWriter does a subscriber's store jobs on a goroutine of its own, so that neither
// the publisher nor the handler ever waits for a disk.
type storeWriter struct {
	store     mailbox.Store
	envelopes *schedule.Envelopes
	prefix    string         // of this run's and subscriber's record IDs
	jobs      chan storeJob  // a member has one out at most, so a send never blocks
	member    *member.Member // whose job is under way
}

type storeJob struct {
	member.Job
	member *member.Member
}

func newStoreWriter(store mailbox.Store, envelopes *schedule.Envelopes, prefix string, members int) *storeWriter {
	return &storeWriter{store: store, envelopes: envelopes, prefix: prefix, jobs: make(chan storeJob, members)}
}

func (w *storeWriter) start(m *member.Member, job member.Job) { w.jobs <- storeJob{job, m} }

func (w *storeWriter) serve(ctx context.Context, h *host) {
	for {
		select {
		case <-ctx.Done():
			return
		case job := <-w.jobs:
			w.member = job.member
			result := w.run(ctx, job.Job)
			if ctx.Err() != nil {
				return // the outcome is unknown, so the commands stay pending
			}
			h.do(func() { job.member.JobDone(result) })
		}
	}
}

func (w *storeWriter) run(ctx context.Context, job member.Job) (result member.JobResult) {
	defer recoverAs(&result.Err)
	if job.Load {
		result.Found, result.Err = w.find(ctx, job.Expected)
		return result
	}
	w.put(ctx, job.Put, &result)
	err := w.remove(ctx, job.Remove)
	result.Removed, result.Err = err == nil, errors.Join(result.Err, err)
	return result
}

// put lets no record that is too large take its neighbours with it.
func (w *storeWriter) put(ctx context.Context, leases []lease.Lease, result *member.JobResult) {
	records := list.Map(leases, w.record)
	for result.Stored < len(records) {
		n, err := w.store.Put(ctx, records[result.Stored:])
		result.Stored += min(max(n, 0), len(records)-result.Stored)
		if errors.Is(err, mailbox.ErrTooLarge) && result.Stored < len(records) {
			result.TooLarge, result.Err = append(result.TooLarge, result.Stored), err
			result.Stored++
		} else if !errors.Is(err, mailbox.ErrUncertain) || !interrupt.Sleep(ctx, uncertainPause) {
			result.Err = cmp.Or(err, result.Err)
			return
		}
	}
}

func (w *storeWriter) remove(ctx context.Context, leases []lease.Lease) error {
	if len(leases) == 0 {
		return nil
	}
	return w.store.Remove(ctx, list.Map(leases, w.id))
}

// find says which of the events the store gives back whole. It may hold others too.
func (w *storeWriter) find(ctx context.Context, leases []lease.Lease) (found []bool, err error) {
	records, err := w.store.Load(ctx)
	byID := make(map[string]*mailbox.Record, len(records))
	for i := range records {
		byID[records[i].ID] = &records[i]
	}
	for _, l := range leases {
		want := w.record(l)
		got := byID[want.ID]
		found = append(found, got != nil && got.Class == want.Class && got.Tenant == want.Tenant &&
			got.Key == want.Key && got.Seq == want.Seq && bytes.Equal(got.Data, want.Data))
	}
	return found, err
}

func (w *storeWriter) record(l lease.Lease) mailbox.Record {
	e := w.envelopes.Event(l.Message)
	return mailbox.Record{ID: w.id(l), Class: e.Class, Tenant: e.Tenant, Key: e.Key, Seq: e.Sequence, At: time.Now(), Data: e.Payload}
}

// id tells apart the copies of an event that members may store at once.
func (w *storeWriter) id(l lease.Lease) string {
	id := w.prefix + strconv.FormatUint(uint64(l.Ref()), 10)
	if l.Token > 0 {
		id += fmt.Sprintf("-%d-%d", w.member.Ordinal, l.Token)
	}
	return id
}

// watchStore dates the times when a store could not be reached, whether or not it had work.
func (s *subscriber) watchStore(ctx context.Context, store mailbox.Pinger) {
	ping := func() (err error) {
		defer recoverAs(&err)
		return store.Ping(ctx)
	}
	for interrupt.Sleep(ctx, pingEvery) {
		if err := ping(); err != nil && ctx.Err() == nil {
			over := s.outage(report.StoreOutage, "the store cannot be reached: "+err.Error())
			for interrupt.Sleep(ctx, pingEvery) && ping() != nil {
			}
			if ctx.Err() == nil {
				over()
			}
		}
	}
}
