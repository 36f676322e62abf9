package config

import (
	"strings"
	"unicode"
)

// keyWord is the start of an unknown key, safe to quote: what follows a
// missing space or a stray = may be a secret.
func keyWord(key string) string {
	const longest = 40
	word := []rune(key)
	for i, r := range word {
		if i == longest || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_. <", r) {
			return string(word[:i]) + "..."
		}
	}
	return key
}

// closestSetting returns the setting that is spelled most like word, and whether the
// two are so alike that word must be a typo.
func closestSetting(word string) (name string, typo bool) {
	fold := strings.NewReplacer("-", "", "_", "", ".", "", " ", "")
	word = fold.Replace(strings.ToLower(keyWord(word)))
	const slipDistance, partDistance = 2, 3
	best := -1
	for _, s := range settings() {
		known := fold.Replace(s.name)
		d := editDistance(word, known)
		if strings.Contains(known, word) || strings.Contains(word, known) {
			d = min(d, partDistance)
		}
		if best < 0 || d < best {
			name, best = s.name, d
		}
	}
	return name, best <= slipDistance
}

// editDistance is the Levenshtein distance, in bytes.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			swap := diagonal
			if a[i] != b[j] {
				swap++
			}
			diagonal = row[j+1]
			row[j+1] = min(swap, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
