package release

import (
	"fmt"
	"net/url"
	"path"
	"strings"
)

func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err == nil && !strings.ContainsAny(text, " \t") {
		remote := u.Host != "" && (u.Scheme == "https" || u.Scheme == "http" || u.Scheme == "gs")
		if remote || u.Scheme == "file" && u.Host == "" && path.IsAbs(u.Path) {
			return u, nil
		}
	}
	return nil, fmt.Errorf("%q is not an https://, http://, gs:// or file:/// URL", text)
}

// CheckURL returns an error unless text is a URL that the client can read.
func CheckURL(text string) error {
	_, err := parseURL(text)
	return err
}

func isLocal(address string) bool { return strings.HasPrefix(address, "file:") }

// parent is the URL of the directory that holds address.
func parent(address string) string {
	address, _, _ = strings.Cut(address, "?")
	return address[:max(0, strings.LastIndex(address, "/"))]
}

// display hides a password in a URL.
func display(address string) string {
	if u, err := url.Parse(address); err == nil && u.User != nil {
		return u.Redacted()
	}
	return address
}
