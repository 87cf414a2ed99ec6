package adapter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
)

const (
	// framing is the most that the codec adds to the names and payload of a run's event.
	framing = 40

	// trialLimit is how long a trial waits for its first, small message.
	trialLimit = time.Second
)

type unsupported struct{ error }

func (unsupported) Is(target error) bool { return target == errors.ErrUnsupported }

// Unsupported is an error that counts as [errors.ErrUnsupported], and so as bad input.
func Unsupported(format string, args ...any) error { return unsupported{fmt.Errorf(format, args...)} }

// MessageSize is the most that one of the run's events takes when it is encoded.
func (e Endpoint) MessageSize() int64 { return int64(e.Setup.Payload+e.Setup.Names) + framing }

// Fits is an error unless a broker that takes messages of up to limit bytes can
// carry the run's largest event. setting is the broker's name for that limit.
func (e Endpoint) Fits(limit int64, setting string) error {
	if size := e.MessageSize(); size > limit {
		return Unsupported("an event takes up to %d bytes with its envelope, and the broker's %s is %d: use a payload of at most %d bytes, or a broker with a higher limit",
			size, setting, limit, max(0, int64(e.Setup.Payload)-(size-limit)))
	}
	return nil
}

// OpenTried is Open for a broker that does not tell its limit on a message. limits names its settings for that.
func OpenTried(ctx context.Context, at Endpoint, d Driver, limits string) (bus.Bus, error) {
	if err := trySize(ctx, at, d, limits); err != nil {
		return nil, err
	}
	b, err := Open(ctx, at, d)
	if err != nil {
		return nil, err
	}
	return b, nil
}

// trySize does as Fits, by trial. On a bus of its own it
// sends a small message, one as large as the run's largest, and then more small ones.
// Only one of those that overtakes it proves it lost: any other trouble is for the
// run to report.
func trySize(ctx context.Context, at Endpoint, d Driver, limits string) error {
	if at.Setup.Payload == 0 {
		return nil
	}
	at.Setup.Run += "trial"
	b, err := Open(ctx, at, d)
	if err != nil {
		return err
	}
	defer b.Close()
	ctx, cancel := context.WithTimeout(ctx, ConnectLimit)
	defer cancel()

	const before, large, after = 1, 2, 3
	arrived := make(chan uint64, 3)
	if b.Subscribe(context.WithoutCancel(ctx), trialSubscriber(arrived)) != nil || b.Publish(ctx, bus.Event{ID: before}) != nil {
		return nil
	}
	select {
	case <-arrived:
	case <-time.After(trialLimit):
		return nil
	}
	_ = b.Publish(ctx, bus.Event{ID: large, Payload: make([]byte, at.MessageSize()-framing/2)}) // the codec adds most of the rest
	for {
		select {
		case id := <-arrived:
			if id != after {
				return nil
			}
			return Unsupported("%v did not carry a trial message of about %d bytes, the size of the largest event with its envelope: use a smaller payload, or raise its %s",
				at, at.MessageSize(), limits)
		case <-time.After(RetryPause):
			_ = b.Publish(ctx, bus.Event{ID: after}) // refused if the large one cost the connection
		case <-ctx.Done():
			return nil
		}
	}
}

// trialSubscriber passes on the IDs of as many events as arrived has room for.
func trialSubscriber(arrived chan<- uint64) bus.Subscriber {
	return bus.Subscriber{
		Name:         "trial",
		Deliver:      func(e bus.Event) { TrySend(arrived, e.ID) },
		Declare:      func(bus.Loss) {},
		Foreign:      func() {},
		Note:         func(string) {},
		Disconnected: func(string) func() { return func() {} },
		Stalled:      func() time.Duration { return 0 },
	}
}
