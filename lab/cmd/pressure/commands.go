package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

type commands struct {
	Run      runCommand      `cmd:"" default:"withargs" help:"Run a scenario and judge it. This is the default command."`
	Check    checkCommand    `cmd:"" help:"Overload, kill and redeploy your own consumer, and name the messages that it loses."`
	Profiles profilesCommand `cmd:"" help:"List the built-in profiles, or print one to start from."`
	Report   reportCommand   `cmd:"" help:"Check a saved JSON report, and print it again."`
	Compare  compareCommand  `cmd:"" help:"Set two saved reports side by side."`
	Search   searchCommand   `cmd:"" help:"Find how far one setting can go."`
	Advise   adviseCommand   `cmd:"" help:"Find the smallest changes that make a failing scenario pass."`
	Import   importCommand   `cmd:"" help:"Make a scenario of files from Kubernetes, OpenMessaging Benchmark, k6 or vegeta."`
	Schema   schemaCommand   `cmd:"" help:"Print the JSON Schema of scenarios, for an editor."`
	Worker   workerCommand   `cmd:"" help:"Host subscribers for a run elsewhere."`

	LocalWorker localWorkerCommand `cmd:"" hidden:""`

	Version kong.VersionFlag `help:"Print the version."`
}

func (commands) Help() string {
	return `Examples:

	pressure check --bus kafka://localhost:9092 --done 'charged order' -- python consumer.py
	pressure --profile smoke
	pressure --profile sustained-60s --clock sim --html report.html
	pressure profiles burst > mine.yaml
	pressure --scenario mine.yaml --bus nats
	pressure advise --scenario mine.yaml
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
		return errors.New(hideCredentials(err.Error() + "\n" + remedy(args)))
	}
	if err := errors.Join(refuseStrayCredentials(args), refuseRepeats(command)); err != nil {
		return err
	}
	return command.Run()
}

// refuseRepeats stops a flag that takes one value from being given two, of which
// the parser would keep the last.
func refuseRepeats(command *kong.Context) error {
	seen := map[*kong.Flag]bool{}
	for _, step := range command.Path {
		if flag := step.Flag; flag != nil && !flag.IsCumulative() && !flag.IsBool() {
			if seen[flag] {
				return fmt.Errorf("--%s is given twice, and takes one value: leave one out", flag.Name)
			}
			seen[flag] = true
		}
	}
	return nil
}

// A percentage is a flag such as 20%, held as a share of one.
type percentage float64

func (p *percentage) UnmarshalText(text []byte) error {
	share, err := input.ParseFraction(string(text))
	if *p = percentage(share); err != nil || !bytes.HasSuffix(text, []byte("%")) {
		return fmt.Errorf("%q: write a percentage, such as 20%%", text)
	}
	return nil
}

// noteOverrides says which settings of the form NAME=VALUE a later one replaces.
// That is no error, since a script may add to settings that it was given.
func (c *console) noteOverrides(flag string, settings []string, subject func(name, value string) string) {
	earlier := map[string]string{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		key := subject(strings.TrimSpace(name), strings.TrimSpace(value))
		if replaced, ok := earlier[key]; ok && replaced != setting {
			fmt.Fprintf(c.stderr, "note: %s %q takes the place of %q\n", flag, setting, replaced)
		}
		earlier[key] = setting
	}
}

// remedy guesses what was meant by arguments that do not parse.
func remedy(args []string) string {
	first := args[0] // no arguments always parse
	switch {
	case first == "help", first == "version":
		return "write pressure --" + first
	case slices.Contains(scenario.Profiles(), first):
		return "write pressure --profile " + first
	case slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(first)) && first[0] != '-':
		return "write pressure --scenario FILE to run it, or pressure report FILE for a saved report"
	case slices.ContainsFunc(args, oneDash.MatchString):
		return "flags take two dashes, as in --profile"
	}
	return "see pressure --help, or pressure COMMAND --help"
}

var oneDash = regexp.MustCompile(`^-[a-z]{2}`)

// version names the module's version, which from a clone holds the commit.
func version() string {
	words := []string{"pressure"}
	if build, ok := debug.ReadBuildInfo(); ok {
		words = append(words, build.Main.Version)
	}
	return strings.Join(append(words, runtime.Version(), runtime.GOOS+"/"+runtime.GOARCH), " ")
}
