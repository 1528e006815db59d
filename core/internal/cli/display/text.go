// Package display writes for people: colour, tables and live progress. Whatever it is given is shown
// as text, so that a name or an error cannot move the cursor or forge a line.
package display

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/width"
)

// Style is a terminal's code for a colour or weight.
type Style string

// The styles in use.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Text is a clean string with a style.
type Text struct {
	style Style
	text  string
}

// Of returns the value as text in this style.
func (s Style) Of(value any) Text { return Text{style: s, text: Clean(fmt.Sprint(value))} }

func (t Text) String() string { return t.text }

func textOf(value any) Text {
	if text, ok := value.(Text); ok {
		return text
	}
	return Plain.Of(value)
}

// width is how many columns the text takes.
func (t Text) width() int {
	columns := 0
	for _, r := range t.text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.Is(unicode.Mn, r):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			columns += 2
		default:
			columns++
		}
	}
	return columns
}

// Clean replaces line breaks and other invisible characters with escapes such as \n and \x1b.
func Clean(s string) string {
	var clean strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) {
			clean.WriteRune(r)
		} else {
			clean.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return clean.String()
}

// Count returns such as "1 group" or "2 groups".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// Age returns a duration in its largest sensible unit, such as "45s", "12m" or "3d".
func Age(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%ds", max(d, 0)/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return fmt.Sprintf("%dd", d/day)
	}
}

// Bar draws done out of total. It is full only when all is done.
func Bar(done, total int) string {
	const cells = 12
	full := cells
	if done < total {
		full = cells * max(done, 0) / total
	}
	return strings.Repeat("█", full) + strings.Repeat("░", cells-full)
}
