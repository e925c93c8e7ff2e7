package redact

import "math/bits"

// A span is a secret's place in a text. The zero span is none.
type span struct{ start, end int }

func (s span) found() bool { return s.end > s.start }

// A trigger says what may start at a place, going by three characters: bit i stands
// for shapes[i], and the last two for a Secret's data and for a name. Looking triggers up costs the
// same however many there are. Regular expressions for the same rules ran at 2 MB/s.
type trigger uint16

const (
	dataTrigger trigger = 1 << (14 + iota)
	nameTrigger
	shapeTriggers = dataTrigger - 1
)

const stemLength, trigramMask = 3, 1<<15 - 1

// addToTrigram ignores case. Other characters collide with letters, so a trigger is only a hint.
func addToTrigram(trigram uint, c byte) uint { return (trigram<<5 | uint(c&letterBits)) & trigramMask }

var triggers = func() (table [trigramMask + 1]trigger) {
	add := func(t trigger, stems []string) {
		for _, stem := range stems {
			table[addToTrigram(addToTrigram(addToTrigram(0, stem[0]), stem[1]), stem[2])] |= t
		}
	}
	add(nameTrigger, nameStems)
	add(dataTrigger, []string{"dat"})
	for i, s := range shapes {
		add(1<<i, s.stems)
	}
	return table
}()

// nextTrigger returns the first place from start on where a stem may begin. Its trigger is 0 if there is none.
func nextTrigger(line []byte, start int) (int, trigger) {
	if start+stemLength > len(line) {
		return 0, 0
	}
	trigram := addToTrigram(addToTrigram(0, line[start]), line[start+1])
	for i, c := range line[start+2:] {
		trigram = addToTrigram(trigram, c)
		if t := triggers[trigram]; t != 0 {
			return start + i, t
		}
	}
	return 0, 0
}

// scan marks the assignments and shapes in line.
func (f *finder) scan(line []byte) (next sequel) {
	// No name that starts before named needs another look.
	named := 0
	for start, t := nextTrigger(line, 0); t != 0; start, t = nextTrigger(line, start+1) {
		if t&dataTrigger != 0 {
			f.markInlineData(line, start)
		}
		secret := findShape(t, line, start)
		if !secret.found() && t&nameTrigger != 0 && start >= named && is(line[start], letter) {
			a := assignment{line: line, name: span{skipBack(line, start, nameChar), skip(line, start, nameChar)}}
			named = a.name.end
			a.kind = kindOf(line[a.name.start:a.name.end])
			if a.kind != plainName {
				var says sequel
				secret, says = a.secret()
				next = max(next, says)
			}
			// The name itself may hold a secret, as a token with a prefix does.
			if secret.found() {
				f.mark(firstShape(line, span{start, named}), false)
			}
		}
		start = max(start, f.mark(secret, false).end-1)
	}
	return next
}

// firstShape returns the first secret that is known by its form and is triggered within part of line.
func firstShape(line []byte, part span) span {
	for start, t := nextTrigger(line[:part.end], part.start); t != 0; start, t = nextTrigger(line[:part.end], start+1) {
		if secret := findShape(t, line, start); secret.found() {
			return secret
		}
	}
	return span{}
}

func findShape(t trigger, line []byte, start int) span {
	for t &= shapeTriggers; t != 0; t &= t - 1 {
		if secret := shapes[bits.TrailingZeros16(uint16(t))].find(line, start); secret.found() {
			return secret
		}
	}
	return span{}
}
