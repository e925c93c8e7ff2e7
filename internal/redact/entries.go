package redact

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"
)

// AddEntry makes known what is secret in an entry of a Kubernetes Secret, or in a file of credentials. Those also
// hold names, settings and certificates, and masking these everywhere would ruin the logs.
func AddEntry(name string, value []byte) { process.addEntry(name, string(value)) }

func (s *valueSet) addVariables(env []string) {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if IsSecret(name) {
			s.add(value)
		}
	}
}

func (s *valueSet) addEntry(name, value string) {
	text := strings.TrimSpace(value)
	switch {
	case !utf8.ValidString(value):
		s.addBinary(value)
	case strings.Contains(text, "\n"):
		s.addShapes(text)
		s.addLines(text)
	default:
		s.addShapes(text)
		if isSecretValue(name, text) {
			s.add(text)
		}
	}
	var document any
	if strings.HasPrefix(text, "{") && json.Unmarshal([]byte(text), &document) == nil {
		s.addJSON("", document)
	}
}

// addBinary does not cut value into lines, whose ends are bytes like any other there.
func (s *valueSet) addBinary(value string) {
	if s.isNew(value) {
		s.insert(value, appendEncoded(appendPieces(nil, value, Overlap, false), value))
	}
}

// addShapes adds what would be masked in text for its form, so that it is also masked where it stands alone.
func (s *valueSet) addShapes(text string) {
	var f finder
	for _, h := range f.find([]byte(text), nil, nil) {
		s.add(text[h.start:h.end])
	}
}

// addLines judges each line of a document. It leaves out certificates and public keys.
func (s *valueSet) addLines(text string) {
	// block is the first line of the PEM block that a line is in.
	var block string
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		switch {
		case isPEMMarker(line) && strings.Contains(line, "BEGIN"):
			block = line
		case isPEMMarker(line):
			block = ""
		case block == "":
			s.addField(splitField(line))
		case !strings.Contains(block, "CERTIFICATE") && !strings.Contains(block, "PUBLIC KEY"):
			s.add(line)
		}
	}
}

// splitField splits NAME: VALUE or NAME=VALUE. Any other line is a value without a name.
func splitField(line string) (name, value string) {
	i := strings.IndexAny(line, ":=")
	if i < 0 || strings.Trim(line[i:], "=") == "" {
		return "", line
	}
	return strings.Trim(line[:i], `- "'`), strings.Trim(line[i+1:], ` "',`)
}

func (s *valueSet) addJSON(name string, document any) {
	switch value := document.(type) {
	case map[string]any:
		for key, member := range value {
			s.addJSON(key, member)
		}
	case []any:
		for _, element := range value {
			s.addJSON(name, element)
		}
	case string:
		if strings.Contains(value, "\n") {
			s.addLines(value)
		} else {
			s.addField(name, value)
		}
	}
}

// addField asks more of a value than addEntry does, since most fields of a document are settings.
func (s *valueSet) addField(name, value string) {
	const shortest = 12
	has := classesOf([]byte(value))
	looksMade := len(value) >= shortest && has&digit != 0 && has&letter != 0 && !strings.Contains(value, "://")
	if (looksMade || namesSecret(name)) && isSecretValue(name, value) {
		s.add(value)
	}
}

func namesSecret(name string) bool { return kindOf([]byte(name)) >= tokenName }

// loadTestPassword is in the Secrets that ClusterLoader2 makes. It is public, and in the paths and names of scale jobs.
const loadTestPassword = "scalability"

// isSecretValue judges a value of one line.
func isSecretValue(name, value string) bool {
	const shortest, longestPlainWord = 8, 15
	text := []byte(value)
	switch {
	case isPlaceholder(text) || isPath(text, passwordName) || value == loadTestPassword:
		return false
	case namesSecret(name):
		return true
	case len(value) < shortest || describes(name):
		return false
	}
	return len(value) > longestPlainWord || skip(text, 0, lower|joiner) < len(text)
}

// descriptions end the names of values that say what, whose or where a secret is. They are in lower case.
var descriptions = []string{
	"namespace", "name", "user", "email", "group", "groups", "cluster", "context", "project", "project_id", "project-id", "projectid", "region", "zone",
	"bucket", "host", "server", "endpoint", "type", "kind", "version", "image", "description", "expiration",
}

func describes(name string) bool {
	return slices.ContainsFunc(descriptions, func(ending string) bool { return hasSuffixFold([]byte(name), ending) })
}
