//go:build unix

package program_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"

	"github.com/pressurelab/pressurelab/lab/program"
)

func TestMain(m *testing.M) {
	if os.Getenv("PRESSURE_MEMBER") != "" {
		log.Fatal(consume(os.Args[1:]))
	}
	goleak.VerifyTestMain(m)
}

// consumer is the test's own program as a JetStream consumer. For each message it takes
// the steps given, in order. Words that are no step set its other habits.
func consumer(steps string) program.Program {
	p := program.Program{Bus: "jetstream", Command: append([]string{os.Args[0]}, strings.Fields(steps)...)}
	if !slices.Contains(p.Command, "call") {
		p.Done = "^done"
	}
	return p
}

func consume(words []string) error {
	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	conn, err := nats.Connect(os.Getenv("PRESSURE_URL"), nats.ReconnectWait(50*time.Millisecond), nats.MaxReconnects(-1), func(o *nats.Options) error {
		o.AllowReconnect = !slices.Contains(words, "no-reconnect")
		return nil
	})
	if err != nil {
		return err
	}
	js, _ := jetstream.New(conn)
	stream := os.Getenv("PRESSURE_STREAM")
	if slices.Contains(words, "own-stream") {
		stream = "ORDERS"
		if _, err := js.CreateStream(stopping, jetstream.StreamConfig{Name: stream, Subjects: []string{"orders.*"}}); err != nil {
			return err
		}
	}
	c, err := js.CreateOrUpdateConsumer(stopping, stream, jetstream.ConsumerConfig{Durable: os.Getenv("PRESSURE_GROUP"), AckWait: 2 * time.Second})
	if err != nil {
		return err
	}
	for stopping.Err() == nil || slices.Contains(words, "ignore-sigterm") {
		if m, err := c.Next(jetstream.FetchMaxWait(500 * time.Millisecond)); err == nil {
			handle(m, words)
		} else {
			time.Sleep(10 * time.Millisecond)
		}
	}
	os.Exit(0)
	return nil
}

func handle(m jetstream.Msg, steps []string) {
	var order struct {
		ID     string
		Number int
	}
	if err := json.Unmarshal(m.Data(), &order); err != nil {
		log.Fatal(err)
	}
	succeeds := func(path string) bool {
		reply, err := http.Post(os.Getenv("PRESSURE_DOWNSTREAM")+path+order.ID, "", nil)
		return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
	}
	for _, step := range steps {
		switch delivery, _ := m.Metadata(); step {
		case "work":
			time.Sleep(20 * time.Millisecond)
		case "print":
			fmt.Println("done", order.ID)
		case "print-number":
			fmt.Printf("done #%d\n", order.Number)
		case "print-no-id":
			fmt.Println("done")
		case "flood":
			fmt.Println(strings.Repeat("\x07<b>", 1<<19))
		case "look-up":
			succeeds("/orders/")
		case "call":
			if !succeeds("/charges/") && !slices.Contains(steps, "ignore-errors") {
				_ = m.NakWithDelay(100 * time.Millisecond)
				return
			}
		case "skip-repeats":
			if delivery.NumDelivered > 1 {
				_ = m.DoubleAck(context.Background())
				return
			}
		case "ack":
			_ = m.DoubleAck(context.Background())
		case "crash-on-5":
			if order.Number == 5 && delivery.NumDelivered == 1 {
				log.Fatal("the fifth is too much")
			}
		}
	}
}

// together runs subtests at once, whatever -parallel says, since they mostly wait.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}
