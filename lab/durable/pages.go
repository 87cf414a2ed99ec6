package durable

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
	"math"
	"os"
	"slices"
)

// bbolt trusts its file. One wrong byte can send it outside the memory map,
// round a loop of pages, or into an allocation that kills the process, and its
// own Tx.Check does the same on a goroutine where nothing can recover. So
// before bbolt follows any pointer, checkPages follows them all with plain,
// bounded reads. The layout below is bbolt's file format 2.
const (
	pageHeaderSize   = 16 // number (8), kind (2), element count (2), overflow pages (4)
	elementSize      = 16
	bucketHeaderSize = 16 // root page (8), sequence (8)

	branchPage   = 0x01
	leafPage     = 0x02
	metaPage     = 0x04
	freelistPage = 0x10

	holdsBucket = 0x01 // in a leaf element's flags
	noFreelist  = math.MaxUint64
	maxDepth    = 64 // of pages and buckets; no file that fits a disk comes near
)

var native = binary.NativeEndian

type meta struct {
	Number             uint64
	Kind               uint16
	_                  [6]byte
	Magic, Version     uint32
	PageSize, _        uint32
	Root, _            uint64
	Freelist, Pages    uint64
	Transaction, Check uint64
}

type pageChecker struct {
	file     *os.File
	pageSize uint64
	claimed  []bool // by page number: each page must have exactly one use
}

func checkPages(path string, pageSize int) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	c := &pageChecker{file: file, pageSize: uint64(pageSize)}
	m, err := c.latestMeta()
	if err != nil {
		return err
	}
	if have := uint64(info.Size()) / c.pageSize; have < m.Pages || m.Pages < 2 {
		return damaged("it is cut short: %d of its %d pages are there", have, m.Pages)
	}
	c.claimed = make([]bool, m.Pages)
	c.claimed[0], c.claimed[1] = true, true
	if _, _, err := c.tree(m.Root, 0); err != nil || m.Freelist == noFreelist {
		return err // without a list, whatever is not in use is free
	}
	if err := c.freelist(m.Freelist); err != nil {
		return err
	}
	if lost := slices.Index(c.claimed, false); lost >= 0 {
		return damaged("page %d is neither in use nor free", lost)
	}
	return nil
}

// latestMeta wants both meta pages whole. bbolt would fall back on the older,
// and so forget the last commit without a word.
func (c *pageChecker) latestMeta() (latest meta, err error) {
	for number := range uint64(2) {
		var m meta
		raw := make([]byte, binary.Size(m))
		if _, err := c.file.ReadAt(raw, int64(number*c.pageSize)); err != nil {
			return latest, err
		}
		if _, err := binary.Decode(raw, native, &m); err != nil {
			return latest, err
		}
		hash := fnv.New64a()
		hash.Write(raw[pageHeaderSize : len(raw)-8])
		if m.Check != hash.Sum64() || m.Number != number || m.Kind != metaPage {
			return latest, damaged("header page %d fails its checksum", number)
		}
		if m.Transaction >= latest.Transaction {
			latest = m
		}
	}
	return latest, nil
}

func (c *pageChecker) claim(number uint64) error {
	if number >= uint64(len(c.claimed)) || c.claimed[number] {
		return damaged("page %d is out of range or has two uses", number)
	}
	c.claimed[number] = true
	return nil
}

// read claims a page and its overflow, and returns them.
func (c *pageChecker) read(number uint64) ([]byte, error) {
	var page []byte
	for i := uint64(0); i == 0 || i <= uint64(native.Uint32(page[12:])); i++ {
		if err := c.claim(number + i); err != nil {
			return nil, err
		}
		page = append(page, make([]byte, c.pageSize)...)
		if _, err := c.file.ReadAt(page[i*c.pageSize:], int64((number+i)*c.pageSize)); err != nil {
			return nil, err
		}
	}
	if native.Uint64(page) != number {
		return nil, malformed(number)
	}
	return page, nil
}

func malformed(number uint64) error { return damaged("page %d is malformed", number) }

func kindAndCount(page []byte) (kind uint16, count uint64) {
	return native.Uint16(page[8:]), uint64(native.Uint16(page[10:]))
}

func (c *pageChecker) freelist(number uint64) error {
	page, err := c.read(number)
	if err != nil {
		return err
	}
	kind, count := kindAndCount(page)
	free := page[pageHeaderSize:]
	if count == math.MaxUint16 { // a longer list starts with its length
		count, free = native.Uint64(free), free[8:]
	}
	if kind != freelistPage || count > uint64(len(free)/8) {
		return malformed(number)
	}
	for i := range count {
		if err := c.claim(native.Uint64(free[8*i:])); err != nil {
			return err
		}
	}
	return nil
}

// tree checks a page and all below it, and returns their first and last key.
func (c *pageChecker) tree(number uint64, depth int) (first, last []byte, err error) {
	page, err := c.read(number)
	if err != nil {
		return nil, nil, err
	}
	return c.node(number, page, depth)
}

func (c *pageChecker) node(number uint64, page []byte, depth int) (first, last []byte, err error) {
	kind, count := kindAndCount(page)
	if kind != leafPage && (kind != branchPage || count == 0) ||
		pageHeaderSize+count*elementSize > uint64(len(page)) || depth > maxDepth {
		return nil, nil, malformed(number)
	}
	for i := range count {
		element := page[pageHeaderSize+i*elementSize:]
		field := func(n int) uint64 { return uint64(native.Uint32(element[4*n:])) }
		start, keySize, valueSize := field(0), field(1), uint64(0) // then the child's number
		if kind == leafPage {
			start, keySize, valueSize = field(1), field(2), field(3) // after the flags
		}
		if start+keySize+valueSize > uint64(len(element)) {
			return nil, nil, malformed(number)
		}
		key, value := element[start:][:keySize], element[start+keySize:][:valueSize]
		if bytes.Compare(key, last) <= 0 {
			return nil, nil, malformed(number)
		}
		if last = key; i == 0 {
			first = key
		}
		switch {
		case kind == branchPage:
			var childFirst []byte
			childFirst, last, err = c.tree(native.Uint64(element[8:]), depth+1)
			if err == nil && !bytes.Equal(childFirst, key) {
				err = malformed(number)
			}
		case field(0)&holdsBucket != 0:
			err = c.bucket(number, value, depth+1)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return first, last, nil
}

// bucket checks a bucket whose header is on page number. A small one has no
// root page, and keeps its only leaf right after the header.
func (c *pageChecker) bucket(number uint64, header []byte, depth int) (err error) {
	switch {
	case len(header) >= bucketHeaderSize && native.Uint64(header) != 0:
		_, _, err = c.tree(native.Uint64(header), depth)
	case len(header) >= bucketHeaderSize+pageHeaderSize && native.Uint16(header[bucketHeaderSize+8:]) == leafPage:
		_, _, err = c.node(number, header[bucketHeaderSize:], depth)
	default:
		err = malformed(number)
	}
	return err
}
