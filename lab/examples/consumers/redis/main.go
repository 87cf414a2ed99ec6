// Redis is a Redis Streams consumer on go-redis that only reads new entries.
//
// An entry that was read and not acknowledged stays with its consumer for ever, even
// when that is dead. -cure claims the entries that have been idle for too long.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/pressurelab/pressurelab/lab/examples/consumers/internal/billing"
)

var stream, group, member = os.Getenv("PRESSURE_TOPIC"), os.Getenv("PRESSURE_GROUP"), os.Getenv("PRESSURE_MEMBER")

func main() {
	cure := flag.Bool("cure", false, "claim the entries that other consumers left")
	flag.Parse()
	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()

	options, err := redis.ParseURL(os.Getenv("PRESSURE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	client := redis.NewClient(options)
	defer client.Close()

	ctx := context.Background() // not stopping: what was read is finished first
	if err := client.XGroupCreateMkStream(ctx, stream, group, "0").Err(); err != nil && !redis.HasErrorPrefix(err, "BUSYGROUP") {
		log.Fatal(err)
	}
	for stopping.Err() == nil {
		if *cure {
			handle(ctx, client, claim)
		}
		handle(ctx, client, read)
	}
}

func read(ctx context.Context, client *redis.Client) ([]redis.XMessage, error) {
	streams, err := client.XReadGroup(ctx, &redis.XReadGroupArgs{
		Streams: []string{stream, ">"}, Group: group, Consumer: member, Count: 10, Block: time.Second,
	}).Result()
	if err != nil {
		return nil, err
	}
	return streams[0].Messages, nil
}

// claim waits for longer than a live consumer takes to finish a read.
func claim(ctx context.Context, client *redis.Client) ([]redis.XMessage, error) {
	entries, _, err := client.XAutoClaim(ctx, &redis.XAutoClaimArgs{
		Stream: stream, Group: group, Consumer: member, MinIdle: 10 * time.Second, Start: "0", Count: 10,
	}).Result()
	return entries, err
}

func handle(ctx context.Context, client *redis.Client, fetch func(context.Context, *redis.Client) ([]redis.XMessage, error)) {
	entries, err := fetch(ctx, client)
	if err != nil && !errors.Is(err, redis.Nil) {
		log.Print(err)
		time.Sleep(time.Second)
	}
	for _, entry := range entries {
		body, _ := entry.Values["data"].(string)
		err := billing.Charge([]byte(body))
		if err == nil {
			err = client.XAck(ctx, stream, group, entry.ID).Err()
		}
		if err != nil {
			log.Print(err)
		}
	}
}
