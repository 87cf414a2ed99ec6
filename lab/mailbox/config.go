package mailbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Config describes a mailbox for payloads of type T. Only a handler is required.
type Config[T any] struct {
	// Classes defaults to one unnamed class of commands that all pass.
	Classes []Class

	// Handle is called for each message. Its context has the values of the message's
	// Put, and ends when Shutdown's does. A panic counts as an error. It must not
	// call [runtime.Goexit], as t.Fatal does.
	Handle func(context.Context, Message[T]) error

	// HandleBatch takes the place of Handle. A batch succeeds or fails as a
	// whole, and holds a key of state, or of Keyed commands, at most once.
	// It must not keep or change the slice.
	// [MessageContext] gives it the values of each Put.
	HandleBatch func(context.Context, []Message[T]) error
	BatchSize   int           // the most in a batch; default 100
	BatchWait   time.Duration // how long a batch may wait to fill; default not at all

	Workers int // how many handlers run at once; default 1

	// A handler that fails is called up to Attempts times in all (default 1).
	// Its worker waits Backoff before the second, and twice as long each time
	// after that, so no later message overtakes one that is being retried.
	// A [Permanent] error is not retried. For a stored message, an error that is
	// the store's uses up no attempt: see [ErrStoreFailed].
	Attempts   int
	Backoff    time.Duration
	MaxBackoff time.Duration // the longest wait; default no limit
	Jitter     float64       // the most of a wait that chance takes off, from 0 to 1

	// Requeue frees the worker while a message waits for its next attempt. Other
	// messages then overtake it, except those of its key if it is state or Keyed.
	// The wait doubles only if there is a MaxBackoff.
	Requeue bool

	// DeadLetter is given a message that has used up its attempts, with the last
	// error. If it fails or panics, a command stays in the mailbox and in the store,
	// holds back its key if it is Keyed, and is offered again: after a second at
	// first, and at least once a minute. It must be safe for concurrent use.
	DeadLetter func(ctx context.Context, message Message[T], cause error) error

	// OnFail is a DeadLetter that cannot fail. With neither, the message is logged
	// with [log/slog], and one that is stored is set aside: see [Mailbox.ListAside].
	// If the store cannot do that, a command stays stored until the next Open, and
	// holds back its key if it is Keyed.
	OnFail func(Message[T], error)

	// OnShed is given each message that Put rejects, or that a policy sheds later.
	// It runs with no lock held, on whichever goroutine caused the loss, so it must
	// be quick and safe for concurrent use.
	OnShed func(Message[T], Reason)

	// Rule is a policy of your own. While a class's policy is in force, Rule
	// judges each of its messages first, knowing how many of the class wait. On
	// entering controlled mode it judges the waiting hints too. It runs under the
	// mailbox's lock, so it must be quick and must not call the mailbox.
	Rule func(message Message[T], waiting int) Verdict

	// Controller switches the policies on and off. Without one they are always on.
	Controller *Controller

	// OnMode is told of each change of mode, in order, with no lock held. The
	// controller waits for it.
	OnMode func(controlled bool)

	// CommandsFirst serves commands before state and hints, as controlled mode does.
	CommandsFirst bool

	// Bound limits what the mailbox holds. The default is no limit.
	Bound Bound

	// Budgets limits each tenant to a number of messages a second, in any mode.
	// Budget that goes unused is lent to the others while little is waiting. A
	// tenant that is not listed can only borrow.
	Budgets map[string]float64

	// Store keeps the messages of Durable classes, of which there must be one. It
	// serves one mailbox at a time. The mailbox does not close it.
	Store Store

	// MaxWriters is how many messages may wait for the store at once. More are
	// rejected without waiting. The default is 4,096.
	MaxWriters int

	// Encode and Decode turn a payload into a record's data and back. Both must
	// be safe for concurrent use. The handler of a stored message gets what Decode
	// returns, with or without a restart. The default is [encoding/json], and Put
	// then rejects a value that would not come back the same.
	Encode func(T) ([]byte, error)
	Decode func([]byte) (T, error)
}

// complete checks what the queue does not, and fills in the defaults.
func (c *Config[T]) complete() error {
	switch {
	case (c.Handle == nil) == (c.HandleBatch == nil):
		return errors.New("set one of Handle and HandleBatch")
	case c.Handle != nil && (c.BatchSize != 0 || c.BatchWait != 0):
		return errors.New("BatchSize and BatchWait need HandleBatch, not Handle")
	case min(c.BatchSize, c.Workers, c.Attempts, c.MaxWriters) < 0 || min(c.BatchWait, c.Backoff, c.MaxBackoff) < 0:
		return errors.New("BatchSize, BatchWait, Workers, Attempts, Backoff, MaxBackoff and MaxWriters cannot be negative")
	case !(c.Jitter >= 0 && c.Jitter <= 1):
		return errors.New("set Jitter to a fraction from 0 to 1")
	case c.DeadLetter != nil && c.OnFail != nil:
		return errors.New("set only one of DeadLetter and OnFail")
	case (c.Encode == nil) != (c.Decode == nil):
		return errors.New("set both Encode and Decode, or neither")
	}
	c.Classes = slices.Clone(c.Classes)
	if len(c.Classes) == 0 {
		c.Classes = []Class{{Kind: Command}}
	}
	named := map[string]bool{}
	for _, class := range c.Classes {
		if err := class.check(named[class.Name], c.Store); err != nil {
			return fmt.Errorf("class %q: %w", class.Name, err)
		}
		named[class.Name] = true
	}
	if c.Store != nil && !slices.ContainsFunc(c.Classes, func(class Class) bool { return class.Use == Durable }) {
		return errors.New("the Store would keep nothing: set Use to Durable on a class, or remove the Store")
	}

	c.BatchSize = cmp.Or(c.BatchSize, 100)
	if c.Handle != nil {
		c.BatchSize = 1
	}
	c.Workers, c.Attempts, c.MaxWriters = cmp.Or(c.Workers, 1), cmp.Or(c.Attempts, 1), cmp.Or(c.MaxWriters, 4096)
	return nil
}

func (c Class) check(repeated bool, store Store) error {
	switch {
	case repeated:
		return errors.New("two classes have this name")
	case c.Kind < State || c.Kind > Command:
		return errors.New("set Kind to State, Hint or Command")
	case c.Use == Durable && store == nil:
		return errors.New("the Durable policy needs a Store")
	case (c.Use == Sample) != (c.KeepOneIn != 0):
		return errors.New("the Sample policy and KeepOneIn go together")
	case c.Order != Oldest && c.Use != Coalesce:
		return errors.New("only the Coalesce policy has an Order")
	case c.Keyed && c.Kind == Hint:
		return errors.New("hints cannot be Keyed")
	case c.MaxWait != 0 && c.Order != Busiest:
		return errors.New("only the Busiest order has a MaxWait")
	}
	return nil
}

// needsClock reports whether any rule depends on the present time. Reading the
// clock costs about as much as queueing a message.
func (c *Config[T]) needsClock() bool {
	return c.Controller != nil || len(c.Budgets) > 0 ||
		slices.ContainsFunc(c.Classes, func(class Class) bool { return class.TTL > 0 || class.MaxWait > 0 })
}
