package runfiles

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// A page has at most 1,000 names of at most 1,024 bytes.
const (
	maxPages     = 100
	maxPageBytes = 8 << 20
)

// A page is an answer of https://cloud.google.com/storage/docs/json_api/v1/objects/list.
type page struct {
	Items []struct {
		Name    string    `json:"name"`
		Size    int64     `json:"size,string"`
		Updated time.Time `json:"updated"`
	} `json:"items"`
	Prefixes      []string `json:"prefixes"`
	NextPageToken string   `json:"nextPageToken"`
}

// list returns a folder's entries in order. Callers share the result.
func (b *bucket) list(dir string) ([]fs.DirEntry, error) {
	once, _ := b.listings.LoadOrStore(dir, sync.OnceValues(func() ([]fs.DirEntry, error) { return b.listPages(dir, "") }))
	return once.(func() ([]fs.DirEntry, error))()
}

// listPages lists the names in dir that begin with start.
func (b *bucket) listPages(dir, start string) ([]fs.DirEntry, error) {
	prefix := strings.TrimPrefix(dir+"/", "/")
	query := url.Values{"prefix": {prefix + start}, "delimiter": {"/"}, "fields": {"items(name,size,updated),prefixes,nextPageToken"}}
	found, exists := map[string]info{}, dir == ""
	for range maxPages {
		p, err := b.readPage(query)
		if err != nil {
			return nil, err
		}
		for _, item := range p.Items {
			name := strings.TrimPrefix(item.Name, prefix)
			found[name] = info{name: name, size: item.Size, modified: item.Updated}
		}
		for _, sub := range p.Prefixes {
			name := strings.TrimSuffix(strings.TrimPrefix(sub, prefix), "/")
			// Open finds an object before a folder of the same name.
			if _, isObject := found[name]; !isObject {
				found[name] = info{name: name, isDir: true}
			}
		}
		if p.NextPageToken != "" {
			query.Set("pageToken", p.NextPageToken)
			continue
		}
		if !exists && len(found) == 0 {
			return nil, fs.ErrNotExist
		}
		return entriesOf(found), nil
	}
	return nil, fmt.Errorf("the listing has more than %d pages", maxPages)
}

// entriesOf leaves out the objects that no file name can stand for, such as the placeholder of an empty folder.
func entriesOf(found map[string]info) []fs.DirEntry {
	var entries []fs.DirEntry
	for _, name := range slices.Sorted(maps.Keys(found)) {
		if fs.ValidPath(name) && name != "." && !strings.Contains(name, "/") {
			entries = append(entries, fs.FileInfoToDirEntry(found[name]))
		}
	}
	return entries
}

func (b *bucket) readPage(query url.Values) (p page, err error) {
	body, err := b.client.Get(b.ctx, b.endpoint+"/storage/v1/b/"+url.PathEscape(b.name)+"/o?"+query.Encode())
	if err != nil {
		return p, err
	}
	defer body.Close()
	if err := json.NewDecoder(io.LimitReader(body, maxPageBytes)).Decode(&p); err != nil {
		return p, fmt.Errorf("reading the listing: %w", err)
	}
	return p, nil
}
