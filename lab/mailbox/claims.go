package mailbox

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/rules/queue"
)

// A store keeps one record for each ID. A message that is put again, as after
// ErrUncertain, shares that record with its earlier self. But another message
// may have the same ID, as when two tenants both count from 1. That one's record
// has its fingerprint added to its ID, after this mark.
const variantMark = "#variant-"

// fingerprint tells apart messages that have one ID.
type fingerprint uint64

func fingerprintOf(class, tenant, key string, data []byte) fingerprint {
	digest := sha256.New()
	fmt.Fprintf(digest, "%q%q%q", class, tenant, key)
	digest.Write(data)
	return fingerprint(binary.BigEndian.Uint64(digest.Sum(nil)))
}

// messageID undoes what name added to a record's ID.
func messageID(recordID string) string {
	if at := len(recordID) - len(variantMark) - 16; at > 0 && strings.HasPrefix(recordID[at:], variantMark) {
		return recordID[:at]
	}
	return recordID
}

// claims has an entry for each record that the store has, or may have.
type claims map[string]claim

type claim struct {
	fingerprint fingerprint
	holders     int32 // messages that rely on the record
	writes      int32 // of it, in the commit under way
	written     bool  // some write was not certainly refused
}

func (c *claims) set(id string, to claim) {
	if *c == nil {
		*c = claims{}
	}
	(*c)[id] = to
}

// name chooses the ID of a record that is about to be written.
func (c *claims) name(id string, commit *commit) {
	if other, taken := (*c)[id]; taken && other.fingerprint != commit.fingerprint {
		id = fmt.Sprintf("%s%s%016x", id, variantMark, commit.fingerprint)
	}
	claim := (*c)[id]
	claim.fingerprint, commit.recordID = commit.fingerprint, id
	claim.writes++
	c.set(id, claim)
}

// answered notes how the write of a record went.
func (c *claims) answered(commit *commit, fate queue.Fate) {
	claim := (*c)[commit.recordID]
	claim.writes--
	claim.written = claim.written || fate != queue.NotStored
	if c.set(commit.recordID, claim); !claim.written && claim.writes == 0 {
		c.forget(commit.recordID)
	}
}

// hold notes that a message relies on its record.
func (c *claims) hold(commit *commit) {
	claim := (*c)[commit.recordID]
	claim.fingerprint, claim.written = commit.fingerprint, true
	claim.holders++
	c.set(commit.recordID, claim)
	commit.stored, commit.data = true, nil
}

// release gives up a finished message's hold, and reports whether its record is to
// be removed. If that fails, it may be called again.
func (c *claims) release(commit *commit) bool {
	claim, exists := (*c)[commit.recordID]
	if commit.stored {
		commit.stored = false
		claim.holders--
		c.set(commit.recordID, claim)
	}
	return exists && claim.holders == 0 && claim.fingerprint == commit.fingerprint
}

// forget notes that the store does not have these records.
func (c *claims) forget(ids ...string) {
	for _, id := range ids {
		delete(*c, id)
	}
	if len(*c) == 0 {
		*c = nil // a map never shrinks
	}
}
