package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/pressurelab/pressurelab/lab/broker/natsserver"
)

// briefing is what a run tells a worker that it has started. It goes down the
// worker's standard input, because anyone can read a command line.
type briefing struct {
	Name, Pool    string
	URL, StoreURL string
	StoreSynced   bool
}

// ServeParent is [Serve] for a process that was started from a [Placement]'s
// Command. It reads its settings from standard input, serves only the run that
// started it, and returns when that run is over or its process is gone. The process
// should then exit.
//
// It makes the process ignore SIGINT and SIGTERM. Ctrl-C, timeout and CI runners signal
// a parent and its children alike, and the parent needs their books for its partial report.
func ServeParent(ctx context.Context) error {
	signal.Ignore(os.Interrupt, syscall.SIGTERM)
	var b briefing
	if json.NewDecoder(os.Stdin).Decode(&b) != nil || !isID(b.Pool) {
		return fmt.Errorf("%s was to be started by a run, which briefs it on standard input", filepath.Base(os.Args[0]))
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		// The system closes the pipe however the parent ends.
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()
	return Serve(ctx, Config{Name: b.Name, URL: b.URL, StoreURL: b.StoreURL, pool: b.Pool, storeSynced: b.StoreSynced})
}

// brood is the worker processes that a run started, and what they share.
type brood struct {
	dir      string // for their temporary files, which one that is killed cannot remove
	store    *natsserver.Server
	dismiss  context.CancelFunc
	children sync.WaitGroup
}

// spawn starts n workers, and tells exited of each that ends. The brood must be
// reaped even after an error.
func (p Placement) spawn(n int, briefed briefing, exited func(error)) (b *brood, err error) {
	b = new(brood)
	var ctx context.Context
	ctx, b.dismiss = context.WithCancel(context.Background())
	if b.dir, err = os.MkdirTemp("", "pressurelab-workers-"); err != nil {
		return b, err
	}
	if briefed.StoreURL = p.JetStream; p.JetStream == Embedded {
		if b.store, err = natsserver.Start(natsserver.Options{StoreDir: b.dir, SyncAlways: true}); err != nil {
			return b, err
		}
		briefed.StoreURL, briefed.StoreSynced = b.store.URL(), true
	}
	for i := range n {
		briefed.Name = fmt.Sprintf("local-%d", i+1)
		if err := b.start(ctx, p.Command, briefed, exited); err != nil {
			return b, fmt.Errorf("starting worker %q: %w", briefed.Name, err)
		}
	}
	return b, nil
}

func (b *brood) start(ctx context.Context, command []string, briefed briefing, exited func(error)) error {
	child := exec.CommandContext(ctx, command[0], command[1:]...)
	child.Env, child.Stderr = append(os.Environ(), "TMPDIR="+b.dir, "TMP="+b.dir), os.Stderr
	stdin, err := child.StdinPipe()
	if err != nil {
		return err
	}
	child.Cancel, child.WaitDelay = stdin.Close, answerLimit // and then it is killed
	if err := child.Start(); err != nil {
		return err
	}
	b.children.Go(func() {
		_ = json.NewEncoder(stdin).Encode(briefed) // fails if the child has exited, which says more
		_ = child.Wait()
		exited(fmt.Errorf("worker %q ended early (%v)", briefed.Name, child.ProcessState))
	})
	return nil
}

func (b *brood) reap() {
	b.dismiss()
	b.children.Wait()
	if b.store != nil {
		b.store.Close()
	}
	_ = os.RemoveAll(b.dir) // it is in the system's temporary folder
}
