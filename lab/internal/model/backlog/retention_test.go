package backlog

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/modeltest"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
)

func TestEachPartitionKeepsAsManyEventsAsTheBufferAllows(t *testing.T) {
	log, load := modeltest.Load(t, `
classes: [{name: job, kind: command}]
subscribers: [{name: s, consume: {kind: log, partitions: 4}, buffer: {limit: 10, on_full: drop_oldest}}]
phases: [{name: load, duration: 1s, burst: 200}]`)
	s, line := log.Plan.Subscribers[0], new(timeline.Timeline)
	cfg := Config{Consume: *s.Consume, Line: line, Books: books.New(books.Config{Log: log, Line: line, Observer: books.Unobserved{}})}
	g := NewLog(cfg)
	admission := NewAdmission(cfg, g, s.Buffer)
	for _, m := range load {
		l := &lease.Lease{Message: m}
		cfg.Books.Arrived(l)
		admission.Admit(l, nil, false)
	}
	for i := range g.partitions {
		assert.Equal(t, 10, g.partitions[i].unread())
		assert.Greater(t, g.partitions[i].records.Front().ID, uint32(100), "the oldest go first")
	}
}
