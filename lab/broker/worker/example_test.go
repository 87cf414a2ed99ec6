package worker_test

import (
	"context"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/broker/natsserver"
	"github.com/pressurelab/pressurelab/lab/broker/worker"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// The workers are goroutines here. They would do the same on other machines.
func Example() {
	server, err := natsserver.Start(natsserver.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	for _, name := range []string{"east", "west"} {
		workers.Go(func() {
			if err := worker.Serve(ctx, worker.Config{URL: server.URL(), Name: name}); err != nil {
				log.Fatal(err)
			}
		})
	}

	r, err := lab.Run(ctx, scenario.Scenario{
		Report:      scenario.Brief,
		Subscribers: []scenario.Subscriber{{Name: "web", Count: 3}},
		Phases:      []scenario.Phase{{Name: "burst", Duration: 50 * time.Millisecond, Burst: 100}},
	}, worker.Place(worker.Placement{Workers: 2, Bus: server.URL()}))
	if err != nil {
		log.Fatal(err)
	}
	for _, w := range r.Workers {
		fmt.Println(w.Name, w.Subscribers)
	}
	fmt.Println(r.Verdict, r.Total.Subscribers["web-2"].Completed)
	// Output:
	// east [web-1 web-3]
	// west [web-2]
	// pass 100
}
