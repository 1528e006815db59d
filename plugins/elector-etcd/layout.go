package etcd

import (
	"encoding/json"
	"net/url"
	"strings"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

// format is the version of this layout, under PREFIX/CLUSTER/:
//
//	leader    a record, on the leader's lease
//	last      the latest leader's record, which outlives its lease
//	data/     the keys of an elector.StagedLedger
const format = 1

// limits stay within etcd's defaults of 1.5 MiB and 128 operations a request.
var limits = elector.StoreLimits{Keys: 128, Bytes: 1 << 20, ValueBytes: 512 << 10}

// keys are one cluster's places in etcd.
type keys struct{ leader, last, data string }

func keysOf(prefix, cluster string) keys {
	root := strings.TrimRight(prefix, "/") + "/" + url.PathEscape(cluster) + "/"
	return keys{leader: root + "leader", last: root + "last", data: root + "data/"}
}

// record describes a term. Later formats keep these fields, so that any core can tell who leads.
type record struct {
	Format  int          `json:"format"`
	Term    elector.Term `json:"term"`
	Name    string       `json:"name"`
	Address string       `json:"address"`
	// Nonce tells this term from any other, even one that a wiped etcd gave the same revision.
	Nonce string `json:"nonce"`
}

func decodeRecord(key string, value []byte) (record, error) {
	var r record
	if err := json.Unmarshal(value, &r); err != nil || r.Format < 1 || r.Term == 0 {
		return record{}, sdk.Errorf(sdk.Invalid, "etcd key %s was not written by Remuda; delete it, or choose another prefix", key)
	}
	return r, nil
}

func (r record) leader() elector.Leader {
	return elector.Leader{Candidate: elector.Candidate{Name: r.Name, Address: r.Address}, Term: r.Term}
}
