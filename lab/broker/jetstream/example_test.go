package jetstream_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/pressurelab/pressurelab/lab/broker/jetstream"
	"github.com/pressurelab/pressurelab/lab/broker/natsserver"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

func ExampleOpen() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	server, err := natsserver.Start(natsserver.Options{StoreDir: dir, SyncAlways: true})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	ctx := context.Background()
	store, err := jetstream.Open(ctx, jetstream.Config{URL: server.URL(), Name: "billing", MaxMessages: 2, Synced: true})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	n, err := store.Put(ctx, []mailbox.Record{{ID: "refund-1"}, {ID: "refund-2"}, {ID: "refund-3"}})
	fmt.Println("stored:", n, "full:", errors.Is(err, mailbox.ErrStoreFull))
	// Output: stored: 2 full: true
}
