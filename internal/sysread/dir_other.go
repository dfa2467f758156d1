//go:build !linux

package sysread

import "os"

func openHandle(*os.Root) *os.File { return nil }
