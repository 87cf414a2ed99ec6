package mailbox_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/pressurelab/pressurelab/lab/durable"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// A bus that sends to each subscriber in turn stops when one of them does. With
// a mailbox for each, a stuck subscriber only skips prices that are out of date.
func Example() {
	ctx := context.Background()
	stuck, resume := make(chan struct{}), make(chan struct{})

	show := func(_ context.Context, m mailbox.Message[int]) error {
		if m.Value == 100 {
			close(stuck)
			<-resume
		}
		fmt.Println("handled", m.Key, m.Value)
		return nil
	}

	box, err := mailbox.Open(ctx, mailbox.Config[int]{
		Classes: []mailbox.Class{{Kind: mailbox.State, Use: mailbox.Coalesce}},
		Handle:  show,
		OnShed:  func(m mailbox.Message[int], why mailbox.Reason) { fmt.Println(why, m.Key, m.Value) },
	})
	if err != nil {
		log.Fatal(err)
	}

	for price := 100; price <= 103; price++ {
		if err := box.Put(ctx, mailbox.Message[int]{Key: "tea", Value: price}); err != nil {
			log.Fatal(err)
		}
		<-stuck
	}
	close(resume)
	if _, err := box.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// replaced tea 101
	// replaced tea 102
	// handled tea 100
	// handled tea 103
}

// A service accepts orders while its warehouse is down, is stopped, and ships
// them when it starts again.
func Example_restart() {
	type Order struct {
		Item     string
		Quantity int
	}
	dir, err := os.MkdirTemp("", "orders")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	// serve is one life of the service. It may drain until patience ends.
	serve := func(patience context.Context, ship func(context.Context, mailbox.Message[Order]) error, orders ...Order) {
		ctx := context.Background()
		db, err := durable.Open(filepath.Join(dir, "orders.db"))
		if err != nil {
			log.Fatal(err)
		}
		defer db.Close()
		box, err := mailbox.Open(ctx, mailbox.Config[Order]{
			Classes: []mailbox.Class{{Name: "order", Kind: mailbox.Command, Use: mailbox.Durable, Always: true}},
			Store:   db.Queue("orders"),
			Handle:  ship,
		})
		if err != nil {
			log.Fatal(err)
		}
		for _, order := range orders {
			if err := box.Put(ctx, mailbox.Message[Order]{Class: "order", Value: order}); err != nil {
				fmt.Println("not accepted:", err)
			}
		}
		if _, err := box.Shutdown(patience); err != nil {
			fmt.Println(err)
		}
		s := box.Snapshot()
		fmt.Printf("replayed=%d offered=%d completed=%d left=%d controlled=%t\n",
			s.Replayed, s.Offered, s.Completed, s.Waiting+s.Handling, s.Controlled)
	}

	none, cancel := context.WithCancel(context.Background())
	cancel()
	serve(none, func(ctx context.Context, _ mailbox.Message[Order]) error {
		<-ctx.Done() // the warehouse does not answer
		return ctx.Err()
	}, Order{"kettle", 1}, Order{"cup", 6})

	serve(context.Background(), func(_ context.Context, m mailbox.Message[Order]) error {
		fmt.Println("shipped", m.Value.Quantity, m.Value.Item)
		return nil
	}, Order{"spoon", 6})
	// Output:
	// mailbox: shut down with 0 messages abandoned and 2 kept in the store: context canceled
	// replayed=0 offered=2 completed=0 left=2 controlled=false
	// shipped 1 kettle
	// shipped 6 cup
	// shipped 6 spoon
	// replayed=2 offered=1 completed=3 left=0 controlled=false
}
