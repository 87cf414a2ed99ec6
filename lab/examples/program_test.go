//go:build pressure && unix

package examples_test

import (
	"testing"

	"github.com/pressurelab/pressurelab/lab/program"
	"github.com/pressurelab/pressurelab/lab/program/programtest"
)

func TestAConsumerThatAcknowledgesLastLosesNothing(t *testing.T) {
	programtest.Check(t, program.Check{Program: program.Program{
		Bus: "jetstream", Done: "charged order", Command: []string{"go", "run", "./consumers/ackfirst", "--cure"},
	}})
}
