package redact

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// awkward has what JSON and XML must escape. No other test text has Q or Z.
const awkward = `Q<é>&"Z'\]]`

func through(open func(io.Writer) io.WriteCloser, text []byte, size int) []byte {
	var out bytes.Buffer
	w := open(&out)
	for part := range slices.Chunk(text, size) {
		_, _ = w.Write(part)
	}
	w.Close()
	return out.Bytes()
}

// texts draws strings with secrets, beginnings of secrets and markup.
var texts = rapid.Custom(func(t *rapid.T) string {
	parts := rapid.SliceOfN(rapid.SampledFrom([]string{
		awkward, "123456", "password", "token", "data", "value", "name", ": ", "=", `"`, "'", "\n", " ", "\\", "<", "</", ">", "]>", "&", "é", "x", "{", "|",
		"-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----", "AAAABBBBCCCCDDDDEEEE", "://a:", "@", "Cookie: a=", "mysql -p",
	}), 0, 12).Draw(t, "parts")
	return strings.Join(parts, "")
})

func jsonStaysValid(t *rapid.T) {
	type item struct {
		Fields   map[string]string
		Password int
		State    string
	}
	var items []item
	for _, fields := range rapid.SliceOfN(rapid.MapOfN(texts, texts, 0, 3), 1, 4).Draw(t, "items") {
		items = append(items, item{fields, rapid.SampledFrom([]int{-1, 123456, 91234567}).Draw(t, "number"), "failed"})
	}
	text, _ := json.Marshal(items)
	if rapid.Bool().Draw(t, "indent") {
		text, _ = json.MarshalIndent(items, "", " ")
	}
	masked := through(knowing(awkward, "123456").JSONWriter, text, rapid.IntRange(1, 500).Draw(t, "size"))
	var got []struct{ State string }
	err := json.Unmarshal(masked, &got)
	if err != nil || len(got) != len(items) || bytes.ContainsAny(masked, "QZ") || bytes.Count(masked, []byte(`"failed"`)) != len(items) {
		t.Fatalf("%s\nbecame %s: %v", text, masked, err)
	}
}

func TestJSONStaysValid(t *testing.T) { rapid.Check(t, jsonStaysValid) }

func FuzzJSON(f *testing.F) { f.Fuzz(rapid.MakeFuzz(jsonStaysValid)) }

func xmlStaysValid(t *rapid.T) {
	type testCase struct {
		Name    string  `xml:"name,attr"`
		Class   string  `xml:"classname,attr"`
		Time    float64 `xml:"time,attr"`
		Failure string  `xml:"failure"`
		Output  struct {
			Text string `xml:",cdata"`
		} `xml:"system-out"`
	}
	type testsuite struct {
		Cases []testCase `xml:"testcase"`
	}
	var suite testsuite
	for range rapid.IntRange(1, 4).Draw(t, "cases") {
		c := testCase{Name: texts.Draw(t, "name"), Class: "kept", Time: 0.123456, Failure: texts.Draw(t, "failure")}
		// The encoder splits a section at "]]>", and so would split the secret.
		c.Output.Text = strings.ReplaceAll(texts.Draw(t, "output"), awkward, awkward+" ")
		suite.Cases = append(suite.Cases, c)
	}
	text, _ := xml.MarshalIndent(suite, "", rapid.SampledFrom([]string{"", " "}).Draw(t, "indent"))
	masked := through(knowing(awkward, "123456", "failure").XMLWriter, append([]byte(xml.Header), text...), rapid.IntRange(1, 500).Draw(t, "size"))
	var got testsuite
	err := xml.Unmarshal(masked, &got)
	damaged := slices.ContainsFunc(got.Cases, func(c testCase) bool { return c.Class != "kept" || c.Time != 0.123456 })
	if err != nil || len(got.Cases) != len(suite.Cases) || damaged || bytes.ContainsAny(masked, "QZ") {
		t.Fatalf("%s\nbecame %s: %v", text, masked, err)
	}
}

func TestXMLStaysValid(t *testing.T) { rapid.Check(t, xmlStaysValid) }

func FuzzXML(f *testing.F) { f.Fuzz(rapid.MakeFuzz(xmlStaysValid)) }

func TestStructuredSamples(t *testing.T) {
	r := knowing("known1")
	for _, c := range []struct {
		open       func(io.Writer) io.WriteCloser
		text, want string
	}{
		{r.JSONWriter, `{"password":1234,"a":"known1"}`, `{"password":"[redacted]","a":"[redacted]"}`},
		{r.JSONWriter, "{}\nerror: known1 password=x\n[1, known1]", "{}\nerror: [redacted] password=[redacted]\n[1, [redacted]]"},
		{r.XMLWriter, "<a>&#xA;data:&#xA;  b: aHVudGVy&#xA;&#34;token&#34;: &#34;x&#34; &#107;nown1</a>", "<a>&#xA;data:&#xA;  b: [redacted]&#xA;&#34;token&#34;: &#34;[redacted]&#34; [redacted]</a>"},
		{r.XMLWriter, "<a known1 b> 1 < known1 <!-- known1 --><?known1 <!", "<a [redacted] b> 1 < [redacted] <!-- [redacted] --><?[redacted] <!"},
	} {
		if got := through(c.open, []byte(c.text), 3); string(got) != c.want {
			t.Errorf("%s\nbecame %s", c.text, got)
		}
	}
}

func TestOneLongLineStaysValid(t *testing.T) {
	values := slices.Repeat([]string{"é\n" + awkward + " password: x\n", "kept"}, 40_000)
	text, _ := json.Marshal(values)
	if masked := through(knowing(awkward).JSONWriter, text, 50_001); !json.Valid(masked) || bytes.ContainsAny(masked, "QZx") {
		t.Error("the JSON is damaged, or holds a secret")
	}
	type list struct{ Item []string }
	text, _ = xml.Marshal(list{values})
	masked := through(knowing(awkward).XMLWriter, text, 50_001)
	if xml.Unmarshal(masked, &list{}) != nil || bytes.ContainsAny(masked, "QZ") || bytes.Count(masked, []byte("password: "+Mask)) != 40_000 {
		t.Error("the XML is damaged, or holds a secret")
	}
}

// FuzzLexers checks that no input stops the writers, and that the output for JSON does not depend on how it is split.
func FuzzLexers(f *testing.F) {
	f.Add([]byte(`<a b="&#34;known1"><![CDATA[token=x]]><!-- --></a>`+"\n"+`{"a":"\u00e9known1","token":1e3}`), uint8(3))
	r := knowing("known1")
	f.Fuzz(func(t *testing.T, text []byte, size uint8) {
		r.Overwrite(slices.Clone(text))
		r.HoldsKnown(text)
		knowing().known.addEntry("", string(text))
		through(r.XMLWriter, text, int(size)+1)
		if whole, split := through(r.JSONWriter, text, len(text)+1), through(r.JSONWriter, text, int(size)+1); !bytes.Equal(whole, split) {
			t.Fatalf("whole, it gives %q; split, %q", whole, split)
		}
	})
}
