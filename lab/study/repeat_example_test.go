package study_test

import (
	"context"
	"log"
	"os"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/scenario"
	"github.com/pressurelab/pressurelab/lab/study"
)

// Simulated runs differ in their seeds alone. Give lab.Run instead to learn how steady a machine is.
func ExampleRepeat() {
	smoke, err := scenario.Profile("smoke")
	if err != nil {
		log.Fatal(err)
	}
	spread, err := study.Repeat(context.Background(), lab.Simulate, smoke, 2)
	if err != nil {
		log.Fatal(err)
	}
	spread.WriteText(os.Stdout)
	// Output:
	// run 1: pass (seed 7007)
	// run 2: pass (seed 7008)
	//
	// subscriber  phase        figure       min     max     allowed  spread
	// subscriber  baseline     completed/s  1000.0  1000.0  20.0     0.0
	// subscriber  baseline     age_p99_ms   0.0     0.0     20.0     0.0
	// subscriber  (whole run)  completed/s  1000.0  1000.0  20.0     0.0
	// subscriber  (whole run)  age_p99_ms   0.0     0.0     20.0     0.0
	//
	// runs=2 figures=4 too_wide=0 PASS
}
