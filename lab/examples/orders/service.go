package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/durable"
	"github.com/pressurelab/pressurelab/lab/mailbox"
	"github.com/pressurelab/pressurelab/lab/scenario"
	"github.com/pressurelab/pressurelab/lab/telemetry/metrics"
)

//go:embed orders.yaml
var tested []byte

const maxBody = 1 << 20

type event = mailbox.Message[[]byte]

type service struct {
	box         *mailbox.Mailbox[[]byte]
	deadLetters mailbox.Store
	warehouse   string
}

func open(ctx context.Context, db *durable.DB, warehouse string) (*service, error) {
	s := &service{warehouse: warehouse, deadLetters: db.Queue("dead-letters")}
	plan, err := scenario.Parse("orders.yaml", tested)
	if err != nil {
		return nil, err
	}
	config, err := lab.MailboxConfig[[]byte](plan, "orders")
	if err != nil {
		return nil, err
	}
	config.Store, config.Handle, config.DeadLetter = db.Queue("orders"), s.passOn, s.keepDeadLetter
	s.box, err = mailbox.Open(ctx, config)
	return s, err
}

func (s *service) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /events", s.accept)
	mux.HandleFunc("GET /dead-letters", s.listDeadLetters)
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.Mailbox("orders", s.box))
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return mux
}

// accept takes a CloudEvent in binary mode, as pressure --handler sends it.
func (s *service) accept(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	id, class, key := r.Header.Get("ce-id"), r.Header.Get("ce-type"), r.Header.Get("ce-subject")
	if id == "" || key == "" || class != "order" && class != "stock" {
		http.Error(w, "an event needs ce-id, ce-subject, and a ce-type of order or stock", http.StatusBadRequest)
		return
	}
	seq, _ := strconv.ParseUint(r.Header.Get("ce-sequence"), 10, 64) // optional
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()

	switch err := s.box.Put(ctx, event{Value: body, Class: class, Key: key, Seq: seq, ID: r.Header.Get("ce-source") + "#" + id}); {
	case err == nil:
		w.WriteHeader(http.StatusAccepted)
	case errors.Is(err, mailbox.ErrRejected):
		http.Error(w, err.Error(), http.StatusTooManyRequests)
	default: // it may be stored, so the caller must send it again under the same ID
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}

// passOn may repeat an order after a crash, so it gives the warehouse the means to tell.
func (s *service) passOn(ctx context.Context, e event) error {
	if s.warehouse == "" {
		slog.Info("passed on", "class", e.Class, "key", e.Key, "id", e.ID, "body", string(e.Value))
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.warehouse, bytes.NewReader(e.Value))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Idempotency-Key": {e.ID}, "Ce-Type": {e.Class}, "Ce-Subject": {e.Key}}
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	answer.Body.Close()
	if answer.StatusCode/100 == 2 {
		return nil
	}
	err = fmt.Errorf("the warehouse answered %s", answer.Status)
	if answer.StatusCode == http.StatusUnprocessableEntity {
		return mailbox.Permanent(err)
	}
	return err
}

type deadLetter struct {
	ID, Key, Cause string
	Body           []byte
}

// keepDeadLetter returns the store's error, so that an order stays where it was
// until its dead letter is safe.
func (s *service) keepDeadLetter(ctx context.Context, e event, cause error) error {
	if e.Class != "order" {
		return nil // the item's next level makes it good
	}
	data, err := json.Marshal(deadLetter{e.ID, e.Key, cause.Error(), e.Value})
	if err == nil {
		_, err = s.deadLetters.Put(ctx, []mailbox.Record{{ID: e.ID, At: e.At, Data: data}})
	}
	return err
}

func (s *service) listDeadLetters(w http.ResponseWriter, r *http.Request) {
	records, err := s.deadLetters.Load(r.Context())
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/jsonl")
	for _, record := range records {
		fmt.Fprintf(w, "%s\n", record.Data)
	}
}
