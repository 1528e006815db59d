package config

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"
	"github.com/samber/lo"
)

// maxDiagnostics is as many errors as anyone reads before trying again.
const maxDiagnostics = 20

// Diagnostic is one error in a user's input. It holds no sensitive value.
type Diagnostic struct {
	Summary string `json:"summary"`
	Detail  string `json:"detail,omitempty"`
	// File, Line and Column are unset for an error that has no place. They count from one.
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
	// Snippet is the text of the line, unless that may hold a secret.
	Snippet string `json:"snippet,omitempty"`

	// underline is drawn beneath Snippet.
	underline string
}

func (d Diagnostic) place() string { return fmt.Sprintf("%s:%d:%d", d.File, d.Line, d.Column) }

// Diagnostics is an error that lists what is wrong with a configuration. Its text has a line for each.
type Diagnostics []Diagnostic

func (d Diagnostics) Error() string {
	lines := make([]string, len(d))
	for i, diagnostic := range d {
		parts := []string{lo.Ternary(diagnostic.File == "", "", diagnostic.place()), diagnostic.Summary, diagnostic.Detail}
		lines[i] = strings.Join(lo.Compact(parts), ": ")
	}
	return strings.Join(lines, "\n")
}

// Render writes the diagnostics for a person, with their snippets.
func (d Diagnostics) Render(w io.Writer, colour bool) error {
	const red, bold, faint = "1;31", "1", "2"
	paint := func(style, text string) string {
		return lo.Ternary(colour, "\x1b["+style+"m"+text+"\x1b[0m", text)
	}
	paragraphs := make([]string, len(d))
	for i, diagnostic := range d {
		lines := []string{paint(red, "Error:") + " " + paint(bold, diagnostic.Summary)}
		if diagnostic.File != "" {
			lines = append(lines, diagnostic.place())
		}
		if diagnostic.Snippet != "" {
			number := strconv.Itoa(diagnostic.Line)
			lines = append(lines,
				paint(faint, number+" |")+" "+diagnostic.Snippet,
				paint(faint, strings.Repeat(" ", len(number))+" |")+" "+paint(red, diagnostic.underline))
		}
		paragraphs[i] = strings.Join(lo.Compact(append(lines, diagnostic.Detail)), "\n  ") + "\n"
	}
	_, err := io.WriteString(w, strings.Join(paragraphs, "\n"))
	return err
}

// explain turns HCL's diagnostics into ours, in the order of the files.
func (s *sources) explain(diags hcl.Diagnostics) Diagnostics {
	diags = lo.UniqBy(diags, diagnosticKey)
	slices.SortStableFunc(diags, func(a, b *hcl.Diagnostic) int {
		first, second := lo.FromPtr(a.Subject), lo.FromPtr(b.Subject)
		return cmp.Or(cmp.Compare(first.Filename, second.Filename), cmp.Compare(first.Start.Byte, second.Start.Byte))
	})
	var explained Diagnostics
	for _, diag := range diags[:min(len(diags), maxDiagnostics)] {
		at := lo.FromPtr(diag.Subject)
		diagnostic := Diagnostic{Summary: printable(diag.Summary), Detail: printable(lo.Ellipsis(diag.Detail, 1000))}
		if text, ok := s.texts[at.Filename]; ok {
			diagnostic.File, diagnostic.Line, diagnostic.Column = at.Filename, at.Start.Line, at.Start.Column
			if !s.secret(at) {
				diagnostic.Snippet, diagnostic.underline = snippet(text, at)
			}
		}
		explained = append(explained, diagnostic)
	}
	if len(diags) > maxDiagnostics {
		explained = append(explained, Diagnostic{Summary: "Too many errors", Detail: "Mend those above to see the rest."})
	}
	return explained
}

type diagnosticID struct {
	at              hcl.Range
	summary, detail string
}

func diagnosticKey(diag *hcl.Diagnostic) diagnosticID {
	return diagnosticID{lo.FromPtr(diag.Subject), diag.Summary, diag.Detail}
}

// secret reports whether the line on which a range starts may hold a sensitive value.
func (s *sources) secret(at hcl.Range) bool {
	for hidden := range s.secretRanges {
		if hidden.Filename == at.Filename && hidden.Start.Line <= at.Start.Line && at.Start.Line <= hidden.End.Line {
			return true
		}
	}
	return s.secretFiles[at.Filename]
}

// snippet returns the line on which a range starts, cut short around it, and carets under the range.
func snippet(text []byte, at hcl.Range) (line, underline string) {
	const reach = 100
	start := min(at.Start.Byte, len(text))
	before := []rune(string(text[bytes.LastIndexByte(text[:start], '\n')+1 : start]))
	rest, _, _ := bytes.Cut(text[start:], []byte("\n"))
	if len(before) > reach {
		before = append([]rune("..."), before[len(before)-reach:]...)
	}
	marked := rest[:lo.Clamp(at.End.Byte-start, 0, len(rest))]
	indent := strings.Map(func(r rune) rune { return lo.Ternary(r == '\t', r, ' ') }, string(before))
	line = string(before) + string(rest)
	if runes := []rune(string(rest)); len(runes) > reach {
		line = string(before) + string(runes[:reach]) + "..."
	}
	return printable(line), indent + strings.Repeat("^", lo.Clamp(utf8.RuneCount(marked), 1, reach))
}

// printable keeps a file's control characters from reaching a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune { return lo.Ternary(unicode.IsControl(r) && r != '\t', ' ', r) }, text)
}

func errorAt(at hcl.Range, summary, format string, args ...any) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: summary, Detail: fmt.Sprintf(format, args...), Subject: &at}}
}

// sentence writes an error as HCL writes its details.
func sentence(err error) string {
	first, size := utf8.DecodeRuneInString(err.Error())
	return string(unicode.ToUpper(first)) + err.Error()[size:] + "."
}

// didYouMean returns a sentence, after a space, that offers the nearest name, if one is near.
func didYouMean(given string, names []string) string {
	const longestName = 200
	if len(given) > longestName {
		return ""
	}
	nearest, least := "", 3
	for _, name := range names {
		if len(name) > 2*longestName {
			continue
		}
		if distance := levenshtein.Distance(given, name, nil); distance < least || distance == least && name < nearest {
			nearest, least = name, distance
		}
	}
	if nearest == "" {
		return ""
	}
	return fmt.Sprintf(" Did you mean %q?", nearest)
}
