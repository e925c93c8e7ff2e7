package artifacts

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"pgregory.net/rapid"

	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
)

func field(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

func record(kind uint32, body []byte) (out []byte) {
	for _, word := range []uint32{uint32(len(body)), crc32.Checksum(body, castagnoli), 0, kind} {
		out = binary.BigEndian.AppendUint32(out, word)
	}
	return append(out, body...)
}

// traceOf returns a trace file with one span, which has a command's arguments.
func traceOf(args ...string) []byte {
	var list []byte
	for _, arg := range args {
		list = append(list, field(1, field(1, []byte(arg)))...)
	}
	attribute := field(9, field(1, []byte("args")), field(2, field(5, list)))
	return slices.Concat(
		record(1, field(2, []byte("opentelemetry.proto.collector.trace.v1.ExportTraceServiceRequest"))),
		record(32, field(1, field(2, field(2, field(5, []byte("kops")), attribute)))))
}

func traceStaysReadable(t *rapid.T) {
	redact.Add(secret)
	password := rapid.StringMatching(`[A-Z][A-Zé0-9]{0,150}`).Draw(t, "password")
	stars := func(text string) string { return strings.Repeat("*", len(text)) }
	trace := traceOf("--password", password, "--set=a="+secret, "--token="+password, "kept")
	want := traceOf("--password", stars(password), "--set=a="+stars(secret), "--token="+stars(password), "kept")
	m := masker{redactor: redact.New(nil)}
	var out bytes.Buffer
	changed, err := m.copy(&out, bytes.NewReader(trace))
	if !changed || err != nil || !bytes.Equal(out.Bytes(), want) {
		t.Fatalf("got %q: %v", &out, err)
	}

	out.Reset()
	cut := trace[:len(trace)-rapid.IntRange(1, len(password)).Draw(t, "missing")]
	_, err = m.copy(&out, bytes.NewReader(cut))
	if err != nil || out.Len() != len(cut) || strings.Contains(out.String(), secret) {
		t.Fatalf("cut off, got %q: %v", &out, err)
	}
}

func TestTraceStaysReadable(t *testing.T) { rapid.Check(t, traceStaysReadable) }

// FuzzFile checks that no content stops the masking.
func FuzzFile(f *testing.F) {
	f.Add(traceOf("--password", "x"))
	f.Add([]byte(zipped("token=x")))
	f.Fuzz(func(_ *testing.T, data []byte) {
		_, _ = masker{redactor: redact.New(nil)}.copy(io.Discard, bytes.NewReader(data))
	})
}
