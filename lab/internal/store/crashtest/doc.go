// Package crashtest has only tests. They run a service built on the public
// mailbox as a process of its own, kill it under load at seeded moments, start
// it again, and at last reconcile what it told its callers with what it did.
// Others try the mailbox's defaults on both stores, and open the stores of past releases.
//
// A killed process loses its memory, but the system keeps what it had written.
// So these tests judge the order of writes and answers, not what a disk keeps
// when the power goes. Handlers fail in every life, and the disk is full in some.
// Under the pressure tag, some also meet writes and syncs that fail, and writes that
// are cut short.
package crashtest
