package compare

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A node is a YAML value of any shape, since kops' API differs between versions. A nil node is a value that is not set.
type node struct {
	// fields is not nil for a mapping, and items is not nil for a list.
	fields map[string]*node
	items  []*node
	scalar string
}

// parseDocuments passes each scalar through clean. It refuses a file that is too wide or too deep.
func parseDocuments(data []byte, clean func(string) string) ([]*node, error) {
	separators := bytes.Count(data, []byte("\n")) + bytes.Count(data, []byte(","))
	if separators > maxYAMLSeparators {
		return nil, fmt.Errorf("it has more than %d lines and commas", maxYAMLSeparators)
	}
	var documents []*node
	var values int
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, err
		}
		count, depth := measure(&document)
		values += count
		if depth > maxYAMLDepth {
			return nil, errTooDeep
		}
		if values > maxYAMLValues {
			return nil, tooManyValues(maxYAMLValues)
		}
		for _, content := range document.Content {
			if n := fromYAML(content, clean); n != nil {
				documents = append(documents, n)
			}
		}
	}
}

// measure counts the values in y, without the keys, and the levels beneath y.
func measure(y *yaml.Node) (values, depth int) {
	for i, child := range y.Content {
		if y.Kind == yaml.MappingNode && i%2 == 0 {
			continue
		}
		childValues, childDepth := measure(child)
		values += childValues + 1
		depth = max(depth, childDepth+1)
	}
	return values, depth
}

// fromYAML does not expand aliases, which kops never writes.
func fromYAML(y *yaml.Node, clean func(string) string) *node {
	switch {
	case y.Kind == yaml.MappingNode:
		n := &node{fields: map[string]*node{}}
		for pair := range slices.Chunk(y.Content, 2) {
			if value := fromYAML(pair[len(pair)-1], clean); value != nil {
				n.fields[clean(pair[0].Value)] = value
			}
		}
		return n
	case y.Kind == yaml.SequenceNode:
		n := &node{items: []*node{}}
		for _, item := range y.Content {
			if value := fromYAML(item, clean); value != nil {
				n.items = append(n.items, value)
			}
		}
		return n
	case y.Tag == "!!null":
		return nil
	}
	return &node{scalar: clean(y.Value)}
}

func (n *node) at(path ...string) *node {
	for _, key := range path {
		if n == nil {
			return nil
		}
		n = n.fields[key]
	}
	return n
}

func (n *node) text(path ...string) string {
	n = n.at(path...)
	if n == nil {
		return ""
	}
	return n.scalar
}

func (n *node) list(path ...string) []*node {
	n = n.at(path...)
	if n == nil {
		return nil
	}
	return n.items
}

func (n *node) drop(key string) {
	if n != nil {
		delete(n.fields, key)
	}
}

// rewritten returns a copy without the fields that skip names, whose keys and scalars have passed through replace.
func (n *node) rewritten(replace func(string) string, skip func(key string) bool) *node {
	copied := &node{scalar: replace(n.scalar)}
	if n.fields != nil {
		copied.fields = map[string]*node{}
	}
	for _, key := range allKeys(n.fields, nil) {
		if !skip(key) {
			copied.fields[replace(key)] = n.fields[key].rewritten(replace, skip)
		}
	}
	if n.items != nil {
		copied.items = []*node{}
	}
	for _, item := range n.items {
		copied.items = append(copied.items, item.rewritten(replace, skip))
	}
	return copied
}

// String is the value on one line, with its keys and lists sorted.
func (n *node) String() string {
	var parts []string
	switch {
	case n == nil:
		return ""
	case n.fields != nil:
		for _, key := range allKeys(n.fields, nil) {
			parts = append(parts, key+": "+n.fields[key].String())
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case n.items != nil:
		for _, item := range n.items {
			parts = append(parts, item.String())
		}
		slices.Sort(parts)
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return cmp.Or(n.scalar, `""`)
}

// named returns the items of a list by name, or nil unless each has a name of its own.
func (n *node) named() map[string]*node {
	if n == nil || n.items == nil {
		return nil
	}
	byName := map[string]*node{}
	for _, item := range n.items {
		name := cmp.Or(item.text("name"), item.text("instanceGroup"))
		if name == "" || byName[name] != nil {
			return nil
		}
		byName[name] = item
	}
	return byName
}

func treeChanges(green, red *node) []Change { return changesAt("", green, red) }

func changesAt(path string, green, red *node) []Change {
	var changes []Change
	switch g, r := green.named(), red.named(); {
	case g != nil && r != nil:
		for _, name := range allKeys(g, r) {
			changes = append(changes, changesAt(label(path, "[", name, "]"), g[name], r[name])...)
		}
	case green != nil && red != nil && green.fields != nil && red.fields != nil:
		for _, key := range allKeys(green.fields, red.fields) {
			changes = append(changes, changesAt(strings.TrimPrefix(label(path, ".", key), "."), green.fields[key], red.fields[key])...)
		}
	case green.String() != red.String():
		changes = []Change{{path, green.String(), red.String()}}
	}
	return changes
}
