//go:build !unix

package process

import (
	"errors"
	"fmt"
	"runtime"
)

// Supported says why programs cannot be run on this system.
func Supported() error {
	return fmt.Errorf("a program is tested with SIGTERM, SIGKILL and SIGSTOP, which %s does not have: use Linux, macOS or WSL (%w)",
		runtime.GOOS, errors.ErrUnsupported)
}

// Process cannot be started on this system.
type Process struct{}

// Start returns the error of [Supported].
func Start(_, _ []string, _ func([]byte)) (*Process, error) { return nil, Supported() }

func (*Process) Terminate()       {}
func (*Process) Kill()            {}
func (*Process) Freeze()          {}
func (*Process) Thaw()            {}
func (*Process) HoldOutput() bool { return false }
func (*Process) ReleaseOutput()   {}
func (*Process) Flush()           {}
func (*Process) Wait() string     { return "" }
