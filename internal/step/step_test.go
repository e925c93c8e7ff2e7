package step

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

func taking(seconds time.Duration, result error) func(context.Context) error {
	return func(ctx context.Context) error { return errors.Join(poll.Sleep(ctx, seconds*time.Second), result) }
}

func TestRun(t *testing.T) {
	broken := errors.New("broken")
	steps := []Step{
		{Name: "a", Do: taking(1, nil)},
		{Name: "slow", Do: taking(9, nil), After: []string{"a"}},
		{Name: "omitted", Omit: true, After: []string{"a"}},
		{Name: "b", Do: func(context.Context) error { time.Sleep(time.Second); return Warn(broken) }, After: []string{"omitted"}},
		{Name: "c", Do: taking(1, broken), After: []string{"b"}},
		{Name: "d", Do: taking(1, nil), After: []string{"c"}},
	}
	for _, c := range []struct {
		run  func(context.Context, ...Step) error
		want string
	}{
		{Run, "a:passed@1s slow:stopped@3s b:warned@2s c:failed@3s d:"},
		{RunAll, "a:passed@1s slow:passed@10s b:warned@2s c:failed@3s d:passed@4s"},
	} {
		synctest.Test(t, func(t *testing.T) {
			trace, start := &Trace{}, time.Now()
			err := c.run(WithTrace(t.Context(), trace), steps...)
			ended := map[string]string{}
			for _, span := range trace.Spans() {
				ended[span.Name()] = fmt.Sprintf("%s@%s", span.Result, span.End.Sub(start))
			}
			var got []string
			for _, name := range []string{"a", "slow", "b", "c", "d"} {
				got = append(got, name+":"+ended[name])
			}
			if strings.Join(got, " ") != c.want || err == nil || err.Error() != "c: broken" {
				t.Errorf("got %s and %v, want %s", got, err, c.want)
			}
		})
	}
}

func TestAMisspeltStepRunsNothing(t *testing.T) {
	ran := func(context.Context) error { t.Error("a step ran"); return nil }
	if err := Run(t.Context(), Step{Name: "a", Do: ran}, Step{Name: "b", Do: ran, After: []string{"A"}}); err == nil {
		t.Error("no error")
	}
}

func TestNested(t *testing.T) {
	var spans []Span
	for _, title := range []string{"Up", "Up/wait", "Up/fetch", "Up/wait/dns", "Down", "Up", "Up/wait", "Up/wait/api"} {
		spans = append(spans, Span{Path: strings.Split(title, "/")})
	}
	var got []string
	for _, span := range Nested(spans) {
		got = append(got, span.Name())
	}
	if want := "Up wait dns fetch Down Up wait api"; strings.Join(got, " ") != want {
		t.Errorf("got %s", got)
	}
}
