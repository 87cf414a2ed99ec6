// Package study answers the questions that take more than one run.
//
// [Search] finds how far one setting can go: the highest rate that passes, the
// smallest buffer that loses nothing, the fewest workers that meet the SLO.
// [Advise] finds the smallest changes that make a failing scenario pass.
// [Repeat] finds whether runs of one scenario agree well enough to be trusted.
// [Overhead] finds what the lab's own instruments cost.
//
// Search and Repeat take the function that runs a scenario, and the options to give it.
// With lab.Simulate an answer takes seconds and is the same everywhere. With lab.Run
// it is about your bus, your handler and your machine.
package study

import (
	"context"

	"github.com/pressurelab/pressurelab/lab"
)

// A Runner runs a scenario once. [lab.Run] and [lab.Simulate] are Runners.
type Runner func(ctx context.Context, s lab.Scenario, options ...lab.Option) (*lab.Report, error)
