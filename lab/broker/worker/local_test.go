package worker

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
	"github.com/pressurelab/pressurelab/lab/broker/natsbus"
	"github.com/pressurelab/pressurelab/lab/report"
)

// serving lists the process IDs of the workers that have not left in good order.
func serving(t *testing.T, dir string) (pids []int) {
	files, err := os.ReadDir(dir)
	assert.NoError(t, err)
	for _, file := range files {
		pid, err := strconv.Atoi(file.Name())
		assert.NoError(t, err)
		pids = append(pids, pid)
	}
	return pids
}

func TestLocalWorkersNeedNoSetUpAndAreReapedByTheRun(t *testing.T) {
	t.Parallel()
	var pids []int
	dir := t.TempDir()
	r := pass(t, parse(t, short+"\nbus_options: {server_pending_bytes: 1MiB}"), lab.WithBusOpener(natsbus.Embedded()),
		Place(Placement{Workers: 2, Command: workerCommand(dir), JetStream: Embedded}),
		underWay(func() { pids = serving(t, dir) }))

	assert.Equal(t, "embedded NATS", r.Environment.Bus)
	assert.Regexp(t, `^JetStream at .* synced the command to disk \(on local-1, local-2\)$`, r.Environment.Store)
	assert.Empty(t, r.Incidents)
	assert.Empty(t, r.Notes)
	assert.Empty(t, serving(t, dir))
	for _, pid := range pids {
		exists, err := process.PidExists(int32(pid))
		require.NoError(t, err)
		assert.False(t, exists)
	}
}

func TestAKilledWorkerFailsTheRunByNameAndTheRestIsReported(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r := run(t.Context(), t, parse(t, endless), Place(Placement{Workers: 2, Command: workerCommand(dir)}), underWay(func() {
		victim, err := os.FindProcess(serving(t, dir)[0])
		if assert.NoError(t, err) {
			assert.NoError(t, victim.Kill())
		}
	}))

	dead, living := r.Workers[0], r.Workers[1]
	if living.Died {
		dead, living = living, dead
	}
	require.True(t, dead.Died)
	require.False(t, living.Died)
	assert.Equal(t, report.Fail, r.Verdict)
	assert.Equal(t, report.WorkerDied, r.Ending.Reason)
	assert.Empty(t, r.Stuck)
	assert.Equal(t, `worker "`+dead.Name+`" died`, r.Ending.Detail)
	assert.Contains(t, printed(t, r), dead.Name+" died while hosting "+dead.Subscribers[0])
	assert.NotContains(t, r.Total.Subscribers, dead.Subscribers[0])
	assert.Positive(t, r.Total.Subscribers[living.Subscribers[0]].Completed)
	for _, account := range r.Conservation {
		if account.Subscriber == dead.Subscribers[0] {
			assert.Equal(t, account.Published, account.Unaccounted)
		}
	}
}

func TestLocalWorkersExitWhenTheirParentIsKilled(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	parent := exec.CommandContext(t.Context(), os.Args[0], dir, brokertest.NATS(t, brokertest.Config{}), "as-run")
	parent.Env = append(os.Environ(), "TMPDIR="+t.TempDir())
	output, err := parent.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, parent.Start())
	_, err = bufio.NewReader(output).ReadString('\n')
	assert.NoError(t, err)
	assert.Len(t, serving(t, dir), 2)

	require.NoError(t, parent.Process.Kill())
	require.Error(t, parent.Wait())
	assert.Eventually(t, func() bool { return len(serving(t, dir)) == 0 }, eventually, 10*time.Millisecond)
}

func TestALocalWorkerGetsThePasswordWhereNobodyElseCanSeeIt(t *testing.T) {
	t.Parallel()
	const password = "opensesame"
	server := jetStream(t)
	server.User, server.Password = "lab", password
	url, dir, visible := brokertest.NATS(t, server), t.TempDir(), make(chan string, 1)
	ctx, interrupt := context.WithCancel(t.Context())
	s := parse(t, endless)
	s.Subscribers = parse(t, short).Subscribers
	r := run(ctx, t, s, Place(Placement{Workers: 1, Bus: url, JetStream: url, Command: workerCommand(dir)}), underWay(func() {
		defer interrupt()
		started, _ := os.ReadFile(filepath.Join(dir, strconv.Itoa(serving(t, dir)[0])))
		visible <- string(started)
	}))

	started := <-visible
	require.Contains(t, started, "as-worker")
	require.Contains(t, r.Environment.Store, "JetStream at nats://127.0.0.1")
	assert.False(t, strings.Contains(started+saved(t, r)+printed(t, r), password))
}
