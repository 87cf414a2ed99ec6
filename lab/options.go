package lab

import (
	"context"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/driver/launch"
	"github.com/pressurelab/pressurelab/lab/internal/driver/live"
	"github.com/pressurelab/pressurelab/lab/mailbox"
	"github.com/pressurelab/pressurelab/lab/telemetry"
)

// An Option puts something of your own into a run.
type Option func(*launch.Settings)

func settings(options []Option) launch.Settings {
	s := launch.Settings{Handlers: map[string]live.Handler{}}
	for _, apply := range options {
		apply(&s)
	}
	return s
}

// WithBus carries the events on a bus that open makes when the run starts, and that
// the run closes.
func WithBus[B Bus](open func() B) Option {
	return WithBusOpener(func(context.Context, bus.Setup) (Bus, error) { return open(), nil })
}

// WithBusOpener is [WithBus] for a bus that can fail to open, such as a broker's.
func WithBusOpener(open bus.Opener) Option {
	return func(s *launch.Settings) { s.Bus = open }
}

// Handler handles one event. An error or a panic makes the handling a failure. ctx
// ends when the run does.
type Handler func(ctx context.Context, e Event) error

// WithHandler calls a handler in place of a subscriber's service time, from as many
// goroutines as the subscriber has workers. The declared service time then only
// feeds the predicted queue. The name of a subscriber with copies covers them all.
func WithHandler(subscriber string, handle Handler) Option {
	return WithBatchHandler(subscriber, BatchHandler(live.Each(handle)))
}

// BatchHandler handles up to the subscriber's batch size at once. The events succeed
// or fail together. It must not keep the slice.
type BatchHandler func(ctx context.Context, batch []Event) error

// WithBatchHandler is [WithHandler] for a handler that takes batches.
func WithBatchHandler(subscriber string, handle BatchHandler) Option {
	return func(s *launch.Settings) { s.Handlers[subscriber] = live.Handler(handle) }
}

// WithStore keeps durable classes in stores of your own. open is called for each
// subscriber that has such a class, with a name that no other subscriber or run
// has. A store that is an [io.Closer] is closed when the run ends.
func WithStore(open func(ctx context.Context, name string) (mailbox.Store, error)) Option {
	return func(s *launch.Settings) { s.Store = open }
}

// WithStoreDir keeps the built-in store in a folder that outlasts the run, instead
// of a temporary one. What earlier runs left there is reported and kept.
func WithStoreDir(dir string) Option {
	return func(s *launch.Settings) { s.StoreDir = dir }
}

// WithTelemetry gives the events of package watch to a hub's handlers, through a
// forwarder that holds so many. A capacity of zero is enough for a few windows.
func WithTelemetry(hub *telemetry.Hub, capacity int) Option {
	return func(s *launch.Settings) { s.Hub, s.TelemetryCapacity = hub, capacity }
}

// WithMaxMemory ends a run, with a partial report, once the process's live heap
// passes so many bytes.
func WithMaxMemory(bytes int64) Option {
	return func(s *launch.Settings) { s.MaxMemory = bytes }
}

// InVirtualTime tells [Run] that it is inside a testing/synctest bubble. The
// built-in store is then in memory, and the process's heap and CPU are not measured.
func InVirtualTime() Option {
	return func(s *launch.Settings) { s.Virtual = true }
}

// WithRuns makes [Run] run a scenario n times, and return the worst report. A seed fixes
// the load, but not which of two goroutines that are ready at one instant goes first,
// even in virtual time. A bus whose result depends on that may pass once by luck.
func WithRuns(n int) Option {
	return func(s *launch.Settings) { s.Runs = n }
}
