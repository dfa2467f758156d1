//go:build !linux

package sysread

import (
	"io/fs"
	"os"
)

type openFiles struct{}

func (*openFiles) init(*os.Root) {}
func (*openFiles) forget()       {}
func (*openFiles) stale() bool   { return true }
func (*openFiles) close()        {}

func (*openFiles) read(tree fs.FS, name string) ([]byte, error) { return fs.ReadFile(tree, name) }

func (*openFiles) list(tree fs.FS, name string) ([]fs.DirEntry, error) { return fs.ReadDir(tree, name) }
