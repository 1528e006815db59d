package cli

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/fleet"
)

// maxMarkdownBytes leaves room under the 65,536 characters that GitHub allows a comment.
const maxMarkdownBytes = 60_000

var backticks = regexp.MustCompile("`+")

// markdownOf puts a plan in a form for a pull request. All that users or providers wrote stays inside code fences.
func markdownOf(cluster string, preview fleet.Preview) string {
	var page strings.Builder
	fmt.Fprintf(&page, "### Remuda plan for `%s`\n\n", cluster)
	if groups, instances := tallies(preview); preview.Changed {
		fmt.Fprintf(&page, "- **Groups:** %s\n- **Instances:** %s\n", groups, instances)
	} else {
		page.WriteString("**No changes.** The ledger already holds what the files ask for.\n")
	}
	if order := describeStages(preview.Stages); order != "" && preview.Changed {
		fmt.Fprintf(&page, "\nOrder: `%s`\n", order)
	}
	if len(preview.Kept) > 0 {
		fmt.Fprintf(&page, "\nNot in these files, and kept: `%s`\n", someOf(preview.Kept))
	}
	leftOut := 0
	for _, group := range preview.Groups {
		if !worthShowing(group) {
			continue
		}
		if section := markdownSection(group); page.Len()+len(section) <= maxMarkdownBytes {
			page.WriteString(section)
		} else {
			leftOut++
		}
	}
	if leftOut > 0 {
		fmt.Fprintf(&page, "\n**This leaves out %s, for lack of room.** `remuda plan` shows all.\n", display.Count(leftOut, "group"))
	}
	return page.String()
}

func markdownSection(group fleet.GroupPreview) string {
	var text strings.Builder
	drawGroupDetails(display.New(&text), group)
	// A diff's colours go by each line's first character.
	details := strings.Trim(strings.ReplaceAll("\n"+text.String(), "\n    ", "\n"), "\n")
	heading := fmt.Sprintf("\n#### `%s` (%s): %s\n", group.Name, group.Kind, actionOf(group))
	if details == "" {
		return heading
	}
	fence := "```"
	for _, run := range backticks.FindAllString(details, -1) {
		fence = max(fence, run+"`")
	}
	return fmt.Sprintf("%s\n%sdiff\n%s\n%s\n", heading, fence, details, fence)
}
