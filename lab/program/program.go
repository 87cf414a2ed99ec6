// Package program tests a consumer as it is, in any language. Its processes read from a real
// broker with their own client, while the lab overloads, kills and replaces them.
//
// [Check] measures a program and runs the standard trials on it. [Program.As] puts it into
// a scenario of your own. Either way the program takes the broker's address and its names
// from the environment, and gives a receipt for each event: a line of output that holds the
// event's ID, or a call to the lab's stand-in for its downstream service.
//
// Importing this package compiles every broker's client, as package broker does.
package program

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/broker"
	"github.com/pressurelab/pressurelab/lab/internal/driver/launch"
	"github.com/pressurelab/pressurelab/lab/internal/driver/live"
	"github.com/pressurelab/pressurelab/lab/internal/driver/process"
	driver "github.com/pressurelab/pressurelab/lab/internal/driver/program"
	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/report"
)

// Program is a consumer to run. Only Bus and Command are required.
type Program struct {
	Bus     string   // as --bus takes it, such as jetstream or kafka://localhost:9092
	Command []string // the program and its arguments

	// Done matches the line that the program prints after each event. The line holds the
	// event's {{id}}, or the pattern's one group captures its {{id}} or {{number}}. Without
	// Done, a receipt is a call to PRESSURE_DOWNSTREAM.
	Done string

	// Topic and Group are for a program that cannot be told its names. If the broker
	// already has one of them, the run is refused without UseExisting.
	Topic, Group string
	UseExisting  bool

	// Wait is how long to wait for events that do not come. The default is 5 s more than
	// the broker's timeout for a silent member, or a minute if it has none to tell.
	Wait time.Duration

	// StartUp is added to the 30 s that a program is given for its first receipt.
	StartUp time.Duration

	// Progress may be nil. It is told what is going on, a line at a time, from any goroutine.
	Progress func(string)
}

// As returns an option of [lab.Run] that makes a subscriber's members processes of the
// program, and its Bus the run's.
func (p Program) As(subscriber string) (lab.Option, error) {
	config, err := p.config()
	if err != nil {
		return nil, err
	}
	return p.option(subscriber, config)
}

func (p Program) option(subscriber string, config driver.Config) (lab.Option, error) {
	open, err := broker.Opener(p.Bus)
	if err != nil {
		return nil, err
	}
	return func(s *launch.Settings) {
		if s.Bus = open; s.Programs == nil {
			s.Programs = map[string]live.ProgramOpener{}
		}
		s.Programs[subscriber] = config.Open
	}, nil
}

func (p Program) config() (driver.Config, error) {
	c := driver.Config{
		Command: p.Command, Shown: input.ShellWords(p.Command...), Secrets: secrets(p.Bus + " " + strings.Join(p.Command, " ")),
		Topic: p.Topic, Group: p.Group, UseExisting: p.UseExisting, Wait: p.Wait, StartUp: p.StartUp, Hint: p.Progress,
	}
	err := process.Supported()
	switch {
	case err != nil:
	case len(p.Command) == 0 || strings.TrimSpace(p.Command[0]) == "":
		err = errors.New("there is no command to run")
	case p.Bus == "" || strings.EqualFold(p.Bus, report.LocalBus):
		err = errors.New("a program needs a broker: give --bus jetstream, kafka, or a URL that starts with kafka://, amqp://, jetstream:// or redis+streams://")
	case p.UseExisting && p.Topic+p.Group == "":
		err = errors.New("--use-existing is for names that --topic or --group fix")
	case p.Wait < 0 || p.StartUp < 0:
		err = errors.New("--wait and --start-up cannot be negative")
	case p.Done != "":
		if c.Done, err = regexp.Compile(p.Done); err != nil {
			err = fmt.Errorf(`--done is a regular expression, so write \ before any of ( [ . * + ? that stands for itself: %w`, err)
		}
	}
	return c, err
}

var userInfo = regexp.MustCompile(`://([^/@\s]*)@`)

// secrets returns the passwords or tokens of the URLs in some text, in each spelling, longest first.
func secrets(text string) (all []string) {
	for _, match := range userInfo.FindAllStringSubmatch(text, -1) {
		token, typed, hasPassword := strings.Cut(match[1], ":")
		if !hasPassword {
			typed = token
		}
		if plain, _ := url.PathUnescape(typed); plain != "" {
			inURL := url.User(plain).String()
			all = append(all, typed, plain, inURL, strings.ReplaceAll(inURL, ",", "%2C"))
		}
	}
	slices.SortFunc(all, func(a, b string) int { return len(b) - len(a) })
	return all
}
