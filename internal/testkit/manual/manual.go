// Package manual keeps the generated parts of docs/ in step with the code. A test that calls Check fails while
// its part is stale. `make manual` runs each test whose name starts with TestManual with -update, which rewrites the part.
package manual

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/remuda/remuda/internal/testkit/testbin"
)

// Update is the flag -update, which a package's other tests may share.
var Update = flag.Bool("update", false, "rewrite the expected results, in docs/ or testdata")

const end = "<!-- End of the generated tables. -->\n"

// Check holds a part of a page, such as "reference/api.md", to the given text. The part is known by its source.
func Check(t *testing.T, page, source, text string) {
	t.Helper()
	path := filepath.Join(testbin.Root(t), "docs", page)
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	begin := "<!-- Generated from " + source + " by: make manual -->\n"
	before, rest, _ := strings.Cut(string(whole), begin)
	present, after, found := strings.Cut(rest, end)
	require.True(t, found, "docs/%s needs these lines:\n%s%s", page, begin, end)
	text = "\n" + strings.TrimSpace(text) + "\n\n"
	if *Update {
		require.NoError(t, os.WriteFile(path, []byte(before+begin+text+end+after), 0o644))
		return
	}
	require.Equal(t, text, present, "docs/%s is out of date; run: make manual", page)
}

// Table returns a Markdown table. The first row is its heading.
func Table(rows ...[]string) string {
	var table strings.Builder
	for i, row := range rows {
		for _, cell := range row {
			table.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
		}
		table.WriteString("|\n")
		if i == 0 {
			table.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
	return table.String()
}

// Code returns the words as code, with commas between them.
func Code[T ~string](words ...T) string {
	var quoted []string
	for _, word := range words {
		if word != "" {
			quoted = append(quoted, "`"+string(word)+"`")
		}
	}
	return strings.Join(quoted, ", ")
}

// Number returns a number with commas between its thousands.
func Number(n int) string { return message.NewPrinter(language.English).Sprint(n) }

// Size returns a number of bytes in the largest unit that divides it.
func Size(bytes int) string {
	units := []string{"bytes", "KiB", "MiB", "GiB"}
	for len(units) > 1 && bytes%1024 == 0 {
		bytes, units = bytes/1024, units[1:]
	}
	return Number(bytes) + " " + units[0]
}
