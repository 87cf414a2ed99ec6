package jetstream

import (
	"context"
	"errors"
	"fmt"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/pressurelab/pressurelab/lab/internal/store/storecodec"
	"github.com/pressurelab/pressurelab/lab/internal/storectx"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// Load reads every command from the server, in order. A message that is not a
// command is set aside. If the server has lost commands, the error wraps [ErrDamaged].
func (s *Store) Load(ctx context.Context) (records []mailbox.Record, err error) {
	err = s.retryInTurn(ctx, func(ctx context.Context) (err error) {
		if claim := storectx.ClaimOf(ctx); claim != nil {
			if err := s.grant(ctx, claim); err != nil {
				return err
			}
		}
		records, err = s.read(ctx)
		return err
	})
	return records, err
}

// A survey is what one pass over the stream found.
type survey struct {
	index   index
	records []mailbox.Record
	strays  []natsjs.RawStreamMsg // messages that are not commands
	missing spans                 // of those that the manifest lists

	unremoved []uint64 // what a removal that was cut short left behind
	outdated  bool     // the manifest tells of removing positions that the stream has yet to give out
}

// read returns the stream's commands, and makes the index agree with them.
func (s *Store) read(ctx context.Context) ([]mailbox.Record, error) {
	s.stale = true
	found, err := s.survey(ctx)
	if err != nil {
		return nil, err
	}
	if loss := found.loss(); loss != "" && !s.config.Salvage {
		return nil, final{fmt.Errorf("%w: %s has %s; restore the server's files, or set jetstream.Config.Salvage to run the %d that are whole",
			ErrDamaged, s.name, loss, len(found.records))}
	}
	s.index = found.index
	s.index.settleDoubts()
	if err := s.mend(ctx, found); err != nil {
		return nil, err
	}
	s.stale = false
	return found.records, nil
}

func (s *Store) survey(ctx context.Context) (*survey, error) {
	state, err := s.state(ctx)
	if err != nil {
		return nil, err
	}
	listed, err := s.notes.readManifest(ctx)
	if err != nil {
		return nil, err
	}
	found := &survey{index: index{last: state.LastSeq, doubts: s.index.doubts}}
	found.outdated = listed.Removing.search(state.LastSeq+1) < len(listed.Removing)
	var seen spans
	err = s.scan(ctx, state, func(position uint64, data []byte) {
		seen.add(position)
		if listed.Removing.contains(position) {
			found.unremoved = append(found.unremoved, position)
			return
		}
		record, err := storecodec.Decode(data)
		if err != nil {
			found.strays = append(found.strays, natsjs.RawStreamMsg{Sequence: position, Data: data})
			return
		}
		if !found.index.holds(record.ID) {
			found.records = append(found.records, record)
		}
		found.index.add(record.ID, position)
	})
	if err != nil {
		return nil, err
	}
	// A gap is damage only if the stream stood still.
	after, err := s.state(ctx)
	if err != nil {
		return nil, err
	}
	if after.Msgs != state.Msgs || after.LastSeq != state.LastSeq || seen.count() > state.Msgs {
		return nil, errors.New("the stream changed while it was being read")
	}
	found.missing, found.index.corrupt = listed.Held.without(seen), state.Msgs-seen.count()
	return found, nil
}

// loss is empty for a stream that is whole.
func (f *survey) loss() string {
	switch {
	case len(f.missing) > 0:
		return fmt.Sprintf("lost %d of its commands (position %v) to a damaged file or to another program", f.missing.count(), f.missing)
	case f.index.corrupt > 0:
		return fmt.Sprintf("lost %d of its commands to a damaged file", f.index.corrupt)
	}
	return ""
}

// mend finishes a removal, sets aside what a survey could not use, and keeps a note of a loss.
func (s *Store) mend(ctx context.Context, found *survey) error {
	if len(found.unremoved) > 0 {
		if err := s.free(ctx, found.unremoved, 0, concurrentDeletes); err != nil {
			return err
		}
	}
	for _, stray := range found.strays {
		if err := s.notes.addAside(ctx, stray.Sequence, stray.Data, storecodec.ErrMalformed.Error()); err != nil {
			return err
		}
		if err := s.stream.DeleteMsg(ctx, stray.Sequence); err != nil {
			return err
		}
	}
	if len(found.missing) > 0 {
		if err := s.notes.addAside(ctx, found.missing[0][0], nil, "the stream "+found.loss()); err != nil {
			return err
		}
		if found.missing[len(found.missing)-1][1] > s.index.last {
			if err := s.rewind(ctx); err != nil {
				return err
			}
		}
	}
	// A stream that was cut or made anew gives out the positions of an old removal again.
	if len(found.missing) > 0 || found.outdated {
		if _, err := s.notes.writeManifest(ctx, manifest{Held: s.index.occupied}); err != nil {
			return err
		}
	}
	return s.dropCorrupt(ctx)
}

// rewind is for a server that cut its file while it ran. It goes on comparing
// each publish with the old last position until it has stored one that names none.
func (s *Store) rewind(ctx context.Context) error {
	answer, err := s.js.Publish(ctx, s.name, nil)
	if err != nil {
		return err
	}
	s.index.last = answer.Sequence
	return s.stream.DeleteMsg(ctx, answer.Sequence)
}
