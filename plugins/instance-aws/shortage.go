package aws

import (
	"maps"
	"sync"
	"time"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

const (
	// shortageLife is how long after its launch a starved instance says anything about capacity.
	shortageLife = 15 * time.Minute
	// shortageRest is how long launches are refused, from the first, before EC2 is tried again.
	shortageRest = time.Minute
)

// starvedReasons are the state reasons that mean a lack of stock or quota.
var starvedReasons = []string{"Server.InsufficientInstanceCapacity", "Client.VolumeLimitExceeded"}

// shortages turns instances that EC2 accepted and then ended for lack of capacity into a refusal of
// their placement's next launches. Only a refusal makes the core try another placement, and Create has
// returned long before such an end. It learns from lists, so a new leader learns the same.
type shortages struct {
	mu          sync.Mutex
	byPlacement map[placement]shortage
}

// placement includes the revision, since another template may ask for what is in stock.
type placement struct{ cluster, group, name, revision string }

type shortage struct {
	// victim is the placement's latest starved instance.
	victim         instance.Instance
	firstRefusedAt time.Time
}

func placementOf(tags map[string]string) placement {
	return placement{tags[instance.TagCluster], tags[instance.TagGroup], tags[instance.TagPlacement], tags[instance.TagRevision]}
}

func (s *shortages) note(listed []machine, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byPlacement == nil {
		s.byPlacement = map[placement]shortage{}
	}
	for _, m := range listed {
		if !m.starved {
			continue
		}
		// A group without placements has nowhere else to go, and may as well try again at once.
		if where := placementOf(m.Tags); where.name != "" && m.LaunchedAt.After(s.byPlacement[where].victim.LaunchedAt) {
			s.byPlacement[where] = shortage{victim: m.Instance}
		}
	}
	maps.DeleteFunc(s.byPlacement, func(_ placement, short shortage) bool { return now.Sub(short.victim.LaunchedAt) > shortageLife })
}

// refusal returns a NoCapacity error if a launch with these tags should go elsewhere for now.
func (s *shortages) refusal(tags map[string]string, now time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	where := placementOf(tags)
	short, ok := s.byPlacement[where]
	if !ok {
		return nil
	}
	if short.firstRefusedAt.IsZero() {
		short.firstRefusedAt = now
		s.byPlacement[where] = short
	}
	if now.Sub(short.firstRefusedAt) >= shortageRest {
		return nil
	}
	return sdk.Errorf(sdk.NoCapacity, "EC2 accepted %s and then ended it: %s", short.victim.ID, short.victim.Detail)
}
