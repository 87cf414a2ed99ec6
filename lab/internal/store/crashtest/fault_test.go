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

	// Full lets no file be written for a while, once there is a backlog.
	Full bool
}

// underStrace leaves the traced process our own child, so that a kill reaches it.
func underStrace(inject string) []string {
	return []string{
		"strace", "--daemonize", "--follow-forks", "--seccomp-bpf", "--quiet=all", "--output=/dev/null",
		"--trace=pwrite64,fsync,fdatasync", "--inject=" + inject,
	}
}

// A watchedStore says when a write has failed.
type watchedStore struct{ mailbox.Quarantine }

func (s watchedStore) Put(ctx context.Context, records []mailbox.Record) (int, error) {
	n, err := s.Quarantine.Put(ctx, records)
	if err != nil {
		say(failed, "-")
	}
	return n, err
}

// A hollowStore acknowledges what it has not written.
type hollowStore struct{ mailbox.Quarantine }

func (hollowStore) Put(_ context.Context, records []mailbox.Record) (int, error) {
	return len(records), nil
}

// A hastyStore says that it has set aside what it still holds.
type hastyStore struct{ mailbox.Quarantine }

func (hastyStore) SetAside(context.Context, string, error) error { return nil }
