package mailbox

import (
	"errors"
	"fmt"
	"math"
)

// SetWorkers changes how many handlers run at once. A handler that is running
// is left to finish.
func (m *Mailbox[T]) SetWorkers(n int) error {
	return m.tune(func() error {
		if n < 1 {
			return errors.New("there must be at least one worker")
		}
		m.config.Workers = n
		return nil
	})
}

// SetLimit changes a class's Limit. Nothing that was accepted is shed to meet it.
func (m *Mailbox[T]) SetLimit(class string, limit int) error {
	return m.tune(func() error {
		i := m.classNamed(class)
		switch {
		case i < 0:
			return fmt.Errorf("there is no class %q", class)
		case limit < 0:
			return errors.New("a limit cannot be negative")
		}
		m.queue.SetLimit(i, limit)
		return nil
	})
}

// SetBound changes Config.Bound. Messages that were put while there was no bound
// in bytes count as the Size that they were given.
func (m *Mailbox[T]) SetBound(bound Bound) error {
	return m.tune(func() error {
		if err := m.queue.SetBound(bound.core()); err != nil {
			return err
		}
		m.maxBytes.Store(bound.Bytes)
		return nil
	})
}

// SetBudgets changes Config.Budgets. Every tenant starts afresh.
func (m *Mailbox[T]) SetBudgets(budgets map[string]float64) error {
	m.timed.Store(true)
	return m.tune(func() error { return m.setBudgets(budgets) })
}

func (m *Mailbox[T]) setBudgets(budgets map[string]float64) error {
	if len(budgets) > math.MaxUint16 {
		return errors.New("at most 65,535 tenants can have budgets")
	}
	var (
		tenants map[string]uint16
		rates   []float64
	)
	if len(budgets) > 0 {
		tenants = make(map[string]uint16, len(budgets))
	}
	for tenant, rate := range budgets {
		tenants[tenant], rates = uint16(len(rates)), append(rates, rate)
	}
	if err := m.queue.SetBudgets(rates); err != nil {
		return err
	}
	m.tenants = tenants
	return nil
}

func (m *Mailbox[T]) tune(change func() error) error {
	m.mu.Lock()
	defer m.unlock()
	if err := change(); err != nil {
		return fmt.Errorf("mailbox: %w", err)
	}
	m.closeExpress() // it suits only the settings that the mailbox opened with
	m.dispatch()
	return nil
}
