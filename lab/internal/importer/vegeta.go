package importer

import (
	"bytes"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

type vegetaResult struct {
	Timestamp time.Time // of its start
	Code      int64
	Latency   time.Duration
	BytesOut  int64 `json:"bytes_out"`
}

const encodeFirst = "use the results of an attack, after vegeta encode --to csv or --to json"

func readVegeta(file File) (_ Import, err error) {
	var sent requests
	var size float64
	add := func(result vegetaResult) error {
		if result.Latency < 0 || result.Latency > maxLatency || result.BytesOut < 0 {
			return errors.New("the latency or the size is out of range; " + encodeFirst)
		}
		if result.Code < 200 || result.Code >= 400 {
			sent.failed++
		}
		sent.latencies, size = append(sent.latencies, result.Latency), size+float64(result.BytesOut)
		return sent.add(result.Timestamp)
	}
	switch in := newRecords(file); {
	case bytes.IndexByte(in.head, 0) >= 0:
		err = errors.New("it is binary; " + encodeFirst)
	case bytes.Contains(in.head, []byte(`"latencies"`)):
		err = errors.New("it is a report; " + encodeFirst)
	case in.isJSON():
		err = eachObject(in, add)
	default:
		err = eachRow(in, func(cells []string) bool { return len(cells) >= vegetaColumns }, func(r input.Row) error { return vegetaRow(r, add) })
	}
	if err != nil {
		return Import{}, err
	} else if len(sent.times) == 0 {
		return Import{}, errors.New("it has no requests; " + encodeFirst)
	}
	im := sent.replay("vegeta")
	im.Scenario.Payload = new(scenario.Size(size/float64(len(sent.times)) + 0.5))
	return im, nil
}

// vegetaColumns are the first, which every version has.
const vegetaColumns = 5

func vegetaRow(r input.Row, add func(vegetaResult) error) error {
	if strings.EqualFold(r.Cell(0), "timestamp") { // vegeta writes no header, so people add one
		return nil
	}
	if len(r.Cells) < vegetaColumns {
		return errors.New("the row has too few cells; " + encodeFirst)
	}
	var n [4]int64
	for i, what := range []string{"a Unix time in nanoseconds", "a status code", "a latency in nanoseconds", "a number of bytes"} {
		var err error
		if n[i], err = strconv.ParseInt(r.Cell(i), 10, 64); err != nil {
			return notAsWritten(r.Cell(i), what)
		}
	}
	return add(vegetaResult{time.Unix(0, n[0]), n[1], time.Duration(n[2]), n[3]})
}
