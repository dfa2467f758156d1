// Package version says which build this is.
package version

import (
	"runtime/debug"
	"slices"
)

// Release is the version of this source. reachwire.h has it too, and a test keeps the two equal.
const Release = "0.2.0"

// Commit returns the commit that was built, or the module version that go
// install fetched. It is empty if the build recorded neither.
func Commit() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return ""
	}
	setting := func(key string) string {
		if i := slices.IndexFunc(info.Settings, func(s debug.BuildSetting) bool { return s.Key == key }); i >= 0 {
			return info.Settings[i].Value
		}
		return ""
	}
	switch revision := setting("vcs.revision"); {
	case revision != "" && setting("vcs.modified") == "true":
		return revision + "-modified"
	case revision != "":
		return revision
	case info.Main.Version != "(devel)":
		return info.Main.Version
	}
	return ""
}
