// Orders is a service that stands in front of a slow warehouse. It takes orders and
// stock levels over HTTP, and passes them on as fast as the warehouse can take them.
//
// An order that it has accepted survives SIGKILL, reaches the warehouse in order for
// its customer, and becomes a dead letter if the warehouse will not have it. Of each
// item's stock levels, only the newest waits, and only in memory.
//
//	go run ./lab/examples/orders
//	curl localhost:8080/events -d '{"kettles": 2}' -H 'ce-type: order' -H 'ce-subject: customer-7' -H 'ce-id: 1'
//	curl localhost:8080/dead-letters
//	curl localhost:8080/metrics
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/pressurelab/pressurelab/lab/durable"
)

const timeout = 10 * time.Second

func main() {
	listen := flag.String("listen", "localhost:8080", "the address to serve on")
	store := flag.String("store", "orders.db", "the file that keeps orders and dead letters")
	warehouse := flag.String("warehouse", "", "the URL to pass events on to; without one they are logged")
	flag.Parse()
	if err := run(*listen, *store, *warehouse); err != nil {
		log.Fatal(err)
	}
}

func run(listen, store, warehouse string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := net.Listen("tcp", listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	db, err := durable.Open(store)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	service, err := open(ctx, db, warehouse)
	if err != nil {
		return err
	}

	server := &http.Server{Handler: service.routes(), ReadTimeout: timeout}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	fmt.Printf("http://%v\n", listener.Addr())
	select {
	case err = <-failed:
	case <-ctx.Done():
	}

	// First the callers, then the backlog. Orders that are left stay in the store.
	patience, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	err = errors.Join(err, server.Shutdown(patience))
	_, unfinished := service.box.Shutdown(patience)
	return errors.Join(err, unfinished)
}
