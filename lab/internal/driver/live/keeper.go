package live

import (
	"bytes"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/station"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// uncertainPause is the wait before a write of unknown outcome is made again.
const uncertainPause = 100 * time.Millisecond

// keeper does a station's store jobs on a goroutine of its own, so that neither
// the publisher nor the handler ever waits for a disk.
type keeper struct {
	store     mailbox.Store
	envelopes *schedule.Envelopes
	prefix    string           // of this run's and subscriber's record IDs
	jobs      chan station.Job // a station has one job out at most, so a send never blocks
}

func (h *host) keep(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case job := <-h.keeper.jobs:
			result := h.keeper.run(ctx, job)
			if ctx.Err() != nil {
				return // the outcome is unknown, so the commands stay pending
			}
			h.do(func(now time.Duration) { h.station.JobDone(now, result) })
		}
	}
}

func (k *keeper) run(ctx context.Context, job station.Job) (result station.JobResult) {
	defer recoverAs(&result.Err)
	if job.Load {
		result.Found, result.Err = k.find(ctx, job.Expected)
		return result
	}
	result.Stored, result.Err = k.put(ctx, job.Put)
	err := k.remove(ctx, job.Remove)
	result.Removed, result.Err = err == nil, errors.Join(result.Err, err)
	return result
}

func (k *keeper) put(ctx context.Context, messages []schedule.Message) (stored int, err error) {
	records := make([]mailbox.Record, len(messages))
	for i, m := range messages {
		records[i] = k.record(m)
	}
	for stored < len(records) {
		n, err := k.store.Put(ctx, records[stored:])
		stored += min(max(n, 0), len(records)-stored)
		if !errors.Is(err, mailbox.ErrUncertain) || !sleep(ctx, time.NewTimer(uncertainPause), uncertainPause) {
			return stored, err
		}
	}
	return stored, nil
}

func (k *keeper) remove(ctx context.Context, messages []schedule.Message) error {
	if len(messages) == 0 {
		return nil
	}
	ids := make([]string, len(messages))
	for i, m := range messages {
		ids[i] = k.id(m)
	}
	return k.store.Remove(ctx, ids)
}

// find says which of the messages the store gives back whole. It may hold others too.
func (k *keeper) find(ctx context.Context, messages []schedule.Message) (found []bool, err error) {
	records, err := k.store.Load(ctx)
	byID := make(map[string]*mailbox.Record, len(records))
	for i := range records {
		byID[records[i].ID] = &records[i]
	}
	for _, m := range messages {
		want := k.record(m)
		got := byID[want.ID]
		found = append(found, got != nil && got.Class == want.Class && got.Tenant == want.Tenant &&
			got.Key == want.Key && got.Seq == want.Seq && bytes.Equal(got.Data, want.Data))
	}
	return found, err
}

func (k *keeper) record(m schedule.Message) mailbox.Record {
	e := k.envelopes.Event(m)
	return mailbox.Record{ID: k.id(m), Class: e.Class, Tenant: e.Tenant, Key: e.Key, Seq: e.Sequence, At: time.Now(), Data: e.Payload}
}

func (k *keeper) id(m schedule.Message) string {
	return k.prefix + strconv.FormatUint(uint64(m.ID), 10)
}
