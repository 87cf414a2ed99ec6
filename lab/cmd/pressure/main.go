// Pressure overloads a pub/sub system on purpose, and accounts for every event.
//
//	pressure --profile smoke
//	pressure --profile sustained-60s --clock sim --html report.html
//
// Reports go to standard output, and progress and errors to standard error.
// "pressure --help" lists the commands, and docs/command.md describes them.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/pressurelab/pressurelab/lab/report"
)

// A status is how the process exits. Scripts depend on these numbers.
type status int

const (
	passed       status = 0
	failed       status = 1
	couldNotRun  status = 2
	inconclusive status = 3
	interrupted  status = 130
)

var statusOf = map[report.Verdict]status{report.Pass: passed, report.Fail: failed, report.Inconclusive: inconclusive}

// sameSignal is how long a second signal counts as the first. The timeout command
// sends one to the process and another to its group.
const sameSignal = 300 * time.Millisecond

func main() {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, interrupt := context.WithCancel(context.Background())
	go func() {
		<-signals
		interrupt()
		time.Sleep(sameSignal)
		for len(signals) > 0 {
			<-signals
		}
		<-signals
		os.Exit(int(interrupted))
	}()
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// A console is where a command writes, and the status that it leaves behind.
type console struct {
	stdout, stderr io.Writer
	status         status
}

// run is the whole program but for its signals. The end of ctx is an interrupt.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	c := &console{stdout: stdout, stderr: stderr}
	err := dispatch(ctx, args, c)
	if err != nil {
		fmt.Fprintln(stderr, "pressure:", err)
		c.status = couldNotRun
	}
	if ctx.Err() != nil {
		c.status = interrupted
	}
	return int(c.status)
}
