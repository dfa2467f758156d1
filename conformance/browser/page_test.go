//go:build conformance

// Package browser_test drives the page of "reachwire matrix --html" in headless Chromium.
package browser_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/atomicfile"
	"github.com/reachwire/reachwire/internal/ops/fleet"
	"github.com/reachwire/reachwire/internal/testkit/fleetgen"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
)

type browser struct {
	*testing.T
	ctx context.Context
}

// open shows the page on a fleet. The test fails if a script throws, or the page fetches anything.
func open(t *testing.T, made *fleetgen.Fleet, rename func(string) string) browser {
	var all fleet.Fleet
	for i := range made.Hosts {
		h := made.Host(i)
		h.Name = host.Known(rename(fleetgen.Name(i)))
		all.Add("", "", h)
	}
	report, err := all.Judge(fleet.Options{})
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "fleet.html")
	require.NoError(t, atomicfile.Write(path, report.WriteHTML))

	// No name resolves, so the browser's own errands go nowhere.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.NoSandbox, chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"), chromedp.Flag("no-proxy-server", true))
	ctx, stopClock := context.WithTimeout(context.Background(), 5*time.Minute)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, options...)
	var lock sync.Mutex
	var mishaps []string
	ctx, _ = chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		lock.Lock()
		defer lock.Unlock()
		switch event := event.(type) {
		case *runtime.EventExceptionThrown:
			mishaps = append(mishaps, fmt.Sprintf("%+v", *event.ExceptionDetails))
		case *network.EventRequestWillBeSent:
			if event.Type != network.ResourceTypeDocument {
				mishaps = append(mishaps, "fetched "+event.Request.URL)
			}
		}
	}))
	t.Cleanup(func() {
		stopBrowser()
		stopClock()
		assert.Empty(t, mishaps)
	})
	b := browser{t, ctx}
	b.do(chromedp.EmulateViewport(1400, 900), chromedp.Navigate("file://"+path))
	return b
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	require.NoError(b, chromedp.Do(b.ctx, actions...))
}

func value[T any](b browser, script string) T {
	b.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	require.NoError(b, err)
	return result
}

func (b browser) text(selector string) string {
	return value[string](b, fmt.Sprintf("document.querySelector(%q).textContent", selector))
}

func (b browser) click(selector string) { b.do(chromedp.Click(chromedp.CSS(selector))) }

func (b browser) search(text string) {
	b.do(chromedp.Evaluate[chromedp.Void](`document.getElementById("search").value = ""`), chromedp.SendKeys(chromedp.CSS("#search"), text))
}

func plant(t *testing.T, hosts int, faults ...fleetgen.Fault) *fleetgen.Fleet {
	made, err := fleetgen.New(fleetgen.Plan{Cluster: hostgen.Cluster{Network: hostgen.InfiniBandRails}, Hosts: hosts, Seed: 1, Faults: faults})
	require.NoError(t, err)
	return made
}

func TestThePageLeadsFromTheAnswerToEachFix(t *testing.T) {
	made := plant(t, 12_500, fleetgen.WrongPKey, fleetgen.PortDown, fleetgen.DuplicateLID, fleetgen.WrongPrefix, fleetgen.SwappedRails, fleetgen.SlowLink)
	b := open(t, made, func(name string) string { return name })
	t.Logf("12,500 hosts: the page is drawn in %.0f ms", value[float64](b, `performance.getEntriesByType("navigation")[0].duration`))
	wrongPKey := made.Planted[0][0]

	assert.Regexp(t, `^unreachable: .*12,500`, b.text("#answer"))
	assert.Contains(t, b.text("#exclude"), wrongPKey[len("node"):])
	assert.Equal(t, 8, value[int](b, `document.querySelectorAll("#rails tbody tr").length`))

	// Without colour, the sign alone has to tell the verdict.
	signs := value[map[string]string](b, `Object.fromEntries([...document.querySelectorAll("#map .mark")].map(cell => [cell.textContent, cell.className.split(" ")[1]]))`)
	assert.Equal(t, "reachable", signs["✓"])
	assert.Equal(t, "unreachable", signs["✕"])

	causes := value[[]string](b, `[...document.querySelectorAll("#map button.unreachable")].map(cell => (cell.click(), document.getElementById("detail").textContent))`)
	require.NotEmpty(t, causes)
	for _, cause := range causes {
		assert.Regexp(t, `(?s)^G\d+ to G\d+: unreachable.*error .*Fix: `, cause)
	}

	b.click("#map button.reachable")
	assert.Regexp(t, `^G\d+ to G\d+: reachable`, b.text("#detail"))
	b.click("#rails .chip")
	assert.Contains(t, b.text("#detail"), "The usual port has")

	b.search("no such host")
	assert.Equal(t, "No host has such a name.", b.text("#matches"))
	b.search("NODE0")
	assert.Contains(t, b.text("#matches"), "and 9,976 more")
	b.search(wrongPKey)
	assert.Regexp(t, `(?s)^`+wrongPKey+`Leave it out.*pkey-mismatch.*Fix: `, b.text("#detail"))

	if path := os.Getenv("SCREENSHOT"); path != "" {
		b.do(chromedp.Evaluate[chromedp.Void]("scrollTo(0, 0)"))
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, picture, 0o644))
	}
}

func TestNamesStayText(t *testing.T) {
	const markup = `</script><img src=x onerror="document.title='ran'"><!--'$(x)`
	made := plant(t, 20, fleetgen.WrongPKey)
	b := open(t, made, func(name string) string { return name + markup })
	b.search(made.Planted[0][0])
	assert.Contains(t, b.text("#detail"), made.Planted[0][0]+markup)
	assert.NotContains(t, b.text("#exclude"), "sbatch")
	assert.Zero(t, value[int](b, `document.images.length`))
	assert.Regexp(t, "^unreachable: ", value[string](b, `document.title`))
}
