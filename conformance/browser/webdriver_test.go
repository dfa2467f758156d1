//go:build conformance

package browser_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// This file speaks W3C WebDriver, the one protocol that both browsers' drivers know.

type object = map[string]any

// The keys that have no character.
const (
	tab, enter, control, escape = "\ue004", "\ue007", "\ue009", "\ue00c"
	right, down, backspace      = "\ue014", "\ue015", "\ue003"
)

// drivers holds each browser's driver and options. No name resolves, so a browser's own errands go nowhere.
var drivers = map[string]func(*testing.T) browser{
	"Chromium": func(t *testing.T) browser {
		args := []string{"--headless", "--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"}
		if os.Geteuid() == 0 {
			args = append(args, "--no-sandbox")
		}
		return start(t, "chromedriver", object{"goog:chromeOptions": object{"args": args}})
	},
	"Firefox": func(t *testing.T) browser {
		prefs := object{"network.dns.disabled": true, "network.proxy.type": 0}
		return start(t, "geckodriver", object{"moz:firefoxOptions": object{"args": []string{"-headless"}, "prefs": prefs}})
	},
}

type browser struct {
	*testing.T
	session string
}

func start(t *testing.T, driver string, capabilities object) browser {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := listener.Addr().(*net.TCPAddr)
	require.NoError(t, listener.Close())
	command := exec.Command(driver, fmt.Sprint("--port=", address.Port))
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	require.NoError(t, command.Start(), "run make conformance-fleet-page")
	t.Cleanup(func() { _, _ = command.Process.Kill(), command.Wait() })
	require.Eventually(t, func() bool {
		connection, err := net.Dial("tcp", address.String())
		return err == nil && connection.Close() == nil
	}, time.Minute, 50*time.Millisecond)

	b := browser{t, "http://" + address.String() + "/session"}
	b.session += "/" + call[struct{ SessionID string }](b, http.MethodPost, "", object{"capabilities": object{"alwaysMatch": capabilities}}).SessionID
	t.Cleanup(func() { call[any](b, http.MethodDelete, "", nil) })
	b.post("/window/rect", object{"width": 1500, "height": 1150})
	b.post("/timeouts", object{"script": 300_000})
	return b
}

func call[T any](b browser, method, path string, body object) T {
	b.Helper()
	var text []byte
	if body != nil {
		text, _ = json.Marshal(body)
	}
	request, err := http.NewRequest(method, b.session+path, bytes.NewReader(text))
	require.NoError(b, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(b, err)
	defer response.Body.Close()
	var answer struct{ Value json.RawMessage }
	require.NoError(b, json.NewDecoder(response.Body).Decode(&answer))
	require.Equal(b, http.StatusOK, response.StatusCode, "%s %s: %.500s", path, text, answer.Value)
	var result T
	require.NoError(b, json.Unmarshal(answer.Value, &result))
	return result
}

func (b browser) post(path string, body object) {
	b.Helper()
	call[any](b, http.MethodPost, path, body)
}

func value[T any](b browser, expression string) T {
	b.Helper()
	return call[T](b, http.MethodPost, "/execute/sync", object{"script": "return " + expression, "args": []any{}})
}

func (b browser) element(selector string) string {
	b.Helper()
	found := call[map[string]string](b, http.MethodPost, "/element", object{"using": "css selector", "value": selector})
	return "/element/" + found["element-6066-11e4-a52e-4f735466cecf"]
}

// open shows a page at a size, or for 0 in the whole window. A size needs a frame, since no window
// gets as narrow as a phone. The test fails if a script throws, or the page fetches anything.
func (b browser) open(page string, width, height int) {
	if width > 0 {
		markup := fmt.Sprintf(`<!DOCTYPE html><body style="margin:0"><iframe src=%q style="display:block;border:0;width:%dpx;height:%dpx"></iframe>`, filepath.Base(page), width, height)
		page = filepath.Join(filepath.Dir(page), "frame.html")
		require.NoError(b, os.WriteFile(page, []byte(markup), 0o600))
	}
	b.post("/url", object{"url": "file://" + page})
	if width > 0 {
		b.post("/frame", object{"id": 0})
	}
	value[any](b, `void (window.mishaps = [], addEventListener("error", event => mishaps.push(event.message)))`)
	b.Cleanup(func() {
		require.Empty(b, value[[]string](b, `[...mishaps, ...performance.getEntriesByType("resource").map(entry => entry.name)]`))
	})
}

// text returns what a reader sees of an element.
func (b browser) text(selector string) string {
	b.Helper()
	return value[string](b, fmt.Sprintf("(e => e.checkVisibility() ? e.innerText : '')(document.querySelector(%q))", selector))
}

func (b browser) click(selector string) {
	b.Helper()
	b.post(b.element(selector)+"/click", object{})
}

// search replaces the text of the search field.
func (b browser) search(keys string) {
	b.Helper()
	b.click("#search")
	b.pressWithControl("a")
	b.press(append([]string{backspace}, strings.Split(keys, "")...)...)
}

func (b browser) pressWithControl(key string) {
	b.Helper()
	b.act(object{"type": "keyDown", "value": control}, object{"type": "keyDown", "value": key}, object{"type": "keyUp", "value": key}, object{"type": "keyUp", "value": control})
}

// press sends keys to whatever has the focus.
func (b browser) press(keys ...string) {
	b.Helper()
	var actions []object
	for _, key := range keys {
		actions = append(actions, object{"type": "keyDown", "value": key}, object{"type": "keyUp", "value": key})
	}
	b.act(actions...)
}

func (b browser) act(actions ...object) {
	b.Helper()
	b.post("/actions", object{"actions": []object{{"type": "key", "id": "keyboard", "actions": actions}}})
}

// screenshot saves the frame as NAME-BROWSER.png in the folder that SCREENSHOTS names, if it names one.
func (b browser) screenshot(name string) {
	folder := os.Getenv("SCREENSHOTS")
	if folder == "" {
		return
	}
	b.post("/frame/parent", object{})
	picture, err := base64.StdEncoding.DecodeString(call[string](b, http.MethodGet, b.element("iframe")+"/screenshot", nil))
	require.NoError(b, err)
	b.post("/frame", object{"id": 0})
	require.NoError(b, os.WriteFile(filepath.Join(folder, name+"-"+strings.Split(b.Name(), "/")[1]+".png"), picture, 0o644))
}
