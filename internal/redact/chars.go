package redact

// A class is a set of ASCII characters. Classes combine with |.
type class uint16

const (
	lower class = 1 << iota
	upper
	digit
	joiner
	blank
	quote
	// base64Sign and pathSign are what base64 and paths hold besides letters, digits and joiners.
	base64Sign
	pathSign
	// control ends any value.
	control

	letter       = lower | upper
	alphanumeric = letter | digit
	nameChar     = alphanumeric | joiner
)

// An ASCII letter is its place in the alphabet, in letterBits, with caseBit set if it is small.
const letterBits, caseBit = 0x1f, 0x20

var classes = func() (table [256]class) {
	for c := range ' ' {
		table[c] = control
	}
	for class, members := range map[class]string{
		lower: "abcdefghijklmnopqrstuvwxyz", upper: "ABCDEFGHIJKLMNOPQRSTUVWXYZ", digit: "0123456789",
		joiner: "_-.", blank: " \t", quote: "\"'`", base64Sign: "+/", pathSign: "/~@",
	} {
		for _, c := range []byte(members) {
			table[c] |= class
		}
	}
	return table
}()

func is(c byte, set class) bool { return classes[c]&set != 0 }

// at returns text[i], or a newline outside text.
func at(text []byte, i int) byte {
	if i < 0 || i >= len(text) {
		return '\n'
	}
	return text[i]
}

// skip returns the first place from i on whose character is not in set.
func skip(text []byte, i int, set class) int {
	for i < len(text) && is(text[i], set) {
		i++
	}
	return i
}

// skipBack returns where the run of set that ends before i starts.
func skipBack(text []byte, i int, set class) int {
	for i > 0 && is(text[i-1], set) {
		i--
	}
	return i
}

// classesOf returns the classes that any character of text is in.
func classesOf(text []byte) (all class) {
	for _, c := range text {
		all |= classes[c]
	}
	return all
}

func hasPrefix(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}

// hasPrefixFold ignores the case of text. prefix is in lower case.
func hasPrefixFold(text []byte, prefix string) bool {
	if len(text) < len(prefix) {
		return false
	}
	for i := range len(prefix) {
		if c := text[i]; c != prefix[i] && (!is(c, upper) || c|caseBit != prefix[i]) {
			return false
		}
	}
	return true
}

// hasSuffixFold ignores the case of text. suffix is in lower case.
func hasSuffixFold(text []byte, suffix string) bool {
	return len(text) >= len(suffix) && hasPrefixFold(text[len(text)-len(suffix):], suffix)
}
