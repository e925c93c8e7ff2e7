package owner

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

const (
	// storeTag, followed by a number from 1, starts the keys of the tags that name the cluster's state store.
	storeTag = "kubetest2-kops-store"
	// maxLabel is the length of the longest value that GCE takes.
	maxLabel = 63
)

// StoreTags returns the tags from which a call that has no record can find a cluster's lock. They hold the store's
// URL in pieces, percent-encoded with _ in place of %, since GCE allows little else in a label.
func StoreTags(store string) map[string]string {
	var encoded strings.Builder
	for _, c := range []byte(store) {
		if 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c == '-' {
			encoded.WriteByte(c)
		} else {
			fmt.Fprintf(&encoded, "_%02x", c)
		}
	}
	tags := map[string]string{}
	for rest := encoded.String(); rest != ""; {
		end := min(len(rest), maxLabel)
		tags[storeTag+strconv.Itoa(len(tags)+1)] = rest[:end]
		rest = rest[end:]
	}
	return tags
}

// Store returns the URL that StoreTags has put in tags, or "".
func Store(tags map[string]string) string {
	var encoded strings.Builder
	for i := 1; tags[storeTag+strconv.Itoa(i)] != ""; i++ {
		encoded.WriteString(tags[storeTag+strconv.Itoa(i)])
	}
	store, _ := url.PathUnescape(strings.ReplaceAll(encoded.String(), "_", "%")) // Damaged tags name no store.
	return store
}
