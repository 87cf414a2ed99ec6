//go:build unix

package process

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

const (
	// columns is wide, so that a logger which fits its lines to the terminal does not split an ID.
	columns = 1000

	// readsAtOnce is more than a terminal holds, so a flood cannot keep a Flush from returning.
	readsAtOnce = 64

	stopOutput, startOutput = "\x13", "\x11" // Ctrl-S and Ctrl-Q
)

// terminal is the lab's end of a pseudo-terminal.
type terminal struct {
	near     *os.File
	raw      syscall.RawConn
	reading  sync.WaitGroup
	deserted atomic.Bool // no process has the other end

	mu     sync.Mutex
	lines  lines
	buffer [16 << 10]byte
}

func openTerminal(line func([]byte)) (_ *terminal, far *os.File, err error) {
	blocking, far, err := pty.Open()
	if err != nil {
		return nil, nil, err
	}
	defer blocking.Close()
	_ = pty.Setsize(blocking, &pty.Winsize{Rows: 50, Cols: columns}) // it works without
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		far.Close()
		return nil, nil, err
	}
	// Neither can fail on a descriptor that is open.
	_ = unix.SetNonblock(fd, true)
	t := &terminal{near: os.NewFile(uintptr(fd), "terminal"), lines: lines{yield: line}}
	t.raw, _ = t.near.SyscallConn()
	t.reading.Go(func() {
		for !t.deserted.Load() && t.raw.Read(t.read) == nil {
		}
	})
	return t, far, nil
}

// read takes what there is, and reports false if it must wait for more.
func (t *terminal) read(fd uintptr) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for range readsAtOnce {
		switch n, err := unix.Read(int(fd), t.buffer[:]); {
		case n > 0:
			t.lines.write(t.buffer[:n])
		case err == unix.EAGAIN:
			return false
		case err != unix.EINTR:
			t.deserted.Store(true)
			return true
		}
	}
	return true
}

// Flush returns once every line that was printed before the call has been handed over.
func (t *terminal) Flush() { _ = t.raw.Control(func(fd uintptr) { t.read(fd) }) }

// HoldOutput makes the next write to the terminal block, and reports whether it can.
// Systems other than Linux go on taking writes into a buffer.
func (t *terminal) HoldOutput() bool {
	if runtime.GOOS != "linux" {
		return false
	}
	_, err := t.near.WriteString(stopOutput)
	return err == nil
}

// ReleaseOutput follows HoldOutput.
func (t *terminal) ReleaseOutput() { _, _ = t.near.WriteString(startOutput) }

func (t *terminal) close() {
	t.Flush()
	t.near.Close()
	t.reading.Wait()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lines.end()
}
