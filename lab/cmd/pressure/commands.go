package main

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/alecthomas/kong"
)

type commands struct {
	Run      runCommand      `cmd:"" default:"withargs" help:"Run a scenario and judge it. This is the default command."`
	Profiles profilesCommand `cmd:"" help:"List the built-in profiles, or print one to start from."`
	Report   reportCommand   `cmd:"" help:"Check a saved JSON report, and print it again."`
	Compare  compareCommand  `cmd:"" help:"Set two saved reports side by side."`
	Search   searchCommand   `cmd:"" help:"Find how far one setting can go."`
	Worker   workerCommand   `cmd:"" help:"Host subscribers for a run elsewhere."`

	LocalWorker localWorkerCommand `cmd:"" hidden:""`

	Version kong.VersionFlag `help:"Print the version."`
}

func (commands) Help() string {
	return `Examples:

	pressure --profile smoke
	pressure --profile sustained-60s --clock sim --html report.html
	pressure profiles burst > mine.yaml
	pressure --scenario mine.yaml --bus nats
	pressure search --profile burst --clock sim --vary slow.buffer.limit=1..100000

"pressure run --help" lists the flags of a run. The exit status is 0 for a pass, 1 for a failure, 2 for bad input or a run that could not start, 3 for an inconclusive run and 130 after an interrupt.`
}

// dispatch parses the arguments and runs the command that they name.
func dispatch(ctx context.Context, args []string, c *console) error {
	answered := false // by --help or --version, after which kong expects not to go on
	parser := kong.Must(new(commands),
		kong.Name("pressure"),
		kong.Description("Overload a pub/sub system on purpose, and account for every event."),
		kong.Vars{"version": version()},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 100}),
		kong.Writers(c.stdout, io.Discard),
		kong.Exit(func(int) { answered = true }),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(c),
	)
	command, err := parser.Parse(args)
	switch {
	case answered:
		return nil
	case err != nil:
		return fmt.Errorf("%s\nsee pressure --help, or pressure COMMAND --help", hideCredentials(err.Error()))
	}
	if err := refuseStrayCredentials(args); err != nil {
		return err
	}
	return command.Run()
}

// version names the module's version, which from a clone holds the commit.
func version() string {
	words := []string{"pressure"}
	if build, ok := debug.ReadBuildInfo(); ok {
		words = append(words, build.Main.Version)
	}
	return strings.Join(append(words, runtime.Version(), runtime.GOOS+"/"+runtime.GOARCH), " ")
}
