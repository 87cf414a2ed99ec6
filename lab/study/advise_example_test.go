package study_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/scenario"
	"github.com/pressurelab/pressurelab/lab/study"
)

func ExampleAdvise() {
	s := lab.Scenario{
		Classes:     []scenario.Class{{Name: "price", Kind: scenario.State, Keys: 5}},
		Subscribers: []scenario.Subscriber{{Name: "ticker", Service: 10 * time.Millisecond}},
		Phases:      []scenario.Phase{{Name: "open", Duration: 5 * time.Second, Rate: 450}},
	}
	advice, err := study.Advise(context.Background(), s, nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, fix := range advice.Fixes {
		fmt.Println(fix.Set)
	}
	// Output:
	// [ticker.policy.price.use=coalesce]
	// [ticker.workers=5]
}
