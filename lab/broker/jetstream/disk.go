package jetstream

import (
	"context"
	"errors"
	"fmt"
	"math"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/pressurelab/pressurelab/lab/internal/store/disk"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// checkDisk looks for the cause of a write that failed. A server whose disk has
// refused a write answers no more publishes to that stream until it is restarted,
// but gives the disk's error to any deletion, even of a message that cannot exist.
func (s *Store) checkDisk(ctx context.Context) error {
	if !s.suspectDisk || s.config.Replicas > 1 { // there, another server takes over
		return nil
	}
	for _, stream := range []natsjs.Stream{s.stream, s.notes.stream} {
		if stream == nil {
			continue
		}
		switch err := stream.DeleteMsg(ctx, math.MaxInt64); {
		case disk.Full(err):
			return final{fmt.Errorf("%w: the server's disk has no room: make some, then restart the server unless it is embedded: %s", mailbox.ErrStoreFull, words(err))}
		case disk.Failed(err):
			return final{fmt.Errorf("the server's disk has failed, so the server must be restarted: %s", words(err))}
		case !errors.Is(err, natsjs.ErrMsgDeleteUnsuccessful):
			return nil // no answer, so no verdict
		}
	}
	s.suspectDisk = false
	return nil
}
