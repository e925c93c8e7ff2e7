// Command publish makes a GitHub release of the files in a directory. It reads the variables of GitHub Actions, and GITHUB_TOKEN.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Minute)
	err := errors.New("usage: publish DIR")
	if len(os.Args) == 2 {
		err = publish(ctx, os.Args[1])
	}
	cancel()
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

// A release is https://docs.github.com/en/rest/releases/releases#create-a-release.
type release struct {
	Tag        string `json:"tag_name"`
	Draft      bool   `json:"draft"`
	Prerelease bool   `json:"prerelease"`
	URL        string `json:"url,omitempty"`
	UploadURL  string `json:"upload_url,omitempty"`
}

// publish keeps the release a draft until it has every file, so that no job can fetch a part of it.
func publish(ctx context.Context, dir string) error {
	tag := os.Getenv("GITHUB_REF_NAME")
	archives, _ := filepath.Glob(filepath.Join(dir, "kubetest2-kops-"+tag+"-[ld]*.tar.gz")) // A bad pattern finds none.
	if tag == "" || len(archives) == 0 {
		return fmt.Errorf("%s has no archive of the tag %q: run make dist on a clean checkout of it", dir, tag)
	}
	wanted := release{Tag: tag, Draft: true, Prerelease: strings.Contains(tag, "-")}
	draft, err := sendJSON(ctx, http.MethodPost, os.Getenv("GITHUB_API_URL")+"/repos/"+os.Getenv("GITHUB_REPOSITORY")+"/releases", wanted)
	if err != nil {
		return fmt.Errorf("creating the release: %w", err)
	}
	uploads, _, _ := strings.Cut(draft.UploadURL, "{")
	for _, file := range append(archives, filepath.Join(dir, "SHA256SUMS"), filepath.Join(dir, "install.sh")) {
		content, err := os.ReadFile(file)
		if err == nil {
			_, err = send(ctx, http.MethodPost, uploads+"?name="+url.QueryEscape(filepath.Base(file)), "application/octet-stream", content)
		}
		if err != nil {
			return fmt.Errorf("uploading %s: %w", file, err)
		}
	}
	wanted.Draft = false
	if _, err := sendJSON(ctx, http.MethodPatch, draft.URL, wanted); err != nil {
		return fmt.Errorf("publishing the release: %w", err)
	}
	return nil
}

func sendJSON(ctx context.Context, method, address string, wanted release) (stored release, err error) {
	body, err := json.Marshal(wanted)
	if err == nil {
		body, err = send(ctx, method, address, "application/json", body)
	}
	if err == nil {
		err = json.Unmarshal(body, &stored)
	}
	return stored, err
}

func send(ctx context.Context, method, address, contentType string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+os.Getenv("GITHUB_TOKEN"))
	request.Header.Set("Accept", "application/vnd.github+json")
	request.Header.Set("Content-Type", contentType)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s: %.300s", response.Status, answer)
	}
	return answer, err
}
