// Package storectx is what a mailbox tells the built-in stores through a context.
// Unlike an optional method, a context gets through a user's wrapper of a store,
// and through the handler to durable.DB.Once.
package storectx

import (
	"context"
	"sync"
)

// A Claim is a mailbox's demand to be the only one on its queue. It goes with
// the mailbox's call of Load, and is used by one goroutine at a time.
type Claim struct {
	Queue    string // the same at every opening; empty if the store does not say
	releases []func()
}

// ClaimKey is the context key of a *Claim.
type ClaimKey struct{}

// ClaimOf returns nil if the caller is not a mailbox that is opening.
func ClaimOf(ctx context.Context) *Claim {
	claim, _ := ctx.Value(ClaimKey{}).(*Claim)
	return claim
}

// Grant records that a queue is the mailbox's until release is called.
func (c *Claim) Grant(queue string, release func()) {
	c.Queue, c.releases = queue, append(c.releases, release)
}

// holders has the Claim on each queue that is open in this process, by the queue's identity.
var holders sync.Map

// Take grants the queue with this comparable identity, unless another mailbox of this process has it.
func (c *Claim) Take(queue string, identity any) bool {
	holder, held := holders.LoadOrStore(identity, c)
	if !held {
		c.Grant(queue, func() { holders.Delete(identity) })
	}
	return holder == c
}

// Release gives back what was granted. It may be called again.
func (c *Claim) Release() {
	for _, release := range c.releases {
		release()
	}
	c.releases = nil
}

// A Command is what tells a stored message from others that have its ID.
type Command struct {
	Queue, Class, Tenant, Key string
	Fingerprint               uint64 // covers its payload too
}

// Commands are those of one call of a handler, by ID.
type Commands map[string]Command

// CommandsKey is the context key of Commands.
type CommandsKey struct{}

// CommandOf finds the stored message of that ID, if ctx is its handler's.
func CommandOf(ctx context.Context, id string) (Command, bool) {
	commands, _ := ctx.Value(CommandsKey{}).(Commands)
	command, ok := commands[id]
	return command, ok
}
