//go:build !linux

package crashtest

import "errors"

func (service) tearAWrite(func()) error { return errors.ErrUnsupported }

func fillDisk(func()) error { return errors.ErrUnsupported }
