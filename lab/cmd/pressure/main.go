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
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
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

// worse puts what could not be judged at all above a failure, and that above a doubt.
func (s status) worse(other status) status {
	order := []status{passed, inconclusive, failed, couldNotRun, interrupted}
	return order[max(slices.Index(order, s), slices.Index(order, other))]
}

func main() {
	// A write to a closed pipe now fails, where it would have ended the process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	ctx := context.Background()
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		// A terminal that closes may send several, so none counts as a second interrupt.
		var stop context.CancelFunc
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
		defer stop()
	}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, interrupt := context.WithCancel(ctx)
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
	os.Exit(run(ctx, os.Args[1:], whileRead{os.Stdout}, os.Stderr))
}

// whileRead lets a reader such as head leave early without changing the exit status.
type whileRead struct{ io.Writer }

func (w whileRead) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	if errors.Is(err, syscall.EPIPE) {
		return len(p), nil
	}
	return n, err
}

// A console is where a command writes, and the status that it leaves behind.
type console struct {
	stdout, stderr io.Writer
	status         status
}

// print writes a text to standard output, unless making it failed.
func (c *console) print(text []byte, err error) error {
	if err == nil {
		_, err = c.stdout.Write(text)
	}
	return err
}

func (c *console) complain(err error) {
	fmt.Fprintln(c.stderr, "pressure:", err)
	c.status = couldNotRun
}

// run is the whole program but for its signals. The end of ctx is an interrupt.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	c := &console{stdout: stdout, stderr: stderr}
	err := dispatch(ctx, args, c)
	if err != nil {
		c.complain(err)
	}
	if ctx.Err() != nil {
		c.status = interrupted
	}
	return int(c.status)
}
