// Package errs has what package errors lacks in Go 1.25, the oldest release that builds reachwire.
package errs

import "errors"

// As returns the first error of type E in err's chain.
func As[E error](err error) (found E, ok bool) {
	ok = errors.As(err, &found)
	return found, ok
}
