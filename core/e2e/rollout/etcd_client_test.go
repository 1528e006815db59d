package rollout_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/remuda/remuda/core/e2e/harness"
)

// etcdCluster reaches the example's members through etcd's JSON gateway, knowing nothing of Remuda.
type etcdCluster struct{ basePort int }

const (
	etcdFounders   = 3
	etcdMaxMembers = 5
)

func (c etcdCluster) address(member int) string { return harness.Loopback(c.basePort + 2*member) }

// call decodes a member's answer into reply.
func (c etcdCluster) call(ctx context.Context, member int, method string, request etcdRequest, reply *etcdReply) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+c.address(member)+"/v3/"+method, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := client.Do(post)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		refusal, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s", response.Status, refusal)
	}
	return json.NewDecoder(response.Body).Decode(reply)
}

type etcdRequest struct {
	Key      []byte `json:"key,omitempty"`
	Value    []byte `json:"value,omitempty"`
	RangeEnd []byte `json:"range_end,omitempty"`
	TargetID string `json:"targetID,omitempty"`
}

type etcdReply struct {
	Header struct {
		MemberID string `json:"member_id"`
	}
	Leader   string
	RaftTerm int `json:",string"`
	Members  []etcdMember
	KVs      []struct{ Key, Value []byte }
}

type etcdMember struct {
	ID, Name  string
	IsLearner bool
}

// voters returns the ID of each voting member by its index, in the word of the first founder that answers.
func (c etcdCluster) voters(ctx context.Context) (map[int]string, error) {
	var errs []error
	for founder := range etcdFounders {
		var reply etcdReply
		if err := c.call(ctx, founder, "cluster/member/list", etcdRequest{}, &reply); err != nil {
			errs = append(errs, err)
			continue
		}
		ids := map[int]string{}
		for _, member := range reply.Members {
			if member.IsLearner {
				continue
			}
			var index int
			if _, err := fmt.Sscanf(member.Name, "etcd-%d", &index); err != nil {
				return nil, fmt.Errorf("a voter is named %q: %w", member.Name, err)
			}
			ids[index] = member.ID
		}
		return ids, nil
	}
	return nil, errors.Join(errs...)
}

// down reports that no process has the member's port. One that is only slow is not down.
func (c etcdCluster) down(member int) bool {
	conn, err := net.DialTimeout("tcp", c.address(member), time.Second)
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}
