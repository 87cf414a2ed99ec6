package telemetry_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/pressurelab/pressurelab/lab/telemetry"
)

func Example() {
	// A library defines an event, usually at package level.
	type Size struct{ Bytes int }
	type Entry struct{ Key string }
	evicted := telemetry.NewEvent[Size, Entry]("cache.entry.evicted")

	// An application listens.
	hub := telemetry.NewHub()
	err := evicted.Attach(hub, "print", func(_ context.Context, size Size, entry Entry) {
		fmt.Printf("evicted %s: %d bytes\n", entry.Key, size.Bytes)
	})
	if err != nil {
		log.Fatal(err)
	}

	// The library emits.
	evicted.Emit(context.Background(), hub, Size{Bytes: 512}, Entry{Key: "user/7"})
	// Output: evicted user/7: 512 bytes
}

func ExampleSpan_Run() {
	query := telemetry.NewSpan[string]("db.query")
	hub := telemetry.NewHub()
	err := query.Stop.Attach(hub, "print", func(_ context.Context, stop telemetry.SpanStop, sql string) {
		fmt.Printf("%s: %v\n", sql, stop.Err)
	})
	if err != nil {
		log.Fatal(err)
	}

	_ = query.Run(context.Background(), hub, "SELECT 1", func(context.Context) error {
		return errors.New("connection refused")
	})
	// Output: SELECT 1: connection refused
}
