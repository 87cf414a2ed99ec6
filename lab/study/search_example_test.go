package study_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/scenario"
	"github.com/pressurelab/pressurelab/lab/study"
)

// The smallest buffer that loses nothing of a spike.
func ExampleSearch() {
	s := lab.Scenario{
		Subscribers: []scenario.Subscriber{{Name: "slow", Role: scenario.Slow, Service: 10 * time.Millisecond}},
		Phases: []scenario.Phase{
			{Name: "spike", Duration: 2 * time.Second, Rate: 350},
			{Name: "quiet", Duration: 10 * time.Second, Rate: 20},
		},
	}
	limit, err := study.Search(context.Background(), lab.Simulate, s, study.Range{Path: "slow.buffer.limit", Low: "1", High: "100000"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(limit.Passing.Value, "is enough, and", limit.Failing.Value, "is not")
	// Output: 500 is enough, and 499 is not
}

// The fewest workers that keep up.
func ExampleLimit_WriteText() {
	s := lab.Scenario{
		Subscribers: []scenario.Subscriber{{Name: "slow", Role: scenario.Slow, Service: 10 * time.Millisecond}},
		Phases:      []scenario.Phase{{Name: "steady", Duration: 5 * time.Second, Rate: 450}},
	}
	limit, err := study.Search(context.Background(), lab.Simulate, s, study.Range{Path: "slow.workers", Low: "2", High: "8"})
	if err != nil {
		log.Fatal(err)
	}
	limit.WriteText(os.Stdout)
	// Output:
	// slow.workers=2  not safe: slow had a queue of 1,250 at the end of steady, and it was still growing
	// slow.workers=4  not safe: slow had a queue of 250 at the end of steady, and it was still growing
	// slow.workers=5  safe
	// slow.workers=6  safe
	// slow.workers=8  safe
	//
	// The lowest safe slow.workers is 5.
	// passes=5 fails=4 PASS
}
