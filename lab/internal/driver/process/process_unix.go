//go:build unix

package process

import (
	"fmt"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Supported says why programs cannot be run on this system, if that is so.
func Supported() error { return nil }

// lookEvery is how often a group is looked for once its first process has ended.
const lookEvery = 10 * time.Millisecond

// Process is a running command, with all that it has started.
type Process struct {
	*terminal
	cmd    *exec.Cmd
	guard  *guard
	killed atomic.Bool

	mu   sync.Mutex
	gone bool // its number may now be another group's
}

// Start runs a command in a session of its own. Wait must be called.
//
// line is given each line of output and error output, without terminal escapes. Calls do
// not overlap, and it must not keep the bytes.
func Start(command, env []string, line func([]byte)) (_ *Process, err error) {
	if _, err := exec.LookPath(command[0]); err != nil {
		return nil, err
	}
	p := new(Process)
	if p.guard, err = startGuard(); err != nil {
		return nil, fmt.Errorf("cannot start the shell that would clear up after a killed run: %w", err)
	}
	terminal, far, err := openTerminal(line)
	if err != nil {
		p.guard.dismiss()
		return nil, fmt.Errorf("cannot open a terminal: %w", err)
	}
	defer far.Close()
	p.terminal, p.cmd = terminal, p.guard.watched(command)
	p.cmd.Env = env
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = far, far, far
	// The terminal does not control the session. If it did, a shell that dies of SIGTERM
	// would hang up on a child that is still finishing its work.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := p.cmd.Start(); err != nil {
		p.guard.dismiss()
		terminal.close()
		return nil, err
	}
	return p, nil
}

// Terminate, Kill, Freeze and Thaw send SIGTERM, SIGKILL, SIGSTOP and SIGCONT to the group.
func (p *Process) Terminate() { p.signal(unix.SIGTERM) }
func (p *Process) Kill()      { p.killed.Store(true); p.signal(unix.SIGKILL) }
func (p *Process) Freeze()    { p.signal(unix.SIGSTOP) }
func (p *Process) Thaw()      { p.signal(unix.SIGCONT) }

func (p *Process) signal(s unix.Signal) (reached bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.gone && unix.Kill(-p.cmd.Process.Pid, s) == nil
}

// Wait returns once the whole group has ended, and all its output has been read. It says how
// the first process exited: "by SIGKILL", or "with status 3".
func (p *Process) Wait() (exit string) {
	_ = p.cmd.Wait() // the state says it all
	for !p.over() {
		time.Sleep(lookEvery)
	}
	p.Kill() // any that had let go of the terminal
	p.mu.Lock()
	p.gone = true
	p.mu.Unlock()
	p.guard.dismiss()
	p.close()

	status := p.cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return "by " + unix.SignalName(status.Signal())
	}
	return fmt.Sprint("with status ", status.ExitStatus())
}

// over takes any of three signs, since each can fail to come. A daemon that has left the
// group may keep the terminal, and a container may have nobody to reap the group's orphans.
func (p *Process) over() bool { return p.deserted.Load() || !p.signal(0) || p.killed.Load() }
