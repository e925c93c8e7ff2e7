package diagnose

import (
	"context"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/logs"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// toolLogs hold the whole output of the programs whose last lines a verb's error quotes.
var toolLogs = []string{"kops.log", "kops-validate.log", "terraform.log"}

// locate points evidence from the trace at the last line of a program's log that holds it.
func (r *run) locate(ctx context.Context, findings []Finding) {
	type wanted struct {
		text, lastWord string
		source         *Source
	}
	var all []wanted
	for _, f := range findings {
		for i := range f.Sources {
			// A short line could be any of many.
			if text := strings.Trim(f.Evidence[i], "…"); f.Sources[i].File == step.FileName && len(text) > 20 && len(all) < maxGroups {
				all = append(all, wanted{text, text[strings.LastIndexAny(text, ` "`)+1:], &f.Sources[i]})
			}
		}
	}
	for _, name := range toolLogs {
		if len(all) == 0 {
			return
		}
		file, err := r.artifacts.Open(name)
		if !r.warn(name, err) {
			continue
		}
		r.warn(name, logs.EachLine(ctx, file, func(number int, line string) {
			for _, w := range all {
				if strings.Contains(line, w.lastWord) && strings.Contains(printable(logs.Plain(line)), w.text) {
					*w.source = Source{File: name, Line: number}
				}
			}
		}))
		file.Close()
	}
}
