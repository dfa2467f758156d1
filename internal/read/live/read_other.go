//go:build !linux

package live

import (
	"fmt"
	"runtime"
)

func read(Options) (Result, error) {
	return Result{}, fmt.Errorf("only a Linux machine can be read, and this is %s; take a snapshot there: ssh NAME reachwire snapshot > NAME.json", runtime.GOOS)
}
