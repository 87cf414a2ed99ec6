package live

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/station"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// uncertainPause is the wait before a write of unknown outcome is made again.
const uncertainPause = 100 * time.Millisecond

// keeper does a station's store jobs on a goroutine of its own, so that neither
// the publisher nor the handler ever waits for a disk.
type keeper struct {
	store  mailbox.Store
	prefix string           // of this run's and subscriber's record IDs
	jobs   chan station.Job // a station has one job out at most, so a send never blocks
}

func (h *host) keep(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case job := <-h.keeper.jobs:
			result := h.keeper.run(ctx, job, h.envelopes)
			if ctx.Err() != nil {
				return // the outcome is unknown, so the commands stay pending
			}
			h.do(func(now time.Duration) { h.station.JobDone(now, result) })
		}
	}
}

func (k *keeper) run(ctx context.Context, job station.Job, envelopes *schedule.Envelopes) (result station.JobResult) {
	if job.Load {
		result.Loaded, result.Err = k.load(ctx)
		return result
	}
	result.Stored, result.Err = k.put(ctx, job.Put, envelopes)
	err := k.remove(ctx, job.Remove)
	result.Removed, result.Err = err == nil, errors.Join(result.Err, err)
	return result
}

func (k *keeper) put(ctx context.Context, messages []schedule.Message, envelopes *schedule.Envelopes) (stored int, err error) {
	records := make([]mailbox.Record, len(messages))
	for i, m := range messages {
		e := envelopes.Event(m)
		records[i] = mailbox.Record{
			ID: k.id(m), Class: e.Class, Tenant: e.Tenant, Key: e.Key, Seq: e.Sequence, At: time.Now(), Data: e.Payload,
		}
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

// load passes over the records of other runs and subscribers.
func (k *keeper) load(ctx context.Context) (ids []uint32, err error) {
	records, err := k.store.Load(ctx)
	for _, record := range records {
		if number, ours := strings.CutPrefix(record.ID, k.prefix); ours {
			if id, err := strconv.ParseUint(number, 10, 32); err == nil {
				ids = append(ids, uint32(id))
			}
		}
	}
	return ids, err
}

func (k *keeper) id(m schedule.Message) string {
	return k.prefix + strconv.FormatUint(uint64(m.ID), 10)
}
