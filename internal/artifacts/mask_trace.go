package artifacts

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
)

// A trace file of kops is a series of records, each a header and a protobuf message. The header has four big-endian
// words: the message's length, its CRC-32C, flags, and its type. The first record names the type of the others,
// which is OpenTelemetry's export request.
const (
	headerSize = 16
	// maxRecord is far more than a batch of 512 spans takes.
	maxRecord = 16 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func isTrace(head []byte) bool {
	if len(head) < headerSize {
		return false
	}
	end := headerSize + int(binary.BigEndian.Uint32(head))
	return end <= len(head) && bytes.HasSuffix(head[headerSize:end], []byte(".ExportTraceServiceRequest"))
}

// copyTrace overwrites secrets with stars, which keeps every length, and corrects the checksums.
func copyTrace(w io.Writer, r io.Reader, redactor *redact.Redactor) (changed bool, err error) {
	var record bytes.Buffer
	for first := true; ; first = false {
		record.Reset()
		err := readRecord(&record, r)
		if err != nil && !errors.Is(err, io.EOF) {
			return false, err
		}
		if !first && record.Len() > headerSize {
			changed = maskRecord(record.Bytes(), redactor) || changed
		}
		_, writeErr := record.WriteTo(w)
		if writeErr != nil || err != nil {
			return changed, writeErr
		}
	}
}

// readRecord returns io.EOF if the file ends before the record does, as it may when kops is killed.
func readRecord(record *bytes.Buffer, r io.Reader) error {
	if _, err := io.CopyN(record, r, headerSize); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(record.Bytes())
	if size > maxRecord {
		return fmt.Errorf("the trace has a record of %d bytes", size)
	}
	_, err := io.CopyN(record, r, int64(size))
	return err
}

func maskRecord(record []byte, redactor *redact.Redactor) (changed bool) {
	body := record[headerSize:]
	before := crc32.Checksum(body, castagnoli)
	var t transcript
	if t.read(body, request, 0) {
		redactor.Overwrite(t.text)
		for _, field := range t.fields {
			copy(field.value, t.text[field.start:])
		}
	} else {
		redactor.Overwrite(body)
	}
	after := crc32.Checksum(body, castagnoli)
	if after != before {
		binary.BigEndian.PutUint32(record[4:], after)
	}
	return after != before
}

// A fieldType is a message of OpenTelemetry's protocol, or a kind of string.
type fieldType uint8

const (
	// opaque is an ID, or a field that holds no text.
	opaque fieldType = iota
	request
	resourceSpans
	resource
	scopeSpans
	scope
	span
	event
	link
	status
	attribute
	value
	array
	attributes
	sentence
	key
	word
)

// schema has the fields that lead to text.
var schema = map[fieldType]map[protowire.Number]fieldType{
	request:       {1: resourceSpans},
	resourceSpans: {1: resource, 2: scopeSpans},
	resource:      {1: attribute},
	scopeSpans:    {1: scope, 2: span},
	scope:         {3: attribute},
	span:          {3: sentence, 5: sentence, 9: attribute, 11: event, 13: link, 15: status},
	event:         {2: sentence, 3: attribute},
	link:          {3: sentence, 4: attribute},
	status:        {2: sentence},
	attribute:     {1: key, 2: value},
	value:         {1: word, 5: array, 6: attributes, 7: word},
	array:         {1: value},
	attributes:    {1: attribute},
}

// endings follow the fields in a transcript, so that an attribute reads as an assignment and a list as a command line.
var endings = map[fieldType]string{sentence: "\n", attribute: "\n", key: "=", word: " "}

// A transcript is the strings of a message as one text.
type transcript struct {
	text   []byte
	fields []stringField
}

// A stringField is a string inside the message, and its place in the transcript.
type stringField struct {
	value []byte
	start int
}

// read reports whether the message is well formed.
func (t *transcript) read(message []byte, of fieldType, depth int) bool {
	const maxDepth = 100
	for len(message) > 0 {
		number, wire, size := protowire.ConsumeField(message)
		if size < 0 || depth > maxDepth {
			return false
		}
		field, kind := message[:size], schema[of][number]
		message = message[size:]
		if wire != protowire.BytesType || kind == opaque {
			continue
		}
		_, _, tagSize := protowire.ConsumeTag(field)
		content, _ := protowire.ConsumeBytes(field[tagSize:])
		if schema[kind] == nil {
			t.fields = append(t.fields, stringField{content, len(t.text)})
			t.text = append(t.text, content...)
		} else if !t.read(content, kind, depth+1) {
			return false
		}
		t.text = append(t.text, endings[kind]...)
	}
	return true
}
