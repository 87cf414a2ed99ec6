// Package disk tells what an error says about a disk. It reads text, because
// bbolt and the NATS server pass on the system's words but not its error.
package disk

import (
	"slices"
	"strings"
	"syscall"
)

// Full tells whether err says that there was no room for a write.
func Full(err error) bool { return names(err, syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG) }

// Failed tells whether err says that a disk refused a write, full or not.
func Failed(err error) bool { return Full(err) || names(err, syscall.EIO, syscall.EROFS) }

func names(err error, causes ...syscall.Errno) bool {
	return err != nil && slices.ContainsFunc(causes, func(cause syscall.Errno) bool {
		return strings.HasSuffix(err.Error(), cause.Error())
	})
}
