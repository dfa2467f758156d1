package wireup

// sortLikeUCX is the quicksort of Bentley and McIlroy, "Engineering a Sort
// Function" (1993), in the variant that UCX uses. It is not stable, and the
// order in which it leaves equal items decides which NIC ranks first.
func sortLikeUCX[T any](items []T, compare func(a, b T) int) {
	const smallest = 7
	if len(items) >= smallest {
		if less, greater, moved := partition(items, compare); moved {
			sortLikeUCX(items[:less], compare)
			sortLikeUCX(items[len(items)-greater:], compare)
			return
		}
	}
	for i := 1; i < len(items); i++ {
		for k := i; k > 0 && compare(items[k-1], items[k]) > 0; k-- {
			items[k-1], items[k] = items[k], items[k-1]
		}
	}
}

// pivotOf picks the middle item, a median of three, or a median of three medians.
func pivotOf[T any](items []T, compare func(a, b T) int) int {
	median := func(a, b, c int) int {
		ab, bc := compare(items[a], items[b]), compare(items[b], items[c])
		switch {
		case (ab < 0 && bc < 0) || (ab >= 0 && bc > 0):
			return b
		case (ab < 0) == (compare(items[a], items[c]) < 0):
			return c
		}
		return a
	}
	n := len(items)
	first, middle, last, step := 0, n/2, n-1, n/8
	switch {
	case n > 40:
		return median(median(first, step, 2*step), median(middle-step, middle, middle+step), median(last-2*step, last-step, last))
	case n > 7:
		return median(first, middle, last)
	}
	return middle
}

// partition puts the lesser items first and the greater ones last, and counts
// them. If no item had to move, it leaves the pivot at the front.
func partition[T any](items []T, compare func(a, b T) int) (less, greater int, moved bool) {
	swap := func(a, b, count int) {
		for i := range count {
			items[a+i], items[b+i] = items[b+i], items[a+i]
		}
	}
	swap(0, pivotOf(items, compare), 1)
	// Items equal to the pivot gather before head and after tail.
	n := len(items)
	head, low, high, tail := 1, 1, n-1, n-1
	for low <= high {
		if order := compare(items[low], items[0]); order <= 0 {
			if order == 0 {
				swap(head, low, 1)
				head, moved = head+1, true
			}
			low++
			continue
		}
		for ; low <= high; high-- {
			if order := compare(items[high], items[0]); order == 0 {
				swap(high, tail, 1)
				tail, moved = tail-1, true
			} else if order < 0 {
				swap(low, high, 1)
				low, high, moved = low+1, high-1, true
				break
			}
		}
	}
	less, greater = low-head, tail-high
	if moved {
		front, back := min(head, less), min(greater, n-1-tail)
		swap(0, low-front, front)
		swap(low, n-back, back)
	}
	return less, greater, moved
}
