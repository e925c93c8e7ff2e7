package redact

import (
	"bytes"
	"encoding/base64"
)

// shapes are the secrets that are known by their form. find is called where one of the
// three-character stems may start. A trigger has bits for 14 of them.
var shapes = [...]struct {
	stems []string
	find  func(line []byte, start int) span
}{
	{[]string{"eyj"}, findWebToken},
	{[]string{"aki", "asi"}, findKeyID},
	{[]string{"bea", "bas"}, findAuthorization},
	{[]string{"://"}, findURLPassword},
	{[]string{"sig"}, findSignature},
	{[]string{"ls0"}, findEncodedKey},
	{[]string{"cur"}, findCurlPassword},
	{[]string{" -p"}, findShortPassword},
	{[]string{"lit"}, findLiteral},
	{tokenStems(), findPrefixedToken},
	{[]string{"hoo"}, findWebhook},
	{[]string{"coo"}, findCookies},
	{[]string{"val"}, findValueBeforeName},
}

func findWebToken(line []byte, start int) span {
	const opening, shortestPart, longestHeader = "eyJ", 11, 4 << 10
	isPart := func(start, end int) bool {
		return end-start >= shortestPart && hasPrefix(line[start:], opening) && at(line, end) == '.'
	}
	if !hasPrefix(line[start:], opening) {
		return span{}
	}
	// Without the limit, a long run of base64 could take quadratic time.
	header := skipBase64URL(line[:min(len(line), start+longestHeader)], start)
	if !isPart(start, header) {
		return span{}
	}
	claims := skipBase64URL(line, header+1)
	if !isPart(header+1, claims) {
		return span{}
	}
	return span{start, skipBase64URL(line, claims+1)}
}

func skipBase64URL(line []byte, i int) int {
	for i < len(line) && is(line[i], nameChar) && line[i] != '.' {
		i++
	}
	return i
}

func findKeyID(line []byte, start int) span {
	const length = 20
	inWord := func(i int) bool { return is(at(line, i), alphanumeric) || at(line, i) == '_' }
	if !hasPrefix(line[start:], "AKIA") && !hasPrefix(line[start:], "ASIA") || inWord(start-1) && at(line, start-2) != '\\' {
		return span{}
	}
	if end := skip(line, start, upper|digit); end-start == length && !inWord(end) {
		return span{start, end}
	}
	return span{}
}

func findAuthorization(line []byte, start int) span {
	shortest := 16
	switch {
	case hasPrefixFold(line[start:], "bearer "):
		start += len("bearer ")
	case hasPrefixFold(line[start:], "basic ") && followsHeader(line, start):
		start, shortest = start+len("basic "), 4
	default:
		return span{}
	}
	end := start
	for c := at(line, end); is(c, nameChar|base64Sign) || c == '~' || c == '='; c = at(line, end) {
		end++
	}
	if end-start < shortest {
		return span{}
	}
	return span{start, end}
}

func followsHeader(line []byte, start int) bool {
	return hasSuffixFold(bytes.TrimRight(line[:start], " \t\"'\\:=["), "authorization")
}

func findURLPassword(line []byte, start int) span {
	if !hasPrefix(line[start:], "://") {
		return span{}
	}
	var secret span
	for i := start + len("://"); i < len(line) && line[i] != '/' && !is(line[i], blank|control); i++ {
		switch {
		case line[i] == '@':
			if secret.start == 0 {
				return span{}
			}
			return span{secret.start, i}
		case line[i] == ':' && secret.start == 0:
			secret.start = i + 1
		}
	}
	return span{}
}

// findSignature finds that of a signed URL.
func findSignature(line []byte, start int) span {
	name := start
	for _, prefix := range [...]string{"x-amz-", "x-goog-"} {
		if hasSuffixFold(line[:start], prefix) {
			name -= len(prefix)
		}
	}
	if c := at(line, name-1); c != '?' && c != '&' {
		return span{}
	}
	for _, rest := range [...]string{"sig=", "signature="} {
		if hasPrefixFold(line[start:], rest) {
			end := start + len(rest)
			for end < len(line) && line[end] != '&' && !is(line[end], blank|control|quote) {
				end++
			}
			return span{start + len(rest), end}
		}
	}
	return span{}
}

// findEncodedKey finds a private key's PEM block in base64, as a Secret holds it under any name.
func findEncodedKey(line []byte, start int) span {
	// opening is "-----BEGIN" as far as its encoding is fixed, and header covers the longest first line.
	const opening, header = "LS0tLS1CRUdJT", 52
	if !hasPrefix(line[start:], opening) || len(line) < start+header {
		return span{}
	}
	decoded, _ := base64.StdEncoding.AppendDecode(nil, line[start:start+header]) // What precedes an error is enough.
	if !bytes.Contains(decoded, []byte("PRIVATE KEY")) {
		return span{}
	}
	return span{start, skip(line, start, alphanumeric|base64Sign)}
}
