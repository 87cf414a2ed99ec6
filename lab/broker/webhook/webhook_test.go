package webhook_test

import (
	"cmp"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pressurelab/pressurelab/lab/broker/webhook"
	"github.com/pressurelab/pressurelab/lab/bus"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func open(t *testing.T, url string, o webhook.Options) *webhook.Service {
	o.Timeout = cmp.Or(o.Timeout, time.Minute)
	s, err := webhook.Open(t.Context(), url, o)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

type request struct {
	*http.Request
	body string
}

// record starts a service that passes on each request that it gets.
func record(t *testing.T) (url string, requests <-chan request) {
	got := make(chan request, 1)
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got <- request{r, string(body)}
		w.WriteHeader(http.StatusAccepted)
	}).URL, got
}

func TestAnEventIsAPostWithCloudEventsHeaders(t *testing.T) {
	url, requests := record(t)
	require.NoError(t, open(t, url, webhook.Options{}).Handle(t.Context(), bus.Event{
		ID: 7, Class: "order", Topic: "shop", Tenant: "Zoë", Key: "a \"b\"\r\n100%", Sequence: 3, Delete: true, Payload: []byte(`{"total": 5}`),
	}))

	r := <-requests
	assert.Equal(t, http.MethodPost, r.Method)
	assert.Equal(t, `{"total": 5}`, r.body)
	for name, want := range map[string]string{
		"content-type": "application/json", "ce-specversion": "1.0", "ce-id": "7", "ce-type": "order", "ce-topic": "shop",
		"ce-tenant": "Zo%C3%AB", "ce-subject": "a%20%22b%22%0D%0A100%25", "ce-sequence": "00000000000000000003", "ce-deleted": "true",
	} {
		assert.Equal(t, want, r.Header.Get(name), name)
	}
}

func TestTheEventsOfTwoRunsAreNotTakenForRepeats(t *testing.T) {
	url, requests := record(t)
	source := func(s *webhook.Service) string {
		require.NoError(t, s.Handle(t.Context(), bus.Event{ID: 1}))
		return (<-requests).Header.Get("ce-source")
	}
	first, second := open(t, url, webhook.Options{}), open(t, url, webhook.Options{})
	original := source(first)
	assert.Equal(t, original, source(first))
	assert.NotEqual(t, original, source(second))
}

func TestABatchIsOneArrayOfCloudEvents(t *testing.T) {
	url, requests := record(t)
	s := open(t, url, webhook.Options{Header: http.Header{"x-team": {"shop"}}})
	require.NoError(t, s.Handle(t.Context(), bus.Event{}))
	source := (<-requests).Header.Get("ce-source")
	require.NoError(t, s.HandleBatch(t.Context(), []bus.Event{
		{ID: 1, Class: "order", Key: "é", Sequence: 1, Payload: []byte(`{"total": 5}`)},
		{ID: 2, Class: "blob", Sequence: 1, Payload: []byte("\"\xff\"")},
	}))

	r := <-requests
	assert.Equal(t, "application/cloudevents-batch+json", r.Header.Get("Content-Type"))
	assert.Equal(t, "shop", r.Header.Get("X-Team"))
	assert.JSONEq(t, fmt.Sprintf(`[
		{"specversion": "1.0", "source": %[1]q, "id": "1", "type": "order", "subject": "é", "sequence": "00000000000000000001",
		 "datacontenttype": "application/json", "data": {"total": 5}},
		{"specversion": "1.0", "source": %[1]q, "id": "2", "type": "blob", "sequence": "00000000000000000001",
		 "datacontenttype": "application/octet-stream", "data_base64": "Iv8i"}]`, source), r.body)
}

func TestAFailureIsOneShortCause(t *testing.T) {
	raw := func(answer string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			io.WriteString(conn, answer)
			conn.Close()
		}
	}
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		timeout time.Duration
		want    string
	}{
		"an error":   {want: "HTTP 503", handler: func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "busy", http.StatusServiceUnavailable) }},
		"a redirect": {want: "HTTP 302", handler: func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) }},
		"no answer":  {want: "timeout", timeout: 50 * time.Millisecond, handler: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }},
		"an answer that never ends": {want: "timeout", timeout: 50 * time.Millisecond, handler: func(w http.ResponseWriter, r *http.Request) {
			http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}},
		"a hang-up":        {want: "connection closed", handler: raw("")},
		"half an answer":   {want: "connection closed", handler: raw("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf")},
		"another protocol": {want: "no valid answer", handler: raw("-ERR unknown command\r\n")},
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t, serve(t, c.handler).URL+"?token=hunter2", webhook.Options{Timeout: c.timeout})
			assert.EqualError(t, s.Handle(t.Context(), bus.Event{}), c.want)
		})
	}
}

func TestAServiceThatHasGoneIsAFailureAndTheRunsEndIsNotATimeout(t *testing.T) {
	server := serve(t, func(http.ResponseWriter, *http.Request) {})
	s := open(t, server.URL, webhook.Options{})
	over, cancel := context.WithDeadline(t.Context(), time.Now())
	defer cancel()
	assert.ErrorIs(t, s.Handle(over, bus.Event{}), context.DeadlineExceeded)

	server.Close()
	assert.EqualError(t, s.Handle(t.Context(), bus.Event{}), "cannot connect")
}

func TestCredentialsAreSentAndNeverShown(t *testing.T) {
	url, requests := record(t)
	s := open(t, strings.Replace(url, "//", "//ann:hunter2,@", 1)+"/hunter2?token=hunter2&tags=a,b", webhook.Options{})
	require.NoError(t, s.Handle(t.Context(), bus.Event{}))

	r := <-requests
	user, password, _ := r.BasicAuth()
	assert.Equal(t, []string{"ann", "hunter2,", "/hunter2", "hunter2", "a,b"}, []string{user, password, r.URL.Path, r.FormValue("token"), r.FormValue("tags")})
	assert.Equal(t, url, s.String())
}

func TestAnyLegalURLIsSentAsItWasWritten(t *testing.T) {
	origin, requests := record(t)
	for _, target := range []string{
		"/users/@ann/inbox", "/a,b/c;d=e:f", "/%2C%2f%40?to=ann@example.com", "/?b=2,3&a=%7e+x;y&flag&=", "/x?", "//x/../y", "/?tls_mode=strict",
	} {
		require.NoError(t, open(t, origin+target+"#a@b", webhook.Options{}).Handle(t.Context(), bus.Event{}))
		assert.Equal(t, target, (<-requests).RequestURI)
	}
}

func TestABadAddressIsExplainedWithoutItsSecrets(t *testing.T) {
	gone := serve(t, nil)
	gone.Close()
	host := gone.Listener.Addr().String()
	for url, want := range map[string]string{
		"ann:hunter2@" + host:                       "starts with http://",
		"http://" + host + "/hunter2@example":       "percent-encoded",
		"http://ann:hunter2/x@" + host:              "percent-encoded",
		"http://" + host + "/hunter2?tls_ca=ca.pem": "need an address for TLS",
		"http://ann:hunter2@" + host + "/hunter2":   "cannot connect to http://" + host,
	} {
		_, err := webhook.Open(t.Context(), url, webhook.Options{})
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAPrivateAuthorityIsNamedInTheURLAndNotSentOn(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { assert.Equal(t, "z=1,2&a=%7e", r.URL.RawQuery) }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	_, err := webhook.Open(t.Context(), server.URL, webhook.Options{})
	assert.ErrorContains(t, err, "certificate")

	ca := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	assert.NoError(t, open(t, server.URL+"?z=1,2&tls_ca="+url.QueryEscape(ca)+"&a=%7e", webhook.Options{}).Handle(t.Context(), bus.Event{}))
}

func TestWorkersKeepTheirConnections(t *testing.T) {
	const workers, rounds = 16, 20
	var connections atomic.Int64
	var together sync.WaitGroup
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		together.Done()
		together.Wait()
		io.WriteString(w, "done")
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	s := open(t, server.URL, webhook.Options{})
	for range rounds {
		together.Add(workers)
		var posting sync.WaitGroup
		for range workers {
			posting.Go(func() { assert.NoError(t, s.Handle(t.Context(), bus.Event{})) })
		}
		posting.Wait()
	}
	assert.Less(t, connections.Load(), int64(4*workers), "for %d requests", workers*rounds)
}
