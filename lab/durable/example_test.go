package durable_test

import (
	"context"
	"errors"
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

// A service that stops between a command's effect and its removal from the store
// gets the command again, under the same ID. Once makes that harmless.
func ExampleDB_Once() {
	dir := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	ctx := context.Background()
	db := must(durable.Open(filepath.Join(dir, "commands.db")))
	defer db.Close()

	deposit := func(ctx context.Context, command mailbox.Message[int]) error {
		applied, err := db.Once(ctx, command.ID, func(state *durable.State) error {
			balance, _ := strconv.Atoi(string(state.Get("balance"))) // none yet is zero
			state.Set("balance", []byte(strconv.Itoa(balance+command.Value)))
			return nil
		})
		fmt.Println(command.ID, "applied:", applied)
		return err
	}
	config := mailbox.Config[int]{
		Classes: []mailbox.Class{{Kind: mailbox.Command, Use: mailbox.Durable}},
		Store:   db.Queue("deposits"),
	}

	// The first life ends before its handler can report success.
	life, end := context.WithCancel(ctx)
	config.Handle = func(ctx context.Context, command mailbox.Message[int]) error {
		err := deposit(ctx, command)
		end()
		<-ctx.Done()
		return errors.Join(err, ctx.Err())
	}
	box := must(mailbox.Open(ctx, config))
	if err := box.Put(ctx, mailbox.Message[int]{ID: "deposit-1", Value: 10}); err != nil {
		log.Fatal(err)
	}
	left, _ := box.Shutdown(life)
	fmt.Println("still stored:", left.Kept)

	config.Handle = deposit
	must(must(mailbox.Open(ctx, config)).Shutdown(ctx))
	fmt.Printf("balance: %s\n", must(db.Value(ctx, "balance")))
	// Output:
	// deposit-1 applied: true
	// still stored: 1
	// deposit-1 applied: false
	// balance: 10
}

func Example() {
	dir := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	ctx, path := context.Background(), filepath.Join(dir, "bank.db")

	db, err := durable.Open(path)
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	box, err := mailbox.Open(ctx, mailbox.Config[int]{
		Classes: []mailbox.Class{{Kind: mailbox.Command, Use: mailbox.Durable}},
		Store:   db.Queue("deposits"),
		Handle: func(ctx context.Context, deposit mailbox.Message[int]) error {
			applied, err := db.Once(ctx, deposit.ID, func(state *durable.State) error {
				balance, _ := strconv.Atoi(string(state.Get("balance")))
				state.Set("balance", []byte(strconv.Itoa(balance+deposit.Value)))
				return nil
			})
			fmt.Println(deposit.ID, "applied:", applied)
			return err
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer box.Shutdown(ctx)
	if err := box.Put(ctx, mailbox.Message[int]{ID: "deposit-1", Value: 10}); err != nil {
		log.Print(err)
	}
	// Output: deposit-1 applied: true
}

// A command that fails is set aside, and can be put back once its cause is mended.
func Example_putBack() {
	dir := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	ctx := context.Background()
	db := must(durable.Open(filepath.Join(dir, "commands.db")))
	defer db.Close()

	config := mailbox.Config[int]{
		Classes: []mailbox.Class{{Kind: mailbox.Command, Use: mailbox.Durable}},
		Store:   db.Queue("refunds"),
		Handle:  func(context.Context, mailbox.Message[int]) error { return errors.New("no such account") },
	}
	box := must(mailbox.Open(ctx, config))
	if err := box.Put(ctx, mailbox.Message[int]{ID: "refund-1", Value: 10}); err != nil {
		log.Fatal(err)
	}
	fmt.Println("set aside:", must(box.Shutdown(ctx)).SetAside)

	config.Handle = func(_ context.Context, refund mailbox.Message[int]) error {
		fmt.Println(refund.ID, "done")
		return nil
	}
	box = must(mailbox.Open(ctx, config))
	if err := putAllBack(ctx, box); err != nil {
		log.Fatal(err)
	}
	fmt.Println("set aside:", must(box.Shutdown(ctx)).SetAside)
	// Output:
	// set aside: 1
	// refund-1 done
	// set aside: 0
}

func putAllBack(ctx context.Context, box *mailbox.Mailbox[int]) error {
	aside, err := box.ListAside(ctx)
	if err != nil {
		return err
	}
	var ids []string
	for _, record := range aside {
		log.Printf("%s failed: %s", record.ID, record.Cause)
		ids = append(ids, record.ID)
	}
	return box.PutBack(ctx, ids...) // or box.Discard, to delete them
}
