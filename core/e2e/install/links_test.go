package install

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/testkit/testbin"
)

var (
	fenced   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan = regexp.MustCompile("`[^`]*`")
	// link matches an inline link or image, a reference's definition, and HTML.
	link      = regexp.MustCompile(`(?m)(?:\]\(|^\[[^\]]+\]: +|\b(?:href|src)=")([^\s)"]+)`)
	heading   = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	notInSlug = regexp.MustCompile(`\]\([^)]*\)|[^\pL\pN _-]`)
)

// anchors returns a page's anchors, as GitHub makes them.
func anchors(page string) (all []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		slug := strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if seen[slug]++; seen[slug] > 1 {
			slug += fmt.Sprint("-", seen[slug]-1)
		}
		all = append(all, slug)
	}
	return all
}

func resolves(tree fs.FS, page, target string) bool {
	address, err := url.Parse(target)
	if err != nil || address.IsAbs() {
		return err == nil
	}
	if address.Path != "" {
		page = path.Join(path.Dir(page), address.Path)
	}
	if _, err := fs.Stat(tree, page); err != nil || address.Fragment == "" {
		return err == nil
	}
	text, err := fs.ReadFile(tree, page)
	return err == nil && slices.Contains(anchors(string(text)), address.Fragment)
}

// brokenLinks returns the relative links in a tree's Markdown files that lead to no file or heading in it.
func brokenLinks(t *testing.T, tree fs.FS) (broken []string) {
	require.NoError(t, fs.WalkDir(tree, ".", func(name string, _ fs.DirEntry, err error) error {
		if err == nil && slices.Contains([]string{".git", "bin", "dist"}, name) {
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != ".md" {
			return err
		}
		text, err := fs.ReadFile(tree, name)
		prose := codeSpan.ReplaceAllString(fenced.ReplaceAllString(string(text), ""), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			if !resolves(tree, name, match[1]) {
				broken = append(broken, name+": "+match[1])
			}
		}
		return err
	}))
	return broken
}

func requireLinksResolve(t *testing.T, folder string) {
	t.Helper()
	if broken := brokenLinks(t, os.DirFS(folder)); len(broken) > 0 {
		t.Errorf("these links lead nowhere:\n%s", strings.Join(broken, "\n"))
	}
}

func TestTheRepositorysLinksResolve(t *testing.T) { requireLinksResolve(t, testbin.Root(t)) }

func TestBrokenLinksAreFound(t *testing.T) {
	require.Equal(t, []string{"a.md: c.md", "a.md: d/b.md#comment", "a.md: #b", "a.md: ../a.md", "a.md: e.png", "a.md: f"}, brokenLinks(t, fstest.MapFS{
		"a.md": {Data: []byte("# A\n[1](d) [2](d/b.md#whats-for_each-1) [3](#a) [4](https://example.com/x) `[5](code)`\n" +
			"[6](c.md) [`7`](d/b.md#comment) [8](#b) [9](../a.md) ![10](e.png)\n\n[11]: f\n")},
		"d/b.md": {Data: []byte("## What's `for_each`?\n## What's `for_each`?\n[1](../a.md#a)\n```sh\n# comment\n[2](code)\n```\n")},
	}))
}
