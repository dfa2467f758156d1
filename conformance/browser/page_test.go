//go:build conformance

// Package browser_test drives the page of "reachwire matrix --html" in headless Chromium and Firefox.
package browser_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/atomicfile"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/ops/fleet"
	"github.com/reachwire/reachwire/internal/testkit/fleetgen"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
)

// A page is a file, with the report that the command would print.
type page struct {
	path string
	*fleet.Report
}

func newPage(t *testing.T, plan fleetgen.Plan, change func(*host.Host)) page {
	made, err := fleetgen.New(plan)
	require.NoError(t, err)
	var all fleet.Fleet
	for i := range made.Hosts {
		h := made.Host(i)
		if change != nil {
			change(h)
		}
		all.Add("", "", h)
	}
	p := page{path: filepath.Join(t.TempDir(), "fleet.html")}
	p.Report, err = all.Judge(fleet.Options{})
	require.NoError(t, err)
	require.NoError(t, atomicfile.Write(p.path, p.WriteHTML))
	return p
}

func plan(network hostgen.Network, hosts int, faults ...fleetgen.Fault) fleetgen.Plan {
	return fleetgen.Plan{Cluster: hostgen.Cluster{Network: network}, Hosts: hosts, Seed: 1, Faults: faults}
}

const markup = `</script><img src=x onerror="document.title='ran'"><!--'$(x)`

func TestThePage(t *testing.T) {
	faulty := newPage(t, plan(hostgen.RoutedRoCE, 2000, fleetgen.NoRoutes, fleetgen.WrongIPSubnet, fleetgen.AllPortsDown, fleetgen.PortDown, fleetgen.AdapterGone,
		fleetgen.DuplicateAddress, fleetgen.DuplicateBootID, fleetgen.SmallMTU, fleetgen.SlowLink, fleetgen.OldFirmware, fleetgen.MovedGIDs, fleetgen.OldUCX), nil)
	slow, healthy := newPage(t, plan(hostgen.InfiniBandRails, 20, fleetgen.SlowLink), nil), newPage(t, plan(hostgen.InfiniBandRails, 20), nil)
	hostile := newPage(t, plan(hostgen.InfiniBandRails, 20, fleetgen.WrongPKey), func(h *host.Host) { h.Name = host.Known(h.Name.Or("") + markup) })
	pods := newPage(t, plan(hostgen.InfiniBandRails, 20, fleetgen.WrongPKey), func(h *host.Host) {
		h.Pod = host.Known(host.Pod{Name: "pod-" + h.Name.Or(""), Node: h.Name.Or("")})
	})
	for name, launch := range drivers {
		t.Run(name, func(t *testing.T) {
			b := launch(t)
			run := func(name string, p page, width, height int, steps func(browser, page)) {
				t.Run(name, func(t *testing.T) {
					b := browser{t, b.session}
					b.open(p.path, width, height)
					steps(b, p)
				})
			}
			run("rows and cells", faulty, 1400, 900, saysWhatTheCommandSays)
			run("search", faulty, 1400, 900, findsHosts)
			run("keyboard", faulty, 1400, 900, needsFewKeys)
			run("phone", faulty, 390, 664, fitsAPhone)
			var healthyLook string
			run("healthy header", healthy, 1400, 900, func(b browser, _ page) { healthyLook = headerLook(b) })
			run("slow header", slow, 1400, 900, func(b browser, _ page) {
				assert.Regexp(b, `^reachable: .*slow`, b.text("#answer"))
				assert.NotEqual(b, healthyLook, headerLook(b))
				b.screenshot("slow")
			})
			run("copying", slow, 0, 0, func(b browser, p page) {
				list := hostlist.Compress(p.Exclude)
				assert.Regexp(b, fmt.Sprintf(`^Excluded \(%d\):`, len(p.Exclude)), b.text("#exclude"))
				assert.Equal(b, list, copied(b, 1))
				assert.Equal(b, "sbatch --exclude="+list, strings.ReplaceAll(copied(b, 2), "'", ""))
			})
			run("pods", pods, 0, 0, func(b browser, p page) {
				assert.Contains(b, copied(b, 2), "kubectl cordon "+p.ExcludedPods[0].Node)
			})
			run("names stay text", hostile, 1400, 900, func(b browser, p page) {
				b.search(strings.TrimSuffix(p.Exclude[0], markup))
				assert.Contains(b, b.text("#detail"), p.Exclude[0])
				assert.NotContains(b, b.text("#exclude"), "sbatch")
				assert.Zero(b, value[int](b, `document.images.length`))
				assert.Regexp(b, "^unreachable: ", value[string](b, `document.title`))
			})
		})
	}
}

func headerLook(b browser) string {
	return value[string](b, `(style => style.backgroundColor + style.borderLeftColor)(getComputedStyle(document.querySelector("header")))`)
}

// copied presses a button of the exclude list, and pastes the result into the search field.
func copied(b browser, button int) string {
	selector := fmt.Sprintf("#copies button:nth-child(%d)", button)
	b.click(selector)
	require.Eventually(b, func() bool { return b.text(selector) == "Copied" }, 30*time.Second, 50*time.Millisecond)
	b.search("")
	b.pressWithControl("v")
	return value[string](b, `document.getElementById("search").value`)
}

func saysWhatTheCommandSays(b browser, p page) {
	b.screenshot("page")
	assert.Equal(b, "unreachable: "+p.Summary, b.text("#answer"))
	type cell struct{ Sign, Title, First, Fix string }
	rows := value[[]struct {
		State string
		Cells []cell
	}](b, `[...document.querySelectorAll("#map tbody tr")].map(row => ({
		state: row.querySelector(".state").innerText,
		cells: [...row.querySelectorAll(".mark")].map(mark => {
			mark.click();
			const text = selector => document.querySelector("#detail " + selector)?.textContent ?? "";
			const fix = document.querySelector("#detail article b")?.parentNode.textContent ?? "";
			return {sign: mark.textContent, title: text("h2"), first: text("h3"), fix};
		}),
	}))`)
	require.Len(b, rows, len(p.Groups))
	isExcluded := func(group int) bool { return slices.Contains(p.Exclude, p.Groups[group].Hosts[0]) }
	for from, row := range rows {
		assert.Equal(b, isExcluded(from), strings.Contains(row.State, "excluded"), "row %d: %s", from+1, row.State)
		for to, c := range row.Cells {
			if p.Verdicts[from][to] == nil {
				assert.Equal(b, "·", c.Sign)
				continue
			}
			verdict := p.Verdicts[from][to].String()
			assert.Contains(b, c.Title, fmt.Sprintf("G%d to G%d: %s", from+1, to+1, verdict))
			// Without colour, the sign alone has to tell the verdict.
			assert.Equal(b, verdict == "unreachable", c.Sign == "✕", c.Title)
			assert.False(b, c.Sign == "✓" && (isExcluded(from) || isExcluded(to)), c.Title)

			// The row's own finding leads, unless only the column has the error that stops the pair.
			own := slices.Concat(p.Groups[from].Findings, p.Groups[to].Findings)
			if i := slices.IndexFunc(own, func(i int) bool { return p.Findings[i].Severity == fabric.Error }); i > 0 && verdict != "reachable" {
				own = own[i:]
			}
			if len(own) > 0 {
				f := p.Findings[own[0]]
				assert.Contains(b, c.First, fmt.Sprintf("%s %s: ", f.Severity, f.Code), c.Title)
				assert.Equal(b, "Fix: "+strings.Split(f.Fix, "\n")[0], c.Fix, c.Title)
			}
		}
	}
	assert.Equal(b, "✓", rows[0].Cells[0].Sign)
	b.click("#rails .chip")
	assert.Contains(b, b.text("#detail"), "The usual port has")
}

func findsHosts(b browser, p page) {
	b.search(strings.ToUpper(p.Exclude[0]))
	assert.Regexp(b, `(?s)^`+p.Exclude[0]+`\s+It is excluded.*Fix: `, b.text("#detail"))
	b.search(p.Exclude[0] + "x")
	assert.Equal(b, "No host has such a name.", b.text("#matches"))
	assert.Empty(b, b.text("#detail"))

	b.search("node")
	assert.Contains(b, b.text("#matches"), "and 1,988 more")
	list := b.text("#exclude code")
	for _, query := range []string{list, "sbatch --exclude='" + list + "' ..."} {
		b.search(query)
		assert.Equal(b, fmt.Sprintf("%d hosts, %[1]d excluded", len(p.Exclude)), b.text("#detail h2"))
	}
	b.search(b.text("#map tbody tr:first-child button .wide"))
	assert.Regexp(b, `^[\d,]+ hosts, none excluded$`, b.text("#detail h2"))
	b.search(p.Usable[0] + ",other[1-3]")
	assert.Contains(b, b.text("#matches"), "lacks 3 names")
}

func needsFewKeys(b browser, _ page) {
	b.click("#answer")
	b.press(tab, tab, tab)
	assert.Equal(b, "search", value[string](b, `document.activeElement.id`))
	b.press(tab, down, right, enter)
	assert.Contains(b, b.text("#detail h2"), "G2 to G1: ")
	b.press(escape)
	assert.Empty(b, b.text("#detail"))
	b.press(tab)
	assert.False(b, value[bool](b, `document.getElementById("map").contains(document.activeElement)`))
}

func fitsAPhone(b browser, _ page) {
	const inView = `(e => { const box = e.getBoundingClientRect(); return document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2) === e })`
	b.screenshot("phone")
	assert.GreaterOrEqual(b, value[int](b, `[...document.querySelectorAll("#map .mark")].filter(`+inView+`).length`), 36)
	assert.LessOrEqual(b, value[int](b, `document.documentElement.scrollWidth`), 390)
	b.click("#map button.unreachable")
	assert.Contains(b, b.text("#detail"), "Fix: ")
	assert.True(b, value[bool](b, inView+`(document.querySelector(".chosen"))`), "the panel covers the cell")
	b.screenshot("phone-panel")
	b.click("#close")
	assert.Empty(b, b.text("#panel"))
}
