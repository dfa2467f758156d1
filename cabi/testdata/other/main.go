// Other is a second Go library, for a process that has one beside libreachwire.
package main

import "C"

import "runtime"

//export other_nothing
func other_nothing() {}

//export other_collect
func other_collect() { runtime.GC() }

func main() {}
