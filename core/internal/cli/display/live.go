package display

import (
	"fmt"
	"slices"
	"strings"
)

// Live shows something that keeps changing. A terminal redraws it in place; any other stream gets each
// new picture after the last.
type Live struct {
	printer *Printer
	picture string
	lines   int
}

// Live starts a live picture at the cursor.
func (p *Printer) Live() *Live { return &Live{printer: p} }

// Show replaces the picture with what draw prints.
func (l *Live) Show(draw func(*Printer)) {
	picture := l.printer.Capture(draw)
	switch {
	case picture == l.picture:
	case l.printer.Terminal():
		l.redraw(picture)
	case l.picture == "":
		fmt.Fprint(l.printer, picture)
	default:
		fmt.Fprint(l.printer, "\n", picture)
	}
	l.picture = picture
}

// redraw keeps the picture within the screen, and turns wrapping off while it draws: the cursor can
// return only over lines that were counted and have not scrolled away.
func (l *Live) redraw(picture string) {
	const (
		wrapOff, wrapOn       = "\x1b[?7l", "\x1b[?7h"
		eraseLine, eraseBelow = "\x1b[K", "\x1b[J"
	)
	lines := slices.Collect(strings.Lines(picture))
	if room := l.printer.rows() - 1; room > 1 && len(lines) > room {
		more := Faint.Of(fmt.Sprintf("… and %d more lines", len(lines)-room+1))
		lines = append(lines[:room-1], l.printer.paint(more)+"\n")
	}
	frame := wrapOff + "\r"
	if l.lines > 0 {
		frame += fmt.Sprintf("\x1b[%dA", l.lines)
	}
	fmt.Fprint(l.printer, frame, eraseLine, strings.Join(lines, eraseLine), eraseBelow, wrapOn)
	l.lines = len(lines)
}
