package binding

import (
	"go/build"
	"go/token"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A namer makes exported identifiers that differ from each other.
type namer map[string]bool

var initialisms = []string{"id", "kv", "rgb", "url"}

// name turns "input_ids" into "InputIDs". A name that has no capital to start with follows the noun, and one that has
// no letter or digit is its position.
func (taken namer) name(text, noun string, position int) string {
	var b strings.Builder
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		_, capitals := utf8.DecodeRuneInString(word)
		if stem := strings.TrimSuffix(word, "s"); slices.Contains(initialisms, stem) {
			capitals = len(stem)
		}
		b.WriteString(strings.ToUpper(word[:capitals]) + word[capitals:])
	}
	stem := b.String()
	if stem == "" {
		stem = strconv.Itoa(position)
	}
	if !token.IsExported(stem) {
		stem = noun + stem
	}
	name := stem
	for n := 2; taken[name]; n++ {
		name = stem + "_" + strconv.Itoa(n)
	}
	taken[name] = true
	return name
}

// IsPackageName reports whether Go allows a package the name.
func IsPackageName(name string) bool { return token.IsIdentifier(name) && name != "_" }

// PackageIn returns the name of the package in a folder or, if there is none yet, of the folder. If Go does not allow
// that, it returns "".
func PackageIn(dir string) string {
	if p, _ := build.ImportDir(dir, 0); p.Name != "" { // Faults in the other files are for the go command to report.
		return p.Name
	}
	if dir, err := filepath.Abs(dir); err == nil && IsPackageName(filepath.Base(dir)) {
		return filepath.Base(dir)
	}
	return ""
}
