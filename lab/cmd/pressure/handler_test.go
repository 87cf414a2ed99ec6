package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// orders writes the scenario of docs/testing.md and its body, and returns the
// flags that run it for ten events.
func orders(t *testing.T) string {
	_, page, _ := strings.Cut(contentOf(t, "../../../docs/testing.md"), "```yaml\n")
	text, _, _ := strings.Cut(page, "```")
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "orders.yaml"), []byte(text), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "orders.jsonl"), []byte("{\"total\": 5}\r\n{\"total\": 7}\r\n"), 0o600))
	return "--set rush.duration=50ms --set billing.role=slow --json - --scenario " + filepath.Join(dir, "orders.yaml")
}

// service counts its requests by what describe makes of them.
func service(t *testing.T, status int, describe func(*http.Request) string) (url string, seen map[string]int) {
	var mu sync.Mutex
	seen = map[string]int{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		seen[describe(r)]++
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	return server.URL, seen
}

func TestAServiceGetsItsSecretsAndTheOutputDoesNot(t *testing.T) {
	url, seen := service(t, http.StatusNoContent, func(r *http.Request) string {
		_, password, _ := r.BasicAuth()
		return strings.Join([]string{password, r.Header.Get("X-Key")}, " ")
	})
	o := pressure(t, orders(t), "--handler", "billing="+strings.Replace(url, "//", "//ann:hunter2@", 1)+"/hunter2", "--handler-header", "X-Key: hunter2,3")

	assert.Equal(t, map[string]int{"hunter2 hunter2,3": 10}, seen)
	assert.Contains(t, o.report(t).Notes, "the handler of billing was the service at "+url)
	assert.NotContains(t, o.stdout+o.stderr, "hunter2")
}

func TestAServicesFailuresAreRetriedAndCountedByCause(t *testing.T) {
	url, seen := service(t, http.StatusServiceUnavailable, func(*http.Request) string { return "POST" })
	r := pressure(t, orders(t), "--handler", "billing="+url).requireStatus(t, failed).report(t)

	assert.Equal(t, 30, seen["POST"], "three attempts each")
	require.Len(t, r.Losses, 1)
	assert.Contains(t, r.Losses[0].Cause, "HTTP 503")
	assert.EqualValues(t, 10, r.Losses[0].Count)
}

func TestAServiceThatAnswers500FailsTheRunWithNoExpectation(t *testing.T) {
	url, _ := service(t, http.StatusInternalServerError, func(*http.Request) string { return "POST" })
	r := pressure(t, orders(t)+" --set expect=null --handler billing="+url).requireStatus(t, failed).report(t)

	assert.Equal(t, "work_done", r.Unmet()[0].Name)
}

func TestASubscriberWithABatchPostsOnlyBatches(t *testing.T) {
	url, seen := service(t, http.StatusOK, func(r *http.Request) string { return r.Header.Get("Content-Type") })
	pressure(t, orders(t)+" --set billing.batch.size=4 --handler billing="+url).report(t)

	assert.Len(t, seen, 1)
	assert.Contains(t, seen, "application/cloudevents-batch+json")
}

func TestAHandlerThatCannotWorkIsRefusedWithoutItsSecrets(t *testing.T) {
	url, _ := service(t, http.StatusOK, func(*http.Request) string { return "" })
	gone := httptest.NewServer(nil)
	gone.Close()
	good := "--handler billing=" + url + "/hunter2 "
	for flags, want := range map[string]string{
		"--handler " + url + "/hunter2?a=b":          "a subscriber's name and a URL",
		"--handler biling=" + url + "/hunter2":       `the subscribers are ["billing"]`,
		"--handler billing=ann:hunter2@localhost":    "starts with http://",
		"--handler billing=" + gone.URL + "/hunter2": "cannot connect to " + gone.URL,
		"--handler-timeout 1s":                       "need --handler",
		good + good:                                  "twice",
		good + "--clock sim":                         "leave out --clock sim",
		good + "--local-workers 2":                   "and workers",
		good + "--handler-timeout 0s":                "must be positive",
		good + "--handler-header hunter2":            "a name and a value",
	} {
		o := pressure(t, orders(t)+" "+flags)
		o.assertRefused(t, want)
		assert.NotContains(t, o.stderr, "hunter2")
	}
}
