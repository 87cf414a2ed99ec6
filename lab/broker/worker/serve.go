package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/pressurelab/pressurelab/lab/broker/internal/address"
)

// Config is what a worker is told by whoever starts it. Only URL is required.
type Config struct {
	// URL is the NATS server to join, or a list of a cluster's. The worker's
	// subscribers connect to it too.
	URL string

	// Name is what reports call the worker. The default is its host and process ID.
	Name string

	// StoreDir is the folder of the worker's bbolt store, which no other worker may
	// share. The default is a temporary one for each run.
	StoreDir string

	// StoreURL is the server to use for a run that keeps its commands in JetStream
	// somewhere other than on the server that the worker joined.
	StoreURL string

	// Log is told when the worker joins, and when a run takes it and lets it go.
	Log *slog.Logger

	pool        string
	storeSynced bool
	lease       time.Duration
	clockError  time.Duration
}

var errBusy = errors.New("busy with another run")

// Serve joins a NATS server, and hosts subscribers for one run after another until
// ctx ends. It then returns nil, and a run that it was serving finds it dead.
//
// A server that cannot be reached at first is an error within five seconds. One that
// is lost later is waited for.
func Serve(ctx context.Context, cfg Config) error {
	if err := cfg.complete(); err != nil {
		return err
	}
	l, err := dial(cfg.URL)
	if err != nil {
		return err
	}
	defer l.Close()
	w := &worker{Config: cfg, id: rand.Text(), link: l, hired: make(chan *job, 1)}
	if err := w.listen(ctx); err != nil {
		return fmt.Errorf("joining NATS at %s: %w", address.Redact(cfg.URL), err)
	}
	w.Log.Info("waiting for a run", "worker", w.Name, "server", address.Redact(cfg.URL))
	for {
		select {
		case j := <-w.hired:
			w.Log.Info("hired", "run", j.run)
			why := j.serve()
			w.busy.Store(false)
			w.Log.Info("free again", "run", j.run, "because", why)
		case <-l.Over.Done():
			return fmt.Errorf("NATS at %s closed the connection: %w", address.Redact(cfg.URL), l.LastError())
		case <-ctx.Done():
			return nil
		}
	}
}

func (c *Config) complete() error {
	if err := cmp.Or(checkURL(c.URL), checkURL(cmp.Or(c.StoreURL, c.URL))); err != nil {
		return err
	}
	host, _ := os.Hostname() // the process ID will do
	c.Name = fmt.Sprintf("%.100s", cmp.Or(c.Name, fmt.Sprintf("%s:%d", host, os.Getpid())))
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	c.pool, c.lease = cmp.Or(c.pool, anyone), cmp.Or(c.lease, lease)
	return nil
}

func checkURL(url string) error {
	if scheme := address.Scheme(url); scheme != "nats" && scheme != "tls" {
		return fmt.Errorf("workers need a NATS server, such as nats://localhost:4222, not %q", address.Redact(url))
	}
	_, err := address.Parse(url)
	return err
}

type worker struct {
	Config
	id    string
	link  link
	busy  atomic.Bool
	hired chan *job
}

func (w *worker) listen(ctx context.Context) error {
	// A worker must be ready to be hired by the time that it answers a call.
	_, hireErr := hire.answer(w.link, workerSubject(w.id), func(run string) (nothing, error) {
		return nothing{}, w.accept(ctx, run)
	})
	_, callErr := call.answer(w.link, poolSubject(w.pool), func(nothing) (presence, error) {
		return presence{ID: w.id, Name: w.Name, Busy: w.busy.Load()}, nil
	})
	// A refusal by the server's permissions comes before the flush ends.
	return cmp.Or(hireErr, callErr, w.link.FlushTimeout(answerLimit), w.link.LastError())
}

func (w *worker) accept(ctx context.Context, run string) error {
	if !isID(run) {
		return errors.New("that is not the ID of a run")
	}
	if !w.busy.CompareAndSwap(false, true) {
		return errBusy
	}
	w.hired <- newJob(ctx, w, run)
	return nil
}
