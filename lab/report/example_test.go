package report_test

import (
	"fmt"
	"log"

	"github.com/pressurelab/pressurelab/lab/report"
)

func ExampleLoad() {
	r, err := report.Load("../../testdata/format1/report.json")
	if err != nil {
		log.Fatal(err)
	}
	if err := r.Verify(); err != nil {
		log.Fatal(err)
	}
	check, _ := r.Check("healthy_isolation")
	fmt.Println(check)
	fmt.Println(check.Detail)
	// Output:
	// healthy_isolation fail: observed 910 ms, limit 100 ms
	// web-2 in overload; the publisher was blocked for 899 ms
}
