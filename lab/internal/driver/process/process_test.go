//go:build unix

package process

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

const (
	parentVariable = "PROCESS_TEST_SCRIPT"
	patience       = 30 * time.Second
)

func TestMain(m *testing.M) {
	if script := os.Getenv(parentVariable); script != "" {
		p, _ := Start([]string{"sh", "-c", script}, nil, func(line []byte) { fmt.Println(string(line)) })
		p.Wait()
		return
	}
	goleak.VerifyTestMain(m)
}

type script struct {
	*Process
	wait func() string

	mu    sync.Mutex
	lines []string
}

func run(t *testing.T, text string) *script {
	s := new(script)
	var err error
	s.Process, err = Start([]string{"sh", "-c", text}, nil, func(line []byte) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.lines = append(s.lines, string(line))
	})
	require.NoError(t, err)
	s.wait = sync.OnceValue(s.Wait)
	t.Cleanup(func() { s.Kill(); s.wait() })
	return s
}

func (s *script) printed(line string) bool {
	s.Flush()
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.lines, line)
}

func (s *script) await(t *testing.T, line string) {
	require.Eventually(t, func() bool { return s.printed(line) }, patience, time.Millisecond, "it never printed %q", line)
}

func TestACommandWritesToATerminalAndItsLastWordsAreKept(t *testing.T) {
	s := run(t, `test -t 1 && echo terminal; echo complaint >&2; printf unfinished; exit 3`)
	assert.Equal(t, "with status 3", s.wait())
	assert.Equal(t, []string{"terminal", "complaint", "unfinished"}, s.lines)
}

func TestAChildThatOutlastsItsShellIsWaitedFor(t *testing.T) {
	s := run(t, `sh -c 'trap "sleep 0.2; echo finished; exit" TERM; echo ready; while :; do sleep 0.05; done'; echo never`)
	s.await(t, "ready")
	s.Terminate()
	assert.Equal(t, "by SIGTERM", s.wait())
	assert.Contains(t, s.lines, "finished")
}

func TestAFrozenGroupDoesNothingUntilItIsThawed(t *testing.T) {
	flag := filepath.Join(t.TempDir(), "flag")
	s := run(t, `echo ready; until test -e `+flag+`; do sleep 0.01; done; echo seen`)
	s.await(t, "ready")
	s.Freeze()
	require.NoError(t, os.WriteFile(flag, nil, 0o600))
	time.Sleep(100 * time.Millisecond)
	assert.False(t, s.printed("seen"))
	s.Thaw()
	s.await(t, "seen")
}

func TestHeldOutputStopsAProgramAtItsNextLine(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux blocks the writer")
	}
	passed := filepath.Join(t.TempDir(), "passed")
	s := run(t, `stty -echo; echo ready; read go; echo line; touch `+passed)
	s.await(t, "ready")
	require.True(t, s.HoldOutput())
	_, err := s.near.WriteString("go\n")
	require.NoError(t, err)
	time.Sleep(100 * time.Millisecond)
	assert.NoFileExists(t, passed)
	s.ReleaseOutput()
	s.wait()
	assert.FileExists(t, passed)
}

func TestNoProcessOutlivesAKilledRun(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, unix.Mkfifo(pipe, 0o600))
	parent := exec.Command(os.Args[0])
	parent.Env = append(os.Environ(), parentVariable+`=trap '' HUP TERM; exec 3>`+pipe+`; sleep 600 & echo ready; wait`)
	output, err := parent.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, parent.Start())
	held, err := os.Open(pipe)
	require.NoError(t, err)
	defer held.Close()
	require.True(t, bufio.NewScanner(output).Scan())

	require.NoError(t, parent.Process.Kill())
	require.Error(t, parent.Wait())
	_ = held.SetDeadline(time.Now().Add(patience))
	_, err = io.ReadAll(held)
	assert.NoError(t, err, "the shell or its child still has the pipe open")
}

func TestACommandThatIsNotFoundIsAnError(t *testing.T) {
	_, err := Start([]string{"no-such-consumer"}, nil, nil)
	assert.ErrorIs(t, err, exec.ErrNotFound)
}
