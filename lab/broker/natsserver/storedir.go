package natsserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
)

// ErrLocked is wrapped by [Start] when another server has the StoreDir. Two
// would both acknowledge, and write over each other's messages.
var ErrLocked = errors.New("the folder is in use by another server")

const (
	lockWait = 500 * time.Millisecond // for a process that was just killed to let go

	roomPause  = 250 * time.Millisecond  // between looks at a full disk
	roomNeeded = server.MAX_PAYLOAD_SIZE // for the largest message
)

// A storeDir is JetStream's folder, which one server holds.
type storeDir struct {
	path         string
	lock         *flock.Flock
	stopWatching func() // returns once it has stopped
}

func claim(path string) (*storeDir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	lock := flock.New(filepath.Join(path, "server.lock"))
	if _, err := lock.TryLockContext(ctx, lockWait/10); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("%s: %w", path, ErrLocked)
	} else if err != nil {
		return nil, err
	}
	return &storeDir{path, lock, func() {}}, nil
}

// watch restarts JetStream when room has returned after a write found none. Left
// alone, that stream would refuse every write for good. Clients stay connected.
func (d *storeDir) watch(nats *server.Server, full <-chan error) {
	config := *nats.JetStreamConfig() // a nearly full disk would be given lower limits than these
	config.StoreDir = d.path
	restart := func() error {
		config := config // the server changes it
		return errors.Join(nats.ShutdownJetStream(), nats.EnableJetStream(&config))
	}

	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	d.stopWatching = func() { cancel(); watching.Wait() }
	watching.Go(func() {
		var look <-chan time.Time
		for {
			select {
			case <-ctx.Done():
				return
			case <-full:
				if look == nil {
					look = time.Tick(roomPause)
				}
			case <-look:
				if d.hasRoom() && restart() == nil {
					look = nil
				}
			}
		}
	})
}

// hasRoom writes, because free space says nothing of quotas.
func (d *storeDir) hasRoom() bool {
	probe := filepath.Join(d.path, "room.tmp")
	defer os.Remove(probe)
	return os.WriteFile(probe, make([]byte, roomNeeded), 0o600) == nil
}
