package fleet

import (
	"strconv"
)

// A tally counts values, and remembers the order in which they came.
type tally[T comparable] struct {
	values []T
	counts map[T]int
}

func (t *tally[T]) add(value T, n int) {
	if t.counts == nil {
		t.counts = map[T]int{}
	}
	if _, seen := t.counts[value]; !seen {
		t.values = append(t.values, value)
	}
	t.counts[value] += n
}

// commonest returns the most frequent value, and of those the first.
func (t *tally[T]) commonest() T { return t.commonestBy(func(_, _ T) bool { return false }) }

// commonestBy lets better decide between values that are as frequent.
func (t *tally[T]) commonestBy(better func(a, b T) bool) (best T) {
	for i, value := range t.values {
		if n, most := t.counts[value], t.counts[best]; i == 0 || n > most || (n == most && better(value, best)) {
			best = value
		}
	}
	return best
}

// thousands returns "12,498".
func thousands(n int) string {
	text := strconv.Itoa(n)
	for at := len(text) - 3; at > 0; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}

// count returns "1 host" or "12,498 hosts".
func count(n int, noun string) string { return thousands(n) + " " + noun + byNumber(n, "", "s") }

func byNumber(n int, one, several string) string {
	if n == 1 {
		return one
	}
	return several
}
