package durable_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"

	"github.com/pressurelab/pressurelab/lab/durable"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func ExampleOpen() {
	dir := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	ctx, path := context.Background(), filepath.Join(dir, "commands.db")

	db := must(durable.Open(path, durable.MaxBytes(64<<20)))
	must(db.Queue("billing").Put(ctx, []mailbox.Record{{ID: "refund-1"}, {ID: "refund-2"}}))
	db.Close()

	db = must(durable.Open(path))
	defer db.Close()
	fmt.Println(must(db.Backlog()))
	for _, command := range must(db.Queue("billing").Load(ctx)) {
		fmt.Println(command.ID)
	}
	// Output:
	// map[billing:2]
	// refund-1
	// refund-2
}

// A crash between a command's effect and its removal from the store brings the
// command back under the same ID. Once makes the second delivery harmless.
func ExampleDB_Once() {
	dir := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	ctx := context.Background()
	db := must(durable.Open(filepath.Join(dir, "commands.db")))
	defer db.Close()

	deposit := func(state *durable.State) error {
		balance, _ := strconv.Atoi(string(state.Get("balance"))) // none yet is zero
		state.Set("balance", []byte(strconv.Itoa(balance+10)))
		return nil
	}
	for _, id := range []string{"deposit-1", "deposit-2", "deposit-2"} {
		fmt.Println(id, "applied:", must(db.Once(ctx, id, deposit)))
	}
	fmt.Printf("balance: %s\n", must(db.Value(ctx, "balance")))
	// Output:
	// deposit-1 applied: true
	// deposit-2 applied: true
	// deposit-2 applied: false
	// balance: 20
}
