package tutorial

import (
	"fmt"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/e2e/harness"
)

var (
	cursorUp = regexp.MustCompile(`\x1b\[(\d+)A`)
	controls = regexp.MustCompile(`\x1b\[\??\d*[hlJK]|\r`)
)

// atTerminal runs a shell command on a terminal. Its Stdout is what is left on the screen, since progress is redrawn in place.
func atTerminal(lab *harness.Lab, line string) harness.Result {
	args := []string{"-qec", line, "/dev/null"}
	if runtime.GOOS == "darwin" {
		args = []string{"-q", "/dev/null", "sh", "-c", line}
	}
	result := lab.Spawn(harness.Command{Program: "script", Args: args}).Wait()
	var screen []string
	for line := range strings.Lines(controls.ReplaceAllString(result.Stdout, "")) {
		for _, up := range cursorUp.FindAllStringSubmatch(line, -1) {
			screen = screen[:len(screen)-lo.Must(strconv.Atoi(up[1]))]
		}
		screen = append(screen, cursorUp.ReplaceAllString(line, ""))
	}
	result.Stdout = strings.Join(screen, "")
	return result
}

// id matches an instance's ID or a process's, in one of its two groups.
var id = regexp.MustCompile(`\b(p-[0-9a-f]{12})\b|\bprocess (\d+)\b`)

// masks hide all that differs from run to run, and the padding that varies with it.
var masks = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{id, "ID"},
	{regexp.MustCompile(`127\.0\.0\.1:\d+`), "ADDRESS"},
	{regexp.MustCompile(`\d{4}[-/]\d\d[-/]\d\d \d\d:\d\d:\d\d`), "TIME"},
	{regexp.MustCompile(`(?m)(\(\d[\d.ms]*s\)|  \d[\dms]*[ms])$`), " DURATION"},
	{regexp.MustCompile(`(\S) +`), "$1 "},
}

func mask(text string) string {
	for _, m := range masks {
		text = m.pattern.ReplaceAllString(text, m.with)
	}
	return strings.TrimSpace(text)
}

// names pairs the page's IDs with real ones, one to one, so that a mask cannot hide which instance a line is about.
type names map[string]string

// learn is given two texts that are the same once masked.
func (n names) learn(shown, printed string) error {
	actual := id.FindAllStringSubmatch(printed, -1)
	for i, match := range id.FindAllStringSubmatch(shown, -1) {
		theirs, ours := match[1]+match[2], actual[i][1]+actual[i][2]
		if _, known := n[theirs]; !known && !lo.Contains(lo.Values(n), ours) {
			n[theirs] = ours
		}
		if n[theirs] != ours {
			return fmt.Errorf("%s stands where the page has %s, but so far the IDs were %v", ours, theirs, n)
		}
	}
	return nil
}
