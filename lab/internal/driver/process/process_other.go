//go:build !unix

package process

const supported = false

// Process cannot be started on this system.
type Process struct{}

// Start returns the error of [Supported].
func Start(Config) (*Process, error) { return nil, Supported() }

func (*Process) Terminate()       {}
func (*Process) Kill()            {}
func (*Process) Freeze()          {}
func (*Process) Thaw()            {}
func (*Process) HoldOutput() bool { return false }
func (*Process) ReleaseOutput()   {}
func (*Process) Flush()           {}
func (*Process) Wait() Exit       { return Exit{} }
