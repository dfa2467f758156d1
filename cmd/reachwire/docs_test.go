package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/ops/term"
	"github.com/reachwire/reachwire/internal/version"
)

const checkout = "../.."

// requireFile compares a generated file with the one in the checkout. UPDATE=1 rewrites it.
func requireFile(t *testing.T, path, want string) {
	path = filepath.Join(checkout, path)
	if os.Getenv("UPDATE") != "" {
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
	}
	have, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, want, string(have), "%s is out of date: run make generate", path)
}

func pages(t *testing.T) map[string]string {
	texts := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		paths, err := filepath.Glob(filepath.Join(checkout, pattern))
		require.NoError(t, err)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			texts[path] = string(text)
		}
	}
	return texts
}

type example struct{ page, command, output string }

// examples returns the commands in the docs' console blocks, with the output shown below each.
func examples(t *testing.T) (found []example) {
	for path, text := range pages(t) {
		for _, block := range regexp.MustCompile("(?ms)^```console\n(.*?)^```").FindAllStringSubmatch(text, -1) {
			for _, part := range strings.Split("\n"+block[1], "\n$ ")[1:] {
				command := regexp.MustCompile(`(?:.*\\\n)*.*`).FindString(part)
				found = append(found, example{filepath.Base(path), strings.ReplaceAll(command, "\\\n", ""), part[len(command):]})
			}
		}
	}
	require.NotEmpty(t, found)
	return found
}

// shell runs a command line in the checkout, where reachwire is this test binary.
func shell(line string) *exec.Cmd {
	command := exec.Command("sh", "-c", strings.Replace(line, "go run ./cmd/reachwire", "reachwire", 1))
	command.Dir = checkout
	command.Env = append(os.Environ(), "KUBECONFIG="+os.DevNull, "KUBERNETES_SERVICE_HOST=", "OTEL_SDK_DISABLED=true")
	return command
}

func TestDocsShowWhatTheCommandsPrint(t *testing.T) {
	for _, e := range examples(t) {
		t.Run(e.page, func(t *testing.T) {
			t.Parallel()
			printed, _ := shell(e.command).CombinedOutput()
			// Three dots stand for lines, or the rest of a line, that are left out.
			pattern := regexp.QuoteMeta(strings.TrimSpace(e.output))
			pattern = regexp.MustCompile(`(?m)\n? *\\\.\\\.\\\.\n?`).ReplaceAllString(pattern, ".*")
			assert.Regexp(t, `(?s)\A`+pattern+`\z`, strings.TrimSpace(string(printed)), e.command)
		})
	}
}

func TestDocsLinkToWhatExists(t *testing.T) {
	for path, text := range pages(t) {
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)[^):]*\)`).FindAllStringSubmatch(text, -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(path), link[1]))
			assert.NoError(t, err, path)
		}
	}
}

func TestGeneratedFindingsPage(t *testing.T) {
	var page strings.Builder
	page.WriteString("# Findings\n\nEvery finding has a code, a severity (`error`, `warning` or `info`), a subject, a message and a fix.\n" +
		"`reachwire explain CODE` prints a code's cause and usual remedy. `make generate` writes this page from the same table.\n")
	for _, chapter := range fabric.Manual() {
		fmt.Fprintf(&page, "\n## %s\n\n| Code | Meaning |\n|---|---|\n", chapter.Title)
		for _, entry := range chapter.Entries {
			fmt.Fprintf(&page, "| `%s` | %s |\n", entry.Code, strings.ReplaceAll(entry.Summary, "|", `\|`))
		}
	}
	requireFile(t, "docs/findings.md", page.String())
}

func allCommands() []*cobra.Command {
	root := newRootCommand(newApp(nil, nil, nil))
	return append(root.Commands(), root)
}

func TestHelpHasAnExampleAndFitsTheScreen(t *testing.T) {
	for _, command := range allCommands() {
		assert.Contains(t, command.Example, "reachwire "+strings.TrimPrefix(command.Name(), "reachwire"))
		for line := range strings.Lines(command.Long + "\n" + command.UsageString()) {
			if !strings.Contains(command.Example, strings.TrimSuffix(line, "\n")) {
				assert.LessOrEqual(t, utf8.RuneCountInString(line)-1, term.Columns, "%s: %s", command.Name(), line)
			}
		}
	}
}

func TestTheHeaderHasThisVersion(t *testing.T) {
	header, err := os.ReadFile(filepath.Join(checkout, "cabi/reachwire.h"))
	require.NoError(t, err)
	require.Contains(t, string(header), `#define REACHWIRE_VERSION "`+version.Release+`"`)
}
