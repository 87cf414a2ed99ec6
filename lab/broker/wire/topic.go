package wire

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// maxLevel keeps a topic well inside every broker's limit.
const maxLevel = 128

// Topic is a run's own name for topic: three levels, with the broker's
// separator between them. Different names give different topics, and no
// character of a name acts as a wildcard or a separator.
func Topic(run, topic, separator string) string {
	return "pressurelab" + separator + literal(run) + separator + literal(topic)
}

// literal keeps letters, digits and hyphens, and writes any other byte as _XX.
func literal(name string) string {
	var level strings.Builder
	for _, c := range []byte(name) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' {
			level.WriteByte(c)
		} else {
			fmt.Fprintf(&level, "_%02X", c)
		}
	}
	if level.Len() == 0 || level.Len() > maxLevel {
		// No escape gives two underscores, so a digest cannot meet a name.
		return fmt.Sprintf("__%x", sha256.Sum256([]byte(name)))
	}
	return level.String()
}
