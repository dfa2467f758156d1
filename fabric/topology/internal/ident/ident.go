// Package ident turns users' text into names that are safe in Slurm's files, in
// hostlists and in Kubernetes label values.
package ident

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// MaxLength suits both a label value (63) and a Slurm switch name (64).
const MaxLength = 63

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || 'A' <= r && r <= 'Z'
}

func isForeign(r rune) bool { return !isAlphanumeric(r) && r != '-' && r != '_' && r != '.' }

// Clean puts one '-' for each run of characters outside [A-Za-z0-9._-], and
// trims the ends to letters and digits. Different texts may give one result.
func Clean(text string) string {
	if strings.ContainsFunc(text, isForeign) {
		text = strings.Join(strings.FieldsFunc(text, isForeign), "-")
	}
	return strings.Trim(text, "-_.")
}

// Valid reports whether text can be used as it is.
func Valid(text string) bool { return text != "" && len(text) <= MaxLength && Clean(text) == text }

// Safe keeps a valid text, and maps any other to a valid one that stays distinct.
func Safe(text string) string {
	if Valid(text) {
		return text
	}
	return Hashed(text, text)
}

// Hashed returns as much of the cleaned text as fits before a hash of identity.
func Hashed(text, identity string) string {
	sum := sha256.Sum256([]byte(identity))
	hash := hex.EncodeToString(sum[:6])
	text = Clean(text)
	return Clean(text[:min(len(text), MaxLength-len(hash)-1)] + "-" + hash)
}

// A Set hands out safe names, each once.
type Set map[string]bool

// Take returns Safe(text), or a variant of it if that is taken.
func (s Set) Take(text string) string {
	name := Safe(text)
	for s[name] {
		name = Hashed(text, name)
	}
	s[name] = true
	return name
}
