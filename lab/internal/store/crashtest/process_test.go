package crashtest

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

const (
	roleVariable = "CRASHTEST_ROLE"
	lifeLimit    = 3 * time.Minute
)

// A role is what a copy of the test binary does instead of testing. One field is set.
type role struct {
	Service *service
	Node    *node
}

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // the failures are meant
	log.SetOutput(os.Stderr)
	encoded, isChild := os.LookupEnv(roleVariable)
	if !isChild {
		goleak.VerifyTestMain(m)
		return
	}
	go func() { // standard input ends when the test does, however it ends
		io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	ctx, cancel := context.WithTimeout(context.Background(), lifeLimit)
	defer cancel()
	var r role
	err := json.Unmarshal([]byte(encoded), &r)
	if r.Service != nil {
		err = r.Service.run(ctx)
	} else if r.Node != nil {
		err = r.Node.run(ctx)
	}
	if err != nil {
		log.Fatal(err)
	}
}

type process struct {
	*exec.Cmd
	lines      *bufio.Scanner
	complaints strings.Builder
}

func spawn(t *testing.T, r role) *process {
	self, err := os.Executable()
	require.NoError(t, err)
	encoded, err := json.Marshal(r)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), lifeLimit+time.Second)
	command := []string{self}
	if r.Service != nil && r.Service.Fault.Inject != "" {
		command = append(underStrace(r.Service.Fault.Inject), self)
	}
	p := &process{Cmd: exec.CommandContext(ctx, command[0], command[1:]...)}
	t.Cleanup(func() { cancel(); p.Wait() })

	p.Env, p.Stderr = append(os.Environ(), fmt.Sprintf("%s=%s", roleVariable, encoded)), &p.complaints
	_, err = p.StdinPipe()
	require.NoError(t, err)
	stdout, err := p.StdoutPipe()
	require.NoError(t, err)
	p.lines = bufio.NewScanner(stdout)
	require.NoError(t, p.Start())
	return p
}
