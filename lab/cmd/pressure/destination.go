package main

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"
)

// A destination is a file that is known to be writable before there is anything to write.
type destination struct {
	path    string      // absolute, with links followed, so that a link stays one
	mode    fs.FileMode // what the file has, or what a new one would get
	special bool        // a device or a pipe, which must be written and not replaced
}

// reach checks that a file can be replaced, and leaves it as it is.
func reach(path string) (destination, error) {
	existing, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return destination{}, cause(err)
	case existing.IsDir():
		return destination{}, errors.New("it is a folder")
	case !existing.Mode().IsRegular():
		return destination{path: path, special: true}, nil
	case existing.Mode().Perm()&0o222 == 0:
		return destination{}, errors.New("it is read-only")
	default:
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return destination{}, cause(err)
		}
	}

	// The trial's name is as long as that of the temporary file which a write makes.
	trial, err := os.OpenFile(path+rand.Text()[:10], os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o666)
	if err != nil {
		return destination{}, cause(err)
	}
	defer os.Remove(trial.Name())
	defer trial.Close()
	if existing == nil {
		if existing, err = trial.Stat(); err != nil {
			return destination{}, cause(err)
		}
	}
	path, err = filepath.Abs(path)
	return destination{path: path, mode: existing.Mode()}, err
}

// cause leaves out the path, which may be that of a trial file.
func cause(err error) error {
	if onPath, ok := errors.AsType[*fs.PathError](err); ok {
		return onPath.Err
	}
	return err
}

// write replaces the file whole, or not at all.
func (d destination) write(content func(io.Writer) error) error {
	var whole bytes.Buffer
	if err := content(&whole); err != nil {
		return err
	}
	if d.special {
		return os.WriteFile(d.path, whole.Bytes(), 0o666)
	}
	if err := atomic.WriteFile(d.path, &whole); err != nil {
		return err
	}
	_ = os.Chmod(d.path, d.mode) // a new file is private until now; not every file system has modes
	return nil
}

// is reports whether path names this same file.
func (d destination) is(path string) bool {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		path = real
	}
	path, err := filepath.Abs(path)
	return err == nil && !d.special && path == d.path
}
