package compare_test

import (
	"log"
	"os"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/compare"
	"github.com/pressurelab/pressurelab/lab/report/internal/fake"
)

// runWith stands in for report.Load, or for a run of the lab.
func runWith(workers string, age report.Millis) *report.Report {
	run := fake.Flawless(`{subscribers: [{name: web, workers: ` + workers + `}], phases: [{name: peak, duration: 10s, rate: 500}]}`)
	run.Edit("peak", "web", func(s *report.Stats) { s.AgeEnd.P99 = age })
	return run.Judged()
}

func ExampleReports() {
	before, after := runWith("8", 40), runWith("4", 130)

	tolerances, err := compare.ParseTolerances("age_p99=10%", "dropped=0")
	if err != nil {
		log.Fatal(err)
	}
	if err := compare.Reports(before, after, tolerances).WriteText(os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// old=pass new=fail
	//
	// The scenarios differ
	//   setting                  old  new
	//   subscribers.web.workers  8    4
	//
	// Checks that changed
	//   check              old           new
	//   healthy_isolation  pass (40 ms)  fail (130 ms)  web in peak
	//
	// Worse by more than the tolerance
	//   phase  who  figure     old     new   change
	//   peak   web  age_p99  40 ms  130 ms  +225.0%
	//
	// REGRESSED
}
