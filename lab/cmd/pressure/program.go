package main

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/program"
)

// programFlags say how to deal with a user's program.
type programFlags struct {
	Done        string        `placeholder:"REGEX" help:"A line of the program's that matches this and holds a message's id says that the message is done. Without it, a call to PRESSURE_DOWNSTREAM does."`
	Topic       string        `placeholder:"NAME" help:"The topic, queue, subject or stream key of a program that cannot be told one."`
	Group       string        `placeholder:"NAME" help:"Likewise, its group or durable consumer."`
	UseExisting bool          `help:"Go on even if the broker already has that topic or group."`
	Wait        time.Duration `placeholder:"DURATION" help:"How long to wait for events that do not come (default: the broker's timeout and 5s, or 1m)."`
	StartUp     time.Duration `placeholder:"DURATION" help:"Allow this much more than 30s for the program's first receipt."`
}

func (f programFlags) program(c *console, bus string, command []string) program.Program {
	var printing sync.Mutex
	return program.Program{
		Bus: bus, Command: command, Done: f.Done, Topic: f.Topic, Group: f.Group, UseExisting: f.UseExisting, Wait: f.Wait, StartUp: f.StartUp,
		Progress: func(line string) {
			printing.Lock()
			defer printing.Unlock()
			fmt.Fprintln(c.stderr, line)
		},
	}
}

// programsFlags put programs in the place of subscribers' members.
type programsFlags struct {
	Program []string     `sep:"none" placeholder:"NAME=COMMAND" help:"That subscriber's members are processes of a shell command, which read from the broker themselves. May be repeated."`
	Each    programFlags `embed:""`
}

// options checks the flags, for a rig on the real clock in one process or for another.
func (f programsFlags) options(c *console, bus string, inProcess bool) (options []lab.Option, _ error) {
	switch {
	case len(f.Program) == 0 && f.Each != programFlags{}:
		return nil, errors.New("--done, --topic, --group, --use-existing, --wait and --start-up need --program NAME=COMMAND")
	case len(f.Program) > 0 && !inProcess:
		return nil, errors.New("--program starts real processes here: leave out --clock sim and workers")
	case len(f.Program) > 1 && f.Each.Topic+f.Each.Group != "":
		return nil, errors.New("--topic and --group fix the names of one program, and there are several")
	}
	named := map[string]bool{}
	for _, flag := range f.Program {
		name, command, _ := strings.Cut(flag, "=")
		if name = strings.TrimSpace(name); name == "" || strings.TrimSpace(command) == "" || credentials.MatchString(name) {
			return nil, errors.New("--program takes a subscriber's name and a command, as in --program 'billing=python consumer.py'")
		}
		if named[name] {
			return nil, fmt.Errorf("--program names %q twice", name)
		}
		option, err := f.Each.program(c, bus, []string{"sh", "-c", command}).As(name)
		if err != nil {
			return nil, err
		}
		options, named[name] = append(options, option), true
	}
	return options, nil
}
