package display

import (
	"slices"
	"strings"
)

// Table gathers rows to print in aligned columns. A column that is empty in every row is left out,
// and other empty cells show a dash, so that the columns can be split on spaces.
type Table struct {
	headings []Text
	rows     [][]Text
}

// NewTable starts a table. With no headings it has no heading row.
func NewTable(headings ...string) *Table {
	t := &Table{}
	for _, heading := range headings {
		t.headings = append(t.headings, Bold.Of(heading))
	}
	return t
}

// Row adds a row. Each cell is a Text or any other value, which is cleaned.
func (t *Table) Row(cells ...any) {
	row := make([]Text, len(cells))
	for i, cell := range cells {
		row[i] = textOf(cell)
	}
	t.rows = append(t.rows, row)
}

// Table prints a table, or nothing if it has no rows.
func (p *Printer) Table(t *Table) {
	if len(t.rows) == 0 {
		return
	}
	widths := make([]int, len(t.rows[0]))
	for _, row := range t.rows {
		for column, cell := range row {
			widths[column] = max(widths[column], cell.width())
		}
	}
	rows := t.rows
	if t.headings != nil {
		headings := slices.Clone(t.headings)
		for column, heading := range headings {
			if widths[column] == 0 {
				headings[column] = Text{}
			} else {
				widths[column] = max(widths[column], heading.width())
			}
		}
		rows = append([][]Text{headings}, rows...)
	}
	var page strings.Builder
	for _, row := range rows {
		p.layOut(&page, row, widths)
	}
	_, _ = p.Write([]byte(page.String()))
}

// Section prints a table after a blank line, or nothing if it has no rows.
func (p *Printer) Section(t *Table) {
	if len(t.rows) > 0 {
		p.Line("")
		p.Table(t)
	}
}

func (p *Printer) layOut(page *strings.Builder, row []Text, widths []int) {
	for len(row) > 0 && row[len(row)-1].text == "" {
		row = row[:len(row)-1]
	}
	gap := 0
	for column, cell := range row {
		if widths[column] == 0 {
			continue
		}
		if cell.text == "" {
			cell = Faint.Of("-")
		}
		page.WriteString(strings.Repeat(" ", gap))
		page.WriteString(p.paint(cell))
		gap = widths[column] - cell.width() + 2
	}
	page.WriteByte('\n')
}
