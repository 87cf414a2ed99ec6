//go:build unix

package usage

import (
	"syscall"
	"time"
)

// cpuTime is the process's so far. The runtime's own total moves only when it collects garbage.
func cpuTime() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // which fails only for a bad argument
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}
