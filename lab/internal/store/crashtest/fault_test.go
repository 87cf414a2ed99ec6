package crashtest

import (
	"context"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// A fault is what goes wrong with the disk during one life. One field is set.
type fault struct {
	// Inject has strace fail system calls, in the syntax of its inject option.
	Inject string

	// Tear cuts short the write that takes the store's file this many bytes past its end.
	Tear int
}

// underStrace leaves the traced process our own child, so that a kill reaches it.
func underStrace(inject string) []string {
	return []string{
		"strace", "--daemonize", "--follow-forks", "--seccomp-bpf", "--quiet=all", "--output=/dev/null",
		"--trace=pwrite64,fsync,fdatasync", "--inject=" + inject,
	}
}

// A watchedStore says when a write has failed.
type watchedStore struct{ mailbox.Store }

func (s watchedStore) Put(ctx context.Context, records []mailbox.Record) (int, error) {
	n, err := s.Store.Put(ctx, records)
	if err != nil {
		say(failed, "-")
	}
	return n, err
}
