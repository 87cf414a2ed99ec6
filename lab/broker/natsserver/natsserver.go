// Package natsserver runs a NATS server inside this process, so that a run
// over NATS or JetStream needs no set-up.
//
// The server listens on a free loopback port, logs nothing, and leaves signals
// to the program around it.
package natsserver

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// startLimit leaves time for JetStream to recover a large store.
const startLimit = 30 * time.Second

// Options are a server's limits and storage. The zero value is core NATS with
// its own defaults.
type Options struct {
	// PendingBytes is how much may wait for one connection before the server
	// cuts it off. Under 1 MiB it limits the size of a message too.
	PendingBytes int64

	// WriteDeadline is how long the server waits for a connection that does
	// not read before it cuts it off.
	WriteDeadline time.Duration

	// StoreDir turns JetStream on, and is where it keeps its files. One server
	// at a time can use it. If its disk fills up, writes fail until room returns.
	StoreDir string

	// SyncAlways makes JetStream sync each message before acknowledging it.
	SyncAlways bool
}

// Server is a running NATS server.
type Server struct {
	nats      *server.Server
	log       log
	storeDir  *storeDir // nil without JetStream
	temporary string    // a folder to remove at Close
}

// Start returns once the server accepts connections.
func Start(o Options) (*Server, error) {
	nats, err := server.NewServer(&server.Options{
		Host:          "127.0.0.1",
		Port:          server.RANDOM_PORT,
		NoSigs:        true,
		MaxPending:    o.PendingBytes,
		MaxPayload:    int32(min(o.PendingBytes, server.MAX_PAYLOAD_SIZE)),
		WriteDeadline: o.WriteDeadline,
		PingInterval:  24 * time.Hour, // a stalled client must meet the limits above, not a keep-alive
		JetStream:     o.StoreDir != "",
		StoreDir:      o.StoreDir,
		SyncAlways:    o.SyncAlways,
	})
	if err != nil {
		return nil, fmt.Errorf("embedded NATS server: %w", err)
	}
	s := &Server{nats: nats, log: newLog()}
	if err := s.start(o.StoreDir); err != nil {
		s.Close()
		return nil, fmt.Errorf("embedded NATS server: %w", err)
	}
	return s, nil
}

// StartTemporary is [Start] with JetStream on. In place of StoreDir it has a
// temporary folder, which Close removes.
func StartTemporary(o Options) (s *Server, err error) {
	if o.StoreDir, err = os.MkdirTemp("", "pressurelab-"); err != nil {
		return nil, err
	}
	if s, err = Start(o); err != nil {
		return nil, errors.Join(err, os.RemoveAll(o.StoreDir))
	}
	s.temporary = o.StoreDir
	return s, nil
}

func (s *Server) start(storeDir string) (err error) {
	if storeDir != "" {
		if s.storeDir, err = claim(storeDir); err != nil {
			return fmt.Errorf("JetStream: %w", err)
		}
	}
	s.nats.SetLogger(s.log, false, false)
	s.nats.Start()
	select {
	case err := <-s.log.fatal:
		return err
	default:
	}
	if !s.nats.ReadyForConnections(startLimit) {
		return errors.New("not ready after " + startLimit.String())
	}
	if s.storeDir != nil {
		s.storeDir.watch(s.nats, s.log.full)
	}
	return nil
}

// URL is where clients connect.
func (s *Server) URL() string { return s.nats.ClientURL() }

// Close disconnects every client and waits for the server to stop.
func (s *Server) Close() {
	defer os.RemoveAll(s.temporary)
	if s.storeDir != nil {
		s.storeDir.stopWatching()
		defer s.storeDir.lock.Close()
	}
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}
