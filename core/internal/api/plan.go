package api

import (
	"errors"
	"net/http"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
)

func (s *Server) plan(r *http.Request, proposal fleet.Proposal) (_ fleet.Preview, err error) {
	caller := callerOf(r)
	if caller.Limited() {
		if proposal, err = s.confine(caller, proposal); err != nil {
			return fleet.Preview{}, err
		}
	}
	preview, err := s.backend.Preview(r.Context(), proposal)
	if refusal, ok := errors.AsType[fleet.MentionError](err); ok && !caller.SeesAll(refusal.Mentions) {
		err = fleet.Refuse(access.ErrForbidden, "this plan involves a group that the token %q does not reach", caller.Name)
	}
	preview.Groups = List(preview.Groups)
	return caller.Preview(preview), err
}

// confine refuses a proposal whose plan would depend on a group that the caller does not see, alike whether or not
// there is one. It returns the proposal without the moves that have no bearing on its plan.
func (s *Server) confine(caller access.Caller, proposal fleet.Proposal) (fleet.Proposal, error) {
	if proposal.Prune {
		return proposal, fleet.Refuse(access.ErrForbidden, "--prune is forbidden to the token %q, which is limited to some groups", caller.Name)
	}
	former, err := fleet.FormerNames(proposal.Groups, proposal.Moves)
	if err != nil {
		return proposal, err
	}
	present := lo.Invert(s.names())
	for _, spec := range proposal.Groups {
		reached := append([]string{spec.Name}, spec.Policy.DependsOn...)
		// A moved block may stay in the files once the group, and the token with it, has left the old name.
		if !lo.HasKey(present, spec.Name) {
			reached = append(reached, former[spec.Name]...)
		}
		for _, name := range reached {
			if err := caller.RequireGroup(name); err != nil {
				return proposal, err
			}
		}
	}
	proposal.Moves = lo.FilterMap(proposal.Moves, func(move fleet.Move, _ int) (fleet.Move, bool) {
		return fleet.Move{From: move.From, To: move.To}, caller.Sees(move.From)
	})
	return proposal, nil
}
