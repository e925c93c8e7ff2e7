package redact

// A span is a secret's place in a line. The zero span is none.
type span struct{ start, end int }

func (s span) found() bool { return s.end > s.start }

// A trigger says what may start at a place, going by three characters: bit i stands
// for shapes[i], and nameTrigger for a name. Looking triggers up costs the same however
// many there are. Regular expressions for the same rules ran at 2 MB/s.
type trigger uint8

const nameTrigger trigger = 1 << 7

const trigramMask = 1<<15 - 1

// addToTrigram ignores case. Other characters collide with letters, so a trigger is only a hint.
func addToTrigram(trigram uint, c byte) uint { return (trigram<<5 | uint(c&letterBits)) & trigramMask }

var triggers = func() (table [trigramMask + 1]trigger) {
	add := func(t trigger, stems []string) {
		for _, stem := range stems {
			table[addToTrigram(addToTrigram(addToTrigram(0, stem[0]), stem[1]), stem[2])] |= t
		}
	}
	add(nameTrigger, nameStems)
	for i, s := range shapes {
		add(1<<i, s.stems)
	}
	return table
}()

// A sequel is what a line says of the lines after it.
type sequel uint8

const (
	noSequel sequel = iota
	// valueFollows: the line names a secret variable, and the next may give its value.
	valueFollows
	// blockFollows: the lines that are indented further are a secret.
	blockFollows
)

// appendMasked appends line to out with its assignments and shapes masked.
func appendMasked(out, line []byte) ([]byte, sequel) {
	var next sequel
	var trigram uint
	// line[:copied] is in out, and no name that starts before named needs another look.
	copied, named := 0, 0
	for i := 0; i < len(line); i++ {
		trigram = addToTrigram(trigram, line[i])
		t, start := triggers[trigram], i-2
		if t == 0 || start < copied {
			continue
		}
		secret := findShape(t, line, start)
		if !secret.found() && t&nameTrigger != 0 && start >= named && is(line[start], letter) {
			a := assignment{line: line, name: span{skipBack(line, start, nameChar), skip(line, start, nameChar)}}
			named = a.name.end
			if a.kind = kindOf(line[a.name.start:a.name.end]); a.kind != plainName {
				var says sequel
				secret, says = a.secret()
				next = max(next, says)
			}
			// The name itself may hold a secret, as a token with a prefix does.
			if secret.found() {
				if inName := firstShape(line, span{start, named}); inName.found() {
					secret = span{inName.start, max(inName.end, secret.end)}
				}
			}
		}
		if secret.found() {
			out = append(append(out, line[copied:max(copied, secret.start)]...), Mask...)
			copied, i = secret.end, secret.end-1
		}
	}
	return append(out, line[copied:]...), next
}

// firstShape returns the first secret that is known by its form and is triggered within part of line.
func firstShape(line []byte, part span) span {
	var trigram uint
	for i := part.start; i < part.end; i++ {
		trigram = addToTrigram(trigram, line[i])
		if t := triggers[trigram] &^ nameTrigger; t != 0 && i-2 >= part.start {
			if secret := findShape(t, line, i-2); secret.found() {
				return secret
			}
		}
	}
	return span{}
}

func findShape(t trigger, line []byte, start int) span {
	for i := range shapes {
		if t&(1<<i) != 0 {
			if secret := shapes[i].find(line, start); secret.found() {
				return secret
			}
		}
	}
	return span{}
}
