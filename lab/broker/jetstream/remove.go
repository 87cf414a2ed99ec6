package jetstream

import (
	"context"
	"slices"

	natsjs "github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

const concurrentDeletes = 16

// Remove deletes the commands with these IDs from the stream.
func (s *Store) Remove(ctx context.Context, ids []string) error {
	return s.inTurn(ctx, func() error {
		s.stale = s.stale || slices.ContainsFunc(ids, s.index.inDoubt)
		return s.retry(ctx, func() error {
			if err := s.refresh(ctx); err != nil {
				return err
			}
			freed := s.index.remove(ids)
			return s.free(ctx, freed, s.index.first)
		})
	})
}

// free deletes the messages at positions. A server that syncs always does so for
// each request, but commands mostly finish in order: one purge takes all those
// before keepFrom, and only the few that overtook another cost a request each.
func (s *Store) free(ctx context.Context, positions []uint64, keepFrom uint64) error {
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(concurrentDeletes)
	send := func(request func(context.Context) error) {
		requests.Go(func() error { return tell(ctx, request) })
	}
	if len(positions) > 0 && slices.Min(positions) < keepFrom {
		send(func(ctx context.Context) error { return s.stream.Purge(ctx, natsjs.WithPurgeSequence(keepFrom)) })
	}
	for _, position := range positions {
		if position >= keepFrom {
			send(func(ctx context.Context) error { return s.stream.DeleteMsg(ctx, position) })
		}
	}
	return requests.Wait()
}
