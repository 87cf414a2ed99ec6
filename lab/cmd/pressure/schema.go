package main

import "github.com/pressurelab/pressurelab/lab/scenario"

type schemaCommand struct{}

func (schemaCommand) Help() string {
	return `Example:

	pressure schema > scenario.schema.json

An editor with the YAML language server then completes a scenario that starts with:

	# yaml-language-server: $schema=scenario.schema.json`
}

func (schemaCommand) Run(c *console) error { return c.print(scenario.JSONSchema()) }
