package process

import (
	"errors"
	"os"
	"slices"

	"github.com/remuda/remuda/sdk/instance"
)

// How many of the latest gone instances keep their files, for a post-mortem, and how many keep their
// record, which is the memory of their launch token.
const (
	keptFiles   = 50
	keptRecords = 1000
)

// sweep bounds what gone instances leave behind.
func (p *provider) sweep() {
	if !p.store.dirty {
		return
	}
	gone := slices.DeleteFunc(slices.Clone(p.store.Records), func(r *record) bool { return r.State != instance.Gone })
	slices.SortStableFunc(gone, func(a, b *record) int { return b.GoneAt.Compare(a.GoneAt) })
	forgotten := map[*record]bool{}
	for age, r := range gone {
		if age >= keptFiles && !r.Swept {
			p.removeFiles(r)
			r.Swept = true
		}
		if age >= keptRecords {
			forgotten[r] = true
		}
	}
	p.store.Records = slices.DeleteFunc(p.store.Records, func(r *record) bool { return forgotten[r] })
}

// removeFiles removes all of an instance's files, except a member's folder.
func (p *provider) removeFiles(r *record) {
	p.removeRecipe(r)
	err := errors.Join(os.RemoveAll(r.logFile(p.dir)), os.RemoveAll(r.logFile(p.dir)+rotatedSuffix))
	if r.MemberPath == "" {
		err = errors.Join(err, os.RemoveAll(r.folder(p.dir)))
	}
	if err != nil {
		p.env.Log.Warn("cannot remove an instance's files", "id", r.ID, "error", err)
	}
}
