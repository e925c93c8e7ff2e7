package redact

import (
	"bytes"
	"slices"
	"strings"
)

// IsSecret reports whether an environment variable of this name holds a secret.
func IsSecret(name string) bool {
	name = "_" + strings.ToUpper(name)
	holds := func(word string) bool { return strings.Contains(name, word) }
	ends := func(word string) bool { return strings.HasSuffix(name, word) }
	if slices.ContainsFunc(webhookEndings, ends) {
		return true
	}
	return (slices.ContainsFunc(secretWords, holds) || slices.ContainsFunc(secretEndings, ends)) && !slices.ContainsFunc(pointerEndings, ends)
}

var (
	secretWords   = []string{"SECRET", "TOKEN", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL"}
	secretEndings = []string{"_KEY", "_KEY_ID", "_APIKEY", "_APIKEY_ID", "_AUTH", "_PASS", "_PAT", "_COOKIE"}
	// webhookEndings are those of variables whose URL is itself a credential.
	webhookEndings = []string{"_WEBHOOK", "WEBHOOK_URL", "WEBHOOK_URI", "_HOOK_URL"}
	// pointerEndings are those of variables that say where a secret is, not what it is.
	pointerEndings = []string{"_FILE", "_PATH", "_DIR", "_URI", "_URL", "_NAME", "_APPLICATION_CREDENTIALS"}
)

// A nameKind is what a name in some text says of its value. Later kinds say more.
type nameKind uint8

const (
	plainName nameKind = iota
	// vagueName, such as "key", mostly has harmless values. Only one that looks random is a secret.
	vagueName
	// tokenName is common in prose, and may be followed by a path or an object's name.
	tokenName
	passwordName
	// cloudKeyName has values in base64, which may look like a path.
	cloudKeyName
)

// nameEndings are in lower case and without separators. The first that fits a name counts.
// Each must hold the start of one of nameStems, or the name is never looked at.
var nameEndings = []struct {
	text string
	kind nameKind
}{
	{"secretaccesskey", cloudKeyName}, {"secretkey", cloudKeyName}, {"accountkey", cloudKeyName},
	{"sessiontoken", cloudKeyName}, {"securitytoken", cloudKeyName}, {"clientsecret", passwordName},
	{"password", passwordName}, {"passwd", passwordName}, {"passphrase", passwordName},
	{"accesskey", tokenName}, {"apikey", tokenName}, {"privatekey", tokenName}, {"sharedkey", tokenName}, {"encryptionkey", tokenName},
	{"signingkey", tokenName}, {"masterkey", tokenName}, {"licensekey", tokenName}, {"authkey", tokenName},
	{"keydata", tokenName}, {"keybase", tokenName}, {"privatematerial", tokenName}, {"secretstring", tokenName},
	{"webhookurl", tokenName},
	{"secret", tokenName}, {"token", tokenName},
	{"publickey", plainName}, {"key", vagueName}, {"auth", vagueName}, {"credential", vagueName}, {"credentials", vagueName},
}

// nameStems start the search for a name.
var nameStems = []string{"key", "sec", "tok", "pas", "pwd", "pri", "aut", "cre", "hoo"}

// longestEnding is at least as long as each of nameEndings.
const longestEnding = 16

// kindOf looks at how a name ends, so that secretName and token-file are plain.
func kindOf(name []byte) nameKind {
	for len(name) > 0 && is(name[len(name)-1], digit|joiner) {
		name = name[:len(name)-1]
	}
	if len(name) == 0 {
		return plainName
	}
	if kind := kindOfLastWord(name); kind != plainName {
		return kind
	}
	var folded [longestEnding]byte
	start := len(folded)
	for i := len(name) - 1; i >= 0 && start > 0; i-- {
		if !is(name[i], joiner) {
			start--
			folded[start] = name[i] | caseBit
		}
	}
	for _, ending := range endingsByLastLetter[folded[len(folded)-1]&letterBits] {
		if e := nameEndings[ending]; string(folded[len(folded)-len(e.text):]) == e.text {
			if e.kind == vagueName && bytes.HasSuffix(name, []byte("_KEY")) { // As in an environment.
				return tokenName
			}
			return e.kind
		}
	}
	return plainName
}

// kindOfLastWord knows the words that count only after another: "PASS:" is a test's result, and PWD a directory.
func kindOfLastWord(name []byte) nameKind {
	for _, word := range [...]string{"pass", "pwd"} {
		if at := len(name) - len(word); at > 1 && hasPrefixFold(name[at:], word) && (is(name[at-1], joiner) || is(name[at-1], lower) && is(name[at], upper)) {
			return passwordName
		}
	}
	// A connection string has Pwd=.
	if string(name) == "Pwd" {
		return passwordName
	}
	return plainName
}

// endingsByLastLetter indexes nameEndings.
var endingsByLastLetter = func() (index [letterBits + 1][]int) {
	for i, ending := range nameEndings {
		last := ending.text[len(ending.text)-1] & letterBits
		index[last] = append(index[last], i)
	}
	return index
}()
