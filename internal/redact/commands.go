package redact

import (
	"bytes"
	"path"
	"slices"
	"strings"
)

// shellWord returns the word at start, without its quotes.
func shellWord(line []byte, start int) span {
	word, quoted := quotedValue(line, start)
	if quoted {
		return word
	}
	return span{start, wordEnd(line, start)}
}

// findShortPassword finds the value of -p in the commands where that is a password. In most it is a port or a switch.
func findShortPassword(line []byte, start int) span {
	const longestCommand = 300
	if !hasPrefix(line[start:], " -p") {
		return span{}
	}
	before := line[max(0, start-longestCommand):start]
	command := before[bytes.LastIndexAny(before, ";|&")+1:]
	start += len(" -p")
	attached := !is(at(line, start), blank)
	if !takesShortPassword(strings.Fields(string(command)), attached) {
		return span{}
	}
	if at(line, start) == '=' {
		start++
	}
	value := shellWord(line, skip(line, start, blank))
	if isPlaceholder(line[value.start:value.end]) {
		return span{}
	}
	return value
}

// loginTools have a command "login", which may follow another word, as in "helm registry login".
var loginTools = []string{"docker", "podman", "nerdctl", "buildah", "skopeo", "crane", "oras", "helm", "az", "oc"}

// takesShortPassword judges the words before -p. attached says that no space follows the flag.
func takesShortPassword(words []string, attached bool) bool {
	for i, word := range words {
		program := path.Base(word[strings.LastIndexAny(word, "\"'(=>`")+1:])
		later := words[i+1:]
		switch {
		case strings.HasPrefix(program, "mysql"), strings.HasPrefix(program, "mariadb"):
			return attached
		case slices.Contains(loginTools, program) && slices.Contains(later[:min(len(later), 3)], "login"):
			return true
		// The command that sshpass runs may have a -p of its own.
		case program == "sshpass" && !slices.ContainsFunc(later, func(word string) bool { return word[0] != '-' }):
			return true
		}
	}
	return false
}

// findLiteral finds the value in kubectl's --from-literal=NAME=VALUE.
func findLiteral(line []byte, start int) span {
	if !hasPrefix(line[start:], "literal") || !hasSuffixFold(line[:start], "--from-") {
		return span{}
	}
	opening := start - len("--from-") - 1
	i := start + len("literal")
	if c := at(line, i); c != '=' && c != ' ' {
		return span{}
	}
	name, quoted := skipQuote(line, i+1)
	if quoted {
		opening = i + 1
	}
	equals := skip(line, name, nameChar)
	if equals == name || at(line, equals) != '=' {
		return span{}
	}
	value := shellWord(line, equals+1)
	// A quote may enclose the name too, or the whole flag.
	if quoted || at(line, opening) == '\'' {
		whole, _ := quotedValue(line, opening)
		value.end = max(value.end, whole.end)
	}
	if isPlaceholder(line[value.start:value.end]) {
		return span{}
	}
	return value
}

// findCurlPassword finds the password in curl's -u USER:PASSWORD, which a shell's trace prints.
func findCurlPassword(line []byte, start int) span {
	const longestCommand = 4 << 10
	if !hasPrefix(line[start:], "curl ") {
		return span{}
	}
	command := line[:min(len(line), start+longestCommand)]
	for _, flag := range [...]string{" -u ", " --user "} {
		i := bytes.Index(command[start:], []byte(flag))
		if i < 0 {
			continue
		}
		word := span{start: start + i + len(flag)}
		if quoted, ok := quotedValue(line, word.start); ok {
			word = quoted
		} else {
			for word.end = word.start; word.end < len(line) && !is(line[word.end], blank|control); {
				word.end++
			}
		}
		if colon := bytes.IndexByte(line[word.start:max(word.start, word.end)], ':'); colon >= 0 {
			return span{word.start + colon + 1, word.end}
		}
	}
	return span{}
}
