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
	return s.inTurn(ctx, func(ctx context.Context) error {
		s.stale = s.stale || slices.ContainsFunc(ids, s.index.inDoubt)
		return s.change(ctx, func() error { return s.remove(ctx, ids) })
	})
}

func (s *Store) remove(ctx context.Context, ids []string) error {
	freed := s.index.remove(ids)
	if len(freed) == 0 {
		return nil
	}
	keepFrom := s.index.first()
	if s.index.corrupt > 0 {
		keepFrom = 0 // a purge would stumble over it
	}
	m := manifest{Held: s.index.occupied}
	if len(freed) > 1 && slices.Max(freed) >= keepFrom {
		for _, position := range slices.Sorted(slices.Values(freed)) {
			m.Removing.add(position)
		}
	}
	tooMany := len(m.Removing) > manifestSpans
	if tooMany {
		m.Removing = nil
	}
	written, err := s.notes.writeManifest(ctx, m)
	switch {
	case err != nil:
		return err
	case s.index.corrupt > 0 && len(s.index.occupied) == 0:
		return s.dropCorrupt(ctx)
	case !written || tooMany: // so only their order keeps a crash from leaving the older of two
		return s.free(ctx, freed, keepFrom, 1)
	}
	return s.free(ctx, freed, keepFrom, concurrentDeletes)
}

// dropCorrupt empties a stream that holds nothing else, which is the one way to
// be rid of a message that the server cannot read.
func (s *Store) dropCorrupt(ctx context.Context) error {
	if s.index.corrupt == 0 || len(s.index.occupied) > 0 {
		return nil
	}
	if err := s.stream.Purge(ctx, natsjs.WithPurgeSequence(s.index.last+1)); err != nil {
		return err
	}
	s.index.corrupt = 0
	return nil
}

// free deletes the messages at positions. A server that syncs always does so for
// each request, but commands mostly finish in order: one purge takes all those
// before keepFrom, and only the few that overtook another cost a request each.
func (s *Store) free(ctx context.Context, positions []uint64, keepFrom uint64, atOnce int) error {
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(atOnce)
	if slices.Min(positions) < keepFrom {
		requests.Go(func() error { return s.stream.Purge(ctx, natsjs.WithPurgeSequence(keepFrom)) })
	}
	for _, position := range positions {
		if position >= keepFrom {
			requests.Go(func() error { return s.stream.DeleteMsg(ctx, position) })
		}
	}
	return requests.Wait()
}
