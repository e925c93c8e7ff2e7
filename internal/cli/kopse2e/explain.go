package kopse2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubetest2kops/kubetest2-kops/internal/util/redact"
	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
)

func explainCommand(output *format) *cobra.Command {
	return &cobra.Command{
		Use:   "explain PATH|URL|-",
		Short: "Say why a run failed, from its artifacts directory or its log",
		Example: `  kops-e2e explain _artifacts
  kops-e2e explain https://prow.k8s.io/view/gs/BUCKET/logs/JOB/BUILD
  gunzip -c build-log.txt.gz | kops-e2e explain - -o json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			d, err := explain(cmd.Context(), args[0], cmd.InOrStdin())
			if len(d.Findings) == 0 && err != nil {
				return err
			}
			// Another deployer's log may hold secrets.
			out := redact.New(os.Environ()).Writer(cmd.OutOrStdout())
			return errors.Join(err, output.print(out, d, func(w io.Writer) { printDiagnosis(w, d) }), out.Close())
		},
	}
}

func explain(ctx context.Context, source string, stdin io.Reader) (diagnose.Diagnosis, error) {
	if source == "-" {
		return diagnose.Log(ctx, stdin)
	}
	if info, err := os.Stat(source); err == nil && info.IsDir() {
		return diagnose.Artifacts(ctx, source)
	}
	log, err := openLog(ctx, source)
	if err != nil {
		return diagnose.Diagnosis{}, err
	}
	defer log.Close()
	return diagnose.Log(ctx, log)
}

// jobPage matches the URL of a job's Spyglass page, and captures the bucket path that holds the job's log.
var jobPage = regexp.MustCompile(`^https?://[^/]+/view/gc?s/([^?#]+?)/?(?:[?#].*)?$`)

func openLog(ctx context.Context, source string) (io.ReadCloser, error) {
	const gcs = "https://storage.googleapis.com/"
	url := jobPage.ReplaceAllString(source, gcs+"$1/build-log.txt")
	if object, ok := strings.CutPrefix(url, "gs://"); ok {
		url = gcs + object
	}
	if !strings.HasPrefix(url, "http://") && !strings.HasPrefix(url, "https://") {
		return os.Open(strings.TrimPrefix(source, "file://"))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, ResponseHeaderTimeout: time.Minute}, Timeout: time.Hour}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("%s: %s; give the URL of a log, or of a job's page in Prow", url, response.Status)
	}
	return response.Body, nil
}

func printDiagnosis(w io.Writer, d diagnose.Diagnosis) {
	if len(d.Findings) == 0 {
		fmt.Fprintln(w, "Nothing here shows a failure.")
	}
	for i, finding := range d.Findings {
		title := "\nAlso: "
		if i == 0 {
			title = "Cause: "
		}
		fmt.Fprintf(w, "%s%s\n", title, finding)
	}
	if len(d.Cleared) > 0 {
		fmt.Fprintln(w, "\nWaited for and then cleared, so not the cause:")
	}
	for _, finding := range d.Cleared {
		if finding.Seconds > 0 {
			finding.Summary += fmt.Sprintf(" (for %s)", time.Duration(finding.Seconds)*time.Second)
		}
		fmt.Fprintln(w, " ", finding.Summary)
	}
}
