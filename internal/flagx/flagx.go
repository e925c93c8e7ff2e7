// Package flagx makes flags from struct tags, and parses them as Prow's scripts expect:
// an empty value means unset, and the last value wins.
package flagx

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/octago/sflags/gen/gpflag"
	"github.com/spf13/pflag"
)

// New returns the flags of the struct that options points to. Its present values are the defaults.
func New(options any) (*pflag.FlagSet, error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	if err := gpflag.ParseTo(options, flags); err != nil {
		return flags, fmt.Errorf("defining flags: %w", err)
	}
	flags.VisitAll(func(f *pflag.Flag) {
		if _, isList := f.Value.(*List); !isList {
			f.Value = resettable{f.Value, f.DefValue}
		}
	})
	return flags, nil
}

type resettable struct {
	pflag.Value
	unset string
}

func (r resettable) Set(value string) error {
	value = strings.TrimSpace(value)
	if value == "" {
		value = r.unset
	}
	return r.Value.Set(value)
}

// A List is a flag that may repeat. Unlike sflags' own lists, it keeps commas.
type List []string

// Set adds a value, unless it is empty.
func (l *List) Set(value string) error {
	if strings.TrimSpace(value) != "" {
		*l = append(*l, strings.TrimRight(value, "\r"))
	}
	return nil
}

func (l *List) String() string { return strings.Join(*l, " ") }

// Type names the value in help.
func (*List) Type() string { return "list" }

// Items splits the values at commas, for lists of plain words.
func (l *List) Items() []string {
	return strings.FieldsFunc(strings.Join(*l, ","), func(r rune) bool { return r == ',' || r == ' ' })
}

// Parse parses args, which must all be flags, and suggests a name for one that is unknown.
func Parse(flags *pflag.FlagSet, args []string) error {
	err := flags.Parse(args)
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		var names []string
		flags.VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
		typed, _, _ := strings.Cut(unknown.GetSpecifiedShortnames(), "=")
		if typed == "" {
			typed = unknown.GetSpecifiedName()
		}
		if near := Nearest(typed, names); near != "" {
			return fmt.Errorf("%w; did you mean --%s?", err, near)
		}
		return fmt.Errorf("%w; --help lists the flags", err)
	}
	for _, arg := range flags.Args() {
		if err == nil && strings.TrimSpace(arg) != "" {
			return fmt.Errorf("unexpected argument %q: write --flag=value, and quote a value that holds spaces", arg)
		}
	}
	return err
}

// Nearest returns the name that typed is probably a misspelling of, or "".
func Nearest(typed string, names []string) string {
	best, bestDistance := "", max(2, len(typed)/3)+1
	for _, name := range names {
		distance := levenshtein.ComputeDistance(typed, name)
		if len(typed) > 3 && strings.HasPrefix(name, typed) {
			distance = min(distance, 2)
		}
		if distance < bestDistance {
			best, bestDistance = name, distance
		}
	}
	return best
}
