package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/samber/lo"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Find returns the configuration files that Load would read.
func Find(paths []string) ([]string, error) {
	if len(paths) == 0 {
		return nil, Diagnostics{{Summary: "No configuration", Detail: "Name an .hcl file, or a folder of them."}}
	}
	var names []string
	for _, path := range paths {
		found, err := findIn(path)
		if err != nil {
			return nil, Diagnostics{{Summary: "Cannot read " + path, Detail: sentence(withoutPath(err))}}
		}
		names = append(names, found...)
	}
	return lo.UniqBy(names, identity), nil
}

func findIn(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		name := strings.ToLower(entry.Name())
		// Editors and macOS leave hidden companions, such as .#web.hcl and ._web.hcl.
		if !entry.IsDir() && !strings.HasPrefix(name, ".") && strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".hcl") {
			names = append(names, filepath.Join(path, entry.Name()))
		}
	}
	if len(names) == 0 {
		return nil, errors.New("the folder holds no .hcl or .hcl.json file; run `remuda init` there to write a starter file")
	}
	return names, nil
}

// identity is the same for two names of one file.
func identity(name string) string {
	path, err := filepath.Abs(name)
	if err != nil {
		return name
	}
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return path
}

// Format returns a file in the canonical layout, as UTF-8 with Unix line ends.
// JSON syntax is checked and returned unchanged.
func Format(name string, content []byte) ([]byte, error) {
	sources := newSources("")
	if _, diags := sources.parseContent(name, content); diags.HasErrors() {
		return nil, sources.explain(diags)
	}
	if isJSON(name) {
		return content, nil
	}
	return hclwrite.Format(sources.texts[name]), nil
}

// sources reads files, and keeps their text for diagnostics. A file's name is as the user would
// type it in the working folder.
type sources struct {
	workDir     string
	texts       map[string][]byte
	parsedBytes int
	// touched holds absolute paths.
	touched map[string]bool
	// secretFiles and secretRanges are never quoted.
	secretFiles  map[string]bool
	secretRanges map[hcl.Range]bool
}

func newSources(workDir string) *sources {
	return &sources{
		workDir:      workDir,
		texts:        map[string][]byte{},
		touched:      map[string]bool{},
		secretFiles:  map[string]bool{},
		secretRanges: map[hcl.Range]bool{},
	}
}

// resolve returns a path as seen from a folder.
func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// absolute resolves a path that was written at the given place.
func (s *sources) absolute(at hcl.Range, path string) string {
	return resolve(s.workDir, resolve(filepath.Dir(at.Filename), path))
}

// touch returns a file's absolute path, and notes that the result depends on it.
func (s *sources) touch(name string) string {
	path := resolve(s.workDir, name)
	s.touched[path] = true
	return path
}

func (s *sources) read(name string) ([]byte, error) {
	file, err := os.Open(s.touch(name))
	if err != nil {
		return nil, withoutPath(err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(content) > maxFileBytes {
		return nil, errFileSize
	}
	return content, withoutPath(err)
}

var errFileSize = fmt.Errorf("a file is limited to %d MiB", maxFileBytes>>20)

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decodeText returns UTF-8 with Unix line ends. HCL would keep a carriage return in a heredoc, so
// that a checkout on Windows would break scripts and replace every instance.
func decodeText(content []byte) ([]byte, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return nil, err
	}
	text := []byte(lineEnds.Replace(string(decoded)))
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", number)
		}
	}
	return text, nil
}

func isJSON(name string) bool { return strings.EqualFold(filepath.Ext(name), ".json") }

func (s *sources) parse(name string) (hcl.Body, hcl.Diagnostics) {
	content, err := s.read(name)
	if err != nil {
		return nil, unreadable(name, err)
	}
	return s.parseContent(name, content)
}

func (s *sources) parseContent(name string, content []byte) (hcl.Body, hcl.Diagnostics) {
	if len(content) > maxFileBytes {
		return nil, unreadable(name, errFileSize)
	}
	if s.parsedBytes += len(content); s.parsedBytes > maxSourceBytes {
		return nil, unreadable(name, fmt.Errorf("a configuration is limited to %d MiB in all", maxSourceBytes>>20))
	}
	text, err := decodeText(content)
	if err != nil {
		return nil, unreadable(name, err)
	}
	if IsSavedPlan(text) && !s.secretFiles[name] { // a variable may have any name
		return nil, notConfiguration(name)
	}
	// Without a final newline, a heredoc that ends the file would be unterminated.
	if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	s.texts[name] = text

	if isJSON(name) {
		if offset, err := checkJSON(text); err != nil {
			return nil, errorAt(rangeAt(name, text, offset), "Invalid JSON", "%s", sentence(err))
		}
		file, diags := hcljson.Parse(text, name)
		return file.Body, diags
	}
	tokens, _ := hclsyntax.LexConfig(text, name, hcl.InitialPos) // The parser repeats any complaint.
	if diags := checkTokens(tokens); diags.HasErrors() {
		return nil, diags
	}
	if diags := checkHeredocs(tokens); diags.HasErrors() {
		return nil, diags
	}
	file, diags := hclsyntax.ParseConfig(text, name, hcl.InitialPos)
	return file.Body, diags
}

// checkHeredocs names a cause that cannot be seen. After "<<EOT " HCL reads two less-than signs,
// and then objects to every line of the text.
func checkHeredocs(tokens hclsyntax.Tokens) hcl.Diagnostics {
	for i := 1; i < len(tokens); i++ {
		if tokens[i-1].Type == hclsyntax.TokenLessThan && tokens[i].Type == hclsyntax.TokenLessThan {
			return errorAt(tokens[i-1].Range, "Invalid heredoc", "Write <<EOT or <<-EOT with no quotes, and with nothing after it on the line, not even a space.")
		}
	}
	return nil
}

func parseTemplate(text []byte, name string, start hcl.Pos) (hclsyntax.Expression, hcl.Diagnostics) {
	tokens, _ := hclsyntax.LexTemplate(text, name, start)
	if diags := checkTokens(tokens); diags.HasErrors() {
		return nil, diags
	}
	return hclsyntax.ParseTemplate(text, name, start)
}

func parseExpression(text []byte, name string) (hclsyntax.Expression, hcl.Diagnostics) {
	// The parser ignores newlines here, which checkTokens expects only inside brackets.
	tokens, _ := hclsyntax.LexExpression(append([]byte("("), text...), name, hcl.InitialPos)
	if diags := checkTokens(tokens); diags.HasErrors() {
		return nil, diags
	}
	return hclsyntax.ParseExpression(text, name, hcl.InitialPos)
}

func unreadable(name string, err error) hcl.Diagnostics {
	return errorAt(hcl.Range{}, "Cannot read "+name, "%s", sentence(err))
}

func rangeAt(name string, text []byte, offset int) hcl.Range {
	before := text[:offset]
	position := hcl.Pos{
		Byte:   offset,
		Line:   1 + bytes.Count(before, []byte("\n")),
		Column: 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]),
	}
	return hcl.Range{Filename: name, Start: position, End: position}
}
