// Package worker puts a run's subscribers in other processes, with NATS between.
//
// The run publishes, and each worker hosts some of the subscribers. Both work out
// the schedule from the scenario, so a worker keeps its own ledgers and histograms,
// and hands in only their results. The server that carries the events carries the
// coordination too.
//
// [Serve] is a worker that stays: it hosts one run after another. [Place] is the
// option that makes a run hire such workers, or start some of its own, which then
// call [ServeParent]. A command line maps onto them like this:
//
//	worker --join URL                Serve(ctx, Config{URL: URL})
//	worker --join URL --store DIR    ... with StoreDir: DIR
//	worker --join URL --store URL2   ... with StoreURL: URL2
//	--bus URL --workers N            Place(Placement{Bus: URL, Workers: N})
//	--bus nats --local-workers N     Place(Placement{Workers: N, Command: argv})
//	--store nats, --store URL        ... with JetStream: that text, and no lab.WithStore
//
// A worker takes a scenario from a run, and checks it against the limits again. It
// takes no path, command, address or password: where it connects and where it
// writes are for whoever starts it to say.
//
// Ages are measured on the run's clock. Each worker's offset from it is estimated
// by round trips, and the report gives the estimate and how wrong it may be.
//
// A worker that dies ends the run, and the report names it. A worker whose run goes
// silent gives up its subscribers and waits for the next.
package worker
