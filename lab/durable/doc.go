// Package durable keeps accepted commands in one local file, so that they
// outlive the process. It is built on bbolt, and there is no server to start.
//
// A file holds any number of named queues, each a [mailbox.Store]. One
// goroutine owns the file. Whatever callers ask for while it is syncing one
// commit goes into the next, whichever queue it is for, so a lone caller waits
// for one sync and a crowd shares one.
//
// Every write ends in one of three ways:
//
//   - No error: it is synced.
//   - An error that wraps [mailbox.ErrUncertain]: the context ended, or the disk
//     failed, in the middle of its commit. Repeating the write is safe.
//   - Any other error: it did not happen, and never will.
//
// A stored command is delivered again after a crash, under the same ID. To make
// its effect happen once all the same, apply the effect with [DB.Once], which
// commits it in one write with a record of that ID.
//
// [Open] checks the whole file before it trusts it, and never changes a file
// that it refuses.
package durable
