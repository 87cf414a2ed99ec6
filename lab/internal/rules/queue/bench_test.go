package queue

import (
	"testing"
	"time"
)

func BenchmarkOfferTakeDone(b *testing.B) {
	for name, policy := range map[string]Policy{
		"use=pass":                   {},
		"use=coalesce/order=oldest":  {Use: Coalesce},
		"use=coalesce/order=busiest": {Use: Coalesce, Order: Busiest},
	} {
		b.Run(name, func(b *testing.B) {
			q, err := New(Config[uint32, uint32]{Classes: []Class{{Policy: policy}, {Kind: Hint}, {Kind: Command}}})
			if err != nil {
				b.Fatal(err)
			}
			b.ReportAllocs()
			for i := uint32(0); b.Loop(); i++ {
				now := time.Duration(i)
				q.offer(now, Item[uint32, uint32]{Key: i % 2000, Due: now})
				if q.Len() > 1000 {
					ticket, _ := q.take(now)
					q.done(ticket)
				}
			}
		})
	}
}
