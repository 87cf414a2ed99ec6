package webhook

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pressurelab/pressurelab/lab/bus"
)

const (
	jsonType  = "application/json"
	bytesType = "application/octet-stream"
)

// attributes is an event's envelope in the words of CloudEvents 1.0.
func attributes(source string, e bus.Event) map[string]string {
	all := map[string]string{
		"specversion": "1.0",
		"id":          strconv.FormatUint(e.ID, 10),
		"source":      source,
		"type":        e.Class,
		"sequence":    fmt.Sprintf("%020d", e.Sequence), // the extension compares them as text
	}
	for name, value := range map[string]string{"subject": e.Key, "topic": e.Topic, "tenant": e.Tenant} {
		if value != "" {
			all[name] = value
		}
	}
	if e.Delete {
		all["deleted"] = "true"
	}
	return all
}

func contentType(payload []byte) string {
	if json.Valid(payload) && utf8.Valid(payload) {
		return jsonType
	}
	return bytesType
}

func binaryHeader(source string, e bus.Event) http.Header {
	header := http.Header{"Content-Type": {contentType(e.Payload)}}
	for name, value := range attributes(source, e) {
		header.Set("ce-"+name, escape(value))
	}
	return header
}

// escape percent-encodes the bytes that CloudEvents keeps out of a header.
func escape(value string) string {
	var escaped strings.Builder
	for _, c := range []byte(value) {
		if c <= ' ' || c > '~' || c == '"' || c == '%' {
			fmt.Fprintf(&escaped, "%%%02X", c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return escaped.String()
}

func batchBody(source string, batch []bus.Event) ([]byte, error) {
	events := make([]map[string]json.RawMessage, len(batch))
	for i, e := range batch {
		text := attributes(source, e)
		events[i] = make(map[string]json.RawMessage, len(text)+2)
		if text["datacontenttype"] = contentType(e.Payload); text["datacontenttype"] == jsonType {
			events[i]["data"] = e.Payload
		} else {
			text["data_base64"] = base64.StdEncoding.EncodeToString(e.Payload)
		}
		for name, value := range text {
			events[i][name], _ = json.Marshal(value) // no string fails
		}
	}
	return json.Marshal(events)
}
