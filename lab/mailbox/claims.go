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

func (r Record) fingerprint() fingerprint {
	digest := sha256.New()
	fmt.Fprintf(digest, "%q%q%q", r.Class, r.Tenant, r.Key)
	digest.Write(r.Data)
	return fingerprint(binary.BigEndian.Uint64(digest.Sum(nil)))
}

func (f fingerprint) suffix() string { return fmt.Sprintf("%s%016x", variantMark, uint64(f)) }

// messageID undoes what name added to a record's ID. A suffix that is not the
// record's own fingerprint is the user's.
func (r Record) messageID() string {
	if !strings.Contains(r.ID, variantMark) {
		return r.ID
	}
	return strings.TrimSuffix(r.ID, r.fingerprint().suffix())
}

// claims says whose each ID in the store is.
type claims struct {
	live  map[string]claim       // each record that the store has, or may have
	aside map[string]fingerprint // so that Discard of one message cannot take another
}

type claim struct {
	fingerprint fingerprint
	holders     int32 // messages that rely on the record
	writes      int32 // of it, in the commit under way
	written     bool  // some write was not certainly refused
}

// name chooses the ID of a record that is about to be written. An ID that has the
// mark already always gets a suffix, so that it cannot be taken for another's variant.
func (c *claims) name(id string, commit *commit) {
	owner, taken := c.aside[id]
	if other, live := c.live[id]; live {
		owner, taken = other.fingerprint, true
	}
	if taken && owner != commit.fingerprint || strings.Contains(id, variantMark) {
		id += commit.fingerprint.suffix()
	}
	claim := c.live[id]
	claim.fingerprint, commit.recordID = commit.fingerprint, id
	claim.writes++
	c.live[id] = claim
}

// answered notes how the write of a record went.
func (c *claims) answered(commit *commit, fate queue.Fate) {
	claim := c.live[commit.recordID]
	claim.writes--
	claim.written = claim.written || fate != queue.NotStored
	if c.live[commit.recordID] = claim; !claim.written && claim.writes == 0 {
		c.forget(commit.recordID)
	}
}

// hold notes that a message relies on its record.
func (c *claims) hold(commit *commit) {
	claim := c.live[commit.recordID]
	claim.fingerprint, claim.written = commit.fingerprint, true
	claim.holders++
	c.live[commit.recordID] = claim
	commit.stored, commit.data = true, nil
}

// shared reports whether another message relies on this one's record.
func (c *claims) shared(commit *commit) bool { return c.live[commit.recordID].holders > 1 }

// release gives up a finished message's hold, and reports whether its record is to
// be removed. If that fails, it may be called again.
func (c *claims) release(commit *commit) bool {
	claim, exists := c.live[commit.recordID]
	if commit.stored {
		commit.stored = false
		claim.holders--
		c.live[commit.recordID] = claim
	}
	return exists && claim.holders == 0 && claim.fingerprint == commit.fingerprint
}

// forget notes that the store does not have these records.
func (c *claims) forget(ids ...string) {
	for _, id := range ids {
		delete(c.live, id)
	}
	if len(c.live) == 0 {
		c.live = map[string]claim{} // a map never shrinks
	}
}

// listAside takes the store's word for what is set aside.
func (c *claims) listAside(aside []Unreadable) {
	c.aside = make(map[string]fingerprint, len(aside))
	for _, u := range aside {
		c.aside[u.ID] = u.fingerprint()
	}
}
