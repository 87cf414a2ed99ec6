// Package mailbox stands between publishers and a handler that may fall behind.
// It need not make a publisher wait for the handler, because it knows what each
// message means, and so what may be compressed or refused.
//
// # Classes
//
// Every message belongs to a [Class] of one of three kinds:
//
//   - [State]: a newer value for a key supersedes the older, so it may be coalesced.
//   - [Hint]: worthless when late, so it may be sampled or expire as well.
//   - [Command]: must be done. It may be refused, but never dropped once accepted.
//
// # Modes
//
// Without a [Controller], each class's policy is always in force. With one, the
// mailbox starts in normal mode, as one first-in, first-out line that sheds
// nothing. When it falls behind it enters controlled mode: the policies apply,
// to the backlog too, and commands are served before hints, and hints before state.
//
// # Promises
//
// A message ends in exactly one way: it is handled, taken by Config.DeadLetter or
// Config.OnFail, set aside in the store, logged as failed, given to Config.OnShed, or
// left over at [Mailbox.Shutdown]. The one exception is a message that the store could
// not answer for; see [Mailbox.Put].
//
// Each key, and each command class, leaves in the order in which it was put,
// whatever the mode. A key of state, or of Keyed commands, has one message under
// way at a time, retries included. What was accepted is never rejected later.
//
// Under the [Durable] policy a message is accepted only when the [Store] has
// synced it, in any mode. A command stays there until it has been handled, or the
// user's own code has taken it. One that fails is otherwise set aside, for
// [Mailbox.PutBack]. After a crash it is delivered again, with the same ID.
//
// # Cost
//
// Goroutines start when there is work and end when there is none, so an idle
// mailbox is about 2 kB of memory and nothing else. A mailbox works inside
// a [testing/synctest] bubble.
package mailbox
