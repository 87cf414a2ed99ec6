package scenario

import (
	"fmt"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

// Canonical spells a path of [Scenario.Set] with positions in place of names, as in
// subscribers.2.workers, so that two paths to one setting are equal.
func (s Scenario) Canonical(path string) (string, error) {
	to, err := s.finder().find(strings.TrimSpace(path))
	if err != nil {
		return "", fmt.Errorf("%s: %w", input.Bare(path), err)
	}
	return strings.Join(to.at, "."), nil
}
