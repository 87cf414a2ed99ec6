package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/bus"
)

const asService = "ORDERS_TEST_AS_SERVICE"

func TestMain(m *testing.M) {
	if os.Getenv(asService) == "" {
		os.Exit(m.Run())
	}
	go func() { // it must not outlive a test that dies
		io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	main()
}

// rig makes the service, in a process of its own, the lab's bus. The lab is the shop
// that posts to it, and the warehouse behind it.
type rig struct {
	store  string
	before func(*rig, lab.Event) error // is called ahead of each publication

	process   *exec.Cmd
	warehouse *httptest.Server
	lab       lab.Subscriber
	outage    sync.RWMutex // locked while the warehouse does not answer
	paused    bool

	mu      sync.Mutex
	url     string
	seen    map[string]bool     // by the warehouse
	refused map[string]bool     // by it, and not yet found among the dead letters
	levels  map[string][]uint64 // by item, those that the warehouse has not had
}

func (r *rig) Subscribe(_ context.Context, s lab.Subscriber) error {
	r.lab, r.seen, r.levels = s, map[string]bool{}, map[string][]uint64{}
	r.refused = map[string]bool{}
	return r.start()
}

func (r *rig) start() error {
	r.warehouse = httptest.NewServer(http.HandlerFunc(r.receive))
	r.process = exec.Command(os.Args[0], "-listen", "127.0.0.1:0", "-store", r.store, "-warehouse", r.warehouse.URL)
	r.process.Env, r.process.Stderr = append(os.Environ(), asService+"=1"), os.Stderr
	_, noStdin := r.process.StdinPipe()
	stdout, noStdout := r.process.StdoutPipe()
	if err := errors.Join(noStdin, noStdout, r.process.Start()); err != nil {
		return err
	}
	line, err := bufio.NewReader(stdout).ReadString('\n')
	r.mu.Lock()
	defer r.mu.Unlock()
	r.url = strings.TrimSpace(line)
	return err
}

// kill sends SIGKILL. The warehouse then finishes what it was asked, and nobody hears.
func (r *rig) kill() error {
	err := r.process.Process.Kill()
	r.process.Wait()
	r.resume()
	r.warehouse.Close()
	return err
}

func (r *rig) pause() {
	r.outage.Lock()
	r.paused = true
}

func (r *rig) resume() {
	if r.paused {
		r.paused = false
		r.outage.Unlock()
	}
}

func (r *rig) Close() error {
	return errors.Join(r.awaitDeadLetters(), r.kill())
}

func (r *rig) Publish(ctx context.Context, e lab.Event) error {
	if err := r.before(r, e); err != nil {
		return err
	}
	if e.Class == "stock" {
		r.mu.Lock()
		r.levels[e.Key] = append(r.levels[e.Key], e.ID)
		r.mu.Unlock()
	}
	body, err := json.Marshal(e)
	if err != nil {
		return err
	}
	_, err = r.call(ctx, http.MethodPost, "/events", body, http.Header{
		"Ce-Id": {strconv.FormatUint(e.ID, 10)}, "Ce-Type": {e.Class}, "Ce-Subject": {e.Key}, "Ce-Sequence": {strconv.FormatUint(e.Sequence, 10)},
	})
	return err
}

func (r *rig) call(ctx context.Context, method, path string, body []byte, header http.Header) ([]byte, error) {
	r.mu.Lock()
	request, err := http.NewRequestWithContext(ctx, method, r.url+path, bytes.NewReader(body))
	r.mu.Unlock()
	if err != nil {
		return nil, err
	}
	request.Header = header
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	if answer.StatusCode/100 != 2 {
		return nil, fmt.Errorf("HTTP %d", answer.StatusCode)
	}
	return io.ReadAll(answer.Body)
}

func unwanted(e lab.Event) bool { return e.Class == "order" && e.ID%20 == 0 }

// judge counts a dead letter as a failure that was reported.
func judge(_ context.Context, e lab.Event) error {
	if unwanted(e) {
		return errors.New("dead-lettered")
	}
	return nil
}

// receive is the warehouse, which ignores an ID that it has had.
func (r *rig) receive(w http.ResponseWriter, request *http.Request) {
	var e lab.Event
	err := json.NewDecoder(request.Body).Decode(&e)
	r.outage.RLock()
	defer r.outage.RUnlock()
	switch {
	case err != nil:
		w.WriteHeader(http.StatusBadRequest)
	case unwanted(e):
		if id := request.Header.Get("Idempotency-Key"); r.isNew(id) {
			r.mu.Lock()
			r.refused[id] = true
			r.mu.Unlock()
			r.lab.Deliver(e) // and judge fails it
		}
		w.WriteHeader(http.StatusUnprocessableEntity)
	case r.isNew(request.Header.Get("Idempotency-Key")):
		r.lab.Declare(lab.Loss{Outcome: bus.Replaced, Cause: "a newer level came", IDs: r.supersededBy(e)})
		r.lab.Deliver(e)
	}
}

// supersededBy returns the levels that were coalesced, or lost in a kill, and no longer matter.
func (r *rig) supersededBy(e lab.Event) (older []uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.Index(r.levels[e.Key], e.ID); i >= 0 {
		older, r.levels[e.Key] = r.levels[e.Key][:i], r.levels[e.Key][i+1:]
	}
	return older
}

func (r *rig) isNew(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	seen := r.seen[id]
	r.seen[id] = true
	return !seen
}

// awaitDeadLetters returns once the service has kept every order that the warehouse refused.
func (r *rig) awaitDeadLetters() error {
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Second)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		list, _ := r.call(ctx, http.MethodGet, "/dead-letters", nil, http.Header{})
		r.mu.Lock()
		for line := range bytes.Lines(list) {
			var letter deadLetter
			if json.Unmarshal(line, &letter) == nil {
				delete(r.refused, letter.ID)
			}
		}
		missing := len(r.refused)
		r.mu.Unlock()
		if missing == 0 {
			return nil
		}
	}
	return errors.New("a refused order is not among the dead letters")
}
