package display

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func terminal(screen *strings.Builder, rows int) *Printer {
	p := New(screen)
	p.colour, p.rows = true, func() int { return rows }
	return p
}

func TestValuesStayText(t *testing.T) {
	var out strings.Builder
	p := New(&out)
	p.Line("%s|%s", "a\x1b[2J\r\nb%s", Red.Of("é\u202e\u009b\xff"))
	p.Paragraph(Red.Of("Error: "), "one\x07\r\ntwo\n")
	assert.Equal(t, `a\x1b[2J\r\nb%s|é\u202e\u009b�`+"\n"+`Error: one\a`+"\n       two\n", out.String())
}

func TestTableAlignsWhatIsSeen(t *testing.T) {
	table := NewTable("NAME", "UNUSED", "PORT", "NOTE")
	table.Row("日本語", "", 80, "")
	table.Row(Green.Of("a"), "", "", "late")

	var plain, coloured strings.Builder
	New(&plain).Table(table)
	assert.Equal(t, "NAME    PORT  NOTE\n日本語  80\na       -     late\n", plain.String())

	terminal(&coloured, 24).Table(table)
	assert.Contains(t, coloured.String(), "\x1b[32ma\x1b[0m       \x1b[2m-\x1b[0m     late\n")
}

func TestLive(t *testing.T) {
	show := func(live *Live, pictures ...string) {
		for _, picture := range pictures {
			live.Show(func(p *Printer) { p.Paragraph(Text{}, picture) })
		}
	}
	var piped, screen strings.Builder
	show(New(&piped).Live(), "one", "one", "two")
	assert.Equal(t, "one\n\ntwo\n", piped.String())

	show(terminal(&screen, 4).Live(), "1\n2\n3\n4\n5", "done")
	assert.Contains(t, screen.String(), "and 3 more lines")
	assert.Contains(t, screen.String(), "\x1b[3A\x1b[Kdone\n", "it climbs back over exactly the lines that it drew")
}

func TestBarIsFullOnlyWhenDone(t *testing.T) {
	assert.Contains(t, Bar(9999, 10000), "░")
	assert.NotContains(t, Bar(5, 3), "░")
	assert.NotContains(t, Bar(0, 0), "░")
}
