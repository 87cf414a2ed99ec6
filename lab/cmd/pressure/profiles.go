package main

import (
	"fmt"
	"text/tabwriter"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

type profilesCommand struct {
	Name string `arg:"" optional:"" help:"The profile to print, as a scenario file."`
}

func (profilesCommand) Help() string {
	return `Examples:

	pressure profiles
	pressure profiles sustained-60s > mine.yaml`
}

func (cmd profilesCommand) Run(c *console) error {
	if cmd.Name != "" {
		return c.print(scenario.ProfileSource(cmd.Name))
	}
	table := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0)
	for _, name := range scenario.Profiles() {
		profile, err := scenario.Profile(name)
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%v\t%s\n", name, profile.Length(), profile.Description)
	}
	return table.Flush()
}
