package display

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// Printer writes lines to one stream. After a failed write it drops the rest, and Err says so.
type Printer struct {
	out    *bufio.Writer
	colour bool
	// rows returns the terminal's height, or zero if that is unknown. It is nil off a terminal.
	rows func() int
}

// New returns a printer that uses colour if w is a terminal and NO_COLOR is not set.
func New(w io.Writer) *Printer {
	p := &Printer{out: bufio.NewWriter(w)}
	if IsTerminal(w) && os.Getenv("TERM") != "dumb" {
		p.colour = os.Getenv("NO_COLOR") == ""
		p.rows = func() int {
			_, rows, _ := term.GetSize(int(w.(*os.File).Fd()))
			return rows
		}
	}
	return p
}

// IsTerminal reports whether a reader or writer is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Colour reports whether the printer uses colour.
func (p *Printer) Colour() bool { return p.colour }

// Terminal reports whether the printer can redraw what it wrote.
func (p *Printer) Terminal() bool { return p.rows != nil }

// Err returns the first error in writing.
func (p *Printer) Err() error { return p.out.Flush() }

// Write passes on bytes as they are. It is for formats that do their own escaping, such as JSON.
func (p *Printer) Write(raw []byte) (int, error) {
	n, _ := p.out.Write(raw)
	return n, p.out.Flush()
}

// Line prints one line. Each %s in the layout takes a Text or any other value, which is cleaned.
func (p *Printer) Line(layout string, values ...any) { p.Prompt(layout+"\n", values...) }

// Prompt is Line without the line break.
func (p *Printer) Prompt(layout string, values ...any) {
	painted := make([]any, len(values))
	for i, value := range values {
		painted[i] = p.paint(textOf(value))
	}
	fmt.Fprintf(p, layout, painted...)
}

// Paragraph prints text that may span lines, with a label before the first and the rest indented.
func (p *Printer) Paragraph(label Text, text string) {
	for line := range strings.Lines(strings.TrimRight(text, "\r\n")) {
		p.Line("%s%s", label, strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
		label = Plain.Of(strings.Repeat(" ", label.width()))
	}
}

// Capture returns what draw would print.
func (p *Printer) Capture(draw func(*Printer)) string {
	var captured strings.Builder
	draw(&Printer{out: bufio.NewWriter(&captured), colour: p.colour})
	return captured.String()
}

func (p *Printer) paint(t Text) string {
	if !p.colour || t.style == Plain || t.text == "" {
		return t.text
	}
	return "\x1b[" + string(t.style) + "m" + t.text + "\x1b[0m"
}
