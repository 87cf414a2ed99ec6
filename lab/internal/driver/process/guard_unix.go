//go:build unix

package process

import (
	"os"
	"os/exec"
	"syscall"
)

// guard is a shell that kills a group if this process dies, which it learns from the
// closing of a pipe. Nothing inside this process could act on its own SIGKILL.
type guard struct {
	cmd  *exec.Cmd
	pipe *os.File
}

func startGuard() (*guard, error) {
	input, pipe, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	g := &guard{exec.Command("/bin/sh", "-c", `read group && { read never; kill -s KILL -- "-$group"; }`), pipe}
	g.cmd.Stdin = input
	g.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of what ends our own group
	if err := g.cmd.Start(); err != nil {
		pipe.Close()
		return nil, err
	}
	return g, nil
}

// watched returns a command that names its own group to the guard before it runs, so
// that there is no moment at which it is unwatched.
func (g *guard) watched(command []string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", append([]string{"-c", `echo $$ >&3 && exec "$@" 3>&-`, "sh"}, command...)...)
	cmd.ExtraFiles = []*os.File{g.pipe}
	return cmd
}

func (g *guard) dismiss() {
	_ = g.cmd.Process.Kill()
	_ = g.cmd.Wait()
	g.pipe.Close()
}
