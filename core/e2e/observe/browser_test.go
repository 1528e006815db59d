package observe_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

// browser is a headless Chromium, driven by the DevTools protocol over a pair of pipes.
type browser struct {
	t        *testing.T
	commands *os.File
	pipe     *os.File
	replies  *bufio.Reader
	lastID   int
	session  string
	// complaints are the page's exceptions and all that reached its console.
	complaints []string
}

type params map[string]any

func startBrowser(t *testing.T) *browser {
	t.Helper()
	testbin.Need(t, "chromium")
	theirCommands, commands, err := os.Pipe()
	require.NoError(t, err)
	defer theirCommands.Close()
	replies, theirReplies, err := os.Pipe()
	require.NoError(t, err)
	defer theirReplies.Close()

	profile := t.TempDir()
	chromium := exec.Command("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--user-data-dir="+profile, "--remote-debugging-pipe", "--window-size=1440,900")
	if os.Geteuid() == 0 {
		chromium.Args = append(chromium.Args, "--no-sandbox") // it refuses to start as root otherwise
	}
	chromium.ExtraFiles, chromium.SysProcAttr = []*os.File{theirCommands, theirReplies}, &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, chromium.Start())
	t.Cleanup(func() {
		// Chromium ends when its pipe closes, and tidies up as it would not if it were killed.
		commands.Close()
		overdue := time.AfterFunc(harness.Patience, func() { _ = syscall.Kill(-chromium.Process.Pid, syscall.SIGKILL) })
		_ = chromium.Wait() // how it ended says nothing about the page
		overdue.Stop()
		replies.Close()
		harness.Eventually(t, "Chromium's helpers to leave its profile", func() bool { return os.RemoveAll(profile) == nil })
	})

	b := &browser{t: t, commands: commands, pipe: replies, replies: bufio.NewReader(replies)}
	b.newTab()
	return b
}

// newTab opens a blank tab, to which all further commands go.
func (b *browser) newTab() {
	b.t.Helper()
	b.session = ""
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", params{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", params{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	b.call("Runtime.enable", params{}, nil)
	b.call("Log.enable", params{}, nil)
}

// call sends a command and reads up to its reply, which it decodes into result unless that is nil.
func (b *browser) call(method string, with params, result any) {
	b.t.Helper()
	b.lastID++
	command, err := json.Marshal(params{"id": b.lastID, "sessionId": b.session, "method": method, "params": with})
	require.NoError(b.t, err)
	_, err = b.commands.Write(append(command, 0))
	require.NoError(b.t, err)
	require.NoError(b.t, b.pipe.SetReadDeadline(time.Now().Add(harness.Patience)))
	for {
		text, err := b.replies.ReadBytes(0)
		require.NoError(b.t, err, method)
		var message struct {
			ID                    int
			Method                string
			Params, Result, Error json.RawMessage
		}
		require.NoError(b.t, json.Unmarshal(text[:len(text)-1], &message))
		if slices.Contains([]string{"Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"}, message.Method) {
			b.complaints = append(b.complaints, string(message.Params))
		}
		if message.ID == b.lastID {
			require.Empty(b.t, string(message.Error), method)
			if result != nil {
				require.NoError(b.t, json.Unmarshal(message.Result, result))
			}
			return
		}
	}
}

func (b *browser) open(address string) {
	b.t.Helper()
	b.call("Page.navigate", params{"url": address}, nil)
}

// eval returns the value of a JavaScript expression, as text.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	var evaluated struct {
		Result           struct{ Value string }
		ExceptionDetails json.RawMessage
	}
	b.call("Runtime.evaluate", params{"expression": "Promise.resolve(" + expression + ").then(String)", "awaitPromise": true}, &evaluated)
	require.Empty(b.t, string(evaluated.ExceptionDetails), expression)
	return evaluated.Result.Value
}

// text returns what a person can read in the first element that the selector matches.
func (b *browser) text(selector string) string {
	b.t.Helper()
	return b.eval(fmt.Sprintf(`[...document.querySelectorAll(%q)].find((e) => e.checkVisibility())?.innerText ?? ""`, selector))
}

func (b *browser) awaitText(selector, want string) {
	b.t.Helper()
	var last string
	defer func() {
		if !strings.Contains(last, want) {
			b.t.Logf("it shows %q, and the console has %q", last, b.complaints)
		}
	}()
	harness.Eventually(b.t, fmt.Sprintf("%s to show %q", selector, want), func() bool {
		last = b.text(selector)
		return strings.Contains(last, want)
	})
}

// press presses keys, named as KeyboardEvent.key names them.
func (b *browser) press(keys ...string) {
	b.t.Helper()
	for _, key := range keys {
		down := params{"type": "keyDown", "key": key}
		if key == "Enter" {
			down["text"], down["windowsVirtualKeyCode"] = "\r", 13
		}
		b.call("Input.dispatchKeyEvent", down, nil)
		b.call("Input.dispatchKeyEvent", params{"type": "keyUp", "key": key}, nil)
	}
}

func (b *browser) paste(text string) {
	b.t.Helper()
	b.call("Input.insertText", params{"text": text}, nil)
}

// search replaces what is in the search box.
func (b *browser) search(text string) {
	b.t.Helper()
	b.eval(`document.querySelector("#filter").focus() ?? document.querySelector("#filter").select()`)
	b.paste(text)
}

// click presses the mouse just inside an element's corner, once there is such an element.
func (b *browser) click(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`document.querySelector(%q)?.offsetHeight > 0`, selector))
	var at struct{ X, Y float64 }
	box := b.eval(fmt.Sprintf(`(e => (e.scrollIntoView({block: "nearest"}), JSON.stringify(e.getBoundingClientRect())))(document.querySelector(%q))`, selector))
	require.NoError(b.t, json.Unmarshal([]byte(box), &at))
	for _, event := range []string{"mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent", params{"type": event, "x": at.X + 6, "y": at.Y + 6, "button": "left", "clickCount": 1}, nil)
	}
	b.call("Input.dispatchMouseEvent", params{"type": "mouseMoved", "x": 0, "y": 0}, nil)
}

// await waits until a JavaScript expression is true.
func (b *browser) await(expression string) {
	b.t.Helper()
	harness.Eventually(b.t, expression, func() bool { return b.eval(expression) == "true" })
}

func (b *browser) resize(width, height int) {
	b.t.Helper()
	b.call("Emulation.setDeviceMetricsOverride", params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}
