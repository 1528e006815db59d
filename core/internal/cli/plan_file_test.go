package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/remuda/remuda/core/internal/fleet"
)

func TestASavedPlanIsPrivateVersionedAndNeverMistaken(t *testing.T) {
	name := filepath.Join(t.TempDir(), "release.plan")
	review := &fleet.Review{Cluster: "demo", Groups: map[string]string{"web": "digest"}}
	p := plan{proposal: fleet.Proposal{Groups: []fleet.Spec{{Name: "web"}}, Basis: "all groups"}, review: review}
	require.NoError(t, savePlan(name, p))
	require.NoError(t, savePlan(name, p), "a plan replaces a plan")
	assert.EqualValues(t, 0o600, lo.Must(os.Stat(name)).Mode().Perm())
	text := string(lo.Must(os.ReadFile(name)))
	reread := func(text string) (*planFile, error) {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
		return readSavedPlan([]string{name})
	}

	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "{", "{\r\n"), lo.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text))} {
		file := lo.Must(reread(saved))
		assert.Equal(t, review, file.Proposal.Review)
		assert.Empty(t, file.Proposal.Basis)
	}
	for saved, complaint := range map[string]string{
		text[:len(text)/2]: "damaged", strings.Replace(text, "review", "other", 1): "damaged", `{"remuda_plan": 2, "proposal": []}`: "format 2",
	} {
		_, err := reread(saved)
		assert.ErrorContains(t, err, complaint)
	}
	assert.Nil(t, lo.Must(reread(`{"group": {"remuda_plan": {}}}`)))
	assert.ErrorContains(t, savePlan(name, p), "is not a saved plan")
}

func TestMarkdownKeepsUsersTextInItsFenceAndFitsAComment(t *testing.T) {
	group := fleet.GroupPreview{
		Name: "web", Kind: fleet.Scaler, Action: fleet.ActionUpdate, Size: 2, SizeReason: "autoscaled", Warnings: []string{"one\n````\n@everyone"},
		Diff:      []fleet.Difference{{Path: "template.a", New: `"<b>"`}, {Path: "template.b", Old: "1"}},
		Instances: []fleet.InstanceChange{{Action: fleet.ActionReplace, Count: 2, Why: "it is outdated"}},
	}
	assert.Equal(t, strings.ReplaceAll(`### Remuda plan for 'shop'

- **Groups:** 1 to update
- **Instances:** 2 to replace

#### 'web' (scaler): update

'''''diff
size 2: autoscaled
+ template.a = "<b>"
- template.b = 1

± replace 2 instances: each is outdated
Warning: one
         ''''
         @everyone
'''''
`, "'", "`"), markdownOf("shop", fleet.Preview{Changed: true, Groups: []fleet.GroupPreview{group}}))

	long := markdownOf("shop", fleet.Preview{Changed: true, Groups: slices.Repeat([]fleet.GroupPreview{group}, 1000)})
	assert.Less(t, len(long), 65_536)
	assert.Regexp(t, `1000 to update(?s:.*)This leaves out \d+ groups`, long)
}
