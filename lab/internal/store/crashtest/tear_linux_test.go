package crashtest

import (
	"bytes"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// tearAWrite lowers the limit on a file's size to just past the store's last
// byte. The system writes up to the limit, refuses the rest, and sends a signal.
// Then the limit is lifted, like a full disk on which room has been made.
func (s service) tearAWrite(armed func()) error {
	end, err := s.endOfStore()
	var limit syscall.Rlimit
	if err := errors.Join(err, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit)); err != nil {
		return err
	}
	refused := make(chan os.Signal, 1)
	signal.Notify(refused, syscall.SIGXFSZ)
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(end + s.Fault.Tear), Max: limit.Max}); err != nil {
		return err
	}
	armed()
	outcome := torn
	select {
	case <-refused:
	case <-time.After(5 * time.Second): // the store went on to another file
		outcome = spared
	}
	defer say(outcome, "-")
	return syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)
}

// fillDisk has the system refuse every write to a file for a moment.
func fillDisk(full func()) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit); err != nil {
		return err
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Max: limit.Max}); err != nil {
		return err
	}
	full()
	defer say(room, "-")
	return syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)
}

// endOfStore is the offset at which the store will next grow: in bbolt's file,
// or in the longest of the blocks that JetStream is filling.
func (s service) endOfStore() (end int, _ error) {
	files := []string{effectsPath(s.Dir)}
	if s.Store == onJetStream {
		files = newestBlocks(s.Dir)
	}
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			return 0, err
		}
		end = max(end, len(bytes.TrimRight(content, "\x00")))
	}
	return end, nil
}

func newestBlocks(dir string) (files []string) {
	streams, _ := filepath.Glob(filepath.Join(dir, "jetstream", "*", "streams", "*", "msgs"))
	for _, stream := range streams {
		blocks, _ := filepath.Glob(filepath.Join(stream, "*.blk"))
		newest := 0
		for _, block := range blocks {
			number, _ := strconv.Atoi(strings.TrimSuffix(filepath.Base(block), ".blk"))
			newest = max(newest, number)
		}
		files = append(files, filepath.Join(stream, strconv.Itoa(newest)+".blk"))
	}
	return files
}
