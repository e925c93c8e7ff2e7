package flagx

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// AllowDays lets each flag that takes a time begin with days of 24 hours, as in 1d12h.
func AllowDays(flags *pflag.FlagSet) {
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Value.Type() == "duration" {
			f.Value = withDays{f.Value}
		}
	})
}

type withDays struct{ pflag.Value }

var leadingDays = regexp.MustCompile(`^([+-]?)(\d+(?:\.\d+)?)d(.*)$`)

func (v withDays) Set(text string) error {
	m := leadingDays.FindStringSubmatch(strings.TrimSpace(text))
	if m != nil {
		days, _ := strconv.ParseFloat(m[2], 64) // Too many digits give an infinity, which Set refuses.
		text = m[1] + strconv.FormatFloat(24*days, 'f', -1, 64) + "h" + m[3]
	}
	err := v.Value.Set(text)
	if err != nil {
		return errors.New("give a time such as 90m, 4h or 1d12h")
	}
	return nil
}
