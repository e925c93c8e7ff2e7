package kops

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
)

// Flags are those of `kops create cluster`, each one word: --name or --name=value.
// Its methods take a flag's newest name, without dashes, and know its old ones.
type Flags []string

// ParseFlags splits text as a shell would. It joins `--flag value` into one word.
func ParseFlags(text string) (Flags, error) {
	words, err := shell.Split(text)
	if err != nil {
		return nil, fmt.Errorf("cannot split it into words: %w", err)
	}
	var flags Flags
	for _, word := range words {
		last := len(flags) - 1
		switch {
		case strings.HasPrefix(word, "-") && strings.Trim(word, "-") != "":
			flags = append(flags, word)
		case last >= 0 && !strings.Contains(flags[last], "="):
			flags[last] += "=" + word
		default:
			return nil, fmt.Errorf("%q is not a flag or a flag's value; quote a value that holds spaces", word)
		}
	}
	return flags, nil
}

// renamed maps old names to new ones, besides --master-* to --control-plane-*.
var renamed = map[string]string{"override": "set", "vpc": "network-id", "master-public-name": "api-public-name"}

func split(flag string) (name, value string) {
	name, value, _ = strings.Cut(strings.TrimLeft(flag, "-"), "=")
	if current, ok := renamed[name]; ok {
		return current, value
	}
	if rest, ok := strings.CutPrefix(name, "master-"); ok {
		return "control-plane-" + rest, value
	}
	return name, value
}

// Values returns each value that the flag is given.
func (f Flags) Values(name string) []string {
	var values []string
	for _, flag := range f {
		if n, value := split(flag); n == name {
			values = append(values, value)
		}
	}
	return values
}

// Has reports whether the flag is given.
func (f Flags) Has(name string) bool { return len(f.Values(name)) > 0 }

// Value returns the flag's last value, or "".
func (f Flags) Value(name string) string {
	if values := f.Values(name); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// List returns the items of a flag that may repeat and may hold commas.
func (f Flags) List(name string) []string {
	return strings.FieldsFunc(strings.Join(f.Values(name), ","), func(r rune) bool { return r == ',' || r == ' ' })
}

// Field returns what --set last gives a field of the cluster spec, such as "externalDNS.provider", or "".
func (f Flags) Field(path string) string {
	for _, set := range slices.Backward(f.List("set")) {
		key, value, _ := strings.Cut(set, "=")
		if strings.EqualFold(strings.TrimPrefix(key, "cluster."), "spec."+path) {
			return value
		}
	}
	return ""
}

// Default returns the flags with --name=value added, unless it is given or value is "".
func (f Flags) Default(name, value string) Flags {
	if f.Has(name) || value == "" {
		return f
	}
	return append(slices.Clone(f), "--"+name+"="+value)
}

// Without returns the flags less the named ones.
func (f Flags) Without(names ...string) Flags {
	return slices.DeleteFunc(slices.Clone(f), func(flag string) bool {
		name, _ := split(flag)
		return slices.Contains(names, name)
	})
}

// spell returns the flags as v takes them, without those that it lacks.
func (f Flags) spell(v Version) []string {
	var words []string
	for _, flag := range f {
		name, value := split(flag)
		switch {
		case name == "kubernetes-feature-gates" && !v.has(featureGates),
			name == "set" && strings.Contains(value, ".configAdditions=") && !v.has(quotesInSet),
			name == "api-loadbalancer-class" && value == "network" && v.has(noBalancerClass):
			continue
		case v.has(controlPlaneNames):
		case strings.HasPrefix(name, "control-plane-"):
			flag = "--master-" + strings.TrimPrefix(name, "control-plane-") + "=" + value
		case name == "api-public-name":
			flag = "--master-public-name=" + value
		case name == "network-id":
			flag = "--vpc=" + value
		}
		words = append(words, flag)
	}
	return words
}
